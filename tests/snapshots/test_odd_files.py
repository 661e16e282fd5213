"""Packed files, time zones, database types, and columns that a run does not read."""

import datetime
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from unitdelta import UnitdeltaError, attribute, series

BG = pd.DataFrame({"id": [1, 2, 3], "x": [1.0, 2.0, 3.0]})
FG = BG.assign(x=[1.5, 4.0, 3.125], city="Zürich")
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in FG.to_dict("records"))


def assert_read(snapshot, **options):
    units = attribute(BG, snapshot, model="expr:x", **options).units
    assert units["delta"].tolist() == [0.5, 2, 0.125]


def json_lines(rows, name="fg.jsonl"):
    Path(name).write_text("\n".join(map(json.dumps, rows)))
    return name


@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zip"])
@pytest.mark.parametrize("kind", ["csv", "json", "jsonl", "dta"])
def test_packed_files(kind, packing):
    path = f"fg.{kind}.{packing}"
    if kind == "csv":
        FG.to_csv(path, index=False)
    elif kind == "dta":
        FG.to_stata(path, write_index=False)
    else:
        FG.to_json(path, orient="records", lines=True)
    assert_read(path)
    assert series(BG, path, model="expr:x").units["time_fg"][0] == "fg"
    Path(path).write_bytes(Path(path).read_bytes()[:40])
    with pytest.raises(UnitdeltaError, match=f"{path} cannot be read as a .{packing} file"):
        assert_read(path)


def test_a_zip_archive_is_read_by_the_one_file_in_it():
    FG.to_excel("sales.xlsx", index=False)
    with zipfile.ZipFile("export.zip", "w") as archive:
        archive.write("sales.xlsx", "export/sales.xlsx")
        archive.writestr("__MACOSX/export/._sales.xlsx", "")
    assert_read("export.zip")
    with zipfile.ZipFile("export.zip", "a") as archive:
        archive.writestr("other.csv", "")
    with pytest.raises(UnitdeltaError, match="zip archive of 2 files: export/sales.xlsx, other"):
        assert_read("export.zip")


def test_the_real_cause_is_named():
    FG.to_json("array.json.gz", orient="records")
    FG.to_csv("packed.csv", compression="gzip")
    FG.to_parquet("fg.parquet.gz", compression="gzip")
    Path("torn.jsonl").write_text(LINES + '{"id": 4, "x"', encoding="utf-8")
    assert_read("fg.parquet.gz")
    for path, cause in {
        "array.json.gz": "one JSON array",
        "packed.csv": "compressed with gzip.*ends in .gz",
        "torn.jsonl": "at line 4",
    }.items():
        with pytest.raises(UnitdeltaError, match=f"(?s){cause}"):
            assert_read(path)


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.encode("cp1252"),
        LINES.replace("\n", "\r\n\r\n").encode(),
        LINES.replace('"x": 4.0', '"x": "4"').encode(),
    ],
    ids=["bom", "utf-16", "cp1252", "blank lines", "a quoted number"],
)
def test_json_lines_as_they_are_saved(content):
    Path("fg.jsonl").write_bytes(content)
    assert_read("fg.jsonl")
    assert set(attribute(BG, "fg.jsonl", model="expr:x", by="city").units["city"]) == {"Zürich"}


TIMES = ["2025-01-31T22:00:00-05:00", "2025-02-01T01:00:00+09:00"]
LONG = pd.DataFrame({"id": 1, "t": TIMES, "x": [2, 5]})


def long_csv(times):
    LONG.assign(t=times).to_csv("long.csv", index=False)
    return "long.csv"


def long_parquet():
    times = pd.to_datetime(["2025-01-31 22:00", "2025-02-01 01:00"]).tz_localize("America/Lima")
    LONG.assign(t=times).to_parquet("long.parquet")
    return "long.parquet"


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda: long_csv(TIMES), {}),
        (lambda: json_lines(LONG.to_dict("records")), {}),
        (lambda: json_lines(LONG.assign(note=[1, "a"]).to_dict("records")), {}),
        (lambda: LONG.assign(t=list(map(datetime.datetime.fromisoformat, TIMES))), {}),
        (long_parquet, {}),
        (
            lambda: long_csv(["31/01/2025 22:00 -0500", "01/02/2025 01:00 +0900"]),
            {"date_format": "%d/%m/%Y %H:%M %z"},
        ),
        (
            lambda: long_csv(["Fri, 31 Jan 2025 22:00 -0500", "Sat, 01 Feb 2025 01:00 +0900"]),
            {"date_format": "%a, %d %b %Y %H:%M %z"},
        ),
    ],
    ids=["csv", "json lines", "with a mixed key", "data frame", "parquet", "date format", "mail"],
)
def test_a_date_counts_on_the_day_that_is_written(make, options):
    units = series(make(), time="t", period="month", model="expr:x", **options).units
    assert units[["time_bg", "time_fg", "delta"]].values.tolist() == [["2025-01", "2025-02", 3]]


def as_numeric(texts):
    kind = pa.opaque(pa.string(), "numeric", "PostgreSQL")
    return pa.ExtensionArray.from_storage(kind, pa.array(texts))


@pytest.mark.parametrize("form", ["table", "parquet", "feather", "data frame"])
def test_postgres_numeric_is_numbers(form):
    ids = [str(10**20 + number) for number in range(4)]
    table = pa.table(
        {
            "id": as_numeric(ids),
            "whole": as_numeric(["1", "2", "3", "5"]),
            "x": as_numeric(["1.500", "0.250", "7.000", "-2.125"]),
            "flag": pa.array([1, 0, 0, 0], pa.int8()).cast(pa.bool8()),
            "y": as_numeric(["3.5", "4.25", "13", "7.875"]),
        }
    )
    pq.write_table(table, "a.parquet")
    pyarrow.feather.write_feather(table, "a.feather")
    snapshot = {"table": table, "data frame": table.to_pandas(types_mapper=pd.ArrowDtype)}.get(
        form, f"a.{form}"
    )
    fit = attribute(snapshot, snapshot, input=["whole", "x"])
    np.testing.assert_allclose(fit.units["prediction_fg"], [3.5, 4.25, 13, 7.875])
    assert (
        attribute(snapshot, snapshot, input="whole").units["prediction_fg"].is_monotonic_increasing
    )
    assert fit.units["id"].tolist() == ids and fit.warnings == []
    units = attribute(snapshot, snapshot, model=lambda d: d["whole"] * d["x"] + d["flag"]).units
    assert units["prediction_fg"].tolist() == [2.5, 0.5, 21, -10.625]


def with_mixed_key(values):
    rows = FG.to_dict("records")
    return json_lines([{"odd": value, **row} for row, value in zip(rows, values, strict=True)])


def polars_with(values, kind):
    return pl.from_pandas(FG).with_columns(odd=pl.Series(values, dtype=kind))


def polars_file(write, name):
    getattr(polars_with([1, 2, 3], pl.Int128), write)(name)
    return name


def folder_of_two_types():
    Path("fg").mkdir()
    FG[:1].assign(odd=1).to_parquet("fg/0.parquet", index=False)
    FG[1:].assign(odd="a").to_parquet("fg/1.parquet", index=False)
    return "fg"


def twice(write, name):
    write(pa.table([*FG.T.values.tolist(), [1] * 3, [2] * 3], [*FG, "odd", "odd"]), name)
    return name


def frame_with(values):
    return FG.assign(odd=pd.Series(values, dtype=object))


# How to make the snapshot, and the odd column's last value or its fault if it is read after all.
ODD = {
    "json text and numbers": (lambda: with_mixed_key([1, "n/a", 2.5]), 2.5),
    "json infinity": (lambda: with_mixed_key([1, 2, np.inf]), "'inf' is infinite"),
    "json beyond floats": (lambda: with_mixed_key([1, 10**400, 2]), "is infinite"),
    "json half an emoji": (lambda: with_mixed_key(["\ud83d", "a", "b"]), "has the text in odd"),
    "polars bytes": (lambda: polars_with([b"\xff", b"Total", b""], pl.Binary), "holds binary"),
    "json lists": (lambda: with_mixed_key([[1], "a", {"b": 2}]), "holds lists or objects"),
    "json mixed inside": (lambda: with_mixed_key([[1], ["a"], None]), "holds lists or objects"),
    "polars Int128": (lambda: polars_with([1, 2, 3], pl.Int128), 3),
    "polars list": (lambda: polars_with([[1]] * 3, pl.List(pl.Int128)), "holds List"),
    "polars object": (lambda: polars_with([object()] * 3, pl.Object), "holds Object"),
    "Int128 in Parquet": (lambda: polars_file("write_parquet", "fg.parquet"), 3),
    "Int128 in Feather": (lambda: polars_file("write_ipc", "fg.arrow"), 3),
    "parquet folder": (folder_of_two_types, "other types from file to file"),
    "parquet name twice": (lambda: twice(pq.write_table, "fg.parquet"), "shares its name"),
    "csv name twice": (
        lambda: twice(lambda table, name: table.to_pandas().to_csv(name, index=False), "fg.csv"),
        "2 columns named odd",
    ),
    "sparse": (lambda: FG.assign(odd=pd.arrays.SparseArray([0, 1, 7])), 7),
    "broken text": (lambda: frame_with(["\ud800"] * 3), "cannot be read"),
}


@pytest.mark.parametrize("kind", ODD)
def test_a_column_that_is_not_read_cannot_stop_the_run(kind):
    make, outcome = ODD[kind]
    snapshot = make()
    assert_read(snapshot)
    if isinstance(outcome, str):
        with pytest.raises(UnitdeltaError, match=outcome):
            attribute(snapshot, snapshot, model="expr:odd")
    else:
        units = attribute(snapshot, snapshot, model="expr:odd").units
        assert units["prediction_fg"].iloc[-1] == outcome


def test_nor_can_a_first_column_that_is_only_tried_as_the_id():
    frame = pd.DataFrame({"tags": [[1], [2], [3]], "x": [1, 2, 3]})
    review = attribute(frame, bg_model="expr:x", fg_model="expr:2 * x")
    assert review.units["delta"].tolist() == [1, 2, 3]
    assert attribute(frame, frame.assign(x=3), model="expr:x").units["delta"].tolist() == [2, 1, 0]
