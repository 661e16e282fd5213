"""The workbook of a close, read back with openpyxl and checked against pandas' own sums."""

import re
import zipfile

import openpyxl
import pandas as pd
import pytest
from helpers import ROOT
from shown import tables_in_every_format

import unitdelta
from unitdelta.cli.viewing import report

SALES = ROOT / "sample_data" / "sales.csv"
MONTHS = {"time": "date", "period": "month", "bg_time": "year-ago", "fg_time": "latest"}
CLOSE = {"id": "product", "amount": "revenue", "weight": "quantity", "total": True, **MONTHS}
BY = ["category", "region"]


def september(year):
    rows = pd.read_csv(SALES)
    return rows[rows["date"].str.startswith(f"{year}-09")]


def book_of(*files, **options):
    unitdelta.attribute(*files, out="run", **options)
    report("run", ["xlsx"], True)
    return openpyxl.load_workbook("run/report.xlsx")


def test_subtotals_tie_to_pandas_at_each_depth():
    subtotals = unitdelta.attribute(SALES, by=BY, **CLOSE).table("subtotals")
    assert list(subtotals) == ["depth", *BY, "step", "value"]
    for depth in (1, 2):
        for end, year in (("bg", 2024), ("fg", 2025)):
            rows = subtotals.query(f"depth == {depth} and step == '{end}'").set_index(BY[:depth])
            expected = september(year).groupby(BY[:depth])["revenue"].sum()
            assert rows["value"].to_dict() == pytest.approx(expected.to_dict())
    assert subtotals.query("depth == 1")["region"].isna().all()


def test_a_blank_segment_has_its_subtotal_and_a_clash_only_skips_the_table():
    rows = pd.DataFrame({"id": [1, 2, 3], "a": [None, "x", "x"], "b": [1, None, 2], "v": [1, 2, 4]})
    options = {"model": "expr:v", "total": True}
    subtotals = unitdelta.attribute(rows, rows, by=["a", "b"], **options).table("subtotals")
    assert subtotals.query("step == 'fg'")["value"].tolist() == [6, 1, 4, 2, 1]
    rows = rows.rename(columns={"b": "depth"})
    result = unitdelta.attribute(rows, rows, by=["a", "depth"], **options)
    assert result.table("subtotals") is None and "subtotals.csv is not" in result.warnings[0]


def test_the_console_shows_subtotals_above_their_parts_on_one_screen():
    lines = str(unitdelta.attribute(SALES, by=BY, **CLOSE)).splitlines()
    first = next(n for n, line in enumerate(lines) if line.startswith("By category, region")) + 1
    assert lines[first].split()[:3] == ["equipment", "58,233", "36,844"]
    assert lines[first + 1].startswith("  east") and len(lines) <= 40


def test_a_ratio_is_shown_for_each_segments_own_rows():
    margin = {"define": "margin=revenue-cost", "amount": "margin", "weight": "revenue"}
    result = unitdelta.attribute(SALES, id="product", by="category", **margin, **MONTHS)
    sums = [september(year).groupby("category")[["revenue", "cost"]].sum() for year in (2024, 2025)]
    for name, tables in tables_in_every_format(result).items():
        for category in ("coffee", "tea", "equipment"):
            expected = [1 - end["cost"][category] / end["revenue"][category] for end in sums]
            assert tables["By category"][category][:2] == pytest.approx(expected, abs=1e-3), name


def test_the_first_sheet_has_the_headline_a_labelled_chart_and_the_bridge_by_segment():
    words = {"label": {"title": "Close", "rate": "Price"}, "number_format": "€{:,.0f}"}
    first = book_of(SALES, by=BY, **words, **CLOSE).worksheets[0]
    assert first["A1"].value == "Close" and first["A2"].value.startswith("The total of revenue")
    assert len(first._charts) == 1
    chart = zipfile.ZipFile("run/report.xlsx").read("xl/charts/chart1.xml").decode()
    labels = re.findall(r"<a:t>(.*?)</a:t>", chart)
    assert labels[0] == f"€{september(2024)['revenue'].sum():,.0f}" and len(labels) == 8

    rows = {row[0].value: row for row in first.rows}
    header = [cell.value for cell in rows["By category, region"]]
    assert header[1:9] == [
        "2024-09",
        "left",
        "volume",
        "mix",
        "Price",
        "unpriced",
        "entered",
        "2025-09",
    ]
    expected = september(2025).groupby("category")["revenue"].sum()
    for name, revenue in [*expected.items(), ("Total", expected.sum())]:
        start, *steps, end = (cell.value or 0 for cell in rows[name][1:9])
        assert end == pytest.approx(revenue) and start + sum(steps) == pytest.approx(end)
        assert rows[name][8].font.bold and "€" in rows[name][8].number_format


def test_no_sheet_has_a_column_that_is_always_zero_or_empty():
    for sheet in book_of(SALES, by=BY, **CLOSE).worksheets[1:]:
        for title, *cells in sheet.iter_cols(values_only=True):
            assert any(cells), (sheet.title, title)


@pytest.mark.parametrize(
    "figure",
    [{"amount": "price"}, {"model": "expr:price"}, {"model": "expr:price", "format": "parquet"}],
)
def test_the_ledger_has_the_segments_of_units_of_every_status(figure):
    rows = pd.DataFrame({"id": [1, 2, 3], "team": list("abc"), "price": [1.0, 2, 3], "n": 1})
    book = book_of(rows[:2], rows[1:], weight="n", total=True, by="team", **figure)
    ledger = pd.read_excel("run/report.xlsx", "ledger").set_index("id")
    assert ledger["team"].to_dict() == {1: "a", 2: "b", 3: "c"}
    if "model" in figure:  # its columns are released, so they are hidden and not dropped
        assert "mechanism" in ledger and book["ledger"].column_dimensions["E"].hidden
        assert "team" not in unitdelta.load("run").ledger


def test_a_number_format_is_no_formula_in_the_chart():
    book_of(SALES, number_format="=Chart!A{:.0f}", **CLOSE)
    chart = zipfile.ZipFile("run/report.xlsx").read("xl/charts/chart1.xml").decode()
    assert not any("A9" in formula for formula in re.findall(r"<c:f>(.*?)</c:f>", chart))
    assert "=Chart!A95361" in chart.replace("\N{WORD JOINER}", "")
