"""performance_causes.csv: the change in one metric, divided among the mechanism's parts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unitdelta.arrays import FG, Floats
from unitdelta.findings.base import CSV, Finding, Meter
from unitdelta.findings.performance.finding import Performance, judge_of
from unitdelta.findings.performance.wording import label_of
from unitdelta.findings.review.dividing import LabelledGap, MetricDivider
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.shared.wording import end_labels
from unitdelta.findings.summary import Summary
from unitdelta.merging import Collected
from unitdelta.metrics.performance import performance_metric
from unitdelta.metrics.performance.base import PerformanceMetric
from unitdelta.options import Options
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.room import Room
from unitdelta.sections.text import clipped, signed
from unitdelta.sections.waterfall import Bar, Waterfall
from unitdelta.snapshots.ids import chances, hash_ids

_MOST_CELLS = 2**25  # rows × parts that are brought to one machine; more rows are sampled
_IDLE = 1e-10  # of the mechanism's size: a smaller part is only rounding
_NEGLIGIBLE = 1e-4  # of all the effects' size: a smaller effect gets no bar
_WORTH_NAMING = 0.1  # of all the effects' size
_BARS_ON_A_SCREEN = 4
# By a metric's best value. A bias can overshoot, so neither direction is sure to help.
_RISE_AND_FALL = {
    "highest": ("helps", "hurts"),
    "lowest": ("hurts", "helps"),
    "zero": ("raises it", "lowers it"),
}
_PART_NAMES = {"level": "general level"}


@dataclass(frozen=True)
class MetricCauses(Finding):
    """Each part's effect on one metric. They add up to its change, and are NaN if that is."""

    metric: str
    effects: Mapping[str, float]
    exact: bool  # neither the rows nor the sets of parts were sampled

    key = "performance_causes"
    commands = ("review",)
    tables = {"performance_causes": CSV}

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return Performance.wanted(options)

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "MetricCausesMeter | None":
        judge = judge_of(options, schema)
        if judge is None:
            return None
        return MetricCausesMeter(judge.leading, schema, options.method.budget, options.method.seed)

    @property
    def size(self) -> float:
        """All the effects, without their signs."""
        return sum(map(abs, self.effects.values()))

    def waterfall(self, run: FinishedRun) -> Waterfall:
        """From the old model's metric to the new one's, with the largest effect first."""
        row = run.get(Performance)[self.metric]
        ranked = sorted(self.effects, key=lambda part: -abs(self.effects[part]))
        bars = [
            Bar(part_name(run, part), self.effects[part])
            for part in ranked
            if abs(self.effects[part]) > _NEGLIGIBLE * self.size
        ]
        return Waterfall(label_of(self.metric), *end_labels(run), row.bg, row.fg, bars)

    def show(self, run: FinishedRun, room: Room) -> Iterator[Section]:
        if not self.size > 0:  # the metric did not move, or is blank
            return
        waterfall = self.waterfall(run)
        caveats = [] if self.exact else ["The steps add up exactly, but their split is sampled."]
        if self.metric == "bias" and run.scale == "value":
            caveats.append("Each input's part averages 0, so a shift in the mean is all level.")
        if room.brief:
            table = waterfall.as_table(_BARS_ON_A_SCREEN)
            yield Section(table=table, notes=caveats, topic=Topic.WHY)
            return
        notes = ["Each step is what the new model's treatment of one input does to the metric."]
        if any(bar.label == _PART_NAMES["level"] for bar in waterfall.bars):
            notes.append("The general level is the shift that is the same for every unit.")
        notes.append("A step that is small beside the interval of the whole change may be chance.")
        notes += caveats
        table = waterfall.as_table(room.bars)
        text = self._in_words(run, waterfall.bars)
        yield Section(text=text, table=table, charts=[waterfall], notes=notes, topic=Topic.WHY)

    def _in_words(self, run: FinishedRun, bars: Sequence[Bar]) -> str:
        """The part that helps most and the one that hurts most, as far as they matter."""
        row = run.get(Performance)[self.metric]
        best = performance_metric(self.metric).best
        notable = [bar for bar in bars if abs(bar.value) >= _WORTH_NAMING * self.size]
        rising = [bar for bar in notable if bar.value > 0]
        falling = [bar for bar in notable if bar.value < 0]
        sentences = [f"The {label_of(self.metric)} changes by {signed(row.change)} in all."]
        for verb, ranked in zip(_RISE_AND_FALL[best], (rising, falling), strict=True):
            if ranked:
                name = clipped(ranked[0].label, 60)
                sentences.append(f"What {verb} most: {name} ({signed(ranked[0].value)}).")
        return " ".join(sentences)


def part_name(run: FinishedRun, part: str) -> str:
    """What a part of the mechanism is called for a reader who has not met that word."""
    cause = run.causes[part]
    if cause.kind != "via":
        return _PART_NAMES.get(cause.kind, cause.label)
    is_named_like_a_part = cause.subject in ("calibration", *_PART_NAMES.values())
    if is_named_like_a_part:
        return run.label(part)
    return run.labels.get(cause.name) or run.labels.of_input(cause.subject)


@dataclass(frozen=True)
class MetricCausesMeter(Meter[Collected[LabelledGap]]):
    """Keeps the units' parts, and at the end finds the metric with each set of them."""

    metric: PerformanceMetric
    schema: Schema
    budget: int
    seed: int

    @property
    def _share_of_rows(self) -> float:
        return _MOST_CELLS / (self.schema.rows * len(self.schema.causes.parts))

    def measure(self, chunk: Chunk) -> Collected[LabelledGap] | None:
        if chunk.margin_gap is None:  # the two models are the same
            return None
        outcomes = chunk.fg_outcomes
        is_kept = ~np.isnan(outcomes)
        if self._share_of_rows < 1:
            is_kept &= chances(hash_ids(chunk.rows.ids), self.seed) < self._share_of_rows
        rows = LabelledGap(chunk.margin_gap(), outcomes, chunk.weights.in_both_snapshots()[FG])
        return Collected((rows if is_kept.all() else rows.take(np.flatnonzero(is_kept)),))

    def finish(self, tally: Collected[LabelledGap] | None, results: StepResults) -> MetricCauses:
        """Divide the change, and write the table."""
        parts = self.schema.causes.parts
        change = results.get(Performance)[self.metric.name].change
        effects = np.full(len(parts), 0 * change)  # NaN if the metric is blank
        exact = True
        if tally is not None and not np.isnan(change):
            effects, exact = self._divided(tally.pieces, results.get(Summary))
            effects = _adding_up_to(change, effects)
        table = pd.DataFrame({"metric": self.metric.name, "cause": parts, "effect": effects + 0.0})
        results.add_table("performance_causes", table)
        return MetricCauses(self.metric.name, dict(zip(parts, table["effect"], strict=True)), exact)

    def _divided(self, blocks: Sequence[LabelledGap], summary: Summary) -> tuple[Floats, bool]:
        """Each part's effect on the metric of these units, and whether that is exact."""
        assert self.schema.task is not None
        *gaps_parts, _joint = self.schema.causes.parts  # no input changes, so the joint part is 0
        sizes = np.array([summary[part].mean_abs for part in gaps_parts])
        is_active = sizes > _IDLE * summary["mechanism"].mean_abs
        divider = MetricDivider(self.metric, self.schema.task, is_active, self.budget, self.seed)
        rows = LabelledGap.joined(blocks)
        is_exact = divider.enumerates(rows) and self._share_of_rows >= 1
        return np.append(divider.effects(rows), 0.0), is_exact


def _adding_up_to(change: float, effects: Floats) -> Floats:
    """The effects, with what they miss of the change shared out by their size.

    They miss the models' own rounding, and more if they come from folds or a sample of the rows.
    """
    size = abs(effects).sum()
    if not size:
        return effects
    return effects + (change - effects.sum()) * abs(effects) / size
