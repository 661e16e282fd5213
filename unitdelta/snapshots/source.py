"""A table whose header is known and whose columns are read on demand."""

import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from unitdelta import limits
from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.names import fold, tidy
from unitdelta.snapshots.notation import Notation

_NOT_PLAIN = (
    pa.types.is_nested,
    pa.types.is_binary,
    pa.types.is_large_binary,
    pa.types.is_fixed_size_binary,
)


def _no_dtype(_position: int) -> None:
    return None


@dataclass(frozen=True)
class Source:
    """A snapshot as it is stored."""

    name: str  # what messages call it
    label: str  # what a series calls its time
    header: tuple[str, ...]
    rows: int
    read: Callable[[int], pa.ChunkedArray]  # a column, by its position in the header
    format: str = "parquet"
    path: str | None = None
    size: int | None = None
    notation: Notation = Notation()
    untyped: frozenset[str] = frozenset()  # columns that are text only because a folder name is
    # These go by position in the header.
    types: tuple[pa.DataType, ...] = ()  # as stored, where the format has types
    declared: frozenset[int] = frozenset()  # a DataFrame's Categoricals
    pandas_dtype: Callable[[int], Any] = _no_dtype  # where pandas gives a Categorical or Periods
    trimmed: frozenset[int] = frozenset()  # a CSV's columns that had spaces around their cells

    # Each piece's reader and row count, where a cluster's workers can read it for themselves.
    pieces: Sequence[tuple[Callable[[int], pa.ChunkedArray], int]] = ()

    def selected(self, rows: Any) -> "Source":
        """Some of its rows, by position."""
        return replace(
            self, rows=len(rows), read=lambda place: self.read(place).take(rows), pieces=()
        )

    def split(self) -> list["Source"]:
        bare = replace(self, pieces=(), pandas_dtype=_no_dtype)
        return [replace(bare, read=read, rows=rows) for read, rows in self.pieces]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.header)}

    def stores_type(self, name: str) -> bool:
        """Whether text in this column is text by its author's choice."""
        return self.format != "csv" and fold(name) not in map(fold, self.untyped)

    def type_of(self, name: str) -> pa.DataType:
        return self.types[self.positions[name]] if self.types else pa.string()

    def column(self, name: str) -> pa.ChunkedArray:
        column = self.read(self.positions[name])
        kind = column.type
        if kind == pa.binary(16):
            uuids = [raw and str(uuid.UUID(bytes=raw)) for raw in column.to_pylist()]
            return pa.chunked_array([uuids], pa.string())
        if not any(test(kind) for test in _NOT_PLAIN):
            return column
        try:
            return column.cast(pa.string())  # some writers store text as bytes
        except pa.ArrowException as error:
            raise UnitdeltaError(
                f"{self.name}, column {name} holds {kind}, not numbers, text or dates.",
                f"Store it as text, or use --ignore '{name}'.",
            ) from error

    def reading(self, names: Sequence[str]) -> "Source":
        """This source, with its decimal mark judged on these columns alone."""
        positions = (self.positions[name] for name in names if name in self.positions)
        return replace(self, notation=self.notation.within(positions))

    def spelled_like(self, names: Sequence[str]) -> "Source":
        """This source, with each column that `names` has in another case renamed to match."""
        own = Counter(map(fold, self.header))
        theirs = Counter(map(fold, names))
        spelling = {
            fold(name): name for name in names if theirs[fold(name)] == own[fold(name)] == 1
        }
        return replace(self, header=tuple(spelling.get(fold(name), name) for name in self.header))


def check_width(name: str, columns: int) -> None:
    if columns > limits.COLUMNS:
        raise UnitdeltaError(
            f"{name} has {columns:,} columns; the limit is {limits.COLUMNS:,}.",
            "Save only the columns that the run needs.",
        )


def clean_header(name: str, header: Sequence[object]) -> tuple[str, ...]:
    names = tuple(tidy(str(cell)) or f"Unnamed: {place}" for place, cell in enumerate(header))
    for column, count in Counter(names).items():
        if count > 1:
            raise UnitdeltaError(
                f"{name} has {count} columns named {column}.", "Rename or drop one."
            )
    return names


def plain_type(kind: pa.DataType) -> pa.DataType:
    """A dictionary is only how a column is stored."""
    return kind.value_type if pa.types.is_dictionary(kind) else kind
