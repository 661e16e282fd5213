"""Let a Dask worker reuse the memory that it frees, for as long as one of our tasks runs.

Dask starts its workers with MALLOC_TRIM_THRESHOLD_ set. That makes glibc return every array of
128 kB or more to the system when it is freed, and fetch the next one anew, a page at a time.
NumPy's temporary arrays then cost about as much as the arithmetic on them.
"""

import contextlib
import ctypes
import os
import platform
from collections.abc import Iterator

# The parameters of mallopt(3).
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3

# In a process without Dask's setting, glibc starts at the first and goes up to the second.
_FIRST_MMAP_BYTES = 2**17
_MOST_MMAP_BYTES = 2**25
_MOST_TRIM_BYTES = 2 * _MOST_MMAP_BYTES


@contextlib.contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """Within this block, glibc keeps as much freed memory as it would in an ordinary process."""
    trim_bytes = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    is_tuned_by_owner = "MALLOC_MMAP_THRESHOLD_" in os.environ
    if not trim_bytes.isdecimal() or is_tuned_by_owner or platform.libc_ver()[0] != "glibc":
        yield
        return

    _set_thresholds(mmap_bytes=_MOST_MMAP_BYTES, trim_bytes=_MOST_TRIM_BYTES)
    try:
        yield
    finally:  # the cluster may run other people's work too
        _set_thresholds(mmap_bytes=_FIRST_MMAP_BYTES, trim_bytes=int(trim_bytes))


def _set_thresholds(*, mmap_bytes: int, trim_bytes: int) -> None:
    """Say from what size a block is mapped on its own, and how much free memory may be kept."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, mmap_bytes)
    libc.mallopt(_M_TRIM_THRESHOLD, trim_bytes)
