"""Merged cells. A workbook stores a range's value in its first cell, and means it for them all."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from unitdelta.snapshots.formats.excel.sheet import Sheet
from unitdelta.snapshots.formats.grid import filled
from unitdelta.snapshots.labels import PLAIN_NUMBER
from unitdelta.snapshots.names import tidy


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
    ranges = [_Range.of(merged, sheet) for merged in sheet.merged]
    with_value = [merged for merged in ranges if merged.text]
    return sorted(with_value, key=lambda merged: (merged.rows.start, merged.columns.start))


@dataclass(frozen=True)
class Header:
    """A sheet's header, which may take several rows."""

    last_row: int
    names: list[str]
    faults: dict[str, str]  # by name, the columns that it leaves unclear


def join_header(sheet: Sheet, found_row: int) -> Header:
    """The header that starts or ends in `found_row`, with one name for each column."""
    ranges = _ranges(sheet)
    bottoms = [merged.rows[-1] for merged in ranges if found_row in merged.rows]
    last_row = max(bottoms, default=found_row)
    if _has_names_below(sheet, last_row, _headings(sheet, ranges, last_row)):
        last_row += 1
    width = max(map(len, sheet.rows))
    names = [sheet.cell(last_row, column) for column in range(width)]
    for merged in ranges:
        if last_row in merged.rows:
            names[merged.columns.start] = merged.text
    faults = {
        tidy(heading.text): f"has a merged header over several columns, in {heading.name}"
        for heading in _headings(sheet, ranges, last_row)
    }
    if upper := _headings(sheet, ranges, last_row - 1):
        names = _under_headings(sheet, last_row - 1, names, upper)
        if _is_index_row(sheet, last_row + 1, upper):
            last_row += 1
            names = [sheet.cell(last_row, column) or name for column, name in enumerate(names)]
    return Header(last_row, names, faults)


def _headings(sheet: Sheet, ranges: list[_Range], row: int) -> list[_Range]:
    """The ranges that end in this row and stand over several columns of values."""
    below = range(row + 1, len(sheet.rows))
    return [
        merged
        for merged in ranges
        if merged.rows[-1] == row
        and any(sheet.cell(lower, column) for column in merged.columns[1:] for lower in below)
    ]


def _has_names_below(sheet: Sheet, row: int, headings: list[_Range]) -> bool:
    """Whether the next row is filled under the headings, and blank in every other column."""
    if not headings:
        return False
    headed = {column for heading in headings for column in heading.columns}
    used = _filled_columns(sheet, row) | _filled_columns(sheet, row + 2)
    has_other_columns = bool(used - headed)
    if has_other_columns and _filled_columns(sheet, row + 1) == headed:
        return True
    return _is_index_row(sheet, row + 2, headings)


def _is_index_row(sheet: Sheet, row: int, headings: list[_Range]) -> bool:
    """pandas writes the index's name on a row of its own, below two rows of column names."""
    names = _filled_columns(sheet, row)
    upper_names = _filled_columns(sheet, row - 2)
    is_left = all(column < headings[0].columns.start for column in names)
    return bool(names) and is_left and not names & upper_names


def _filled_columns(sheet: Sheet, row: int) -> set[int]:
    cells = sheet.rows[row] if row < len(sheet.rows) else []
    return {column for column, text in enumerate(cells) if text}


def _under_headings(
    sheet: Sheet, upper_row: int, names: list[str], headings: list[_Range]
) -> list[str]:
    """The lower row's names, completed from the upper row.

    Under the headings 2024 and 2025, two columns named price become 2024 price and 2025 price.
    """
    heading_of = {column: heading.text for heading in headings for column in heading.columns}
    uses = Counter(names)
    completed = []
    for column, name in enumerate(names):
        above = heading_of.get(column) or sheet.cell(upper_row, column)
        if not name and column not in heading_of:
            name = above
        elif name and uses[name] > 1:
            name = f"{above} {name}".strip()
        completed.append(name)
    return completed


def fill_data(sheet: Sheet, header: Header) -> dict[int, str]:
    """Gives each merged cell below the header its range's value.

    Returns the columns in which a number was copied to other cells, each with such a range.
    """
    named = {column for column, title in enumerate(header.names) if title}
    ranges = [merged for merged in _ranges(sheet) if merged.rows.start > header.last_row]
    # Counted before anything is filled in, when a range has a value in its first cell only.
    values_in = {row: filled(sheet.rows[row]) for merged in ranges for row in merged.rows}
    repeated: dict[int, str] = {}
    for merged in ranges:
        for row in merged.rows:
            is_first = row == merged.rows.start
            # A row that holds nothing else is a banner, a footnote or the lower half of a tall row.
            other_values = values_in[row] - 1 if is_first else values_in[row]
            if not other_values:
                continue
            for column in named.intersection(merged.columns):
                sheet.put(row, column, merged.text)
                is_copy = not is_first or column > merged.columns.start
                if is_copy and re.match(PLAIN_NUMBER, merged.text):
                    repeated.setdefault(column, merged.name)
    return repeated
