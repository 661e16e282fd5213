"""Turn a grid of cells into a table, past titles above the header and blank rows and columns."""

import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.source import Source, check_width, clean_header

_ROWS_SEARCHED_FOR_HEADER = 50  # not counting blank ones
_WIDEST_TITLE = 2  # cells, as in a name and its value
_NUMBER = r"[-+]?[\d.,]*\d"


def find_header(name: str, sample: list[list[str]]) -> int:
    """Find the header among a grid's first rows. An empty or too wide grid is an error."""
    if not any(map(filled_count, sample)):
        raise UnitdeltaError(f"{name} is empty.", "It needs a header and at least one row.")
    header_row = _first_row_below_titles(sample)
    check_width(name, extent(sample[header_row]))
    return header_row


def _first_row_below_titles(sample: list[list[str]]) -> int:
    """Find the position of the header, below any titles, among a grid's first rows.

    The first row that is not blank is taken for the header, until a row of names with more filled
    cells shows that it was only a title.
    """
    filled_rows = [number for number, row in enumerate(sample) if filled_count(row)]
    header_row = filled_rows[0]
    for number in filled_rows[1:_ROWS_SEARCHED_FOR_HEADER]:
        header = sample[header_row]
        row = sample[number]
        has_number = any(re.fullmatch(_NUMBER, cell.strip()) for cell in row)
        is_wider = filled_count(row) > filled_count(header)
        # A row with a number is data, unless what stands above it is a single cell.
        could_be_names = not has_number or filled_count(header) == 1
        is_too_wide_for_title = extent(header) > _WIDEST_TITLE
        if is_wider and could_be_names:
            header_row = number
        elif has_number and is_too_wide_for_title and extent(row) <= extent(header):
            break  # data that fits under the header confirms it
    return header_row


def grid_source(
    name: str, header: list[str], columns: list[pa.ChunkedArray], padded: Collection[int] = ()
) -> Source:
    """Make a source of a grid, without its blank rows and the columns that are wholly blank.

    `columns` hold the trimmed text below the header, and `padded` are the positions of those
    that had spaces around their cells.
    """
    columns = _without_blank_rows(columns)
    names = header + [""] * len(columns)  # the rows may be wider than the header
    kept = [
        position
        for position, column in enumerate(columns)
        if names[position].strip() or _has_text(column)
    ]
    if kept and kept[-1] >= extent(header):
        raise UnitdeltaError(
            f"{name} has values in column {kept[-1] + 1}, past the end of its header.",
            "Name that column, or quote the values that hold the separator.",
        )
    kept_names = [names[position] for position in kept]
    kept_columns = [columns[position] for position in kept]
    trimmed = [index for index, position in enumerate(kept) if position in padded]
    return Source(
        name=name,
        label=name,
        header=clean_header(kept_names),
        rows=len(columns[0]),
        read=kept_columns.__getitem__,
        format="csv",
        trimmed=frozenset(trimmed),
    )


def _has_text(column: pa.ChunkedArray) -> bool:
    return pc.any(pc.not_equal(column, "")).as_py()


def _without_blank_rows(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Drop the rows that are blank in every column."""
    has_text = pc.not_equal(columns[0], "")
    for column in columns[1:]:
        if pc.all(has_text).as_py():  # usually after the first column, which spares the others
            return columns
        has_text = pc.or_(has_text, pc.not_equal(column, ""))
    return [column.filter(has_text) for column in columns]


def filled_count(row: list[str]) -> int:
    """Count the row's cells that are not blank."""
    trimmed = list(map(str.strip, row))
    return len(row) - trimmed.count("")


def extent(row: list[str]) -> int:
    """The row's length, without blank cells at its end."""
    lengths = (length for length, cell in enumerate(row, 1) if cell.strip())
    return max(lengths, default=0)
