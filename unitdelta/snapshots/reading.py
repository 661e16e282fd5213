"""Read the requested columns of the sources into checked, typed snapshots."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from unitdelta.errors import counted, listing
from unitdelta.memory import memory_for
from unitdelta.notes import Notes
from unitdelta.options import RunningOptions
from unitdelta.snapshots.bins import binned
from unitdelta.snapshots.id_parsing import read_ids
from unitdelta.snapshots.pairing import take
from unitdelta.snapshots.partitions import Partition, Partitions, loader_of
from unitdelta.snapshots.segment_columns import check_segment_count, read_segments
from unitdelta.snapshots.snapshot import Request, Snapshot
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.subtotals import check_subtotals
from unitdelta.snapshots.total_rows import refuse_totals
from unitdelta.snapshots.typed_frames import settle_frames
from unitdelta.snapshots.value_labels import with_codes_where_meant
from unitdelta.snapshots.weights import present_rows, require_rows, warn_of_lost_amounts


@contextlib.contextmanager
def read_partitions(
    request: Request,
    sources: Sequence[Source],
    running: RunningOptions,
    scratch: Path | None,
    notes: Notes,
) -> Iterator[Partitions]:
    """Read the snapshots into one partition here, or into many on a cluster.

    The cluster stays connected until the context ends. `scratch` is a folder that its workers
    share.
    """
    used_columns = [*request.values, *request.derived_from]
    for source in sources:
        check_subtotals(source, used_columns, request.categorical, notes)
    if not running.cluster:
        data = _read_here(request, sources, notes)
        yield binned(data, request.by, request.bins)
        return

    from unitdelta.execution.cluster import connect
    from unitdelta.snapshots import shuffle

    assert scratch is not None  # a run on a cluster always has a run folder
    with connect(running.cluster, running.jobs) as cluster:
        # Workers can read a Parquet file for themselves. Anything else is read here and sent on.
        if all(source.pieces for source in sources):
            data = shuffle.read_on_workers(cluster, request, sources, scratch, notes)
        else:
            data = shuffle.deal_out(cluster, _read_here(request, sources, notes), scratch)
        yield binned(data, request.by, request.bins)


def _read_here(request: Request, sources: Sequence[Source], notes: Notes) -> Partitions:
    """Read every snapshot into this machine's memory, as a single partition."""
    columns = counted(len(request.values), "column")
    names = listing(source.name for source in sources)
    fix = "Use fewer inputs, or Parquet files with --cluster."
    with memory_for(f"reading {columns} of {names}", fix):
        return _single_partition(request, sources, notes)


def _single_partition(request: Request, sources: Sequence[Source], notes: Notes) -> Partitions:
    """Read and check the ids, the segments and the values of every snapshot."""
    ids = _ids_of(request, sources)
    sources, ids = _without_absent_rows(request, sources, ids, notes)
    names = [source.name for source in sources]
    rows = [source.rows for source in sources]
    require_rows(names, rows)

    segments = read_segments(request.by, sources[request.first_with_segments :])
    if not request.all_segments:  # the first snapshot's were not read, so it gets an empty frame
        no_columns = ids[0][[]]
        segments.insert(0, no_columns)

    maybe_numbers = [name for name in request.values if name not in request.as_text]
    sources = with_codes_where_meant(sources, maybe_numbers, request.as_numbers, notes)
    frames = settle_frames(request, sources, notes)

    snapshots = []
    for position, source in enumerate(sources):
        snapshot = Snapshot(
            name=source.name,
            ids=ids[position],
            frame=frames[position],
            segments=segments[position],
            id_space=request.id_space(position),
            anonymous=request.is_anonymous(position),
        )
        refuse_totals(snapshot.ids, snapshot.frame, source, request.as_text)
        # The count is not checked here if the --by columns are also read as typed values, since
        # those may yet be cut into a few ranges.
        if position > 0 and request.by and not request.typed_by:
            check_segment_count(len(snapshot.segments.drop_duplicates()))
        snapshots.append(snapshot)
    return Partitions(names, rows, sources, frames, loaders=[loader_of(Partition(snapshots))])


def _ids_of(request: Request, sources: Sequence[Source]) -> list[pd.DataFrame]:
    """Read each source's ids. A background that is not paired has its rows numbered instead."""
    numbered = sources[: request.first_with_ids]
    identified = sources[request.first_with_ids :]
    return read_ids((), numbered) + read_ids(request.ids, identified)


def _without_absent_rows(
    request: Request, sources: Sequence[Source], ids: Sequence[pd.DataFrame], notes: Notes
) -> tuple[list[Source], list[pd.DataFrame]]:
    """Drop the rows of weight 0 from each source and from its ids."""
    kept_sources = list(sources)
    kept_ids = list(ids)
    for position, source in enumerate(sources):
        present = present_rows(request, source)
        if present is not None:
            warn_of_lost_amounts(request, source, present, notes)
            kept_sources[position] = source.selected(present)
            kept_ids[position] = take(ids[position], present)
    return kept_sources, kept_ids
