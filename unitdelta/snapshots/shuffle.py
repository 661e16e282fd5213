"""Cut the snapshots into parts by id, for a cluster's workers.

Where the workers read the files, types are settled on witnesses: the few values that stand for a
column. Those are its extremes, whether it has gaps, and its distinct values if they are few.
"""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from unitdelta.arrays import Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.execution.cluster import Cluster
from unitdelta.notes import Notes
from unitdelta.snapshots.columns import convert, parse
from unitdelta.snapshots.ids import ROW, clock_of, hash_ids, id_values, parse_id
from unitdelta.snapshots.labels import is_text
from unitdelta.snapshots.pairing import column_values, take
from unitdelta.snapshots.partitions import Part, Partitions
from unitdelta.snapshots.segments import segment_column, segment_type, segment_values
from unitdelta.snapshots.snapshot import Request, Snapshot, settle_frames
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.weights import present_rows, require_rows
from unitdelta.storage import make_folder, move

_MOST_LABELS = 20_000  # in a witness; a column with more counts as free text
_FEW = 64
_PART_CELLS = 2**22  # of one snapshot: 32 MB
_FEWEST_PARTS = 4

Witnesses = dict[str, pa.ChunkedArray]


@dataclass(frozen=True)
class Packing:
    """How one snapshot's typed columns are stored in parts, and come back as a Snapshot."""

    name: str
    dtypes: Sequence[Mapping[str, Any]]  # of the ids, the frame and the segments
    apart: int | None
    folder: Path

    def pack(self, *frames: Mapping[str, Any]) -> pd.DataFrame:
        """With a first column to shuffle by."""
        columns = {
            f"{kind} {name}": pd.Categorical(values).codes if values.dtype == "category" else values
            for kind, frame in enumerate(frames)
            for name, values in frame.items()
        }
        return pd.DataFrame({"key": hash_ids(pd.DataFrame(frames[0])), **columns}, copy=False)

    def save(self, rows: pd.DataFrame, partition_info: Mapping[str, Any]) -> pd.Series:
        """The file appears by rename, so that a second attempt replaces the first one's."""
        table = pa.Table.from_pandas(rows.drop(columns="key"), preserve_index=False)
        draft = self.folder / uuid.uuid4().hex
        with draft.open("wb") as file:
            pq.write_table(table, file, compression="none", use_dictionary=False)
        move(draft, self.folder / f"{partition_info['number']}.parquet")
        return pd.Series([len(rows)])

    def load(self, part: int) -> Snapshot:
        with (self.folder / f"{part}.parquet").open("rb") as stream, pq.ParquetFile(stream) as file:

            def column(name: str, dtype: Any) -> Any:
                values = file.read([name], use_threads=False)[0]
                if isinstance(dtype, pd.CategoricalDtype):
                    return pd.Categorical.from_codes(values.to_numpy(), dtype=dtype)
                return (
                    values.to_numpy()
                    if isinstance(dtype, np.dtype)
                    else dtype.__from_arrow__(values)
                )

            rows = pd.RangeIndex(file.metadata.num_rows)
            ids, frame, segments = (
                pd.DataFrame(
                    {n: column(f"{kind} {n}", t) for n, t in own.items()}, rows, copy=False
                )
                for kind, own in enumerate(self.dtypes)
            )
        return Snapshot(self.name, ids, frame, segments, self.apart)


def dealt(cluster: Cluster, data: Partitions, scratch: Path) -> Partitions:
    """For snapshots that had to be read on this machine."""
    count, packings = _part_count(data.rows, data.frames), []
    for place, snapshot in enumerate(data.parts[0]().snapshots):
        frames = snapshot.ids, snapshot.frame, snapshot.segments
        packing = _packing(snapshot.name, frames, snapshot.apart, scratch / str(place))
        rows = packing.pack(*frames)
        for part in range(count):
            packing.save(take(rows, rows["key"].to_numpy() % count == part), {"number": part})
        packings.append(packing)
    return replace(data, parts=_loaders(packings, count), run=cluster.map, scratch=scratch)


def shuffled(
    cluster: Cluster, request: Request, sources: Sequence[Source], scratch: Path, notes: Notes
) -> Partitions:
    first = int(not request.paired)
    clocks = {name: clock_of(name, sources[first:]) for name in request.ids}
    looked = [
        _stand_in(cluster, source, request, clocks if place >= first else {})
        for place, source in enumerate(sources)
    ]
    stand_ins, rows = [source for source, _ in looked], [count for _, count in looked]
    frames = settle_frames(request, stand_ins, notes)
    _refuse_many_labels(stand_ins, frames)
    ids = {
        name: (clock, any(is_text(parse_id(name, source, clock)) for source in stand_ins[first:]))
        for name, clock in clocks.items()
    }
    segmented = stand_ins[int(not request.all_segments) :]
    by = {
        n: segment_type(n, [segment_column(n, s) for s in segmented], segmented) for n in request.by
    }
    count, packings = _part_count(rows, frames), []
    notes.progress("Joining", 0, 0)
    for place, source in enumerate(sources):
        own = (
            ids if place >= first else {},
            dict(frames[place].dtypes),
            _meanings(stand_ins[place], frames[place]),
            by if place or request.all_segments else {},
        )
        read, pieces = partial(_typed, request, *own), source.split()
        outline = read((stand_ins[place], 0))
        apart = None if request.paired else place
        packing = _packing(source.name, outline, apart, scratch / str(place))
        starts = accumulate((piece.rows for piece in pieces), initial=0)
        cluster.regroup(
            partial(_packed, packing, read),
            list(zip(pieces, starts, strict=False)),
            packing.pack(*outline)[:0],
            count,
            packing.save,
        )
        packings.append(packing)
    names, parts = [source.name for source in sources], _loaders(packings, count)
    return Partitions(names, rows, stand_ins, frames, parts, cluster.map, scratch, whole=False)


def _part_count(rows: Sequence[int], frames: Sequence[pd.DataFrame]) -> int:
    cells = sum(count * (frame.shape[1] + 1) for count, frame in zip(rows, frames, strict=True))
    return max(_FEWEST_PARTS, -(-cells // (2 * _PART_CELLS)))


def _packing(name: str, frames: Sequence[pd.DataFrame], apart: int | None, folder: Path) -> Packing:
    make_folder(folder)
    return Packing(name, [dict(frame.dtypes) for frame in frames], apart, folder)


def _loaders(packings: Sequence[Packing], count: int) -> list[Any]:
    return [partial(_load, packings, part) for part in range(count)]


def _load(packings: Sequence[Packing], part: int) -> Part:
    return Part([packing.load(part) for packing in packings])


def _packed(packing: Packing, read: Any, piece: tuple[Source, int]) -> pd.DataFrame:
    return packing.pack(*read(piece))


def _meanings(stand_in: Source, settled: pd.DataFrame) -> dict[str, tuple[pa.Array, Any]]:
    """Text cells with their numbers or dates. One piece alone may not tell what 2.300 means."""
    found = {}
    for name, values in settled.items():
        if is_text(stand_in.column(name)) and values.dtype != "category":
            cells = stand_in.column(name).cast(pa.string()).combine_chunks()
            known = pc.unique(cells)
            found[name] = known, column_values(values).take(pc.index_in(known, cells).to_numpy())
    return found


def _typed(
    request: Request,
    ids: Mapping[str, tuple[Any, bool]],
    dtypes: Mapping[str, Any],
    meanings: Mapping[str, tuple[pa.Array, Any]],
    by: Mapping[str, pa.DataType],
    piece: tuple[Source, int],
) -> list[pd.DataFrame]:
    """A piece's ids, frame and segments. It comes with the number of rows before it."""
    source, before = piece
    source, present = _present(request, source)
    own: dict[str, Any] = {} if ids else {ROW: before + 1 + present}
    for name, (clock, as_text) in ids.items():
        column = parse_id(name, source, clock)
        if is_text(column) and not as_text:
            raise UnitdeltaError(
                f"{source.name}, column {name} mixes whole and fractional ids.",
                "Store them as text.",
            )
        own[name] = id_values(column, as_text)
    values = {}
    for name, dtype in dtypes.items():
        cells = source.column(name)
        if name in meanings:
            known, meant = meanings[name]
            values[name] = meant.take(pc.index_in(cells.cast(pa.string()), known).to_numpy())
        else:
            parsed = parse(name, cells, source, dtype == "category")
            values[name] = convert(name, parsed, source, dtype)
    segments = {
        name: segment_values(segment_column(name, source), kind) for name, kind in by.items()
    }
    return [
        pd.DataFrame(c, pd.RangeIndex(source.rows), copy=False) for c in (own, values, segments)
    ]


def _present(request: Request, source: Source, before: int = 0) -> tuple[Source, Ints]:
    present = present_rows(request, source, before)
    return (
        (source, np.arange(source.rows)) if present is None else (source.selected(present), present)
    )


def _stand_in(
    cluster: Cluster, source: Source, request: Request, clocks: dict[str, Any]
) -> tuple[Source, int]:
    """A small source whose columns settle to the same dtypes, and the number of rows present."""
    labels = {*request.as_text, *set(request.by) - set(request.described)}
    wanted = dict.fromkeys([*request.values, *request.by, *clocks])
    names, pieces = [name for name in wanted if name in source.positions], source.split()

    def look(piece: tuple[Source, int]) -> tuple[Witnesses, int]:
        own, present = _present(request, *piece)
        for name, clock in clocks.items():  # here, an error is not yet wrapped in a failed shuffle
            parse_id(name, own, clock)
        return {n: _witness(own.column(n), n in labels) for n in names if len(present)}, len(
            present
        )

    found: Witnesses = {}
    count, starts = 0, accumulate((piece.rows for piece in pieces), initial=0)
    for more, present in cluster.map(look, list(zip(pieces, starts, strict=False))):
        for name, column in more.items():
            both = pa.chunked_array(found.get(name, column).chunks + column.chunks)
            found[name] = _witness(both, name in labels)
        count += present
    require_rows([source.name], [count])
    rows = np.arange(max(*map(len, found.values()), min(count, 2 * _MOST_LABELS - 3)))
    columns = {source.positions[n]: values.take(rows % len(values)) for n, values in found.items()}
    return replace(source, read=columns.__getitem__, rows=len(rows)), count


def _witness(column: pa.ChunkedArray, labels: bool) -> pa.ChunkedArray:
    kind = column.type
    if labels or not (pa.types.is_primitive(kind) or pa.types.is_decimal(kind)):
        return pa.chunked_array([pc.unique(column)[:_MOST_LABELS]])
    few = pc.unique(column[: 4 * _FEW])
    few = few if len(few) >= _FEW else pc.unique(column)
    ends = pc.min_max(column.cast(pa.int64()) if pa.types.is_duration(kind) else column)
    gaps = pa.nulls(int(pc.any(pc.is_null(column, nan_is_null=True)).as_py() or 0), kind)
    return pa.chunked_array([few[:_FEW], pa.array([ends["min"], ends["max"]]).cast(kind), gaps])


def _refuse_many_labels(stand_ins: Sequence[Source], frames: Sequence[pd.DataFrame]) -> None:
    for source, frame in zip(stand_ins, frames, strict=True):
        for name in frame:
            if len(source.column(name).unique()) >= _MOST_LABELS:
                raise UnitdeltaError(
                    f"Column {name} has {_MOST_LABELS:,} labels or more, too many for --cluster.",
                    "Store numbers as numbers, or merge the rare labels.",
                )
