"""The cells that we spell ourselves, against those that XlsxWriter writes for the same table."""

import datetime
import io
import re
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from unitdelta.views.workbook.archive import finished_archive
from unitdelta.views.workbook.writing import Book, write_row

FORMULAS = ["=1+1", "{=1}", "+1", "@A1", "</t></is><f>1</f>", "#DIV/0!", "007", "https://a.test"]
COLUMNS = {
    "floats": [0.1 + 0.2, -0.0, 1e300, 5e-324, -1 / 3, np.nan, np.inf, -np.inf, 2.0],
    "single precision": np.float32([0.1, np.nan]),
    "whole numbers": [0, -7, 10**15 - 1],
    "nullable": pd.array([1, None, 3], dtype="Int64"),
    "flags": [True, None, False],
    "decimals": [Decimal("1.25"), None, Decimal(3)],
    "formulas": FORMULAS,
    "text": [
        " a",
        "b\n",
        "",
        None,
        "a & 'b' \"c\"",
        "é😀",
        "\x00\r\x1f",
        "_x0041_",
        "</sheetData>",
    ],
    "long text": ["x" * 40_000],
    "labels": pd.Categorical(["a", None, "=b"]),
    "moments": pd.to_datetime(["2024-02-29 13:45:10", None, "1969-12-31 00:00:00"]),
    "dates": [datetime.date(2024, 1, 1), None, datetime.date(1900, 2, 1)],
    "times": [datetime.time(6, 30)],
    "durations": pd.to_timedelta(["36h", None]),
}


def workbook_of(table, folder, *, by_xlsxwriter=False):
    draft = folder / f"{by_xlsxwriter}.xlsx"
    book = Book(xlsxwriter.Workbook(draft, {"constant_memory": True, "nan_inf_to_errors": True}))
    book.add_sheet("another")
    sheet = book.add_sheet("table")
    sheet.set_column(0, 0, 9, book.style(num_format="General"))
    sheet.set_column(1, table.shape[1] - 1, 9, book.style(num_format="0.00"))
    write_row(sheet, 0, table.columns)
    if by_xlsxwriter:
        for number, row in enumerate(table.itertuples(index=False), 1):
            write_row(sheet, number, row)
    else:
        book.add_table(sheet, table)
    book.workbook.close()
    return draft if by_xlsxwriter else io.BytesIO(finished_archive(draft, book.tables))


def cells_of(file):
    sheet = openpyxl.load_workbook(file)["table"]
    return [[(cell.value, cell.data_type, cell.number_format) for cell in row] for row in sheet]


@pytest.mark.parametrize("kind", COLUMNS)
def test_each_kind_of_value_is_read_back_as_from_xlsxwriter(kind, tmp_path):
    table = pd.DataFrame({"a": COLUMNS[kind], "b": COLUMNS[kind], "c": 1.5})
    expected = cells_of(workbook_of(table, tmp_path, by_xlsxwriter=True))
    assert cells_of(workbook_of(table, tmp_path)) == expected


def test_text_is_never_a_formula(tmp_path):
    rows = cells_of(workbook_of(pd.DataFrame({"a": FORMULAS, "b": 1}), tmp_path))
    assert [row[0] for row in rows[1:]] == [(text, "s", "General") for text in FORMULAS]


def test_a_table_of_several_batches_has_the_same_xml(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2300, 30))).add_prefix("x")
    table["x0"] = [f" unit <{number}>" for number in range(len(table))]
    sheets = []
    for by_xlsxwriter in (False, True):
        with zipfile.ZipFile(workbook_of(table, tmp_path, by_xlsxwriter=by_xlsxwriter)) as archive:
            sheets.append(re.split(b"(?=<row )", archive.read("xl/worksheets/sheet2.xml")))
    assert sheets[0] == sheets[1]
