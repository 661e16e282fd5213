"""A table whose cells are ready to show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple


class Column(NamedTuple):
    """A column's title, and what kind of cells it has."""

    title: str
    is_text: bool = False  # text stands on the left and may be shortened; numbers never are
    wraps: bool = False  # its text lists figures, so it goes on in the next line


class Gauge(NamedTuple):
    """A small bar beside a row, for formats that draw no charts. Its ends lie from 0 to 1."""

    start: float
    end: float
    falls: bool = False
    is_level: bool = False  # it marks a position, and is no step


@dataclass(frozen=True)
class Row:
    """One cell per column."""

    cells: Sequence[str]
    depth: int = 0  # 1 or more for a row that is part of one above it
    gauge: Gauge | None = None
    is_sum: bool = False  # of other rows, as a subtotal is

    def indented(self, indent: str) -> list[str]:
        """The cells, with `indent` before the first one for each level of depth."""
        label, *others = self.cells
        if self.depth:
            label = indent * self.depth + label
        return [label, *others]


@dataclass(frozen=True)
class Table:
    """Columns and rows, with notes to go below them. The first column names the rows."""

    columns: Sequence[Column]
    rows: Sequence[Row]
    notes: Sequence[str] = ()

    @property
    def header(self) -> list[str]:
        return [column.title for column in self.columns]

    def without_empty_columns(self) -> "Table":
        """The table without the columns in which no row has anything to show."""
        others = range(1, len(self.columns))
        filled = [index for index in others if any(row.cells[index] for row in self.rows)]
        kept = [0, *filled]
        columns = [self.columns[index] for index in kept]
        rows = [replace(row, cells=[row.cells[index] for index in kept]) for row in self.rows]
        return Table(columns, rows, self.notes)
