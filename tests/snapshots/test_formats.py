"""The same table gives the same result, however it is stored."""

import json
import sys
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from helpers import assert_matches, brute_force, panel

from unitdelta import UnitdeltaError, attribute, series

BG, FG = (
    frame.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["b"] * 3, "D"))
    for frame in panel(30, levels=("Zürich", "New York", "NA"))
)
FG.loc[4, "a"] = 1.234  # as text, this could be a thousand
INPUTS = ["a", "b", "region", "flag", "day"]


def score(frame):
    days = (pd.to_datetime(frame["day"]) - pd.Timestamp("2024-01-01")).dt.days
    region = frame["region"].astype(str).map({"Zürich": 1, "New York": 2, "NA": 4})
    return frame["a"] * frame["b"] + region * (1 + frame["flag"]) + days * frame["a"]


EXPECTED = brute_force(score, score, BG, FG, INPUTS)


def titled(frame, path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Q1 data")
    rows = [[None, *row] for row in frame.itertuples(index=False)]
    for row in [["Sales by region"], [], [None, *frame], *rows[:5], [], *rows[5:], []]:
        sheet.append(row)
    book.save(path)
    return f"{path}:Q1 data"


def labelled(frame, path):
    names = dict(enumerate(frame["region"].dropna().unique(), 1))
    codes = frame["region"].map({name: code for code, name in names.items()})
    frame.assign(region=codes).to_stata(
        path,
        write_index=False,
        version=118,
        value_labels={"region": names},
        convert_dates={"day": "td"},
    )


def json_lines(frame, path):
    frame.to_json(path, orient="records", lines=True, date_format="iso")


STORED = {
    "csv": lambda f, path: f.to_csv(path, index=False),
    "parquet": lambda f, path: f.to_parquet(path),
    "xlsx": lambda f, path: f.to_excel(path, index=False),
    "titled.xlsx": titled,
    "feather": lambda f, path: f.to_feather(path),
    "indexed.feather": lambda f, path: f.set_index("id").to_feather(path),
    "polars.arrow": lambda f, path: pl.from_pandas(f).write_ipc(path),
    "jsonl": json_lines,
    "jsonl.gz": json_lines,
    "dta": labelled,
    "114.dta": lambda f, path: f.to_stata(path, write_index=False),
    "polars": lambda f, _: pl.from_pandas(f),
    "polars categories": lambda f, _: pl.from_pandas(f).cast({"region": pl.Categorical}),
    "arrow": lambda f, _: pa.Table.from_pandas(f),
    "arrow reader": lambda f, _: pa.Table.from_pandas(f).to_reader(7),
    "duckdb": lambda f, _: duckdb.from_df(f),
}


def stored(kind, frame, name):
    made = STORED[kind](frame, f"{name}.{kind}")
    return f"{name}.{kind}" if made is None else made


@pytest.mark.parametrize("kind", STORED)
def test_every_format_equals_brute_force(kind):
    snapshots = stored(kind, BG, "bg"), stored(kind, FG[::-1], "fg")
    units = attribute(*snapshots, model=score, input=INPUTS).units
    units = units.set_index(units["id"].astype(int)).loc[BG["id"]]
    assert_matches(units, EXPECTED)


@pytest.mark.parametrize("kind", ["xlsx", "feather", "jsonl", "dta", "polars"])
def test_one_snapshot_may_have_another_format_and_gaps(kind):
    gappy = FG.assign(a=FG["a"].mask(FG["id"] == 3), region=FG["region"].mask(FG["id"] == 9))
    result = attribute(stored("csv", BG, "bg"), stored(kind, gappy, "fg"), model="expr:a * b")
    np.testing.assert_allclose(
        result.units["delta"], (gappy["a"] * gappy["b"] - BG["a"] * BG["b"]).dropna()
    )
    assert result.excluded["id"].astype(int).tolist() == [3]


def test_sheets_are_named_or_listed():
    with pd.ExcelWriter("book.xlsx") as book:
        BG.to_excel(book, sheet_name="2023", index=False)
        FG.to_excel(book, sheet_name="2024", index=False)
    units = series("book.xlsx:2023", "book.xlsx:2024", model="expr:a").units
    assert (units["time_bg"][0], units["time_fg"][0]) == ("2023", "2024")
    np.testing.assert_allclose(units["delta"], FG["a"] - BG["a"])
    with pytest.raises(UnitdeltaError, match=r"(?s)several sheets.*book.xlsx:SHEET.*2023, 2024"):
        attribute("book.xlsx", FG)
    with pytest.raises(UnitdeltaError, match=r"(?s)no sheet 2025.*2023, 2024"):
        attribute("book.xlsx:2025", FG)


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_formula_that_was_never_calculated_is_no_gap_and_no_zero(engine):
    formula = FG.astype({"a": object}).replace({"a": {1.234: "=1+1"}})
    formula.to_excel("fg.xlsx", index=False, engine=engine)
    with pytest.raises(UnitdeltaError, match="fg.xlsx, column a has formulas that were never"):
        attribute(BG, "fg.xlsx", model="expr:a")


def test_typed_zeros_and_saved_results_are_read():
    with xlsxwriter.Workbook("fg.xlsx") as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate([("id", "a", "unread"), (1, 0, "=1+1"), (2, None, 0)]):
            sheet.write_row(number, 0, cells)
        sheet.write_formula(2, 1, "=2+3", None, 5)
    units = attribute("fg.xlsx", "fg.xlsx", model="expr:a").units
    assert units["prediction_fg"].tolist() == [0, 5]


def test_nan_as_python_writes_it_to_json_is_a_gap():
    rows = [{"id": 'a "NaN"', "x": 3.5}, {"id": "b", "x": np.nan}]
    Path("fg.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = attribute(pd.DataFrame(rows).assign(x=1), "fg.jsonl", model="expr:x")
    assert result.units[["id", "delta"]].values.tolist() == [['a "NaN"', 2.5]]
    assert result.excluded["id"].tolist() == ["b"]


def test_json_ids_keep_all_their_digits():
    ids = [2**53 + 1, 2**53 + 2]
    for name, x in (("bg", 1), ("fg", 3)):
        json_lines(pd.DataFrame({"id": ids, "x": [x, 2 * x]}), f"{name}.jsonl")
    units = attribute("bg.jsonl", "fg.jsonl", model="expr:x").units
    assert dict(zip(map(int, units["id"]), units["delta"], strict=True)) == {ids[0]: 2, ids[1]: 4}


@pytest.mark.parametrize("kind", ["xlsx", "feather", "jsonl", "jsonl.gz", "dta"])
@pytest.mark.parametrize("kept", [0, 0.51])
def test_a_damaged_file_is_named(kind, kept):
    path = Path(stored(kind, FG, "fg"))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(UnitdeltaError, match=f"fg.{kind} cannot be read as"):
        attribute(BG, path)


@pytest.mark.parametrize(
    ("module", "path", "extra"), [("openpyxl", "fg.xlsx", "excel"), ("s3fs", "s3://b/fg.csv", "s3")]
)
def test_a_missing_library_says_what_to_install(monkeypatch, module, path, extra):
    Path("fg.xlsx").touch()
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UnitdeltaError, match=rf"pip install .*\[{extra}\]"):
        attribute(BG, path)
