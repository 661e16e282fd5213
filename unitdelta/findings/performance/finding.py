"""performance.csv and performance_segments.csv: each metric before and after."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from unitdelta.arrays import BG, FG
from unitdelta.findings.base import CSV, Finding, GateValues, Meter, Objection, Statistic
from unitdelta.findings.performance.figures import MetricChange, PerSegment, SnapshotRows
from unitdelta.findings.performance.gathering import block_of_rows, block_of_units
from unitdelta.findings.performance.measuring import COLUMNS, Judge
from unitdelta.findings.performance.scores import ScoreBlock, Scores
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun, period_between
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.merging import Collected
from unitdelta.metrics.performance import metrics_for, performance_metric
from unitdelta.metrics.performance.change import TOO_FEW
from unitdelta.options import Options
from unitdelta.records import unrecorded
from unitdelta.sections.blocks import Block
from unitdelta.sections.room import Room

if TYPE_CHECKING:
    from unitdelta.comparing.comparison import Comparison

_NEEDS_A_TARGET = "It needs loaded models and --target."
_UPSIDE_DOWN = 0.45  # an AUC


@dataclass(frozen=True)
class Performance(Finding):
    """How well the old model predicts the background, and the new one the foreground."""

    metrics: tuple[MetricChange, ...]
    outcome: str  # what is predicted, such as "price" or "churn = yes"
    leading: str  # the metric that --metric names, or else the first
    bg: SnapshotRows
    fg: SnapshotRows
    segments: PerSegment | None = None
    is_one_of_many: bool = unrecorded(False)  # steps
    bg_is_baseline: bool = unrecorded(False)  # every step is compared with it
    is_the_figure: bool = unrecorded(False)  # `compare` explains the leading metric

    key = "performance"
    commands = ("attribute", "series", "review", "compare")
    tables = {"performance": CSV, "performance_segments": CSV}
    gives_way_in = ("attribute", "series", "compare")
    statistics = (Statistic("performance", advice=_NEEDS_A_TARGET),)

    def __getitem__(self, metric: str) -> MetricChange:
        return next(row for row in self.metrics if row.metric == metric)

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return options.models.loads and options.columns.target is not None

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "PerformanceMeter | None":
        if options.command not in cls.gives_way_in:
            schema.reserve(beside_by=COLUMNS)
        judge = judge_of(options, schema)
        return None if judge is None else PerformanceMeter(judge)

    @classmethod
    def of_comparison(
        cls, comparison: "Comparison", options: Options, schema: Schema, results: StepResults
    ) -> "Performance | None":
        judge = judge_of(options, schema)
        if judge is None:
            return None
        by_side = comparison.scored.populations.gather(block_of_rows)
        scores = Scores([collected.pieces for collected in by_side], paired=False)
        is_the_figure = comparison.decomposer.figure.metric.needs_targets
        performance = cls.of_scores(scores, judge, results)
        return replace(performance, bg_is_baseline=True, is_the_figure=is_the_figure)

    @classmethod
    def of_scores(cls, scores: Scores, judge: Judge, results: StepResults) -> "Performance":
        """Measure a step's rows, and write the tables."""
        assert judge.schema.task is not None
        bg, fg = judge.snapshot_rows(scores)
        performance = cls(
            metrics=judge.overall(scores, results),
            outcome=judge.schema.task.outcome,
            leading=judge.leading.name,
            bg=bg,
            fg=fg,
            segments=judge.per_segment(scores, results),
            is_one_of_many=bool(results.step.times),
        )
        performance._warn(results)
        return performance

    def _warn(self, results: StepResults) -> None:
        """Warn of a period without a figure, and of models that seem to rank upside down."""
        if self.is_one_of_many and self[self.leading].is_blank:
            label = performance_metric(self.leading).label
            period = period_between(*results.step.times.values())
            results.notes.warn(
                f"There is no {label} for {period}, since {self.why_blank}. "
                "No gate on it can fail there."
            )
        if any(map(_is_upside_down, self.metrics)):
            results.notes.warn(
                "The AUC is well under 0.5, so a high score seems to stand for the other "
                "class, and a lower AUC would be the better one. Check the target, or give "
                "the score's negative."
            )

    @classmethod
    def subjects(cls, statistic: Statistic, options: Options, schema: Schema) -> Sequence[str]:
        return [metric.name for metric in metrics_for(schema.task)]

    def gate_values(self) -> GateValues:
        return {("performance", row.metric): row.change for row in self.metrics}

    def objection(self, statistic: str, subject: str) -> Objection | None:
        """Object to a gate on a blank metric. Among many periods, the latest often is one."""
        if statistic != "performance" and not self.is_the_figure:
            return None
        row = self[subject if statistic == "performance" else self.leading]
        if self.bg_is_baseline and math.isnan(row.bg):
            return Objection(self.why_blank, "Start from a period that has its outcomes.")
        if self.is_one_of_many or not row.is_blank:
            return None
        return Objection(self.why_blank, "Wait for more outcomes, or drop the rule.")

    @property
    def why_blank(self) -> str:
        """Why a metric has no value, as the end of a sentence."""
        row = self[self.leading]
        lacks_bg = math.isnan(row.bg)
        rows = self.bg if lacks_bg else self.fg
        why = "the rows have only one class" if rows.labelled else "no row has a target"
        if lacks_bg == math.isnan(row.fg):
            return why
        return f"{why} in the {'background' if lacks_bg else 'foreground'}"

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Block]:
        from unitdelta.findings.performance.showing import blocks_of  # it imports this file

        return blocks_of(run, room)


def _is_upside_down(row: MetricChange) -> bool:
    """Whether this is an AUC by which both models clearly rank the wrong class first."""
    if row.metric != "auc" or row.verdict == TOO_FEW:
        return False
    return max(row.bg, row.fg) < _UPSIDE_DOWN


def latest_judged(run: FinishedRun) -> int:
    """The position of the last step that has enough outcomes, which often arrive late.

    If none has, it is the last one that has a figure at all, or else the very last.
    """

    def rank(position: int) -> tuple[bool, bool, int]:
        performance = run.steps[position].get(Performance)
        row = performance[performance.leading]
        return row.verdict != TOO_FEW, not row.is_blank, position

    return max(range(len(run.steps)), key=rank)


def judge_of(options: Options, schema: Schema) -> Judge | None:
    """What measures this run's performance. None if no metric suits it."""
    metrics = metrics_for(schema.task)
    if not metrics:
        return None
    named = [metric for metric in metrics if metric.name == options.figure.metric.lower()]
    leading = named[0] if named else metrics[0]
    return Judge(metrics, leading, options.intervals.confidence, schema)


@dataclass(frozen=True)
class PerformanceMeter(Meter[list[Collected[ScoreBlock]]]):
    """Keeps every unit's output and outcome in both snapshots, and judges them at the end."""

    judge: Judge
    sees_all_units = True

    def measure(self, chunk: Chunk) -> list[Collected[ScoreBlock]]:
        return [Collected((block_of_units(chunk, side),)) for side in (BG, FG)]

    def finish(self, tally: list[Collected[ScoreBlock]], results: StepResults) -> Performance:
        scores = Scores([collected.pieces for collected in tally], paired=True)
        return Performance.of_scores(scores, self.judge, results)
