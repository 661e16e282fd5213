"""A million rows a side from a database, against the driver's own fetch and Parquet. Whole process.

The driver's time is that of its fetch alone, without Python's start or any import.
"""

import contextlib
import sqlite3
import tempfile
from pathlib import Path

import adbc_driver_postgresql.dbapi as adbc
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import UNITDELTA, fastest, processes
from benchmarks.postgres_server import PASSWORD, programs_folder, running_server

ROWS = 10**6
SIDES = ("bg", "fg")
QUERIES = [f"sql:SELECT * FROM {side}" for side in SIDES]
TABLE = """
    CREATE TABLE {side} AS
    SELECT id, x0, x1, x2, x3, visits, price::numeric(12, 2), cost::numeric::money,
           region::char(8), member, since, y::numeric(14, 4)
    FROM loaded
"""
DECIMALS = {"price": pa.decimal128(12, 2), "cost": pa.decimal128(12, 2), "y": pa.decimal128(14, 4)}


def snapshot(seed):
    """Twelve columns of the kinds that a ledger has, with the ids shuffled."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(4, ROWS))
    price = rng.uniform(5, 500, ROWS).round(2)
    columns = {
        "id": rng.permutation(ROWS),
        **{f"x{number}": values for number, values in enumerate(x)},
        "visits": rng.integers(0, 50, ROWS),
        "price": price,
        "cost": rng.uniform(1, 300, ROWS).round(2),
        "region": rng.choice(["north", "east", "south", "west"], ROWS),
        "member": rng.random(ROWS) < 0.3,
        "since": np.datetime64("2020-01-01") + rng.integers(0, 2000, ROWS),
        "y": (x.sum(axis=0) + price / 100 + rng.normal(size=ROWS)).round(4),
    }
    return pa.table(columns)


def with_decimals(table):
    types = [DECIMALS.get(field.name, field.type) for field in table.schema]
    return table.cast(pa.schema(zip(table.column_names, types, strict=True)))


def load(folder, uri):
    """Save the same rows in Parquet, Postgres, DuckDB and SQLite."""
    for seed, side in enumerate(SIDES):
        table = snapshot(seed)
        parquet = folder / f"{side}.parquet"
        pq.write_table(with_decimals(table), parquet)
        with adbc.connect(uri, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("loaded", table, mode="replace")
            cursor.executescript(TABLE.format(side=side))
            cursor.executescript(f"VACUUM {side}")
        with duckdb.connect(folder / "shop.duckdb") as connection:
            connection.read_parquet(str(parquet)).create(side)
        with contextlib.closing(sqlite3.connect(folder / "shop.sqlite")) as connection:
            frame = table.to_pandas().astype({"since": str})
            frame.to_sql(side, connection, index=False, dtype={"since": "DATE"})


def fetch_from_postgres(uri):
    with adbc.connect(uri) as connection, connection.cursor() as cursor:
        for side in SIDES:
            cursor.execute(f"SELECT * FROM {side}")
            cursor.fetch_arrow_table()


def fetch_from_sqlite(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        for side in SIDES:
            cursor = connection.execute(f"SELECT * FROM {side}")
            while cursor.fetchmany(20_000):
                pass


def fetch_from_duckdb(path):
    with duckdb.connect(path, read_only=True) as connection:
        for side in SIDES:
            pa.table(connection.table(side))


def main():
    if programs_folder() is None:
        print("Skipped: PostgreSQL is not installed.")
        return
    with tempfile.TemporaryDirectory() as name, running_server() as server:
        folder = Path(name)
        uri = server.uri(password=PASSWORD)
        load(folder, uri)
        attribute = [UNITDELTA, "attribute", "--target", "y", "--format", "parquet"]
        attribute += ["-q", "-o", folder / "run"]
        commands = {
            "Parquet": attribute + [folder / f"{side}.parquet" for side in SIDES],
            "Postgres": [*attribute, *QUERIES, "--database", uri],
            "DuckDB": attribute + [f"{folder}/shop.duckdb:{side}" for side in SIDES],
            "SQLite": attribute + [f"{folder}/shop.sqlite:{side}" for side in SIDES],
        }
        costs = processes(commands, 5)
        fetches = {
            "Postgres": fastest(lambda: fetch_from_postgres(uri))[0],
            "DuckDB": fastest(lambda: fetch_from_duckdb(folder / "shop.duckdb"))[0],
            "SQLite": fastest(lambda: fetch_from_sqlite(folder / "shop.sqlite"))[0],
        }
    print(f"Parquet: {costs['Parquet']}")
    for kind, fetch in fetches.items():
        ratio = costs[kind].seconds / (fetch + costs["Parquet"].seconds)
        print(f"{kind}: {costs[kind]}; its driver's fetch {fetch:.2f} s; {ratio:.2f} times the two")
    print("The target for Postgres is at most 1.5.")
