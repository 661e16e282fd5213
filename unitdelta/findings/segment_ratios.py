"""With --amount and --by but no --total, each segment's own ratio, such as its margin."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import BG, FG
from unitdelta.figures import figure_of
from unitdelta.figures.amounts import Sums
from unitdelta.findings.base import TOP_LEVEL, Finding, Meter
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun, in_period
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.segmenting import BySegment
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.shared.wording import segment_name, segments_title
from unitdelta.options import Options
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.room import FULL_REPORT, Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import percent


@dataclass(frozen=True)
class SegmentRatio:
    """One segment over all its rows. Each pair has the background's entry and the foreground's."""

    values: tuple[object, ...]  # of the --by columns
    ratios: tuple[float, ...]  # NaN where it has no weight
    shares: tuple[float, ...]  # of the whole weight

    @property
    def change(self) -> float:
        return self.ratios[FG] - self.ratios[BG]


@dataclass(frozen=True)
class SegmentRatios(Finding):
    """The segments that have most of the weight, largest first."""

    segment_ratios: tuple[SegmentRatio, ...]

    key = TOP_LEVEL

    @classmethod
    def wanted(cls, options: Options) -> bool:
        figure = figure_of(options)
        return bool(figure.amount and options.findings.by) and not figure.is_sum

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "SegmentRatiosMeter":
        return SegmentRatiosMeter(schema, max(options.findings.top, FULL_REPORT.segments))

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Section]:
        """A row for each of the largest segments. A series shows those of its latest step."""
        step = run.steps[-1]
        most = min(room.segments, run.options.findings.top) if room.brief else room.segments
        segments = step.get(SegmentRatios).segment_ratios[:most]
        rows = [_row(run, segment, step.period) for segment in segments]
        if rows:
            columns = [Column(segments_title(run), is_text=True)]
            columns += map(Column, ["from", "to", "change", f"share of {run.figure.weight}"])
            yield Section(table=Table(columns, rows), topic=Topic.SEGMENTS)


def _row(run: FinishedRun, segment: SegmentRatio, period: str) -> Row:
    name = in_period(segment_name(segment.values), period)
    shares = " to ".join(map(percent, segment.shares))
    before, after = run.numbers.ends(*segment.ratios)
    return Row([name, before, after, run.numbers.change(segment.change), shares])


@dataclass(frozen=True)
class SegmentRatiosMeter(Meter[BySegment[Sums]]):
    """Sums the amount and the weight of every unit, whatever its status, per segment."""

    schema: Schema
    most: int
    sees_all_units = True

    def measure(self, chunk: Chunk) -> BySegment[Sums] | None:
        if not len(chunk):  # such as that of the units that entered, if none did
            return None
        entries = chunk.amounts.entries
        weights = chunk.amounts.weights
        add_up = chunk.grouping.add_up
        sums = Sums(
            amount=add_up(np.array([entries.bg, entries.fg])),
            weight=add_up(weights),
            absolute_weight=add_up(abs(weights)),
        )
        return chunk.grouping.keyed(sums)

    def finish(self, tally: BySegment[Sums], results: StepResults) -> SegmentRatios:
        segments = tally.in_order(self.schema)
        sums = segments.sums
        ratios = np.where(sums.cancels, np.nan, sums.means)
        shares = sums.weight / sums.weight.sum(axis=1, keepdims=True)
        largest_first = np.argsort(-abs(shares).sum(axis=0), kind="stable")
        largest = []
        for position in largest_first[: self.most]:
            own_ratios = tuple(ratios[:, position])
            own_shares = tuple(shares[:, position])
            largest.append(SegmentRatio(segments.keys[position], own_ratios, own_shares))
        return SegmentRatios(tuple(largest))
