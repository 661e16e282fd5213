"""bridge_segments.csv: with --total and --by, a bridge for each segment."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unitdelta.figures import figure_of
from unitdelta.figures.amounts import Entries, Sums
from unitdelta.figures.total import Total, Valuation
from unitdelta.findings.base import CSV, Finding, Meter
from unitdelta.findings.reference_used import population_of
from unitdelta.findings.segment_sheet import segment_sheet
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun, RecordedStep, in_period
from unitdelta.findings.shared.largest import largest_positions
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.segment_tree import Branch, branches
from unitdelta.findings.shared.segmenting import BySegment
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.shared.wording import (
    breakdown,
    segment_name,
    segments_title,
    with_volume_and_mix_joined,
)
from unitdelta.options import Options
from unitdelta.records import Record
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.snapshots.segment_order import SegmentKey

_SUBTOTALS_ON_A_SCREEN = 3
_PARTS_ON_A_SCREEN = 2


@dataclass(frozen=True)
class SegmentBridge:
    """How one segment's total moved."""

    values: tuple[object, ...]  # of the --by columns
    step: str  # the largest that went the way of the change
    effect: float  # of that step
    bg: float
    change: float
    steps: Mapping[str, float] | None = None  # all of them; the first folders of format 2 lack this
    parts: "tuple[SegmentBridge, ...] | None" = None  # of a subtotal: those that moved most

    @property
    def known_steps(self) -> Mapping[str, float]:
        """All its steps or, from an older run folder, only the leading one."""
        return self.steps or {self.step: self.effect}


@dataclass(frozen=True)
class SegmentBridges(Finding):
    """The segments whose totals moved most."""

    segments: tuple[SegmentBridge, ...]
    # With several --by columns, the same for the first of them, each with its parts by the next.
    subtotals: tuple[SegmentBridge, ...] | None = None

    key = "waterfall"
    tables = {"bridge_segments": CSV}

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return figure_of(options).is_sum and bool(options.findings.by)

    @classmethod
    def absent(cls) -> Record:
        return cls(segments=()).to_record()

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "SegmentBridgesMeter":
        assert isinstance(schema.figure, Total)
        schema.reserve(beside_by=["step", "value"])
        return SegmentBridgesMeter(schema, schema.figure, options.findings.top)

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Section]:
        """The segments that moved most, or with room for it every segment's whole bridge."""
        has_subtotals = len(run.options.findings.by) > 1
        shows_every_segment = room.wide or (room.in_full and has_subtotals)
        sheet = segment_sheet(run) if shows_every_segment else None
        if sheet is not None:
            heading = run.steps[-1].period
            yield Section(heading, table=sheet, topic=Topic.SEGMENTS)
            return
        rows = _hierarchy(run, room) or _flat_list(run, room)
        if not rows:
            return
        columns = [Column(segments_title(run), is_text=True)]
        columns += map(Column, ["from", "to", "change"])
        is_hierarchy = any(row.is_sum for row in rows)
        steps_title = "leading step" if is_hierarchy and room.brief else "steps"
        columns.append(Column(steps_title, is_text=True, wraps=True))
        notes = []
        if is_hierarchy:
            notes = ["The largest moves come first. subtotals.csv has every segment."]
        elif room.in_full:
            notes = ["Every segment's steps are in bridge_segments.csv."]
        yield Section(table=Table(columns, rows, notes), topic=Topic.SEGMENTS)


def _flat_list(run: FinishedRun, room: Room) -> list[Row]:
    rows = []
    for segment, period in moved_most(run, room.segments):
        name = in_period(segment_name(segment.values), period)
        rows.append(Row([name, *_figures(run, segment), _all_steps(run, segment)]))
    return rows


def _hierarchy(run: FinishedRun, room: Room) -> list[Row]:
    """The subtotals that moved most, each above its parts. A single --by column has none."""

    def subtotals_of(step: RecordedStep) -> Sequence[SegmentBridge]:
        bridges = step.find(SegmentBridges)
        if bridges is None:
            return ()
        return bridges.subtotals or ()

    most = _SUBTOTALS_ON_A_SCREEN if room.brief else room.segments
    rows: list[Row] = []
    for subtotal, period in run.largest_over_steps(subtotals_of, lambda top: top.change, most):
        rows += _rows_from(run, subtotal, period, room)
    return rows


def _rows_from(run: FinishedRun, segment: SegmentBridge, period: str, room: Room) -> Iterator[Row]:
    """A segment's row and, below it, those of its parts. A screen takes one level of them."""
    depth = len(segment.values) - 1
    name = in_period(segment_name(segment.values[-1:]), period)
    if room.brief:
        most = 0 if depth else _PARTS_ON_A_SCREEN
        steps = _leading_step(run, segment)  # all of them would take a second line
    else:
        most = room.segments
        steps = _all_steps(run, segment)
    yield Row([name, *_figures(run, segment), steps], depth, is_sum=bool(segment.parts))
    for part in (segment.parts or ())[:most]:
        yield from _rows_from(run, part, "", room)


def _figures(run: FinishedRun, segment: SegmentBridge) -> list[str]:
    ends = run.numbers.ends(segment.bg, segment.bg + segment.change)
    return [*ends, run.numbers.change(segment.change)]


def _all_steps(run: FinishedRun, segment: SegmentBridge) -> str:
    return breakdown(run, segment.known_steps, segment.change)


def _leading_step(run: FinishedRun, segment: SegmentBridge) -> str:
    """The step that went furthest the way of the change, with volume and mix as one."""
    steps = with_volume_and_mix_joined(segment.known_steps)
    leading = max(steps, key=lambda step: steps[step] * segment.change)
    return breakdown(run, {leading: steps[leading]}, steps[leading])


def moved_most(run: FinishedRun, most: int) -> list[tuple[SegmentBridge, str]]:
    """The segments whose totals moved most, each with its period. Only a total has any."""

    def segments_of(step: RecordedStep) -> Sequence[SegmentBridge]:
        bridges = step.find(SegmentBridges)
        return bridges.segments if bridges else ()

    return run.largest_over_steps(segments_of, lambda segment: segment.change, most)


@dataclass(frozen=True)
class SegmentBridgesTally:
    """Each segment's entries, and the sums that they will be valued by."""

    counted: Sums  # over all segments
    entries: BySegment[Entries]


@dataclass(frozen=True)
class SegmentBridgesMeter(Meter[SegmentBridgesTally]):
    """Sums the units' entries per segment, and values them at the whole run's averages."""

    schema: Schema
    figure: Total
    top: int
    sees_all_units = True

    def measure(self, chunk: Chunk) -> SegmentBridgesTally | None:
        if not len(chunk):  # such as that of the units that entered, if none did
            return None
        entries = chunk.amounts.entries.added_up(chunk.grouping.add_up)
        return SegmentBridgesTally(chunk.amounts.counted_sums, chunk.grouping.keyed(entries))

    def finish(self, tally: SegmentBridgesTally, results: StepResults) -> SegmentBridges:
        """Write every segment's bridge, and keep those of the segments that moved most."""
        causes = self.schema.causes.bridged
        valuation = Valuation(self.figure, causes, tally.counted, population_of(results))
        segments = tally.entries.in_order(self.schema)
        bridges = pd.DataFrame(valuation.steps(segments.sums))  # a row per segment

        steps = list(bridges.columns)
        table = pd.DataFrame({"step": steps * len(bridges), "value": bridges.to_numpy().ravel()})
        labels = segments.label_columns(rows_each=len(steps))
        results.add_table("bridge_segments", table, labels)

        sums = bridges.to_numpy()
        finest = [Branch(key, row, parts=()) for key, row in zip(segments.keys, sums, strict=True)]
        largest = self._largest(finest, steps)
        if len(self.schema.by) == 1:
            return SegmentBridges(largest)
        return SegmentBridges(largest, self._largest(branches(segments.keys, sums), steps))

    def _largest(
        self, segments: Sequence[Branch], steps: Sequence[str]
    ) -> tuple[SegmentBridge, ...]:
        """The records of those that moved most, each with those of its parts that did."""
        changes = np.array([segment.change for segment in segments])
        records = []
        for position in largest_positions(changes, self.top):
            segment = segments[position]
            record = _segment_bridge(segment.key, pd.Series(segment.sums, steps))
            if segment.parts:
                record = replace(record, parts=self._largest(segment.parts, steps))
            records.append(record)
        return tuple(records)


def _segment_bridge(key: SegmentKey, bridge: pd.Series) -> SegmentBridge:
    """A segment's record, from its steps' values by name."""
    change = bridge["fg"] - bridge["bg"]
    steps = bridge.drop(["bg", "fg"])
    # The step that went furthest in the direction of the whole change.
    leading = (steps * np.sign(change)).idxmax()
    return SegmentBridge(key, leading, steps[leading], bridge["bg"], change, steps.to_dict())
