"""A sheet for each of the run's tables, in the user's words and without what is always 0."""

from collections.abc import Collection

import pandas as pd

from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.sections.number_style import GivenStyle
from unitdelta.sections.text import Numeral
from unitdelta.views.workbook.table_rows import SheetRows
from unitdelta.views.workbook.writing import Book, number_format, write_row

_EXCELS_DIGITS = 15
_SHARES = ("share", "gross_share", "fraction", "share_bg", "share_fg")
_LONG_TABLES = ("units", "ledger")  # with a column for each cause; their sheets come last
_BRIDGES = ("bridge", "bridge_segments", "subtotals")
_WITHOUT_A_SHEET = ("values", "ledger_segments")


def add_table_sheets(book: Book, run: FinishedRun) -> list[str]:
    """Add the sheets, and return a warning for each one that had to leave rows out."""
    names = [name for name in run.table_names if name not in _WITHOUT_A_SHEET]
    names.sort(key=lambda name: name in _LONG_TABLES)
    users_columns = {*run.options.columns.id, *run.options.findings.by}
    warnings = []
    for name in names:
        rows = SheetRows.read(run, name, users_columns)
        _add_sheet(book, run, name, rows.table, _idle_columns(rows.table, users_columns))
        if rows.warning:
            warnings.append(rows.warning)
    return warnings


def _idle_columns(table: pd.DataFrame, users_columns: Collection[str]) -> list[str]:
    """Those of our columns that are 0 or empty in every row."""
    idle = []
    for name in table.columns:
        is_zero = table[name].dtype.kind == "f" and not table[name].any()
        if name not in users_columns and (is_zero or table[name].isna().all()):
            idle.append(name)
    return idle


def _add_sheet(
    book: Book, run: FinishedRun, name: str, table: pd.DataFrame, idle: Collection[str]
) -> None:
    """Add a sheet with this table, whose header stays in view, and whose `idle` columns do not."""
    # Without --amount they are only hidden, since scripts rely on the sheets having them.
    if run.figure.amount:
        if table.empty:
            return
        table = table.drop(columns=idle)
    sheet = book.add_sheet(name)
    if table.empty:
        sheet.hide()
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)

    header = _header(run, name, table)
    for position, (column, values) in enumerate(table.items()):
        least_width = 24 if values.dtype.kind == "O" else 14
        width = min(40, max(least_width, len(header[position]) + 4))
        style = book.style(num_format=_excel_format(run, name, values))
        sheet.set_column(position, position, width, style, {"hidden": column in idle})
    write_row(sheet, 0, header, book.style(bold=True, bottom=1))
    for number, row in enumerate(_cells(run, name, table).itertuples(index=False, name=None), 1):
        write_row(sheet, number, row)


def _header(run: FinishedRun, name: str, table: pd.DataFrame) -> list[str]:
    if name in _LONG_TABLES:
        return [_users_word(run, column) for column in table.columns]
    return list(table.columns)


def _cells(run: FinishedRun, name: str, table: pd.DataFrame) -> pd.DataFrame:
    """The table's values as the sheet holds them."""
    cells = table.copy(deep=False)
    for column in table.select_dtypes("integer"):
        # Excel would round a whole number this long, such as an id, so it is written as text.
        if table[column].abs().max() >= 10**_EXCELS_DIGITS:
            cells[column] = table[column].astype(str)
    naming_column = "step" if name in _BRIDGES else "cause"
    if name not in _LONG_TABLES and naming_column in table:
        cells[naming_column] = [_users_word(run, step) for step in table[naming_column]]
    return cells


def _users_word(run: FinishedRun, name: str) -> str:
    """What --label calls a step or a cause. Without a label it keeps the name of the CSV files."""
    if name in run.causes:
        return run.labels.of_cause(run.causes[name]) or name
    return run.labels.get(name, name) if name in run.figure.steps(causes=()) else name


def _excel_format(run: FinishedRun, name: str, values: pd.Series) -> str:
    """The Excel format that suits a column of the table `name`."""
    if values.dtype.kind == "M":  # dates
        return "yyyy-mm-dd hh:mm"
    if values.dtype.kind != "f":  # text, flags or whole numbers
        return "General"
    holds_the_figure = name == "ledger" or name in _BRIDGES
    if holds_the_figure and isinstance(run.numbers, GivenStyle) and run.numbers.format.spec:
        example = run.numbers.level(1)
        assert isinstance(example, Numeral)
        return number_format(example)
    if values.name in _SHARES:
        return "0.0%"
    largest = values.abs().max()
    if values.name == "p_value" or 0 < largest < 0.001:
        return "0.00E+00"
    return "#,##0.00" if largest >= 1000 else "0.0000"
