"""Read a piece of a file on a cluster's worker, into the types settled for the whole run."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.columns import convert_column, parse_column
from unitdelta.snapshots.id_parsing import id_values, parse_id
from unitdelta.snapshots.ids import ROW
from unitdelta.snapshots.labels import is_text
from unitdelta.snapshots.pairing import column_values
from unitdelta.snapshots.segment_columns import segment_column, segment_values
from unitdelta.snapshots.snapshot import ColumnDtype, ColumnValues, Request, Snapshot
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.weights import present_rows


@dataclass(frozen=True)
class Piece:
    """A stretch of a file's rows that a worker can read for itself."""

    source: Source
    rows_before: int = 0  # in the snapshot's earlier pieces

    @property
    def rows(self) -> int:
        return self.source.rows

    def without_absent_rows(self, request: Request) -> tuple[Source, Ints]:
        """Give the rows whose weight is not 0, and their positions in this piece."""
        present = present_rows(request, self.source, self.rows_before)
        if present is None:
            return self.source, np.arange(self.source.rows)
        return self.source.selected(present), present


def pieces_of(source: Source) -> list[Piece]:
    """Split a source into its pieces, in order."""
    pieces = []
    rows_before = 0
    for stretch in source.split():
        pieces.append(Piece(stretch, rows_before))
        rows_before += stretch.rows
    return pieces


@dataclass(frozen=True)
class IdType:
    """How an id column is read, so that it has one type in every piece of every snapshot."""

    clock: pa.DataType | None  # the timestamp type of ids that are dates or times
    as_text: bool

    def read(self, name: str, source: Source) -> pd.Series:
        """Read the id column of that name. Raise if it does not fit this type."""
        column = parse_id(name, source, self.clock)
        # The type was chosen from a sample of whole numbers, which missed an id such as 1.5.
        if is_text(column) and not self.as_text:
            raise UnitdeltaError(
                f"{source.name}, column {name} mixes whole and fractional ids.",
                "Store them as text.",
            )
        return id_values(column, as_text=self.as_text)


@dataclass(frozen=True)
class TextMeanings:
    """The number or date that each distinct text of a column stands for.

    These are settled for the whole column, since one piece alone may not tell what 2.300 means.
    """

    texts: pa.Array
    values: ColumnValues  # one per text

    @classmethod
    def of(cls, cells: pa.ChunkedArray, settled: pd.Series) -> "TextMeanings":
        """Learn the meanings from some cells and the values that they were settled as."""
        all_texts = cells.cast(pa.string()).combine_chunks()
        texts = pc.unique(all_texts)
        first_rows = pc.index_in(texts, all_texts).to_numpy()
        return cls(texts, column_values(settled).take(first_rows))

    def look_up(self, cells: pa.ChunkedArray) -> ColumnValues:
        """Give the value of each cell."""
        positions = pc.index_in(cells.cast(pa.string()), self.texts).to_numpy()
        return self.values.take(positions)


def text_meanings(source: Source, settled: pd.DataFrame) -> dict[str, TextMeanings]:
    """Learn what the cells stand for, in each column of numbers, flags or dates stored as text.

    `settled` has the source's rows in their final types.
    """
    meanings = {}
    for name, values in settled.items():
        cells = source.column(name)
        if is_text(cells) and values.dtype != "category":
            meanings[name] = TextMeanings.of(cells, values)
    return meanings


@dataclass(frozen=True)
class PieceReader:
    """All that a worker needs to read any piece of one snapshot. Each mapping goes by column."""

    request: Request
    id_types: Mapping[str, IdType]  # empty if the rows are numbered instead
    dtypes: Mapping[str, ColumnDtype]  # of the inputs and the target
    meanings: Mapping[str, TextMeanings]
    segment_types: Mapping[str, pa.DataType]
    id_space: int | None  # this and the next are passed on to each Snapshot
    anonymous: bool

    def read(self, piece: Piece) -> Snapshot:
        """Read the rows of a piece whose weight is not 0."""
        source, positions = piece.without_absent_rows(self.request)
        if self.id_types:
            ids = {name: id_type.read(name, source) for name, id_type in self.id_types.items()}
        else:
            ids = {ROW: piece.rows_before + 1 + positions}
        values = {name: self._values(name, source) for name in self.dtypes}
        segments = {
            name: segment_values(segment_column(name, source), common_type)
            for name, common_type in self.segment_types.items()
        }
        index = pd.RangeIndex(source.rows)
        return Snapshot(
            name=source.name,
            ids=pd.DataFrame(ids, index, copy=False),
            frame=pd.DataFrame(values, index, copy=False),
            segments=pd.DataFrame(segments, index, copy=False),
            id_space=self.id_space,
            anonymous=self.anonymous,
        )

    def _values(self, name: str, source: Source) -> ColumnValues:
        """Read an input or the target in its settled type."""
        cells = source.column(name)
        if name in self.meanings:
            return self.meanings[name].look_up(cells)
        dtype = self.dtypes[name]
        has_labels = dtype == "category"
        parsed = parse_column(name, cells, source, as_text=has_labels)
        return convert_column(name, parsed, source, dtype)
