"""What the tests of databases and queries share."""

import contextlib
import datetime
import shutil
import sqlite3
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT

import unitdelta

TYPED_RUN = {"id": "id", "target": "amount", "by": "region", "detail": True}


def refusal(*snapshots, **options):
    with pytest.raises(unitdelta.UnitdeltaError) as raised:
        unitdelta.attribute(*snapshots, **options)
    return str(raised.value)


def in_sqlite(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def in_duckdb(path, script):
    with duckdb.connect(str(path)) as connection:
        connection.execute(script)


def typed_rows(seed):
    """Rows with exact amounts, short codes, flags, dates and gaps."""
    rng = np.random.default_rng(seed)

    def exact(most, decimals):
        return Decimal(int(rng.integers(-most, most))).scaleb(-decimals)

    return [
        {
            "id": number,
            "amount": exact(10**6, 2),
            "rate": None if number % 17 == seed else exact(10**14, 14),
            "region": str(rng.choice(["N", "east", "süd"])),
            "zip": str(rng.choice(["01234", "00500"])),
            "member": None if number % 19 == seed else bool(rng.integers(2)),
            "since": datetime.date(2024, 1, 1) + datetime.timedelta(int(rng.integers(400))),
        }
        for number in range(1, 61)
    ]


def typed_tables(amount_type="NUMERIC(12, 2)"):
    """SQL that makes the tables bg and fg. The same rows are saved in two Parquet files."""
    script = ""
    for seed, name in enumerate(("bg", "fg")):
        rows = typed_rows(seed)
        pq.write_table(pa.Table.from_pylist(rows), f"{name}.parquet")
        values = ", ".join(f"({', '.join(map(_literal, row.values()))})" for row in rows)
        script += f"""
            DROP TABLE IF EXISTS {name};
            CREATE TABLE {name} (
                id INTEGER, amount {amount_type}, rate NUMERIC(20, 14), region CHAR(6),
                zip VARCHAR(5), member BOOLEAN, since DATE
            );
            INSERT INTO {name} VALUES {values};
        """
    return script


def _literal(value):
    if value is None:
        return "NULL"
    return f"'{value}'" if isinstance(value, str | datetime.date) else str(value)


def assert_same_as_parquet(result):
    expected = unitdelta.attribute("bg.parquet", "fg.parquet", **TYPED_RUN)
    assert {"input_rate", "input_zip", "input_member", "input_since"} <= set(expected.units)
    for table in ("units", "summary", "segments", "excluded"):
        pd.testing.assert_frame_equal(getattr(result, table), getattr(expected, table), rtol=1e-12)


def copy_samples():
    """Copy the sample ledger's files here, and build its database and its workbook."""
    shutil.copytree(ROOT / "sample_data" / "ledger", "sample_data/ledger")
    subprocess.run([sys.executable, ROOT / "sample_data" / "make_ledger.py", "build"], check=True)
    return Path("sample_data/ledger").absolute()


def revenue_in(file, month):
    lines = pd.read_csv(ROOT / "sample_data" / file)
    return lines.loc[lines["date"].str.startswith(month), "revenue"].sum()


def assert_bridges(folder, start, end):
    bridge = pd.read_csv(Path(folder) / "bridge.csv")
    figures = bridge["value"]
    assert [figures.iloc[0], figures.iloc[-1]] == pytest.approx([start, end])
    assert figures.iloc[1:-1].sum() == pytest.approx(end - start)
