"""The allocator's settings, in a process that is started as Dask starts a worker."""

import os
import platform
import subprocess
import sys

import pytest

COUNT_PAGE_FAULTS = """
import resource
from unitdelta.execution.allocator import reusing_freed_memory

def page_faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        b"x" * 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

with reusing_freed_memory():
    within = page_faults()
print(within, page_faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")
def test_freed_memory_is_reused_only_within_the_block():
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    output = subprocess.check_output([sys.executable, "-c", COUNT_PAGE_FAULTS], env=environment)
    within, afterwards = map(int, output.split())
    assert 10 * within < afterwards
