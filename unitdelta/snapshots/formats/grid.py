"""From a grid of cells to a table: titles above the header, blank rows and columns, notation."""

import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.source import Source, check_width, clean_header


def find_header(name: str, sample: list[list[str]]) -> int:
    if not any(map(filled, sample)):
        raise UnitdeltaError(f"{name} is empty.", "It needs a header and at least one row.")
    first = _header_row(sample)
    check_width(name, extent(sample[first]))
    return first


def grid_source(
    name: str, header: list[str], columns: list[pa.ChunkedArray], padded: Collection[int] = ()
) -> Source:
    """`columns` hold the trimmed text below the header."""
    columns, names = _without_blank_rows(columns), header + [""] * len(columns)
    kept = [
        place
        for place, column in enumerate(columns)
        if names[place].strip() or pc.any(pc.not_equal(column, "")).as_py()
    ]
    if kept and kept[-1] >= extent(header):
        raise UnitdeltaError(
            f"{name} has values in column {kept[-1] + 1}, past the end of its header.",
            "Name that column, or quote the values that hold the separator.",
        )
    return Source(
        name=name,
        label=name,
        header=clean_header([names[place] for place in kept]),
        rows=len(columns[0]),
        read=[columns[place] for place in kept].__getitem__,
        format="csv",
        trimmed=frozenset(position for position, place in enumerate(kept) if place in padded),
    )


def filled(row: list[str]) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def extent(row: list[str]) -> int:
    """The row's length, without blank cells at its end."""
    return max((place + 1 for place, cell in enumerate(row) if cell.strip()), default=0)


def _header_row(sample: list[list[str]]) -> int:
    """The first row that is not a title. A title is narrower than a row of names below it."""
    rows = [number for number, row in enumerate(sample) if filled(row)]
    first = rows[0]
    for number in rows[1:50]:
        row, widest = sample[number], filled(sample[first])
        numeric = any(re.fullmatch(r"[-+]?[\d.,]*\d", cell.strip()) for cell in row)
        if filled(row) > widest and (widest == 1 or not numeric):
            first = number
        elif numeric and extent(row) <= extent(sample[first]) > 2:
            break
    return first


def _without_blank_rows(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    filled = pc.not_equal(columns[0], "")
    for column in columns[1:]:
        if pc.all(filled).as_py():
            return columns
        filled = pc.or_(filled, pc.not_equal(column, ""))
    return [column.filter(filled) for column in columns]
