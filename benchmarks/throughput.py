"""Whole-process time and memory for OLS on 20 inputs, with shuffled ids."""

import sys
import tempfile
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.measure import UNITDELTA, processes, write_snapshots

# Reads both files, and writes a table of the unit table's shape: an id and 28 float columns.
BASELINE = """
import sys, pyarrow as pa, pyarrow.{module} as io
bg, fg = (io.read_{verb}(path) for path in sys.argv[1:3])
columns = bg.columns + fg.columns[1:8]
io.write_{verb}(pa.table(columns, names=[str(n) for n in range(len(columns))]), sys.argv[3])
"""
DOWHY = """
import sys, pandas as pd
from dowhy.gcm.unit_change import SklearnLinearRegressionModel, unit_change
from sklearn.linear_model import LinearRegression
bg, fg = (pd.read_parquet(path).set_index("id") for path in sys.argv[1:3])
fg, inputs = fg.loc[bg.index], list(bg.columns[:-1])
models = [SklearnLinearRegressionModel(LinearRegression()) for _ in range(2)]
for model, frame in zip(models, (bg, fg)):
    model.fit(frame[inputs].to_numpy(), frame["y"].to_numpy())
unit_change(bg, fg, inputs, *models).to_parquet(sys.argv[3])
"""


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def ours(files, *flags):
            return [UNITDELTA, "attribute", *files, "-q", "-o", folder / "run", *flags]

        def script(code, files):
            return [sys.executable, "-c", code, *files, folder / "table"]

        million = write_snapshots(folder, 10**6)
        commands = {
            "pyarrow alone": script(BASELINE.format(module="parquet", verb="table"), million),
            "unitdelta --no-values": ours(million, "--no-values"),
            "unitdelta": ours(million),
            "unitdelta --no-values --detail": ours(million, "--no-values", "--detail"),
            "unitdelta --no-values --hotspots": ours(
                million, "--no-values", "--hotspots", "mechanism"
            ),
            "DoWhy script": script(DOWHY, million),
        }
        small = report(
            "1M units, Parquet (target: at most 2.5 times, 1.2 GB)", processes(commands, 3)
        )
        processes({"report": ours(million, "--report")}, 1)
        print(
            f"report.html for 1M units: {(folder / 'run/report.html').stat().st_size / 1e6:.2f} MB"
        )

        texts = [path.with_suffix(".csv") for path in million]
        for source, text in zip(million, texts, strict=True):
            pyarrow.csv.write_csv(pq.read_table(source), text)
        commands = {
            "pyarrow alone": script(BASELINE.format(module="csv", verb="csv"), texts),
            "unitdelta --no-values": ours(texts, "--no-values"),
        }
        report("1M units, CSV (target: at most 1.3 GB)", processes(commands, 1))

        some = write_snapshots(folder, 50_000)
        commands = {n: ours(some, "--no-values", "--bootstrap", n) for n in (50, 400)}
        for replicates, cost in processes(commands, 1).items():
            print(f"50,000 units, --bootstrap {replicates}: {cost}")

        segmented = [with_segments(path, 30_000) for path in some]
        command = ours(segmented, "--bootstrap", 100, "--by", "segment")
        cost = processes({"ours": command}, 1)["ours"]
        print(f"50,000 units in 30,000 segments, --bootstrap 100: {cost} (target: at most 1 GB)")

        large = processes({"ours": ours(write_snapshots(folder, 10**7), "--no-values")}, 1)["ours"]
        arrays = 2 * 10**7 * 20 * 8 / 1e9
        print(
            f"10M units, Parquet: {large}; {large.seconds / small.seconds:.1f} times 1M (target: "
            "at most 11), "
            f"{large.gigabytes / arrays:.2f} times the inputs as float64 (target: at most 2)"
        )


def with_segments(path, count):
    """A copy of a snapshot, with a column that deals its units out to this many segments."""
    table = pq.read_table(path)
    segments = table["id"].to_numpy() % count
    copy = path.with_stem(f"{path.stem}_segmented")
    pq.write_table(table.append_column("segment", [segments]), copy)
    return copy


def report(title, costs):
    print(title)
    for name, cost in costs.items():
        print(f"  {name}: {cost}, {cost.seconds / costs['pyarrow alone'].seconds:.2f} times")
    return costs["unitdelta --no-values"]
