"""bridge_segments.csv: with --total and --by, a bridge for each segment."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unitdelta.figures import figure_of
from unitdelta.figures.amounts import Entries, Sums
from unitdelta.figures.total import Total, Valuation
from unitdelta.findings.base import CSV, Finding, Meter
from unitdelta.findings.reference_used import population_of
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun, RecordedStep, in_period
from unitdelta.findings.shared.largest import largest_positions
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.segmenting import BySegment
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.shared.wording import breakdown, segment_name, segments_title
from unitdelta.options import Options
from unitdelta.records import Record
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.snapshots.segment_order import SegmentKey


@dataclass(frozen=True)
class SegmentBridge:
    """How one segment's total moved."""

    values: tuple[object, ...]  # of the --by columns
    step: str  # the largest that went the way of the change
    effect: float  # of that step
    bg: float
    change: float
    steps: Mapping[str, float] | None = None  # all of them; the first folders of format 2 lack this


@dataclass(frozen=True)
class SegmentBridges(Finding):
    """The segments whose totals moved most."""

    segments: tuple[SegmentBridge, ...]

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
        """A row for each of the segments that moved most, with its largest steps."""
        rows = []
        for segment, period in moved_most(run, room.segments):
            name = in_period(segment_name(segment.values), period)
            ends = run.numbers.ends(segment.bg, segment.bg + segment.change)
            # An older run folder has only a segment's leading step.
            steps = breakdown(run, segment.steps or {segment.step: segment.effect}, segment.change)
            rows.append(Row([name, *ends, run.numbers.change(segment.change), steps]))
        if not rows:
            return
        columns = [
            Column(segments_title(run), is_text=True),
            *map(Column, ["from", "to", "change"]),
        ]
        columns.append(Column("steps", is_text=True, wraps=True))
        notes = ["Every segment's steps are in bridge_segments.csv."] if room.in_full else []
        yield Section(table=Table(columns, rows, notes), topic=Topic.SEGMENTS)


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

        changes = (bridges["fg"] - bridges["bg"]).to_numpy()
        largest = [
            _segment_bridge(segments.keys[position], bridges.iloc[position])
            for position in largest_positions(changes, self.top)
        ]
        return SegmentBridges(tuple(largest))


def _segment_bridge(key: SegmentKey, bridge: pd.Series) -> SegmentBridge:
    """A segment's record, from its steps' values by name."""
    change = bridge["fg"] - bridge["bg"]
    steps = bridge.drop(["bg", "fg"])
    # The step that went furthest in the direction of the whole change.
    leading = (steps * np.sign(change)).idxmax()
    return SegmentBridge(key, leading, steps[leading], bridge["bg"], change, steps.to_dict())
