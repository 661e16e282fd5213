"""segments.csv: with --by, the summary for each segment."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unitdelta.causes import Causes
from unitdelta.findings.base import CSV, Finding, Meter
from unitdelta.findings.segment_bridges import moved_most
from unitdelta.findings.segment_ratios import SegmentRatios
from unitdelta.findings.shared.cause_sums import INTERVAL, STATISTICS, CauseSums
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun, in_period, period_between
from unitdelta.findings.shared.leading import Contribution, leading_cells
from unitdelta.findings.shared.replicate_sums import SegmentReplicates
from unitdelta.findings.shared.schema import TIMES, Schema
from unitdelta.findings.shared.segmenting import BySegment
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.shared.wording import segment_name, segments_title
from unitdelta.options import Options
from unitdelta.records import Record
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.charts import Bars
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import more_in_file, whole_number
from unitdelta.snapshots.names import find
from unitdelta.snapshots.segment_columns import check_segment_count
from unitdelta.snapshots.segment_order import SegmentKey

_MOST_PLOTTED = 12
# More distinct numbers than these in a --by column were probably meant to be cut into ranges.
_MANY_FRACTIONS = 20
_MANY_WHOLE_NUMBERS = 50
_UNITS_PER_LABEL = 20  # whole numbers that each have this many units may well be labels


@dataclass(frozen=True)
class Segment:
    """One segment's change, and the cause that did most to it."""

    values: tuple[object, ...]  # of the --by columns
    units: int
    total: float
    mean: float  # NaN if its weights cancel
    cause: str
    contribution: float  # that cause's mean
    part: Contribution | None = None  # the leading part of the mechanism


@dataclass(frozen=True)
class Segments(Finding):
    """How many segments there are, and those that add most to the total change."""

    count: int
    largest: tuple[Segment, ...]

    key = "segments"
    tables = {"segments": CSV}
    takes_room = True

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return bool(options.findings.by)

    @classmethod
    def absent(cls) -> Record:
        return {"segments": None}

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "SegmentsMeter":
        """Refuse a --by column that is named like a column of segments.csv, and make the meter."""
        ours = ["units", "cause", *STATISTICS, *INTERVAL]
        if options.models.noise_model:
            ours.append("noise")
        if options.models.fg_noise_model:
            ours.append("noise_fg")
        schema.reserve(beside_by=ours)
        return SegmentsMeter(
            schema, options.intervals.confidence, options.findings.top, options.columns.categorical
        )

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Section]:
        """The largest segments as a table and, in a full report, as bars too."""
        # Where segments have bridges or ratios of their own, those say more.
        if SegmentRatios.wanted(run.options) or moved_most(run, most=1):
            return
        segments = _to_show(run, room)
        if not segments:
            return
        table = _table(run, segments)
        if not room.in_full:
            yield Section(table=table, topic=Topic.SEGMENTS)
            return
        count = sum(step.get(Segments).count for step in run.steps)
        labels = [row.cells[0] for row in table.rows[:_MOST_PLOTTED]]
        totals = [segment.total for segment, _ in segments[:_MOST_PLOTTED]]
        caption = "The total change in each segment" if run.figure.paired else ""
        notes = more_in_file(len(segments), count, "segments.csv")
        bars = Bars(labels, totals, caption, numbers=run.sum_numbers)
        yield Section(table=table, charts=[bars], notes=notes, topic=Topic.SEGMENTS)


def _to_show(run: FinishedRun, room: Room) -> list[tuple[Segment, str]]:
    """The largest segments with their periods. A full report has more than run.json keeps."""
    table = run.table("segments") if room.in_full else None
    if table is None:
        return run.largest_over_steps(
            lambda step: step.get(Segments).largest, lambda segment: segment.total, room.segments
        )
    no_times = (None, None)
    steps = table.groupby(list(TIMES), sort=False) if run.is_series else [(no_times, table)]
    segments = []
    for times, rows in steps:
        largest = _largest_segments(rows, run.options.findings.by, run.causes, room.segments)
        segments += [(segment, period_between(*times)) for segment in largest]
    segments.sort(key=lambda pair: -abs(pair[0].total))
    return segments[: room.segments]


def _table(run: FinishedRun, segments: Sequence[tuple[Segment, str]]) -> Table:
    """A row for each of these segments, given with their periods."""
    rows = []
    for segment, period in segments:
        name = in_period(segment_name(segment.values), period)
        mean = "" if math.isnan(segment.mean) else run.unit_numbers.change(segment.mean)
        leader = leading_cells(run, Contribution(segment.cause, segment.contribution), segment.part)
        total = run.sum_numbers.change(segment.total)
        rows.append(Row([name, whole_number(segment.units), total, mean, *leader]))

    figures = ["total", "mean"]
    notes = []
    if not run.figure.paired:  # in `explain` a row has no past, so nothing changed
        figures = ["total gap", "mean gap"]
        notes = ["Each segment is compared with the whole background, not with its own past."]
    titles = [run.labels.get("units", "units"), *figures]
    columns = [Column(segments_title(run), is_text=True), *map(Column, titles)]
    columns += [Column("top cause", is_text=True), Column("")]
    return Table(columns, rows, notes).without_empty_columns()


def _largest_segments(
    table: pd.DataFrame, by: Sequence[str], causes: Causes, most: int
) -> list[Segment]:
    """The segments that add most to the total change, from one step's rows of segments.csv."""
    changes = table[table["cause"] == "delta"]
    order = abs(changes["total"].to_numpy()).argsort(kind="stable")[::-1]
    segments = []
    for position in order[:most]:
        change = changes.iloc[position]
        # Each segment has the same causes in the same order, so its own rows are one stretch.
        first_row = position * len(causes.names)
        rows = table.iloc[first_row : first_row + len(causes.names)].set_index("cause")
        leader = _leader(rows, causes.players)
        labels = [changes[name].iloc[position] for name in by]
        values = tuple(None if pd.isna(label) else label for label in labels)
        part = _leader(rows, causes.parts) if causes.parts else None
        segment = Segment(
            values=values,
            units=int(change["units"]),
            total=change["total"],
            mean=change["mean"],
            cause=leader.cause,
            contribution=leader.contribution,
            part=part,
        )
        segments.append(segment)
    return segments


def _leader(rows: pd.DataFrame, among: Sequence[str]) -> Contribution:
    """The cause with the largest total in a segment's rows, with its mean."""
    cause = rows.loc[list(among), "total"].abs().idxmax()
    return Contribution(cause, rows.loc[cause, "mean"])


@dataclass(frozen=True)
class SegmentSums:
    """The sums over each segment's attributed units."""

    causes: BySegment[CauseSums]
    replicates: SegmentReplicates | None = None  # with --bootstrap


@dataclass(frozen=True)
class SegmentsMeter(Meter[SegmentSums]):
    """Sums every cause over each segment's attributed units."""

    schema: Schema
    confidence: float
    top: int
    categorical: Sequence[str]

    def measure(self, chunk: Chunk) -> SegmentSums:
        causes = chunk.grouping.keyed(chunk.cause_sums)
        if chunk.intervals is None:
            return SegmentSums(causes)
        return SegmentSums(causes, SegmentReplicates.of(causes.keys, chunk.intervals.sums))

    def finish(self, tally: SegmentSums, results: StepResults) -> Segments:
        """Write segments.csv, and keep the segments that add most to the change."""
        check_segment_count(len(tally.causes.keys))
        causes = self.schema.causes
        segments = tally.causes.in_order(self.schema)
        units = segments.sums.units.astype(np.int64)
        intervals = None
        if tally.replicates is not None:
            intervals = tally.replicates.intervals(segments.keys, self.confidence)
        table = segments.sums.table(causes, intervals)
        table.insert(0, "units", units.repeat(len(causes.names)))
        labels = segments.label_columns(rows_each=len(causes.names))
        table = results.add_table("segments", table, labels)

        for position, name in enumerate(self.schema.by):
            self._hint_at_bins(name, position, segments.keys, int(units.sum()), results)
        largest = _largest_segments(table, self.schema.by, causes, self.top)
        return Segments(len(segments.keys), tuple(largest))

    def _hint_at_bins(
        self, name: str, position: int, keys: Sequence[SegmentKey], units: int, results: StepResults
    ) -> None:
        """Warn if the --by column at this position looks like a measurement, not like labels."""
        values = {key[position] for key in keys} - {None}
        numbers = pd.to_numeric(pd.Series(list(values), dtype=object), errors="coerce")
        are_labels = numbers.isna().any() or find(name, self.categorical)
        if are_labels:
            return
        # Whole numbers may well be labels, such as store numbers, above all if each has many units.
        # So it takes more of them to cause a warning.
        has_fractions = (numbers % 1 > 0).any()
        many = (
            _MANY_FRACTIONS if has_fractions else max(_MANY_WHOLE_NUMBERS, units / _UNITS_PER_LABEL)
        )
        if len(values) > many:
            results.notes.warn(
                f"--by {name} makes a segment of each of {len(values):,} numbers. "
                "Add --bins 5 for ranges, or --categorical if they are labels."
            )
