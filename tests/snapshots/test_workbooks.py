"""Reports as people keep them: subtotal rows, merged cells, and text among numbers."""

import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from unitdelta import UnitdeltaError, attribute, series

REVENUE = {"id": "shop", "model": "expr:rev", "total": True}


def csv(rows, name="a.csv"):
    """A semicolon separates the rows."""
    Path(name).write_text(rows.replace(";", "\n"))
    return name


def book(rows, merged=(), name="a.xlsx"):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for cells in merged:
        workbook.active.merge_cells(cells)
    workbook.save(name)
    return name


def total_of(snapshot, **options):
    bridge = attribute(snapshot, snapshot, **REVENUE | options).bridge
    return bridge.set_index("step")["value"]["fg"]


def values_of(snapshot, model="expr:x", **options):
    return attribute(snapshot, snapshot, model=model, **options).units["prediction_fg"].tolist()


@pytest.mark.parametrize(
    "rows",
    [
        "A,1;B,2;North Total,3;C,4;D,5;South Total,9",
        "Total North,3;A,1;B,2;Total South,9;C,4;D,5",
        "A,1;B,2;Subtotal 1,3;C,4;D,5;Subtotal 2,9;All shops total,12",
        "A,1;B,2;C,4;D,5;North Total,3;South Total,9",
        "A,1;B,2;Nord Ergebnis,3;C,4;D,5;Süd Ergebnis,9",
        "A,1;B,2;Sous-total nord,3;C,9;Sous-total sud,9",
        "A,10.01;B,20.01;North_Total,30.03;C,4;D,-5;South_Total,-1",
        "A,1;B,2;North Average,1.5;C,4;D,5;South Average,4.5",
    ],
)
@pytest.mark.parametrize("kind", ["csv", "xlsx", "dta", "parquet", "jsonl"])
def test_subtotal_rows_are_refused(rows, kind):
    frame = pd.read_csv(csv(f"shop,rev;{rows}"))
    save = {
        "csv": lambda path: None,
        "xlsx": lambda path: frame.to_excel(path, index=False),
        "dta": lambda path: frame.to_stata(path, write_index=False),
        "parquet": frame.to_parquet,
        "jsonl": lambda path: frame.to_json(path, orient="records", lines=True),
    }
    save[kind](f"a.{kind}")
    with pytest.raises(UnitdeltaError, match="column shop: .* looks like a row of totals"):
        total_of(f"a.{kind}")
    assert total_of(f"a.{kind}", categorical="shop") == pytest.approx(frame["rev"].sum())


@given(
    groups=st.lists(st.lists(st.integers(1, 999), min_size=2, max_size=5), min_size=1, max_size=5),
    above=st.booleans(),
)
def test_any_groups_with_subtotals_are_refused(groups, above):
    rows = []
    for number, amounts in enumerate(groups):
        shops = [(f"shop {number}.{place}", amount) for place, amount in enumerate(amounts)]
        shops.insert(0 if above else len(shops), (f"Area {number} Total", sum(amounts)))
        rows += shops
    with pytest.raises(UnitdeltaError, match="row of totals"):
        total_of(pd.DataFrame(rows, columns=["shop", "rev"]))


def test_a_subtotal_is_found_before_sum_hides_its_label():
    lines = csv("shop,month,rev;A,Jan,1;A,Feb,2;A,Total,3;B,Jan,4;B,Feb,5;B,Total,9")
    with pytest.raises(UnitdeltaError, match="column month: 'Total' looks like a row of totals"):
        total_of(lines, sum="rev")
    two_months = attribute(lines, time="month", bg_time="Jan", fg_time="Feb", **REVENUE)
    assert two_months.units["delta"].tolist() == [1, 1]


@pytest.mark.parametrize(
    "order", [["area", "is_total"], ["is_total"]], ids=["within", "at the end"]
)
def test_subtotals_in_a_long_report(order):
    shops = pd.DataFrame({"shop": range(30_000), "rev": 2.5, "is_total": False})
    shops["area"] = shops["shop"] // 1000
    totals = shops.groupby("area", as_index=False)["rev"].sum().assign(is_total=True)
    totals["shop"] = totals["area"].map("Area {} Total".format)
    pd.concat([shops, totals]).sort_values(order).to_csv("a.csv", index=False)
    with pytest.raises(UnitdeltaError, match="Total' looks like a row of totals"):
        total_of("a.csv")


def test_a_word_alone_makes_no_subtotal():
    assert total_of(csv("shop,rev;Aral,1;BP,2;Total Energies,7;Shell,4;Esso,5")) == 19
    random = np.random.default_rng(0)
    for rows in (12, 40, 400):
        claims = pd.DataFrame(random.integers(0, 9, (rows, 5))).add_prefix("count")
        claims["kind"] = random.choice(["Total loss", "dent", "Above average"], rows)
        claims["rev"], claims["shop"], claims["year"] = 1, range(rows), 2025
        assert total_of(claims) == rows


def test_a_sum_in_a_column_that_is_not_read_proves_nothing():
    rows = csv("shop,product,qty,rev;1,Oral-B,1,10;2,Signal,1,10;3,Colgate Total,2,10")
    assert attribute(rows, rows, **REVENUE).warnings == []


@pytest.mark.parametrize(
    ("rows", "clue"),
    [
        ("A,1;B,2;North total,3;C,4;D,5", "'North total'"),
        ("A,10;B,12;C,7;North Total,30;D,4;E,10;South Total,15", "'North Total'"),
        ("A,10;B,;C,7;North Total,40;D,4;E,10;F,;South Total,60", "'North Total'"),
        ("North,30;A,10;B,20;South,95;C,40;D,55", "data rows 1, 4"),
        ("North,-10;A,10;B,-20;South,95;C,40;D,55;Company,85", "data rows 1, 4"),
        ("A,10;B,20;North,30;C,40;D,55;South,95", "data rows 3, 6"),
        ("EU,21;FR,3;A,1;B,2;DE,18;C,8;D,10;US,15;NY,15;E,6;F,9", "data rows 1, 8"),
    ],
)
def test_rows_that_are_likely_subtotals_warn(rows, clue):
    report = csv(f"shop,rev;{rows}")
    warning = attribute(report, report, **REVENUE).warnings[0]
    assert clue in warning and "If those are subtotals" in warning


def test_a_rollups_blank_rows_warn():
    lines = csv("shop,till,rev;A,x,1;A,y,2;A,,3;B,x,4;B,y,5;B,,9")
    assert "rows with no till sum" in attribute(lines, lines, **REVENUE, sum="rev").warnings[0]


@pytest.mark.parametrize("formula", ["=SUM(B2:B3)", "=SUBTOTAL(9,$B$2:$B$3)"])
def test_a_formula_over_its_own_column_is_a_subtotal(formula):
    with xlsxwriter.Workbook("a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate([("shop", "rev", "sum"), "A", "B", ["North"], "C"]):
            sheet.write_row(number, 0, row)
        sheet.write_column("B2", [1, 2, None, 4])
        sheet.write_formula("B4", formula, None, 3)
        for number in range(2, 6):
            sheet.write_formula(f"C{number}", f"=SUM(B2:B{number})", None, 10)
    with pytest.raises(UnitdeltaError, match="column rev has a formula that adds up other rows"):
        total_of("a.xlsx")
    assert total_of("a.xlsx", model="expr:sum") == 40


@pytest.mark.parametrize("period", [None, "month"])
def test_a_row_of_totals_among_dates_is_named(period):
    lines = csv("day,id,x;2025-01-05,1,1;2025-02-05,1,2;2025-03-05,1,4;Total,9,7")
    with pytest.raises(UnitdeltaError, match="column day: 'Total' looks like a row of totals"):
        series(lines, time="day", period=period, model="expr:x")


def test_a_word_among_dates_does_not_ask_for_a_date_format():
    with pytest.raises(UnitdeltaError, match="'soon' is no date") as caught:
        values_of(csv("id,x;1,2025-01-05;2,2025-02-05;3,soon"))
    assert "--date-format" not in str(caught.value)


def test_each_cell_of_a_merged_range_has_its_value():
    rows = [
        ["Sales by region"],
        ["region", "id", "x", "y"],
        ["North", 1, 1, 5],
        [None, 2, 2, 6],
        [None, 3, 3, 7],
        ["South", 4, 4, None],
        [None, 5, 5, 9],
    ]
    sheet = book(rows, ["A1:D1", "A3:A5", "A6:A7", "C6:D6"])
    result = attribute(sheet, sheet, model="expr:x + y", by="region")
    assert result.units["region"].tolist() == ["North"] * 3 + ["South"] * 2
    assert result.units["prediction_fg"].tolist() == [6, 8, 10, 8, 14]
    assert ["C6:D6 merged over several cells" in text for text in result.warnings] == [True]


def test_a_number_that_is_merged_over_rows_warns():
    sheet = book([["id", "x"], [1, 300], [2, None], [3, 5]], ["B2:B3"])
    result = attribute(sheet, sheet, model="expr:x")
    assert result.units["prediction_fg"].tolist() == [300, 300, 5]
    assert "B2:B3 merged over several cells" in result.warnings[0]


def test_rows_that_are_merged_only_to_be_taller():
    rows = [["id", "x"], [1, 3], [], [2, 4], []]
    assert values_of(book(rows, ["A2:A3", "B2:B3", "A4:A5", "B4:B5"])) == [3, 4]


def test_a_header_of_two_rows():
    rows = [["id", "Old", None, "New"], [None, "price", "qty", "price", "cost"], [1, 2, 3, 4, 5]]
    sheet = book(rows, ["A1:A2", "B1:C1", "D1:E1"])
    assert values_of(sheet, "expr:`Old price` * qty + `New price` * cost", id="id") == [26]
    rows = [["id", "x", "Revenue"], [None, None, 2024, 2025], [1, 2, 3, 4]]
    sheet = book(rows, ["A1:A2", "B1:B2", "C1:D1"])
    assert values_of(sheet, "expr:x * `2025`", id="id") == [8]


def test_a_header_whose_first_name_is_not_merged_down():
    sheet = book([["id", "Revenue"], [None, 2024, 2025], [1, 3, 4]], ["B1:C1"])
    assert values_of(sheet, "expr:`2025`", id="id") == [4]


def test_the_header_that_pandas_writes_for_grouped_columns():
    lines = pd.DataFrame({"id": [1, 1, 2], "a": [1, 2, 4], "b": [5, 6, 7]})
    lines.groupby("id").agg(["sum", "max"]).to_excel("a.xlsx")
    assert values_of("a.xlsx", "expr:`a sum` * `b max`", id="id") == [18, 28]
    lines.assign(year=[2024, 2025, 2025]).pivot(index="id", columns="year").to_excel("a.xlsx")
    assert values_of("a.xlsx", "expr:`a 2025` * `b 2025`", id="id") == [12, 28]


def test_a_merged_header_that_names_no_column_is_refused_once_it_is_read():
    sheet = book([["id", "x", None, "y"], [1, 2, 3, 7], [2, 4, 5, 8]], ["B1:C1"])
    assert values_of(sheet, "expr:y") == [7, 8]
    with pytest.raises(
        UnitdeltaError, match="x has a merged header over several columns, in B1:C1"
    ):
        values_of(sheet)


def test_a_remark_beside_the_table():
    assert values_of(book([["id", "x"], [1, 2], [2, 4, None, "check this"]])) == [2, 4]


def test_a_sheet_of_notes_is_passed_over():
    workbook = openpyxl.load_workbook(book([["id", "x"], [1, 2], [2, 4]]))
    workbook.create_sheet("Read me", 0).append(["Exported on Monday"])
    workbook.create_sheet("Sheet3")
    workbook.save("a.xlsx")
    assert values_of("a.xlsx") == [2, 4]
    workbook["Sheet3"].append([7])
    workbook.save("a.xlsx")
    with pytest.raises(UnitdeltaError, match="has several sheets"):
        values_of("a.xlsx")


def column_of(cells, other=1.5):
    return book([["id", "x", "y"], *([number, cell, other] for number, cell in enumerate(cells))])


@pytest.mark.parametrize(
    "cells", [[1200, "2.500", 900], [12.5, "2.500"], [12.5, "2,500"], ["1.200", "2.500"]]
)
def test_true_numbers_prove_nothing_about_a_text_cell(cells):
    with pytest.raises(UnitdeltaError, match="(?s)could have a decimal mark.*--decimal"):
        values_of(column_of(cells), "expr:x + y")


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        ([1200, "2.500", 1.234, 12.5], ",", [1200, 2500, 1.234, 12.5]),
        ([1200, "2.500", 1.234, 12.5], ".", [1200, 2.5, 1.234, 12.5]),
        ([1.25, "2,5", "1.500", None, 1.5e-7], None, [1.25, 2.5, 1500, 1.5e-7]),
        ([1.234, "2.5", "1.500"], None, [1.234, 2.5, 1.5]),
        ([1.234, 5.678], None, [1.234, 5.678]),
        ([1.234, 5.678], ",", [1.234, 5.678]),
    ],
)
def test_text_cells_whose_mark_is_settled(cells, decimal, expected):
    found = values_of(column_of(cells), "expr:x + (y - 1.5)", decimal=decimal)
    assert found == pytest.approx(expected)


def test_the_same_cells_in_a_data_frame_or_json_lines():
    frame = pd.DataFrame({"id": [1, 2, 3], "x": [1200, "2.500", 900]})
    frame.to_json("a.jsonl", orient="records", lines=True)
    for snapshot in (frame, "a.jsonl"):
        with pytest.raises(UnitdeltaError, match="the text '2.500' among numbers"):
            values_of(snapshot)


@pytest.mark.parametrize("cell", [datetime.timedelta(hours=30), datetime.time(1, 30)])
def test_a_duration_in_arithmetic_is_named(cell):
    with pytest.raises(UnitdeltaError, match="durations or times of day"):
        values_of(column_of([cell, cell]), "expr:x * y")
