"""A sheet for each of the run's tables, cut to what Excel takes."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.views.workbook.writing import Book, write_row

_ROWS = 1_048_575  # Excel's limit, less the header
_EXCELS_DIGITS = 15
_SHARES = ("share", "gross_share", "fraction", "share_bg", "share_fg")
_LONG_TABLES = ("units", "ledger")  # their sheets come last


def add_table_sheets(book: Book, run: FinishedRun) -> list[str]:
    """Add the sheets, and return a warning for each one that had to leave rows out."""
    names = [name for name in run.table_names if name != "values"]
    names.sort(key=lambda name: name in _LONG_TABLES)
    users_columns = {*run.options.columns.id, *run.options.findings.by}
    warnings = []
    for name in names:
        table, rows = _read_what_fits(run, name, users_columns)
        _add_sheet(book, name, table)
        if len(table) < rows:
            which = "first" if _row_sizes(name, table, users_columns) is None else "largest"
            warnings.append(
                f"The sheet {name} has only the {which} {len(table):,} of its {rows:,} rows, "
                "which is all that Excel takes."
            )
    return warnings


def _read_what_fits(
    run: FinishedRun, name: str, users_columns: Collection[str]
) -> tuple[pd.DataFrame, int]:
    """At most a sheet's worth of a table's rows, and how many it has in all."""
    kept: list[pd.DataFrame] = []
    rows = 0
    for batch in run.typed_batches(name):
        kept.append(batch.to_pandas())
        rows += len(batch)
        # Cut now and then, so that a table of any length fits into memory.
        if sum(map(len, kept)) > 2 * _ROWS:
            kept = [_cut(name, kept, users_columns)]
    return _cut(name, kept, users_columns), rows


def _cut(name: str, batches: list[pd.DataFrame], users_columns: Collection[str]) -> pd.DataFrame:
    """The batches as one table. If it is too long, its largest rows stay, in their order."""
    table = pd.concat(batches, ignore_index=True)
    if len(table) <= _ROWS:
        return table
    sizes = _row_sizes(name, table, users_columns)
    if sizes is None:
        return table[:_ROWS]
    largest = np.argsort(-sizes.abs().to_numpy(), kind="stable")[:_ROWS]
    return table.iloc[np.sort(largest)]


def _row_sizes(name: str, table: pd.DataFrame, users_columns: Collection[str]) -> pd.Series | None:
    """How far each row of the table `name` moved, with its sign. None if it has no such column.

    A column of the user's that happens to be called "delta" or "total" does not count.
    """
    if name == "ledger":
        return table["fg"] - table["bg"]
    for column in ("delta", "total"):
        if column in table and column not in users_columns:
            return table[column]
    return None


def _add_sheet(book: Book, name: str, table: pd.DataFrame) -> None:
    """Add a sheet with this table, whose header stays in view."""
    sheet = book.add_sheet(name)
    sheet.freeze_panes(1, 0)
    for position, (column, values) in enumerate(table.items()):
        is_text = values.dtype.kind == "O"
        least_width = 24 if is_text else 14
        width = min(40, max(least_width, len(str(column)) + 2))
        sheet.set_column(position, position, width, book.style(num_format=_number_format(values)))
        # Excel would round a whole number this long, such as an id, so it is written as text.
        if values.dtype.kind == "i" and values.abs().max() >= 10**_EXCELS_DIGITS:
            table[column] = values.astype(str)
    write_row(sheet, 0, table.columns, book.style(bold=True, bottom=1))
    for number, row in enumerate(table.itertuples(index=False, name=None), 1):
        write_row(sheet, number, row)


def _number_format(values: pd.Series) -> str:
    """The Excel format that suits a column."""
    if values.dtype.kind == "M":  # dates
        return "yyyy-mm-dd hh:mm"
    if values.dtype.kind != "f":  # text, flags or whole numbers
        return "General"
    if values.name in _SHARES:
        return "0.0%"
    largest = values.abs().max()
    if values.name == "p_value" or 0 < largest < 0.001:
        return "0.00E+00"
    return "#,##0.00" if largest >= 1000 else "0.0000"
