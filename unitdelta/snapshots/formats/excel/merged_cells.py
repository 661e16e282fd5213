"""Merged cells. A workbook stores a range's value in its first cell, and means it for them all."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain, product
from typing import TYPE_CHECKING

from unitdelta.snapshots.formats.excel.sheet import Sheet
from unitdelta.snapshots.formats.grid import filled_count
from unitdelta.snapshots.labels import PLAIN_NUMBER
from unitdelta.snapshots.names import tidy

if TYPE_CHECKING:
    from openpyxl.worksheet.cell_range import CellRange


@dataclass(frozen=True)
class _Range:
    """A merged range, with its rows and columns counted from 0."""

    name: str  # such as A2:A4
    rows: range
    columns: range
    text: str

    @classmethod
    def of(cls, merged: "CellRange", sheet: Sheet) -> "_Range":
        """Convert a range of openpyxl, and cut it off at the sheet's last row."""
        rows = range(merged.min_row - 1, min(merged.max_row, len(sheet.rows)))
        columns = range(merged.min_col - 1, merged.max_col)
        return cls(merged.coord, rows, columns, sheet.cell(rows.start, columns.start))


def _ranges(sheet: Sheet) -> list[_Range]:
    """List the merged ranges that hold a value, from the top left."""
    ranges = [_Range.of(merged, sheet) for merged in sheet.merged]
    with_value = [merged for merged in ranges if merged.text]
    return sorted(with_value, key=lambda merged: (merged.rows.start, merged.columns.start))


@dataclass(frozen=True)
class Header:
    """A sheet's header, which may take several rows."""

    last_row: int
    names: list[str]
    faults: dict[str, str]  # by name, the columns that it leaves unclear


def join_header(sheet: Sheet, header_row: int) -> Header:
    """Work out the header that starts or ends in `header_row`, with one name for each column.

    A heading is a merged cell over several columns, such as 2024 over price and quantity. With a
    row of names below it, it helps to tell those apart. Without one, its columns are unclear.
    """
    ranges = _ranges(sheet)
    # A name that is merged downwards makes the header reach as far as it does.
    bottoms = [merged.rows[-1] for merged in ranges if header_row in merged.rows]
    last_row = max(bottoms, default=header_row)
    if _has_names_below(sheet, last_row, _headings(sheet, ranges, last_row)):
        last_row += 1
    names = _names_in_row(sheet, ranges, last_row)
    # A heading in the header's last row has no names below it.
    faults = {
        tidy(heading.text): f"has a merged header over several columns, in {heading.name}"
        for heading in _headings(sheet, ranges, last_row)
    }
    upper_headings = _headings(sheet, ranges, last_row - 1)
    if upper_headings:
        names = _under_headings(sheet, last_row - 1, names, upper_headings)
        # pandas writes the name of its index in a row of its own, below the other names.
        if _is_index_row(sheet, last_row + 1, upper_headings):
            last_row += 1
            names = [sheet.cell(last_row, column) or name for column, name in enumerate(names)]
    return Header(last_row, names, faults)


def _names_in_row(sheet: Sheet, ranges: list[_Range], row: int) -> list[str]:
    """The row's text in every column of the sheet, with that of ranges that reach down into it."""
    width = max(map(len, sheet.rows))
    names = [sheet.cell(row, column) for column in range(width)]
    for merged in ranges:
        if row in merged.rows:
            names[merged.columns.start] = merged.text
    return names


def _headings(sheet: Sheet, ranges: list[_Range], row: int) -> list[_Range]:
    """The ranges that end in this row and stand over several columns of values."""
    ending_here = [merged for merged in ranges if merged.rows[-1] == row]
    # A range with values under its first column alone is only a wide name for that column.
    return [merged for merged in ending_here if _has_values_below(sheet, row, merged.columns[1:])]


def _has_values_below(sheet: Sheet, row: int, columns: range) -> bool:
    """Whether any of these columns has a value below this row."""
    lower_rows = range(row + 1, len(sheet.rows))
    return any(sheet.cell(lower_row, column) for column, lower_row in product(columns, lower_rows))


def _heading_by_column(headings: list[_Range]) -> dict[int, str]:
    """Map each column that stands under one of these headings to that heading's text."""
    texts: dict[int, str] = {}
    for heading in headings:
        texts |= dict.fromkeys(heading.columns, heading.text)
    return texts


def _has_names_below(sheet: Sheet, row: int, headings: list[_Range]) -> bool:
    """Whether the row below these headings holds the columns' names, and not data.

    `headings` are the merged cells in `row` that each stand over several columns. A row of names is
    filled under them and blank in the table's other columns, which `row` itself names. It also
    shows by the row that pandas writes below it, with the name of the index.
    """
    if not headings:
        return False
    headed_columns = set(_heading_by_column(headings))
    table_columns = _filled_columns(sheet, row) | _filled_columns(sheet, row + 2)
    # If every column is under a heading, a row of data would be filled in the same way.
    has_other_columns = bool(table_columns - headed_columns)
    if has_other_columns and _filled_columns(sheet, row + 1) == headed_columns:
        return True
    return _is_index_row(sheet, row + 2, headings)


def _is_index_row(sheet: Sheet, row: int, headings: list[_Range]) -> bool:
    """Whether this row holds only the index's name, as pandas writes below two rows of names.

    Its cells are then all left of the first of the `headings`, which stand two rows above it, and
    in columns that the headings' row leaves blank.
    """
    filled = _filled_columns(sheet, row)
    filled_in_headings_row = _filled_columns(sheet, row - 2)
    is_left_of_headings = all(column < headings[0].columns.start for column in filled)
    return bool(filled) and is_left_of_headings and not filled & filled_in_headings_row


def _filled_columns(sheet: Sheet, row: int) -> set[int]:
    cells = sheet.rows[row] if row < len(sheet.rows) else []
    return {column for column, text in enumerate(cells) if text}


def _under_headings(
    sheet: Sheet, upper_row: int, names: list[str], headings: list[_Range]
) -> list[str]:
    """The lower row's names, completed from the upper row.

    Under the headings 2024 and 2025, two columns named price become 2024 price and 2025 price.
    """
    heading_of = _heading_by_column(headings)
    uses = Counter(names)
    completed = []
    for column, name in enumerate(names):
        above = heading_of.get(column) or sheet.cell(upper_row, column)
        if not name and column not in heading_of:  # its only name is in the upper row
            name = above
        elif name and uses[name] > 1:
            name = f"{above} {name}".strip()
        completed.append(name)
    return completed


def fill_data(sheet: Sheet, header: Header) -> dict[int, str]:
    """Give each merged cell below the header its range's value, in place.

    Return the columns in which a number was thereby repeated, each with the address of one range
    that did so, such as A2:A4.
    """
    named = {column for column, title in enumerate(header.names) if title}
    ranges = [merged for merged in _ranges(sheet) if merged.rows.start > header.last_row]
    # Counted before anything is filled in, when a range has a value in its first cell only.
    merged_rows = chain.from_iterable(merged.rows for merged in ranges)
    values_in = {row: filled_count(sheet.rows[row]) for row in merged_rows}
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
