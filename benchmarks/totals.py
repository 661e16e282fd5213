"""Ten million order lines in Parquet, from the file to the bridge. Whole process."""

import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import UNITDELTA, processes

LINES = 10**7
PRODUCTS = 100_000
GROUPING = """
import sys, pyarrow as pa, pyarrow.compute as pc, pyarrow.parquet as pq
lines = pq.read_table(sys.argv[1])
lines = lines.filter(pc.is_in(lines["region"], pa.array(["north", "east", "south"])))
lines = lines.append_column("month", pc.floor_temporal(lines["date"], unit="month"))
sums = [("revenue", "sum"), ("quantity", "sum")]
units = lines.group_by(["month", "product", "region"]).aggregate(sums)
pq.write_table(units, sys.argv[2])
"""
SHARED = (
    "--time date --period month --bg-time previous --fg-time latest --id product "
    "--weight quantity --total --by region"
)
WITH_AMOUNT = "--amount revenue --where \"region in ('north', 'east', 'south')\""
WITH_SUMS = "--sum revenue --sum quantity --define price=revenue/quantity --model expr:price"


def order_lines():
    """Two months of lines, of which one in nine is a return and one in nine has no quantity."""
    rng = np.random.default_rng(0)
    product = rng.integers(0, PRODUCTS, LINES)
    quantity = rng.integers(-1, 8, LINES)
    price = rng.uniform(5, 50, LINES)
    lines = {
        "date": np.datetime64("2025-01-01") + np.sort(rng.integers(0, 59, LINES)),
        "product": pa.array([f"P{number}" for number in range(PRODUCTS)]).take(product),
        "region": pa.array(["north", "east", "south", "west"]).take(product % 4),
        "quantity": quantity,
        "revenue": np.where(quantity == 0, -price / 10, quantity * price).round(2),
    }
    return pa.table(lines)


def main():
    with tempfile.TemporaryDirectory() as name:
        lines = Path(name, "lines.parquet")
        pq.write_table(order_lines(), lines)
        attribute = [UNITDELTA, "attribute", lines, "-q", "-o", Path(name, "run")]
        grouped = Path(name, "units.parquet")
        commands = {
            "pyarrow reads, filters and groups": [sys.executable, "-c", GROUPING, lines, grouped],
            "unitdelta with --where and --amount": attribute
            + shlex.split(f"{SHARED} {WITH_AMOUNT}"),
            "unitdelta with --sum, on all lines": attribute + shlex.split(f"{SHARED} {WITH_SUMS}"),
        }
        costs = processes(commands, 7)
    for label, cost in costs.items():
        print(f"{label}: {cost}")
    grouping, with_amount, _ = (cost.seconds for cost in costs.values())
    print(f"--amount takes {with_amount / grouping:.2f} times pyarrow's time (target: at most 2)")
