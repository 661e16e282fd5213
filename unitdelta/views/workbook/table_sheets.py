"""A sheet for each of the run's tables, in the user's words and without what is always 0."""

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
    table_names = [name for name in run.table_names if name not in _WITHOUT_A_SHEET]
    table_names.sort(key=lambda name: name in _LONG_TABLES)
    warnings = []
    for table_name in table_names:
        rows = SheetRows.read(run, table_name, _users_columns(run))
        if not run.figure.amount:  # scripts rely on these sheets, so what is idle is only hidden
            _add_sheet(book, run, table_name, rows.table)
        elif len(rows.table):
            table = _without_idle_rows(run, table_name, rows.table)
            _add_sheet(book, run, table_name, table.drop(columns=_idle_columns(run, table)))
        if rows.warning:
            warnings.append(rows.warning)
    return warnings


def _users_columns(run: FinishedRun) -> set[str]:
    return {*run.options.columns.id, *run.options.findings.by}


def _idle_columns(run: FinishedRun, table: pd.DataFrame) -> list[str]:
    """Those of our columns that are 0 or empty in every row."""
    idle = []
    for column in table.columns:
        is_zero = table[column].dtype.kind == "f" and not table[column].any()
        if column not in _users_columns(run) and (is_zero or table[column].isna().all()):
            idle.append(column)
    return idle


def _without_idle_rows(run: FinishedRun, table_name: str, table: pd.DataFrame) -> pd.DataFrame:
    """The table without the rows of a mechanism that cannot act."""
    column = _column_of_names(table_name, table)
    if column is None or not run.has_one_model:
        return table
    return table[table[column] != "mechanism"]


def _column_of_names(table_name: str, table: pd.DataFrame) -> str | None:
    """The column that says which step or cause a row is about, in a table that has one."""
    if table_name in _BRIDGES:
        return "step"
    return "cause" if table_name not in _LONG_TABLES and "cause" in table else None


def _add_sheet(book: Book, run: FinishedRun, table_name: str, table: pd.DataFrame) -> None:
    """Add a sheet with this table, whose header stays in view, and whose idle columns do not."""
    sheet = book.add_sheet(table_name)
    if table.empty:
        sheet.hide()
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)

    header = list(table.columns)
    if table_name in _LONG_TABLES:
        header = [_users_word(run, column) for column in header]
    idle = _idle_columns(run, table)
    for position, (column, values) in enumerate(table.items()):
        least_width = 24 if values.dtype.kind == "O" else 14
        width = min(40, max(least_width, len(header[position]) + 4))
        style = book.style(num_format=_excel_format(run, table_name, values))
        sheet.set_column(position, position, width, style, {"hidden": column in idle})
    write_row(sheet, 0, header, book.style(bold=True, bottom=1))
    if not table.empty:
        book.add_table(sheet, _cells(run, table_name, table))


def _cells(run: FinishedRun, table_name: str, table: pd.DataFrame) -> pd.DataFrame:
    """The table's values as the sheet holds them."""
    cells = table.copy(deep=False)
    for column in table.select_dtypes("integer"):
        # Excel would round a whole number this long, such as an id, so it is written as text.
        if table[column].abs().max() >= 10**_EXCELS_DIGITS:
            cells[column] = table[column].astype(str)
    names = _column_of_names(table_name, table)
    if names is not None:
        cells[names] = [_users_word(run, step) for step in table[names]]
    return cells


def _users_word(run: FinishedRun, step: str) -> str:
    """What --label calls a step or a cause. Without a label it keeps the name of the CSV files."""
    if step in run.causes:
        return run.labels.of_cause(run.causes[step]) or step
    return run.labels.get(step, step) if step in run.figure.steps(causes=()) else step


def _excel_format(run: FinishedRun, table_name: str, values: pd.Series) -> str:
    """The Excel format that suits a column of this table."""
    if values.dtype.kind == "M":  # dates
        return "yyyy-mm-dd hh:mm"
    if values.dtype.kind != "f":  # text, flags or whole numbers
        return "General"
    is_bridge = table_name == "ledger" or table_name in _BRIDGES
    holds_the_figure = is_bridge and values.name not in _users_columns(run)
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
