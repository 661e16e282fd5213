"""A table whose header is known and whose columns are read on demand."""

import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta import limits
from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.extensions import holds_numeric_text, stored_type, unwrapped
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.names import fold, tidy
from unitdelta.snapshots.notation import Notation

_STORE_PLAINLY = "Store it as numbers or as text"
_NOT_PLAIN = (
    pa.types.is_nested,
    pa.types.is_binary,
    pa.types.is_large_binary,
    pa.types.is_binary_view,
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
    untyped: frozenset[str] = frozenset()  # columns that are text for want of a better type
    lines: "Source | None" = None  # the rows from which --sum made these
    # These go by position in the header.
    types: tuple[pa.DataType, ...] = ()  # as stored, where the format has types
    declared: frozenset[int] = frozenset()  # a DataFrame's Categoricals
    pandas_dtype: Callable[[int], Any] = _no_dtype  # where pandas gives a Categorical or Periods
    trimmed: frozenset[int] = frozenset()  # a CSV's columns that had spaces around their cells
    value_labels: Mapping[int, Mapping[int, str]] = field(default_factory=dict)  # Stata's, by code
    cautions: Mapping[int, str] = field(default_factory=dict)  # for a run that reads the column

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
        if self.format == "csv" or fold(name) in map(fold, self.untyped):
            return False
        return name not in self.positions or not holds_numeric_text(self._declared_type(name))

    def type_of(self, name: str) -> pa.DataType:
        """The type that `column` gives."""
        return pa.string() if self.labels_of(name) else stored_type(self._declared_type(name))

    def _declared_type(self, name: str) -> pa.DataType:
        return self.types[self.positions[name]] if self.types else pa.string()

    def labels_of(self, name: str) -> Mapping[int, str]:
        """A Stata column's value labels, by code. Empty for any other column."""
        return self.value_labels.get(self.positions.get(name, -1), {})

    def with_codes(self, name: str) -> "Source":
        """This source, giving this column's codes and not their value labels."""
        if not self.labels_of(name):
            return self
        others = dict(self.value_labels)
        del others[self.positions[name]]
        return replace(self, value_labels=others)

    def dtype_in_pandas(self, name: str) -> Any:
        """The Categorical or Periods that pandas would give for this column, or else None."""
        labels = self.labels_of(name)
        if not labels:
            return self.pandas_dtype(self.positions[name])
        codes = pc.unique(self.read(self.positions[name])).drop_null().sort().to_pylist()
        levels = dict.fromkeys(labels.get(code, code) for code in codes)
        return pd.CategoricalDtype(list(levels), ordered=True)

    def refusing(self, faults: Mapping[str, str], fix: str = _STORE_PLAINLY) -> "Source":
        """This source, in which reading one of these columns is an error that gives its fault."""

        def read(position: int) -> pa.ChunkedArray:
            name = self.header[position]
            if name in faults:
                raise unreadable(self.name, name, faults[name], fix)
            return self.read(position)

        return replace(self, read=read)

    def column(self, name: str) -> pa.ChunkedArray:
        """The column as numbers, text or dates. Whatever is wrong with it shows only here."""
        if (count := self.header.count(name)) > 1:
            raise UnitdeltaError(
                f"{self.name} has {count} columns named {name}.", "Rename or drop one."
            )
        column = unwrapped(self.read(self.positions[name]))
        if labels := self.labels_of(name):
            return _labelled(column, labels)
        kind = column.type
        if kind == pa.binary(16):
            uuids = [raw and str(uuid.UUID(bytes=raw)) for raw in column.to_pylist()]
            return pa.chunked_array([uuids], pa.string())
        if not any(test(kind) for test in _NOT_PLAIN):
            return column
        try:
            return column.cast(pa.string())  # some writers store text as bytes
        except pa.ArrowException as error:
            fault = f"holds {kind}, not numbers, text or dates"
            raise unreadable(self.name, name, fault) from error

    def column_if_readable(self, name: str) -> pa.ChunkedArray | None:
        """As `column`, for a look at one that the run does not need, and so must not stop it."""
        try:
            return self.column(name)
        except UnitdeltaError:
            return None

    def reading(self, names: Sequence[str]) -> "Source":
        """This source, with its decimal mark judged on these columns alone."""
        positions = (self.positions[name] for name in names if name in self.positions)
        return replace(self, notation=self.notation.within(positions))

    def spelled_like(self, names: Sequence[str]) -> "Source":
        """This source, with each column that `names` has in another case renamed to match."""
        own = Counter(map(fold, self.positions))
        theirs = Counter(map(fold, names))
        spelling = {
            fold(name): name for name in names if theirs[fold(name)] == own[fold(name)] == 1
        }
        return replace(self, header=tuple(spelling.get(fold(name), name) for name in self.header))


def _labelled(codes: pa.ChunkedArray, labels: Mapping[int, str]) -> pa.ChunkedArray:
    """A code that has no label stands for itself."""
    distinct = pc.unique(codes).drop_null()
    texts = [labels.get(code) or label_of(code) for code in distinct.to_pylist()]
    return pa.chunked_array([texts], pa.string()).take(pc.index_in(codes, distinct))


def unreadable(
    source_name: str, name: str, fault: str, fix: str = _STORE_PLAINLY
) -> UnitdeltaError:
    return UnitdeltaError(
        f"{source_name}, column {name} {fault}.", f"{fix}, or use --ignore '{name}'."
    )


def check_width(name: str, columns: int) -> None:
    if columns > limits.COLUMNS:
        raise UnitdeltaError(
            f"{name} has {columns:,} columns; the limit is {limits.COLUMNS:,}.",
            "Save only the columns that the run needs.",
        )


def clean_header(header: Sequence[object]) -> tuple[str, ...]:
    return tuple(tidy(str(cell)) or f"Unnamed: {place}" for place, cell in enumerate(header))


def plain_type(kind: pa.DataType) -> pa.DataType:
    """A dictionary is only how a column is stored."""
    return kind.value_type if pa.types.is_dictionary(kind) else kind
