"""Each segment against its own past: the bridge that its rows alone would give."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from unitdelta import limits
from unitdelta.arrays import BG, FG, Floats, Ints
from unitdelta.comparing.decomposition import Decomposer, NarrowedRows
from unitdelta.comparing.populations import InMemory
from unitdelta.comparing.row_set import RowSet
from unitdelta.comparing.rows import Rows
from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.figures.weighting import cancel
from unitdelta.notes import Notes
from unitdelta.snapshots.segment_order import SegmentKey, SegmentOrder

_ROWS_AT_ONCE = 2**21  # of small segments, which are brought to one machine together


@dataclass(frozen=True)
class SegmentBridge:
    """One segment's own bridge."""

    key: SegmentKey
    shares: Floats  # of each snapshot's absolute weight
    steps: dict[str, float]  # NaN where a snapshot has no figure


def segment_bridges(rows: RowSet, decomposer: Decomposer, notes: Notes) -> list[SegmentBridge]:
    """The bridge of every segment that either snapshot has."""
    bg_sizes, fg_sizes = rows.populations.gather(_segment_sizes)
    sizes = bg_sizes + fg_sizes
    if len(sizes) > limits.COMPARED_SEGMENTS:
        raise UnitdeltaError(
            f"--by gives {len(sizes):,} segments, and compare takes up to "
            f"{limits.COMPARED_SEGMENTS:,}, since it solves each one on its own.",
            "Segment by a column with fewer values, or cut a numeric one with --bins 10.",
        )
    bridges = []
    separating_by_segment = []
    for key, segment in _each_segment(rows, sizes):
        shares = segment.totals.absolute_weight / rows.totals.absolute_weight
        steps, separating = _solve(segment, decomposer)
        bridges.append(SegmentBridge(key, shares, steps))
        if separating:
            separating_by_segment.append(separating)
        notes.progress("Comparing segments", len(bridges), len(sizes))
    if separating_by_segment:
        names = sorted(set().union(*separating_by_segment))
        notes.warn(
            f"In {counted(len(separating_by_segment), 'segment')}, the snapshots share no values "
            f"of some input ({listing(names)}). A change that came through it counts as rate there."
        )
    return bridges


def _solve(segment: RowSet, decomposer: Decomposer) -> tuple[dict[str, float], list[str]]:
    """A segment's bridge, and the inputs of which its two snapshots share no values."""
    try:
        rows = NarrowedRows.of(segment, decomposer.explainer)
        # What a fit would warn of in one small segment is no news about the run.
        decomposition = decomposer.decompose(rows, Notes())
    except UnitdeltaError:
        return _undivided_steps(segment, decomposer), []
    bins = decomposition.effects.bins
    return decomposition.steps, bins.layout.separating_inputs if bins else []


def _undivided_steps(segment: RowSet, decomposer: Decomposer) -> dict[str, float]:
    """The bridge of a segment that one snapshot lacks, or on whose rows no fit can be made."""
    figure = decomposer.figure
    totals = segment.totals
    has_no_mean = cancel(totals.weight, totals.absolute_weight)
    bg, fg = decomposer.figures(segment)
    if not figure.is_total:
        bg, fg = np.where(has_no_mean, np.nan, [bg, fg])
    change = fg - bg
    no_effect = np.nan if np.isnan(change) else 0.0
    steps = dict.fromkeys(figure.steps(decomposer.causes.bridged), no_effect)
    # A total that appears or vanishes with its weight is all volume.
    steps["volume" if figure.is_total and has_no_mean.any() else "unexplained"] = change
    return steps | {"bg": bg, "fg": fg}


def _each_segment(rows: RowSet, sizes: Counter[SegmentKey]) -> Iterator[tuple[SegmentKey, RowSet]]:
    """Each segment's rows. A large one stays where it is, which may be on a cluster."""
    no_rows = [sample.rows.take(np.empty(0, dtype=int)) for sample in rows.samples]
    for batch in _batches(sizes):
        if sizes[batch[0]] > _ROWS_AT_ONCE:
            (key,) = batch
            of_segment = rows.populations.changed(partial(_rows_of, key))
            yield key, replace(rows, populations=of_segment)
            continue
        by_side = rows.populations.gather(partial(_rows_by_segment, set(batch)))
        for key in batch:
            bg, fg = (by_side[side].get(key, no_rows[side]) for side in (BG, FG))
            yield key, replace(rows, populations=InMemory(bg.blocks() + fg.blocks()))


def _batches(sizes: Counter[SegmentKey]) -> list[list[SegmentKey]]:
    """The segments in groups with a bounded number of rows. A larger segment is a group alone."""
    batches: list[list[SegmentKey]] = []
    room = 0
    for key, size in sizes.most_common():
        if size > room:
            batches.append([])
            room = _ROWS_AT_ONCE
        batches[-1].append(key)
        room -= size
    return batches


def _positions_by_segment(by_values: pd.DataFrame) -> dict[SegmentKey, Ints]:
    """The positions of each segment's rows, from a frame of the --by columns."""
    if by_values.empty:
        return {}
    order = SegmentOrder.of(by_values)
    stretches = np.split(order.rows, order.starts[1:])
    return dict(zip(order.keys, stretches, strict=True))


def _segment_sizes(rows: Rows) -> Counter[SegmentKey]:
    by_segment = _positions_by_segment(rows.segments)
    return Counter({key: len(positions) for key, positions in by_segment.items()})


def _rows_by_segment(wanted: Collection[SegmentKey], rows: Rows) -> dict[SegmentKey, Rows]:
    by_segment = _positions_by_segment(rows.segments)
    return {key: rows.take(positions) for key, positions in by_segment.items() if key in wanted}


def _rows_of(key: SegmentKey, rows: Rows) -> Rows:
    return rows.take(_positions_by_segment(rows.segments).get(key, np.empty(0, dtype=int)))
