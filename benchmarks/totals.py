"""Ten million order lines in Parquet, from the file to the bridge. Whole process."""

import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import UNITDELTA, processes

LINES, PRODUCTS = 10**7, 100_000
GROUPING = """
import sys, pyarrow.compute as pc, pyarrow.parquet as pq
lines = pq.read_table(sys.argv[1])
lines = lines.append_column("month", pc.floor_temporal(lines["date"], unit="month"))
sums = [("revenue", "sum"), ("quantity", "sum")]
units = lines.group_by(["month", "product", "region"]).aggregate(sums)
price = pc.divide(units["revenue_sum"], units["quantity_sum"])
pq.write_table(units.append_column("price", price), sys.argv[2])
"""
SHARED = "--bg-time previous --fg-time latest --id product --model expr:price --total --by region"
RAW = "--time date --period month --sum revenue --sum quantity --define price=revenue/quantity"


def main():
    rng = np.random.default_rng(0)
    product, quantity = rng.integers(0, PRODUCTS, LINES), rng.integers(1, 9, LINES)
    lines = {
        "date": np.datetime64("2025-01-01") + np.sort(rng.integers(0, 59, LINES)),
        "product": pa.array([f"P{number}" for number in range(PRODUCTS)]).take(product),
        "region": pa.array(["north", "east", "south", "west"]).take(product % 4),
        "quantity": quantity,
        "revenue": (quantity * rng.uniform(5, 50, LINES)).round(2),
    }
    with tempfile.TemporaryDirectory() as name:
        raw, rolled = Path(name, "lines.parquet"), Path(name, "units.parquet")
        pq.write_table(pa.table(lines), raw)

        def run(file, flags):
            return [
                UNITDELTA,
                "attribute",
                file,
                "-q",
                "-o",
                Path(name, "run"),
                *shlex.split(f"{SHARED} {flags}"),
            ]

        commands = {
            "pyarrow reads and groups": [sys.executable, "-c", GROUPING, raw, rolled],
            "unitdelta on the result": run(rolled, "--time month --weight quantity_sum"),
            "unitdelta on the lines": run(raw, f"{RAW} --weight quantity"),
        }
        costs = processes(commands, 3)
    for label, cost in costs.items():
        print(f"{label}: {cost}")
    grouping, plain, whole = (cost.seconds for cost in costs.values())
    print(f"{whole / (grouping + plain):.2f} times the first two together (target: at most 2)")
