"""Clocks and data that the suites share."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

UNITDELTA = str(Path(sys.executable).with_name("unitdelta"))
PSID = [str(Path(__file__).parent.parent / f"sample_data/psid_{year}.csv") for year in (1976, 1982)]

# A child inherits its parent's peak memory until it execs, so a small process starts it.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def processes(commands, repeats):
    """Each command's median time and largest peak memory. They take turns, after a warm-up."""
    runs = {name: [] for name in commands}
    for _ in range(repeats + 1):
        for name, command in commands.items():
            os.sync()
            launched = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
            seconds, peak = map(float, subprocess.check_output(launched).split())
            runs[name].append((seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9))
    return {
        name: Cost(statistics.median(s for s, _ in own[1:]), max(peak for _, peak in own))
        for name, own in runs.items()
    }


def fastest(call, repeats=3):
    """The least of several times, and the call's result."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
    return min(times), result


def taking_turns(*calls, rounds=5):
    """Each call's least time. They alternate, so that a slow spell hits them alike."""
    return np.min([[fastest(call, 1)[0] for call in calls] for _ in range(rounds)], axis=0)


def relative_error(estimate, truth):
    return abs(np.asarray(estimate) - np.asarray(truth)).mean() / abs(np.asarray(truth)).mean()


def drifting(units, inputs, drift, seed=0):
    """Two snapshots in which every input moves by `drift` standard deviations, or is redrawn."""
    rng = np.random.default_rng(seed)
    bg, noise = rng.normal(size=(2, units, inputs))
    names = [f"x{number}" for number in range(inputs)]
    return [
        pd.DataFrame(x, columns=names) for x in (bg, noise if drift is None else bg + drift * noise)
    ]


def outcome(frame, seed):
    """Main effects that differ by seed, some interactions, and noise."""
    x, rng = frame.to_numpy(), np.random.default_rng(seed)
    slopes = np.random.default_rng(0).normal(size=x.shape[1]) + 0.3 * rng.normal(size=x.shape[1])
    return (
        x @ slopes
        + 2 * np.sin(x[:, 0] * x[:, 1])
        + x[:, 2] * x[:, 3]
        + abs(x[:, 4]) * x[:, 5]
        + rng.normal(size=len(x))
    )


def contributions(result):
    """The inputs' columns, then the mechanism's, as DoWhy orders them."""
    return (
        result.units.filter(regex="^input_").assign(mechanism=result.units["mechanism"]).to_numpy()
    )


def write_snapshots(folder, units, inputs=20, group=2**20):
    """Linear snapshots with shuffled ids, in Parquet with pyarrow's default settings."""
    paths = [Path(folder) / f"{name}_{units}.parquet" for name in ("bg", "fg")]
    for seed, path in enumerate(paths):
        rng = np.random.default_rng(seed)
        ids, slopes, writer = rng.permutation(units), rng.normal(size=inputs), None
        for first in range(0, units, group):
            x = rng.normal(size=(inputs, len(ids[first : first + group])))
            columns = {f"x{number}": row for number, row in enumerate(x)}
            table = pa.table(
                {
                    "id": ids[first : first + group],
                    **columns,
                    "y": slopes @ x + rng.normal(size=x.shape[1]),
                }
            )
            writer = writer or pq.ParquetWriter(path, table.schema)
            writer.write_table(table)
        writer.close()
    return paths
