"""Cut the snapshots into partitions by id, for a cluster's workers.

A unit's partition follows from a hash of its id, so its rows in all snapshots end up together.
Anonymous rows go by a hash of their values.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.execution.cluster import Cluster
from unitdelta.notes import Notes
from unitdelta.snapshots.id_parsing import clock_of, parse_id
from unitdelta.snapshots.labels import is_text
from unitdelta.snapshots.partition_files import PartitionFiles, loaders_from, packed
from unitdelta.snapshots.partitions import Partitions
from unitdelta.snapshots.pieces import IdType, Piece, PieceReader, pieces_of, text_meanings
from unitdelta.snapshots.regrouping import PARTITION, Regrouping
from unitdelta.snapshots.segment_columns import segment_column, segment_type
from unitdelta.snapshots.shards import write_shards
from unitdelta.snapshots.snapshot import Request
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.stand_ins import refuse_many_labels, stand_in_for
from unitdelta.snapshots.typed_frames import settle_frames

_PARTITION_CELLS = 2**23  # over all snapshots: 32 MB for each of two
_FEWEST_PARTITIONS = 4
_TASK_CELLS = 2**22  # that a worker shuffles at a time: 32 MB


def deal_out(cluster: Cluster, data: Partitions, scratch: Path) -> Partitions:
    """Cut snapshots that had to be read on this machine into files that the workers can load."""
    count = _partition_count(data.rows, data.frames)
    (load_everything,) = data.loaders
    folders = []
    shards = []
    for position, snapshot in enumerate(load_everything().snapshots):
        files = PartitionFiles.create(snapshot, scratch / str(position))
        rows = packed(snapshot, count)
        partitions = (rows.filter(pc.equal(rows[PARTITION], number)) for number in range(count))
        folders.append(files)
        shards.append([[shard] for shard in write_shards(files.folder, partitions)])
    return replace(data, loaders=loaders_from(folders, shards), run=cluster.map, scratch=scratch)


def read_on_workers(
    cluster: Cluster, request: Request, sources: Sequence[Source], scratch: Path, notes: Notes
) -> Partitions:
    """Have the workers read the sources in pieces, and shuffle the rows into partitions.

    They read twice. The first pass gives a stand-in for each source: a small sample of its values,
    on which the columns' types are settled here. The second reads the rows in those types.
    """
    clocks = {name: clock_of(name, sources[request.first_with_ids :]) for name in request.ids}
    stand_ins = []
    rows = []
    for position, source in enumerate(sources):
        has_ids = position >= request.first_with_ids
        stand_in = stand_in_for(source, request, clocks if has_ids else {}, cluster)
        stand_ins.append(stand_in.source)
        rows.append(stand_in.real_rows)
    frames = settle_frames(request, stand_ins, notes)
    refuse_many_labels(stand_ins, frames)
    readers = _piece_readers(request, stand_ins, frames, clocks)

    notes.progress("Joining", 0, 0)
    count = _partition_count(rows, frames)
    folders = []
    shards = []
    for position, source in enumerate(sources):
        reader = readers[position]
        example = reader.read(Piece(stand_ins[position]))
        files = PartitionFiles.create(example, scratch / str(position))
        task_rows = math.ceil(_TASK_CELLS / _width(frames[position]))
        regrouping = Regrouping(cluster, files.folder, count, task_rows)
        folders.append(files)
        shards.append(regrouping.run(partial(_read_packed, reader, count), pieces_of(source)))
    return Partitions(
        names=[source.name for source in sources],
        rows=rows,
        sources=stand_ins,
        frames=frames,
        loaders=loaders_from(folders, shards),
        run=cluster.map,
        scratch=scratch,
        has_all_rows=False,
    )


def _piece_readers(
    request: Request,
    stand_ins: Sequence[Source],
    frames: Sequence[pd.DataFrame],
    clocks: Mapping[str, pa.DataType | None],
) -> list[PieceReader]:
    """Make for each snapshot the reader with which workers read its pieces.

    `stand_ins` are small samples of the sources, and `frames` their values in the settled types.
    `clocks` has each id column's name, with its timestamp type if it holds dates or times.
    """
    id_types = _id_types(clocks, stand_ins[request.first_with_ids :])
    segment_types = _segment_types(request.by, stand_ins[request.first_with_segments :])
    readers = []
    for position, frame in enumerate(frames):
        has_ids = position >= request.first_with_ids
        has_segments = position >= request.first_with_segments
        reader = PieceReader(
            request=request,
            id_types=id_types if has_ids else {},
            dtypes=dict(frame.dtypes),
            meanings=text_meanings(stand_ins[position], frame),
            segment_types=segment_types if has_segments else {},
            id_space=request.id_space(position),
            anonymous=request.is_anonymous(position),
        )
        readers.append(reader)
    return readers


def _id_types(
    clocks: Mapping[str, pa.DataType | None], stand_ins: Sequence[Source]
) -> dict[str, IdType]:
    """Settle each id column's type. It is text everywhere if it is text in any snapshot.

    `clocks` has each id column's name, with its timestamp type if it holds dates or times.
    `stand_ins` are small samples of the snapshots.
    """
    id_types = {}
    for name, clock in clocks.items():
        as_text = any(is_text(parse_id(name, source, clock)) for source in stand_ins)
        id_types[name] = IdType(clock, as_text=as_text)
    return id_types


def _segment_types(names: Sequence[str], stand_ins: Sequence[Source]) -> dict[str, pa.DataType]:
    """Choose each --by column's type, from small samples of the snapshots."""
    segment_types = {}
    for name in names:
        columns = [segment_column(name, source) for source in stand_ins]
        segment_types[name] = segment_type(name, columns, stand_ins)
    return segment_types


def _read_packed(reader: PieceReader, partition_count: int, piece: Piece) -> pa.Table:
    return packed(reader.read(piece), partition_count)


def _partition_count(rows: Sequence[int], frames: Sequence[pd.DataFrame]) -> int:
    """Choose how many partitions to make, from each snapshot's number of rows and its columns."""
    cells = 0
    for row_count, frame in zip(rows, frames, strict=True):
        cells += row_count * _width(frame)
    return max(_FEWEST_PARTITIONS, math.ceil(cells / _PARTITION_CELLS))


def _width(frame: pd.DataFrame) -> int:
    """Count the cells in a row of a snapshot with these values, which has an id too."""
    return frame.shape[1] + 1
