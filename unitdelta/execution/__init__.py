"""Where the work runs: on this machine's cores, or on Dask."""
