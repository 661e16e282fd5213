"""Snapshots larger than the workers' combined memory limit, on two workers over loopback."""

import logging
import tempfile
from pathlib import Path

import distributed
import numpy as np
import pandas as pd

from benchmarks.measure import UNITDELTA, processes, write_snapshots

UNITS, WORKERS, LIMIT = 10**7, 2, 1.0e9


def main():
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.ERROR,
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run = [
            UNITDELTA,
            "attribute",
            *write_snapshots(folder, UNITS, group=200_000),
            "-q",
            "--no-values",
        ]
        with distributed.LocalCluster(
            n_workers=WORKERS, threads_per_worker=1, memory_limit=LIMIT, **settings
        ) as cluster:
            there = [*run, "-o", folder / "there", "--cluster", cluster.scheduler_address]
            costs = processes({"there": there, "here": [*run, "-o", folder / "here"]}, 1)
        totals = [pd.read_csv(folder / where / "summary.csv")["mean_abs"] for where in costs]
    print(
        f"{UNITS:,} units, {2 * UNITS * 22 * 8 / 1e9:.1f} GB of snapshots, "
        f"{WORKERS} workers of {LIMIT / 1e9:.0f} GB: "
        f"{costs['there'].seconds:.0f} s, "
        f"{UNITS / costs['there'].seconds / WORKERS:,.0f} units a second and worker; "
        f"the client peaks at {costs['there'].gigabytes:.2f} GB"
    )
    print(
        f"without the cluster: {costs['here']}; "
        f"summaries differ by {np.max(abs(totals[0] / totals[1] - 1)):.0e}"
    )
    ratio = costs["there"].seconds / costs["here"].seconds
    print(f"the cluster takes {ratio:.2f} times as long (target: at most 1.4)")
