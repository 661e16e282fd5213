"""A file as people save it gives the clean result, or a message that names the cause."""

import csv
import datetime
import gzip
import unicodedata
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import panel, save
from hypothesis import given
from hypothesis import strategies as st

from unitdelta import UnitdeltaError, attribute, limits

BG, FG = (f.rename(columns={"b": "année"}) for f in panel(40, levels=("Zürich", "New York", "a,b")))
CLEAN = attribute(BG, FG).units


def text(frame, **settings):
    return frame.to_csv(index=False, **settings)


def each_line(frame, change, start=0):
    lines = text(frame).splitlines()
    return "\n".join(lines[:start] + list(map(change, lines[start:]))) + "\n"


SAVED = {
    "semicolons": lambda f: text(f, sep=";"),
    "tabs": lambda f: text(f, sep="\t"),
    "pipes": lambda f: text(f, sep="|"),
    "decimal commas": lambda f: text(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: text(f, decimal=","),
    "all quoted": lambda f: text(f, quoting=csv.QUOTE_ALL),
    "crlf": lambda f: text(f, lineterminator="\r\n"),
    "cr": lambda f: text(f, lineterminator="\r"),
    "no last line end": lambda f: text(f).rstrip(),
    "bom": lambda f: text(f).encode("utf-8-sig"),
    "utf-16": lambda f: text(f, sep="\t").encode("utf-16"),
    "cp1252": lambda f: text(f).encode("cp1252"),
    "decomposed accents": lambda f: unicodedata.normalize("NFD", text(f)),
    "spaces": lambda f: text(f, sep="|").replace("|", " ; "),
    "spaces before quotes": lambda f: text(f, sep="|", quoting=csv.QUOTE_NONNUMERIC).replace(
        "|", ", "
    ),
    "column order": lambda f: text(f.iloc[:, ::-1]),
    "blank rows": lambda f: "\n" + text(f).replace("\n", "\n\n", 3) + "  \n",
    "rows of separators": lambda f: text(f).replace("\n", "\n,,,,,\n", 2),
    "trailing separator": lambda f: each_line(f, lambda line: line + ","),
    "trailing separator on data": lambda f: each_line(f, lambda line: line + ",", 1),
    "title": lambda f: "Wages, by region\nExported 2024-01-01\n\n" + text(f),
    "padded title": lambda f: "Wages,,,,,\nYear,2024,,,,\n,,,,,\n" + text(f),
    "excel hint": lambda f: "sep=;\n" + text(f, sep=";"),
    "saved index": lambda f: f.to_csv(),
    "float ids": lambda f: text(f.astype({"id": float})),
    "upper-case flags": lambda f: text(f).replace("True", "TRUE").replace("False", "FALSE"),
    "flags as numbers": lambda f: text(f.astype({"flag": int})),
    "exponents": lambda f: text(f, float_format="%+.6E"),
    "free text": lambda f: text(f.assign(note=[f'said "{n}",\nthen left' for n in range(len(f))])),
}


def write(path, content):
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def assert_clean(result):
    pd.testing.assert_frame_equal(result.units[list(CLEAN)], CLEAN, atol=1e-12, rtol=0)
    assert result.units.shape == CLEAN.shape


@pytest.mark.parametrize("sides", ["bg", "fg", "bg fg"])
@pytest.mark.parametrize("form", SAVED)
def test_csv(form, sides):
    files = [
        write(f"{side}.csv", (SAVED[form] if side in sides else text)(f))
        for side, f in (("bg", BG), ("fg", FG))
    ]
    assert_clean(attribute(*files))


def test_header_case_follows_the_background():
    assert_clean(attribute(*save(".", BG, FG.rename(columns=str.upper)), id="Id", target="Y"))


def test_gzip():
    assert_clean(attribute(write("bg.csv.gz", gzip.compress(text(BG).encode())), FG))


STORED = {
    "decimal": lambda f: f.assign(a=[Decimal(str(value)) for value in f["a"]]),
    "dictionary": lambda f: f.astype({"region": "category"}),
    "unsigned": lambda f: f.astype({"année": "uint8", "id": "uint64"}),
    "nullable": lambda f: f.convert_dtypes(),
    "float ids": lambda f: f.astype({"id": float}),
    "stored index": lambda f: f.set_index("id"),
    "index in the metadata": lambda f: f.drop(columns="id").set_axis(
        pd.RangeIndex(1, len(f) + 1, name="id")
    ),
    "unnamed index": lambda f: f.set_axis(np.arange(len(f)) ** 2),
    "numbers as text": lambda f: f.astype({"a": str}),
}


@pytest.mark.parametrize("form", STORED)
def test_parquet_and_frames(form):
    for name, frame in (("bg", BG), ("fg", FG)):
        STORED[form](frame).to_parquet(f"{name}.parquet", row_group_size=16)
    assert_clean(attribute("bg.parquet", "fg.parquet"))
    assert_clean(attribute(write("bg.csv", text(BG)), "fg.parquet"))
    assert_clean(attribute(STORED[form](BG), FG))


def test_a_partitioned_folder():
    FG.to_parquet("fg", partition_cols=["region", "flag"], index=False)
    Path("fg/_SUCCESS").touch()
    assert_clean(attribute(BG, "fg"))


def test_partition_names_stay_text_and_late_columns_are_kept():
    for code, columns in (("007", {"id": [1]}), ("7", {"id": [2], "x": [5.0]})):
        Path(f"fg/zip={code}").mkdir(parents=True)
        pq.write_table(pa.table(columns), f"fg/zip={code}/0.parquet")
    result = attribute(pd.DataFrame({"id": [1, 2], "x": 1}), "fg", model="expr:x", by="zip")
    assert result.units[["id", "zip", "delta"]].to_numpy().tolist() == [[2, "7", 4]]
    assert result.excluded["reason"].tolist() == ["skipped: missing x in the foreground"]


def test_dates_count_as_days():
    dated = [
        f.assign(année=[datetime.date(2020, 1, 1) + datetime.timedelta(n) for n in f["année"]])
        for f in (BG, FG)
    ]
    dated[1].to_parquet("fg.parquet")
    pd.testing.assert_frame_equal(
        attribute(write("bg.csv", text(dated[0])), "fg.parquet").units, CLEAN, atol=1e-9
    )


@pytest.mark.parametrize(
    "times",
    [
        (2019, 2020),
        (2019.0, 2020.0),
        (pd.Timestamp("2019-03-01"), pd.Timestamp("2020-03-01")),
        ("Q1", "Q2"),
    ],
)
def test_one_long_file(times):
    long = pd.concat([FG.assign(when=times[1]), BG.assign(when=times[0])])
    long.to_parquet("long.parquet")
    for source in (write("long.csv", text(long)), "long.parquet"):
        assert_clean(attribute(source, time="when", bg_time=times[0], fg_time=times[1]))
    assert_clean(attribute(long, time="when"))


@given(
    ids=st.lists(
        st.sampled_from(
            [
                "007",
                "7",
                "NA",
                "null",
                "1e3",
                "1000",
                "123456789012345678901",
                "123456789012345678902",
                "é",
                "a b",
                "-1",
                "1.50",
                "1.5",
                "True",
            ]
        ),
        min_size=1,
        unique=True,
    )
)
def test_ids_stay_as_they_are(ids):
    frame = pd.DataFrame({"id": ids, "x": np.arange(len(ids)) + 0.5})
    frame.assign(x=2 * frame["x"])[::-1].to_parquet("fg.parquet")
    units = attribute(write("bg.csv", text(frame)), "fg.parquet", model="expr:x").units
    assert units["id"].tolist() == ids
    assert units["delta"].tolist() == frame["x"].tolist()


def test_several_id_columns():
    split = [
        f.assign(shop=f["id"] // 7, till=(f["id"] % 7).map("t{}".format)).drop(columns="id")
        for f in (BG, FG[::-1])
    ]
    units = attribute(*split, id=["shop", "till"]).units
    np.testing.assert_allclose(units["mechanism"], CLEAN["mechanism"])


@pytest.mark.parametrize(
    ("rename", "expected"),
    [({"id": "customer_id", "année": "store_id"}, "customer_id"), ({"id": "Nr"}, "Nr")],
)
def test_default_id(rename, expected):
    result = attribute(BG.rename(columns=rename), FG[::-1].rename(columns=rename))
    assert {"choice": f"id: {expected}", "flags": f"--id {expected}"} in result.run["defaults"]
    np.testing.assert_allclose(result.units["mechanism"], CLEAN["mechanism"])


def test_without_an_id_rows_pair_by_position_with_a_warning():
    result = attribute(*save(".", BG.drop(columns="id"), FG.drop(columns="id")))
    assert result.units["row"].tolist() == list(range(1, 41))
    assert "paired by position" in result.warnings[0]
    with pytest.raises(UnitdeltaError, match="row counts differ"):
        attribute(BG.drop(columns="id"), FG.drop(columns="id")[1:])


@pytest.mark.parametrize(
    ("cells", "separator", "options", "expected"),
    [
        (["1,234.5", "2,000"], ",", {}, [1234.5, 2000]),
        (["1.234,5", "2.000"], ";", {}, [1234.5, 2000]),
        (["1 234", "1\u00a0000\u00a0000"], ";", {}, [1234, 1e6]),
        (["1,234", "5"], ",", {"decimal": "."}, [1234, 5]),
        (["1,234", "5"], ";", {"decimal": ","}, [1.234, 5]),
        (["1.234", "5"], ",", {}, [1.234, 5]),
        (["\u22121.5", "2e-3"], ",", {}, [-1.5, 0.002]),
        (["1,234", "5"], ",", {}, "1,234"),
        (["1.234", "5"], ";", {}, "1.234"),
        (["1.200", "950"], "\t", {}, "1.200"),
        (["1.200", "950"], "\t", {"decimal": ","}, [1200, 950]),
        (["1.5", "1,5"], ";", {}, "1,5"),
        (["1.5", "2.25"], ";", {"decimal": ","}, [1.5, 2.25]),
        (["12%", "15%"], ",", {}, [0.12, 0.15]),
        (["$12", "$1,500"], ",", {}, [12, 1500]),
        (["(12)", "3"], ",", {}, [-12, 3]),
        (["Jan 14, 2021", "March 3, 2021"], ",", {}, "March 3, 2021"),
        (["01/02/2024", "03/04/2024"], ",", {}, "01/02/2024"),
    ],
)
def test_number_formats(cells, separator, options, expected):
    write("fg.csv", text(pd.DataFrame({"id": [1, 2], "x": cells}), sep=separator))
    arguments = (pd.DataFrame({"id": [1, 2], "x": 0}), "fg.csv")
    if isinstance(expected, str):
        with pytest.raises(UnitdeltaError, match=f"fg.csv, column x: '{expected}'"):
            attribute(*arguments, model="expr:x", **options)
    else:
        assert attribute(*arguments, model="expr:x", **options).units["delta"].tolist() == expected


def with_cell(column, value, row=3):
    frame = FG.astype(object)
    frame.loc[row, column] = value
    return text(frame)


def totals_row(label, top=False):
    line = f"{label},{FG['a'].sum():.2f},{FG['année'].sum()},,,{FG['y'].sum():.3f}\n"
    return text(FG).replace("\n", f"\n{line}", 1) if top else text(FG) + line


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_cell("a", "#DIV/0!"), "fg.csv, column a: '#DIV/0!'"),
        (with_cell("region", "#REF!"), "fg.csv, column region: '#REF!'"),
        (with_cell("a", "inf"), "fg.csv, column a: 'inf'"),
        (with_cell("y", "-Infinity"), "fg.csv, column y: '-inf'"),
        (with_cell("année", "unknown"), "fg.csv, column année: 'unknown'"),
        (with_cell("flag", "maybe"), "fg.csv, column flag: 'maybe'"),
        (
            with_cell("region", "ZÜRICH"),
            "fg.csv, column region: '.*' and '.*' differ only in letter case",
        ),
        (with_cell("id", ""), "fg.csv, column id: the id is blank in 1 row, first in data row 4"),
        (with_cell("id", 2), "1 id appears more than once in fg.csv \\(column id\\): 2"),
        (text(FG.assign(a="high")), "fg.csv, column a: 'high' does not match the numbers"),
        (totals_row("Total"), "fg.csv, column id: 'Total' looks like a row of totals"),
        (totals_row("999"), "in the last row is the sum of the other rows"),
        (totals_row("999", top=True), "in the first row is the sum"),
        (text(FG.assign(a=None)), "fg.csv has no value at all in a"),
        (text(FG).replace("\n", "\nno.,kg,years,,,EUR\n", 1), "fg.csv, column a: 'kg'"),
        (text(FG) + "41,1\n", "fg.csv, line 42: 2 cells under a header of 6"),
        (text(FG) + "41,1,2,x,True,3,4\n", "fg.csv, line 42: 7 cells"),
        (
            text(FG) + '41,1,2,x,True,"3\n42,1,2,x,True,3\n',
            "fg.csv, line 42: unexpected end of data",
        ),
        (text(FG).replace("id,a,", "id,y,"), "fg.csv has 2 columns named y"),
        (text(FG.assign(id=FG["id"] + 100)), "no ids in common(.|\n)*unitdelta compare"),
        (text(FG.drop(columns="y")), "fg.csv has no column y"),
        (text(FG[:0]), "fg.csv has no rows"),
        ("", "fg.csv is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81\x8d", "fg.csv is an image"),
        (b"\0\0\x81\x8d", "neither Parquet nor text"),
    ],
    ids=lambda value: "" if len(value) > 90 else None,
)
def test_faults_are_named(content, message):
    with pytest.raises(UnitdeltaError, match=message):
        attribute(write("bg.csv", text(BG)), write("fg.csv", content))


def test_a_column_that_is_not_read_does_not_settle_the_decimal_mark():
    write("bg.csv", "id;version;price\n1;2.1;1.200\n2;2.1;950\n")
    write("fg.csv", "id;version;price\n1;2.1;1.500\n2;2.1;1.050\n")
    files = ("bg.csv", "fg.csv")
    assert attribute(*files, model="expr:price", decimal=",").units["delta"].tolist() == [300, 100]
    with pytest.raises(UnitdeltaError, match="'1.200' could have"):
        attribute(*files, model="expr:price")
    with pytest.raises(UnitdeltaError, match="contradict --decimal"):
        attribute(*files, model="expr:price + version", decimal=",")


@pytest.mark.parametrize(
    "rows",
    [
        '1,"call,1\n2,"urgent,2\n3,ok,3',
        '1,"call,1\n2,"urgent,2\n3,ok,3\n',
        '1,"call,1\n2,ok,2\n3,ok,3\n4,12",4\n',
    ],
)
def test_two_stray_quotes_swallow_no_rows(rows):
    write("a.csv", f"id,note,x\n{rows}")
    with pytest.raises(UnitdeltaError, match="a.csv, line 2"):
        attribute("a.csv", "a.csv", model="expr:x")


@pytest.mark.parametrize(("label", "x"), [("Total 2024", 21), ("All", 3.5), ("Total Energies", 9)])
@pytest.mark.parametrize("place", [0, 6])
def test_totals_among_coded_ids(label, x, place):
    rows = [(f"C{number}", number) for number in range(1, 7)]
    rows.insert(place, (label, x))
    write("a.csv", text(pd.DataFrame(rows, columns=["id", "x"])))
    with pytest.raises(UnitdeltaError, match="row of totals"):
        attribute("a.csv", "a.csv", model="expr:x")
    if x == 9:
        assert len(attribute("a.csv", "a.csv", model="expr:x", categorical="id").units) == 7


def test_numbers_with_a_unit_never_pass_silently_for_text():
    with pytest.raises(UnitdeltaError, match=r"column a: '.* kr' is a number with a unit"):
        attribute(*save(".", *(f.assign(a=f["a"].map("{} kr".format)) for f in (BG, FG))))
    result = attribute(*(f.assign(année=f["année"].map("{} kg".format)) for f in (BG, FG)))
    assert any("kg' have a unit" in warning for warning in result.warnings)


def test_codes_that_are_fitted_as_numbers_warn():
    files = save(".", *(f.assign(année=f["année"].map("{:05}".format)) for f in (BG, FG)))
    assert "looks like a code" in attribute(*files).warnings[0]


def test_gbm_warns_of_an_empty_column():
    assert "no value at all in a" in attribute(BG, FG.assign(a=np.nan), fit="gbm").warnings[0]


def test_database_timestamps():
    write("bg.csv", "id,t\n1,2021-01-14 12:00:00+00\n2,2021-01-14 02:00:00+02\n")
    write("fg.csv", "id,t\n1,2021-01-16 00:00:00 UTC\n2,2021-01-16 00:00:00 UTC\n")
    assert attribute("bg.csv", "fg.csv", model="expr:t").units["delta"].tolist() == [1.5, 2]


def test_midnight_in_a_time_zone_is_its_date():
    days = pd.to_datetime(["2024-01-01", "2024-02-01"]).tz_localize("Europe/Zurich")
    long = pd.DataFrame({"id": 1, "t": days, "x": [2, 5]})
    result = attribute(long, time="t", bg_time="2024-01-01", fg_time="2024-02-01", model="expr:x")
    assert result.units["delta"].tolist() == [3]


def test_durations_do_not_compare_with_numbers():
    with pytest.raises(UnitdeltaError, match="durations in DataFrame bg, but not in DataFrame fg"):
        attribute(BG.assign(année=pd.to_timedelta(BG["année"], "h")), FG)


def test_ids_of_other_parquet_types():
    keys = [uuid.UUID(int=2**127 + number) for number in range(2)]
    stored = {
        pa.binary(16): ([key.bytes for key in keys], list(map(str, keys))),
        pa.binary(): ([b"a", b"b"], ["a", "b"]),
        pa.decimal128(38, 10): ([Decimal(0), Decimal(1)], [0, 1]),
    }
    for kind, (raw, ids) in stored.items():
        pq.write_table(pa.table({"id": pa.array(raw, kind), "x": [1, 2]}), "fg.parquet")
        units = attribute(pd.DataFrame({"id": ids, "x": 0}), "fg.parquet", model="expr:x").units
        assert units["id"].tolist() == ids
    for options in ({"id": "tags"}, {"by": "tags"}, {}):
        with pytest.raises(UnitdeltaError, match="column tags holds list"):
            attribute(*(f.assign(tags=[[1]] * 40) for f in (BG, FG)), target="y", **options)


@pytest.mark.parametrize("spelling", ["100,000", "1e+05", "0100000"])
def test_ids_that_differ_in_how_they_are_written_warn(spelling):
    bg, fg = (pd.DataFrame({"id": ["1", own], "x": 0}) for own in ("100000", spelling))
    assert spelling in attribute(bg, fg, model="expr:x").warnings[0]


def test_a_partition_may_be_named_like_a_note():
    FG.assign(site=["shop.md", "shop.com"] * 20).to_parquet("fg", partition_cols=["site"])
    assert_clean(attribute(BG, "fg"))


def test_no_part_of_a_folder_is_passed_over():
    for folder, rows in (("fg", FG[:20]), ("elsewhere", FG[20:])):
        Path(folder).mkdir()
        rows.to_parquet(f"{folder}/0.parquet", index=False)
    Path("fg/more").symlink_to(Path("elsewhere").absolute())
    Path("fg/README.md").touch()
    assert_clean(attribute(BG, "fg"))
    for name, make, message in [
        ("part-2", Path.touch, "part-2 cannot be read"),
        ("part-1", lambda path: path.symlink_to("gone"), "part-1 cannot be read"),
        ("_delta_log", Path.mkdir, "Delta Lake"),
    ]:
        make(Path("fg", name))
        with pytest.raises(UnitdeltaError, match=message):
            attribute(BG, "fg")


@pytest.mark.parametrize(
    ("times", "clear"),
    [
        (["9", "10"], True),
        (["0.25", "0.5"], True),
        (["201912", "202001"], True),
        (["20191231", "20200131"], True),
        (["2024.01", "2024.10"], True),
        (["wave-2", "wave-10"], True),
        (["2023Q4", "2024Q1"], True),
        (["2024-01-01T10:00+02:00", "2024-01-01T09:00+00:00"], True),
        (["2024-01-01 10:00:00.25", "2024-01-01 10:00:00.5"], True),
        (["2024.9", "2024.10"], False),
        (["12.2023", "01.2024"], False),
        (["122023", "012024"], False),
        (["31122023", "31012024"], False),
        (["t-2", "t-1"], False),
        (["2024-01-01 11:00 AM", "2024-01-01 01:00 PM"], False),
        (["2024/1/1 12:00 PM", "2024/1/1 1:00 PM"], False),
        (["May", "April"], False),
        (["1", "nan"], False),
    ],
    ids=str,
)
def test_times_run_forwards_or_are_refused(times, clear):
    write("long.csv", f"id,t,x\n1,{times[1]},5\n1,{times[0]},2\n")
    if clear:
        result = attribute("long.csv", time="t", model="expr:x")
        assert result.units["delta"].tolist() == [3]
        assert result.run["defaults"][0]["flags"] == f"--bg-time {times[0]}"
    else:
        with pytest.raises(UnitdeltaError, match="long.csv, column t"):
            attribute("long.csv", time="t", model="expr:x")


def test_missing_markers_among_numbers_but_not_among_labels():
    result = attribute(BG, write("fg.csv", with_cell("a", "NA").replace("New York", "NA")))
    assert result.excluded["id"].tolist() == [4]
    assert any("NA is read as a label" in warning for warning in result.warnings)


def test_limits_are_refused():
    wide = pd.DataFrame(np.zeros((2, limits.COLUMNS + 1)))
    with pytest.raises(UnitdeltaError, match="2,001 columns; the limit is 2,000"):
        attribute(*save(".", wide, wide))
    bg, fg = panel(9000, levels=[f"level {number}" for number in range(limits.LEVELS + 200)])
    with pytest.raises(UnitdeltaError, match="levels; a fit takes up to 2,000"):
        attribute(bg, fg)
    with pytest.raises(UnitdeltaError, match="--budget takes a whole number from 1 to 1,048,576"):
        attribute(bg, fg, budget=10**9)


def test_a_no_break_space_is_a_space():
    bg = pd.DataFrame({"id": [1, 2], "x": [1, 2], "city": ["New York", "New\u00a0York"]})
    segments = attribute(*save(".", bg, bg.assign(x=5)), model="expr:x", by="city").segments
    assert set(segments["city"]) == {"New York"}
