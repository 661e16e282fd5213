import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

# Tests already run side by side; libraries that each claim every core only slow them down.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=15,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run every case of each sweep")


def pytest_collection_modifyitems(config, items):
    """A sweep runs every third case by default, which keeps `make test` quick. CI runs all."""
    seen, kept = Counter(), []
    for item in items:
        if item.get_closest_marker("sweep") and not config.getoption("--all"):
            seen[item.function] += 1
            if seen[item.function] % 3 != 1:
                continue
        kept.append(item)
    items[:] = kept
