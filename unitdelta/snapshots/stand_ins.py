"""Make a small stand-in for a file that only a cluster's workers read in full.

Types are settled on the stand-in. Each of its columns holds the values that represent the real
one: its extremes, a gap if it has any, and its distinct values if they are few.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import UnitdeltaError
from unitdelta.execution.cluster import Cluster
from unitdelta.snapshots.id_parsing import parse_id
from unitdelta.snapshots.pieces import Piece, pieces_of
from unitdelta.snapshots.snapshot import Request
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.weights import require_rows

_MOST_LABELS = 20_000  # that are kept of a column; one with more counts as free text
_MOST_NUMBERS = 64  # distinct ones that are kept of a column, besides its extremes
# Free text has more labels than half its rows. At this length, so has a column that reached
# _MOST_LABELS, even if one of those is a blank.
_MOST_ROWS = 2 * _MOST_LABELS - 3


@dataclass(frozen=True)
class StandIn:
    """A small source whose columns settle to the same types as a large one's."""

    source: Source
    real_rows: int  # the large one's rows whose weight is not 0


@dataclass(frozen=True)
class _PieceSummary:
    """What a worker saw in one piece, among the rows whose weight is not 0."""

    representatives: Mapping[str, pa.ChunkedArray]  # by column; empty if there are no such rows
    rows: int


def stand_in_for(
    source: Source, request: Request, clocks: Mapping[str, pa.DataType | None], cluster: Cluster
) -> StandIn:
    """Make a small source with the values that represent a large one, as workers find them.

    `clocks` has the id columns to read, each with its timestamp type if it holds dates or times.
    """
    wanted = dict.fromkeys([*request.values, *request.by, *clocks])
    names = [name for name in wanted if name in source.positions]
    only_segments = set(request.by) - set(request.typed_by)
    label_columns = {*request.as_text, *only_segments}
    summarise = partial(_summarise_piece, request, clocks, names, label_columns)

    representatives: dict[str, pa.ChunkedArray] = {}
    real_rows = 0
    for summary in cluster.map(summarise, pieces_of(source)):
        for name, values in summary.representatives.items():
            so_far = representatives.get(name, values)
            both = pa.chunked_array(so_far.chunks + values.chunks)
            representatives[name] = _representative_values(both, are_labels=name in label_columns)
        real_rows += summary.rows
    require_rows([source.name], [real_rows])
    return StandIn(_source_of(representatives, source, real_rows), real_rows)


def _summarise_piece(
    request: Request,
    clocks: Mapping[str, pa.DataType | None],
    names: Sequence[str],
    label_columns: Collection[str],
    piece: Piece,
) -> _PieceSummary:
    """Check a piece's weights and ids, and pick the values that represent the named columns.

    `clocks` has the id columns, each with its timestamp type if it holds dates or times.
    `label_columns` are read as labels, whatever their type.
    """
    source, _ = piece.without_absent_rows(request)
    for name, clock in clocks.items():
        # This is only a check, which stops the run before any rows are shuffled.
        parse_id(name, source, clock)
    if not source.rows:
        return _PieceSummary({}, rows=0)
    representatives = {
        name: _representative_values(source.column(name), are_labels=name in label_columns)
        for name in names
    }
    return _PieceSummary(representatives, source.rows)


def _representative_values(column: pa.ChunkedArray, *, are_labels: bool) -> pa.ChunkedArray:
    """Pick a column's distinct labels, or else a few of its numbers, its extremes and a gap."""
    stored_type = column.type
    has_extremes = pa.types.is_primitive(stored_type) or pa.types.is_decimal(stored_type)
    if are_labels or not has_extremes:
        return pa.chunked_array([pc.unique(column)[:_MOST_LABELS]])

    distinct = pc.unique(column[: 4 * _MOST_NUMBERS])  # the first rows usually have enough
    if len(distinct) < _MOST_NUMBERS:
        distinct = pc.unique(column)
    # pyarrow finds no minimum or maximum of durations, so those are compared as integers.
    comparable = column.cast(pa.int64()) if pa.types.is_duration(stored_type) else column
    ends = pc.min_max(comparable)
    extremes = pa.array([ends["min"], ends["max"]]).cast(stored_type)
    has_gap = pc.any(pc.is_null(column, nan_is_null=True)).as_py()
    gap = pa.nulls(1 if has_gap else 0, stored_type)
    return pa.chunked_array([distinct[:_MOST_NUMBERS], extremes, gap])


def _source_of(
    representatives: Mapping[str, pa.ChunkedArray], real_source: Source, real_rows: int
) -> Source:
    """Repeat each column's values to one length, in a source that is otherwise the real one."""
    # A column counts as free text by its labels per row, so the real number of rows is kept. It is
    # capped where a column with the most labels that are kept still counts as free text.
    length = max([min(real_rows, _MOST_ROWS), *map(len, representatives.values())])
    rows = np.arange(length)
    columns = {
        real_source.positions[name]: values.take(rows % len(values))
        for name, values in representatives.items()
    }
    return replace(real_source, read=columns.__getitem__, rows=length)


def refuse_many_labels(stand_ins: Sequence[Source], frames: Sequence[pd.DataFrame]) -> None:
    """Raise if a column of the frames may have more labels than were collected from the workers.

    `stand_ins` are the small samples of the sources, which keep at most `_MOST_LABELS` of a column.
    """
    for source, frame in zip(stand_ins, frames, strict=True):
        for name in frame:
            if len(source.column(name).unique()) >= _MOST_LABELS:
                raise UnitdeltaError(
                    f"Column {name} has {_MOST_LABELS:,} labels or more, too many for --cluster.",
                    "Store numbers as numbers, or merge the rare labels.",
                )
