"""From what the user named to checked, typed snapshots."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.snapshots.bins import binned
from unitdelta.snapshots.ids import read_ids
from unitdelta.snapshots.pairing import take
from unitdelta.snapshots.partitions import Part, Partitions
from unitdelta.snapshots.segments import check_segment_count, read_segments
from unitdelta.snapshots.snapshot import (
    Request,
    Snapshot,
    settle_frames,
)
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.subtotals import check_subtotals
from unitdelta.snapshots.totals import refuse_totals
from unitdelta.snapshots.value_labels import with_codes_where_meant
from unitdelta.snapshots.weights import present_rows, require_rows, warn_of_lost_amounts


@contextlib.contextmanager
def read_partitions(
    request: Request, sources: Sequence[Source], options: Options, scratch: Any, notes: Notes
) -> Iterator[Partitions]:
    """`scratch` is a folder that a cluster's workers share."""
    read = [*request.values, *request.amounts]
    for source in sources:
        check_subtotals(source, read, options.data.categorical, notes)
    if not options.execution.cluster:
        yield binned(_read_here(request, sources, notes), request.by, options.output.bins)
        return
    from unitdelta.execution.cluster import connect
    from unitdelta.snapshots import shuffle

    with connect(options.execution.cluster, options.execution.jobs) as cluster:
        if all(source.pieces for source in sources):
            data = shuffle.shuffled(cluster, request, sources, scratch, notes)
        else:
            data = shuffle.dealt(cluster, _read_here(request, sources, notes), scratch)
        yield binned(data, request.by, options.output.bins)


def _read_here(request: Request, sources: Sequence[Source], notes: Notes) -> Partitions:
    first = int(not request.paired)
    ids = read_ids((), sources[:first]) + read_ids(request.ids, sources[first:])
    sources = list(sources)
    for place, source in enumerate(sources):
        if (present := present_rows(request, source)) is not None:
            warn_of_lost_amounts(request, source, present, notes)
            ids[place], sources[place] = take(ids[place], present), source.selected(present)
    names, rows = [source.name for source in sources], [source.rows for source in sources]
    require_rows(names, rows)
    skip = int(not request.all_segments)
    segments = [ids[0][[]]] * skip + read_segments(request.by, sources[skip:])
    values = [name for name in request.values if name not in request.as_text]
    sources = with_codes_where_meant(sources, values, request.as_numbers, notes)
    frames = settle_frames(request, sources, notes)
    snapshots = []
    for place, source in enumerate(sources):
        refuse_totals(ids[place], frames[place], source, request.as_text)
        check_segment_count(
            len(segments[place].drop_duplicates())
            if request.by and place and not request.described
            else 0
        )
        apart = None if request.paired else place
        snapshots.append(Snapshot(source.name, ids[place], frames[place], segments[place], apart))
    part = Part(snapshots)
    return Partitions(names, rows, sources, frames, [lambda: part])
