"""A table whose header is known and whose columns are read on demand."""

import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta import limits
from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.extensions import holds_numeric_text, stored_type, unwrapped
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.names import fold, tidy
from unitdelta.snapshots.notation import Notation

ColumnReader: TypeAlias = Callable[[int], pa.ChunkedArray]  # takes a position in the header
# The dtypes of pandas that say more about a column than its Arrow type does.
SpecialDtype: TypeAlias = pd.CategoricalDtype | pd.PeriodDtype

_STORE_PLAINLY = "Store it as numbers or as text"
_UUID_BYTES = 16
_NESTED_OR_BINARY = (
    pa.types.is_nested,
    pa.types.is_binary,
    pa.types.is_large_binary,
    pa.types.is_binary_view,
    pa.types.is_fixed_size_binary,
)


class Piece(NamedTuple):
    """A stretch of a snapshot's rows that a cluster's worker can read for itself."""

    read: ColumnReader
    rows: int


def _no_dtype(_position: int) -> None:
    return None


@dataclass(frozen=True)
class Source:
    """A snapshot as it is stored, whatever its format."""

    name: str  # what messages call it
    label: str  # what a series calls its time
    header: tuple[str, ...]
    rows: int
    read: ColumnReader  # gives a column unchecked; `column` is the way to read one
    format: str = "parquet"  # "csv" for any grid of text, "frame" for any table in memory
    path: str | None = None
    size: int | None = None  # bytes
    sha256: str | None = None  # of its file, which only `review` takes
    notation: Notation = Notation()
    untyped: frozenset[str] = frozenset()  # columns that are text for want of a better type
    before_sum: "Source | None" = None  # the rows from which --sum made these
    kept: pa.BooleanArray | None = None  # which rows of the file these are, if a filter chose them
    has_lost_places: bool = False  # it was renumbered after a filter, so only an id can pair it
    is_query: bool = False  # its rows came from SQL, and its times count in the connection's zone
    has_no_order: bool = False  # a query without ORDER BY, whose rows may come in any order

    # These go by position in the header.
    types: tuple[pa.DataType, ...] = ()  # as stored, where the format has types
    declared_labels: frozenset[int] = frozenset()  # a DataFrame's Categoricals
    pandas_dtype: Callable[[int], SpecialDtype | None] = _no_dtype
    trimmed: frozenset[int] = frozenset()  # a CSV's columns that had spaces around their cells
    value_labels: Mapping[int, Mapping[int, str]] = field(default_factory=dict)  # Stata's, by code
    cautions: Mapping[int, str] = field(default_factory=dict)  # for a run that reads the column

    pieces: Sequence[Piece] = ()  # empty unless a cluster's workers can read for themselves

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each column's position in the header, by name."""
        return {name: position for position, name in enumerate(self.header)}

    def column(self, name: str) -> pa.ChunkedArray:
        """Read a column as numbers, text or dates. Whatever is wrong with it shows only here."""
        namesakes = self.header.count(name)
        if namesakes > 1:
            raise UnitdeltaError(
                f"{self.name} has {namesakes} columns named {name}.", "Rename or drop one."
            )
        column = unwrapped(self.read(self.positions[name]))
        labels = self.labels_of(name)
        if labels:
            return _labelled(column, labels)
        if column.type == pa.binary(_UUID_BYTES):
            return _uuids_as_text(column)
        if not any(is_such(column.type) for is_such in _NESTED_OR_BINARY):
            return column
        try:
            return column.cast(pa.string())  # some writers store text as bytes
        except pa.ArrowException as error:
            fault = f"holds {column.type}, not numbers, text or dates"
            raise unreadable(self.name, name, fault) from error

    def column_if_readable(self, name: str) -> pa.ChunkedArray | None:
        """Read a column that the run does not need, and that therefore must not stop it."""
        try:
            return self.column(name)
        except UnitdeltaError:
            return None

    def stores_type(self, name: str) -> bool:
        """Whether the column's type is its author's choice, so that text in it is meant as text."""
        if self.format == "csv" or fold(name) in map(fold, self.untyped):
            return False
        if name not in self.positions:  # a column that is absent leaves it to the format
            return True
        return not holds_numeric_text(self._declared_type(name))

    def type_of(self, name: str) -> pa.DataType:
        """The type that `column` gives."""
        if self.labels_of(name):
            return pa.string()
        return stored_type(self._declared_type(name))

    def _declared_type(self, name: str) -> pa.DataType:
        """The column's type as the file states it. A format without types holds text."""
        return self.types[self.positions[name]] if self.types else pa.string()

    def labels_of(self, name: str) -> Mapping[int, str]:
        """A Stata column's value labels, by code. Empty for any other column."""
        if name not in self.positions:
            return {}
        return self.value_labels.get(self.positions[name], {})

    def dtype_in_pandas(self, name: str) -> SpecialDtype | None:
        """The dtype that pandas would give this column, if that is of Categoricals or Periods."""
        position = self.positions[name]
        labels = self.labels_of(name)
        if not labels:
            return self.pandas_dtype(position)
        # pandas reads a labelled Stata column as ordered levels, in the order of the codes in use.
        codes = pc.unique(self.read(position)).drop_null().sort().to_pylist()
        levels = dict.fromkeys(labels.get(code, code) for code in codes)
        return pd.CategoricalDtype(list(levels), ordered=True)

    def selected(self, rows: Ints) -> "Source":
        """This source, with only the rows at these positions."""

        def read(position: int) -> pa.ChunkedArray:
            return self.read(position).take(rows)

        return replace(self, rows=len(rows), read=read, pieces=(), kept=None)

    def filtered(self, is_kept: pa.BooleanArray) -> "Source":
        """This source, with only the rows that are true here. They keep their numbers."""

        def read(position: int) -> pa.ChunkedArray:
            return self.read(position).filter(is_kept)

        kept = is_kept if self.kept is None else pc.replace_with_mask(self.kept, self.kept, is_kept)
        return replace(self, rows=is_kept.true_count, read=read, pieces=(), kept=kept)

    def renumbered(self, *, has_gaps: bool) -> "Source":
        """This part of a file, numbered from 1. `has_gaps` says that a filter thinned it out."""
        return replace(self, kept=None, has_lost_places=self.has_lost_places or has_gaps)

    @property
    def rows_before_filter(self) -> int:
        return self.rows if self.kept is None else len(self.kept)

    def row_numbers(self) -> Ints:
        """Each row's number, from 1. A filter leaves gaps, so that rows still pair by position."""
        if self.kept is None:
            return np.arange(1, self.rows + 1)
        return np.flatnonzero(self.kept) + 1

    def with_computed(self, name: str, compute: Callable[[], Floats]) -> "Source":
        """This source, with a new last column of numbers that is computed when it is first read."""
        new_position = len(self.header)

        @cache
        def computed() -> pa.ChunkedArray:
            values = compute()
            # A result that is not finite, as after a division by 0, becomes a gap.
            return pa.chunked_array([pa.array(values, mask=~np.isfinite(values))])

        def read(position: int) -> pa.ChunkedArray:
            return computed() if position == new_position else self.read(position)

        def pandas_dtype(position: int) -> SpecialDtype | None:
            return None if position == new_position else self.pandas_dtype(position)

        return replace(
            self,
            header=(*self.header, name),
            read=read,
            types=(*self.types, pa.float64()) if self.types else (),
            pandas_dtype=pandas_dtype,
            pieces=(),  # a cluster's workers would not find the new column in the file
        )

    def split(self) -> list["Source"]:
        """One source for each piece, which can go to a worker without the other pieces."""
        # These two fields refer to other pieces, which would otherwise be pickled along.
        bare = replace(self, pieces=(), pandas_dtype=_no_dtype)
        return [replace(bare, read=piece.read, rows=piece.rows) for piece in self.pieces]

    def with_codes(self, name: str) -> "Source":
        """This source, giving this column's codes and not their value labels."""
        if not self.labels_of(name):
            return self
        value_labels = dict(self.value_labels)
        del value_labels[self.positions[name]]
        return replace(self, value_labels=value_labels)

    def with_date_format(self, date_format: str | None) -> "Source":
        """This source, with its dates read in this format. None leaves that to the cells."""
        return replace(self, notation=replace(self.notation, date_format=date_format))

    def refusing(self, faults: Mapping[str, str], fix: str = _STORE_PLAINLY) -> "Source":
        """This source, in which reading one of these columns is an error that gives its fault."""

        def read(position: int) -> pa.ChunkedArray:
            name = self.header[position]
            if name in faults:
                raise unreadable(self.name, name, faults[name], fix)
            return self.read(position)

        return replace(self, read=read)

    def with_notation_of(self, names: Sequence[str]) -> "Source":
        """This source, with its decimal mark judged on these columns alone."""
        positions = [self.positions[name] for name in names if name in self.positions]
        return replace(self, notation=self.notation.within(positions))

    def spelled_like(self, names: Sequence[str]) -> "Source":
        """This source, with each column that `names` has in another case renamed to match.

        A name stays as it is if either side has it in several cases.
        """
        uses_here = Counter(map(fold, self.positions))
        uses_there = Counter(map(fold, names))
        spelling = {}
        for name in names:
            folded = fold(name)
            if uses_here[folded] == 1 and uses_there[folded] == 1:
                spelling[folded] = name
        header = tuple(spelling.get(fold(name), name) for name in self.header)
        return replace(self, header=header)


def _labelled(codes: pa.ChunkedArray, labels: Mapping[int, str]) -> pa.ChunkedArray:
    """Put each code's label in its place. A code that has no label stands for itself."""
    distinct = pc.unique(codes).drop_null()
    texts = [labels.get(code) or label_of(code) for code in distinct.to_pylist()]
    distinct_labels = pa.chunked_array([texts], pa.string())
    return distinct_labels.take(pc.index_in(codes, distinct))


def _uuids_as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    texts = [None if raw is None else str(uuid.UUID(bytes=raw)) for raw in column.to_pylist()]
    return pa.chunked_array([texts], pa.string())


def unreadable(
    source_name: str, name: str, fault: str, fix: str = _STORE_PLAINLY
) -> UnitdeltaError:
    """Make the error about a whole column that cannot be read. `fault` ends its sentence."""
    return UnitdeltaError(
        f"{source_name}, column {name} {fault}.", f"{fix}, or use --ignore '{name}'."
    )


def check_width(name: str, columns: int) -> None:
    """Refuse a snapshot that has more columns than the limit."""
    if columns > limits.COLUMNS:
        raise UnitdeltaError(
            f"{name} has {columns:,} columns; the limit is {limits.COLUMNS:,}.",
            "Save only the columns that the run needs.",
        )


def clean_header(header: Sequence[object]) -> tuple[str, ...]:
    """Tidy the columns' names, and name each blank one as pandas would."""
    names = [tidy(str(cell)) for cell in header]
    return tuple(name or f"Unnamed: {position}" for position, name in enumerate(names))


def plain_type(arrow_type: pa.DataType) -> pa.DataType:
    """The type of a column's values. A dictionary is only how they are stored."""
    return arrow_type.value_type if pa.types.is_dictionary(arrow_type) else arrow_type
