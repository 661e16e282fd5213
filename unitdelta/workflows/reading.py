"""From what the user named to checked, typed snapshots."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from unitdelta.errors import UnitdeltaError, listing
from unitdelta.mechanisms.base import is_labels
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.results.sums import check_segment_count
from unitdelta.snapshots.ids import read_ids
from unitdelta.snapshots.opening import open_sources
from unitdelta.snapshots.periods import two_periods
from unitdelta.snapshots.segments import read_segments
from unitdelta.snapshots.snapshot import (
    Request,
    Snapshot,
    check_levels,
    settle_frames,
)
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.totals import refuse_totals


def two_sources(bg: Any, fg: Any, options: Options, notes: Notes) -> list[Source]:
    if fg is None and not options.data.time and options.command != "explain":
        raise UnitdeltaError(
            f"{options.command} needs two snapshots.",
            "Give two files, or one long file with --time, --bg-time and --fg-time.",
        )
    sources = open_sources([bg] if fg is None else [bg, fg], ["bg", "fg"], options.data)
    if options.data.time:
        return two_periods(sources, options.data, notes)
    return sources if fg is not None else [sources[0], replace(sources[0], label="fg")]


def read_snapshots(
    request: Request, sources: Sequence[Source], notes: Notes, *, identified: slice = slice(None)
) -> list[Snapshot]:
    """Only the `identified` snapshots need ids. The others' rows are numbered."""
    ids = read_ids((), sources[: identified.start or 0]) + read_ids(
        request.ids, sources[identified]
    )
    frames = settle_frames(request, sources, notes)
    segments = [pd.DataFrame(index=ids[0].index), *read_segments(request.by, sources[1:])]
    for own, frame, labels, source in zip(ids, frames, segments, sources, strict=True):
        refuse_totals(own, frame, source, request.as_text)
        check_segment_count(len(labels.drop_duplicates()) if labels.shape[1] else 0)
    return list(map(Snapshot, [source.name for source in sources], ids, frames, segments))


def check_labels(
    frames: Sequence[pd.DataFrame],
    sources: Sequence[Source],
    trusted: Collection[str],
    notes: Notes,
) -> None:
    columns = {name: column for frame in frames for name, column in frame.items()}
    for name, column in columns.items():
        if is_labels(column) and name not in trusted:
            check_levels(str(name), frames, sources, notes)


def check_filled(
    frames: Sequence[pd.DataFrame],
    sources: Sequence[Source],
    names: Collection[str],
    notes: Notes,
    dispensable: Collection[str] = (),
) -> None:
    """A fit learns nothing from an empty column, and the loss would pass for a new mechanism."""
    for frame, source in zip(frames, sources, strict=True):
        gappy = (name for name in names if pd.isna(frame[name].iloc[0]))
        if empty := [name for name in gappy if frame[name].isna().all()]:
            fault = f"{source.name} has no value at all in {listing(empty)}"
            if not set(empty) <= set(dispensable):
                raise UnitdeltaError(
                    f"{fault}, which the fit needs.",
                    "Check the export, or choose other columns with --ignore or --target.",
                )
            notes.warn(f"{fault}. Its fit does without, and the mechanism takes up the difference.")
