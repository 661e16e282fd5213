"""Merged cells. A workbook stores a range's value in its first cell, and means it for them all."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.formats.excel.sheet import Sheet
from unitdelta.snapshots.formats.grid import filled
from unitdelta.snapshots.labels import PLAIN_NUMBER


@dataclass(frozen=True)
class _Range:
    """A merged range, with its rows and columns counted from 0."""

    name: str  # such as A2:A4
    rows: range
    columns: range
    text: str

    @classmethod
    def of(cls, merged: Any, sheet: Sheet) -> "_Range":
        rows = range(merged.min_row - 1, min(merged.max_row, len(sheet.rows)))
        columns = range(merged.min_col - 1, merged.max_col)
        return cls(merged.coord, rows, columns, sheet.cell(rows.start, columns.start))


def _ranges(sheet: Sheet) -> list[_Range]:
    """Those that hold a value, from the top left."""
    ranges = (_Range.of(merged, sheet) for merged in sheet.merged)
    return sorted((r for r in ranges if r.text), key=lambda r: (r.rows.start, r.columns.start))


def join_header(sheet: Sheet, found_row: int, name: str) -> tuple[int, list[str]]:
    """The header's last row, and a name for each column. It may be merged over several rows."""
    ranges = _ranges(sheet)
    last_row = max([found_row, *(r.rows[-1] for r in ranges if found_row in r.rows)])
    header = list(sheet.rows[last_row])
    for merged in (r for r in ranges if last_row in r.rows):
        _refuse_if_over_several_columns(sheet, merged, name)
        header[merged.columns.start] = merged.text
    # Under the headings 2024 and 2025, two columns named price become 2024 price and 2025 price.
    uses = Counter(header)
    for heading in (r for r in ranges if r.rows[-1] == last_row - 1):
        for column in heading.columns:
            if column < len(header) and header[column] and uses[header[column]] > 1:
                header[column] = f"{heading.text} {header[column]}"
    return last_row, header


def _refuse_if_over_several_columns(sheet: Sheet, heading: _Range, name: str) -> None:
    below = range(heading.rows.stop, len(sheet.rows))
    if any(sheet.cell(row, column) for column in heading.columns[1:] for row in below):
        raise UnitdeltaError(
            f"{name} has the merged header '{heading.text}' over several columns, "
            f"in {heading.name}.",
            "Give each column a name of its own, in one row.",
        )


def fill_data(sheet: Sheet, header_row: int, header: list[str]) -> dict[int, str]:
    """Gives each merged cell below the header its range's value.

    Returns the columns in which a number was copied to other rows, each with such a range.
    """
    named = {column for column, title in enumerate(header) if title}
    ranges = [merged for merged in _ranges(sheet) if merged.rows.start > header_row]
    own_cells = {row: filled(sheet.rows[row]) for merged in ranges for row in merged.rows}
    repeated: dict[int, str] = {}
    for merged in ranges:
        for row in merged.rows:
            is_first = row == merged.rows.start
            # A row that holds nothing else is a banner, a footnote or the lower half of a tall row.
            if own_cells[row] == int(is_first):
                continue
            for column in named.intersection(merged.columns):
                sheet.put(row, column, merged.text)
                if not is_first and re.match(PLAIN_NUMBER, merged.text):
                    repeated.setdefault(column, merged.name)
    return repeated
