"""From the rows' outputs and outcomes to the figures and the tables of performance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG, Floats, Ints, Objects
from unitdelta.execution.local import on_threads
from unitdelta.findings.performance.figures import (
    CalibrationPoints,
    MetricChange,
    PerSegment,
    SegmentChanges,
    SnapshotRows,
)
from unitdelta.findings.performance.scores import Scores
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.segmenting import BySegment
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.metrics.performance.base import PerformanceMetric
from unitdelta.metrics.performance.change import TOO_FEW, WORSE, Change
from unitdelta.metrics.performance.scored import Scored

COLUMNS = ("metric", "bg", "fg", "change", "low", "high")

_MOST_SEGMENTS_SHOWN = 20
_CALIBRATION_POINTS = 10
_ROWS_PER_POINT = 30  # fewer rows get fewer points


@dataclass(frozen=True)
class _Changes:
    """Every metric's change. Each array but `units` is (metrics, segments)."""

    units: Ints  # (segments,)
    bg: Floats
    fg: Floats
    margins: Floats
    verdicts: Objects

    def table(self, names: Sequence[str]) -> pd.DataFrame:
        """A row for each segment and metric, with the fields of `MetricChange`."""
        changes = self.fg - self.bg
        columns = {
            "bg": self.bg,
            "fg": self.fg,
            "change": changes,
            "low": changes - self.margins,
            "high": changes + self.margins,
            "verdict": self.verdicts,
        }
        metrics = pd.array(list(names) * len(self.units), dtype="string")
        by_segment = {name: values.T.ravel() for name, values in columns.items()}
        return pd.DataFrame({"metric": metrics, **by_segment})


@dataclass(frozen=True)
class Judge:
    """Measures some metrics on a step's rows."""

    metrics: Sequence[PerformanceMetric]
    leading: PerformanceMetric  # the one that the views put first
    confidence: float
    schema: Schema

    @property
    def _names(self) -> list[str]:
        return [metric.name for metric in self.metrics]

    def overall(self, scores: Scores, results: StepResults) -> tuple[MetricChange, ...]:
        """Each metric's change, which goes into performance.csv too."""
        table = self._changes(scores.overall, scores.paired).table(self._names)
        results.add_table("performance", table[list(COLUMNS)])
        return _rows_of(table)

    def per_segment(self, scores: Scores, results: StepResults) -> PerSegment | None:
        """Write performance_segments.csv, and keep the segments to show. None without any."""
        if scores.column_types is None:
            return None
        keys, snapshots = scores.in_segments()
        unordered = BySegment(keys, scores.column_types, self._changes(snapshots, scores.paired))
        segments = unordered.in_natural_order(self.schema)
        units = segments.sums.units
        count = len(self.metrics)

        table = segments.sums.table(self._names)
        table.insert(0, "units", units.repeat(count))
        labels = segments.label_columns(rows_each=count)
        results.add_table_unless_clashing(
            "performance_segments", table[["units", *COLUMNS]], labels
        )

        verdicts = segments.sums.verdicts[self._names.index(self.leading.name)]
        is_worse = verdicts == WORSE
        judged = int((verdicts != TOO_FEW).sum())
        surely_worse = self._surely_worse(snapshots, scores.paired, judged) if is_worse.any() else 0
        worse_then_largest = np.lexsort([-units, ~is_worse])
        shown = []
        for position in np.sort(worse_then_largest[:_MOST_SEGMENTS_SHOWN]):
            rows = table.iloc[position * count : (position + 1) * count].drop(columns="units")
            shown.append(
                SegmentChanges(segments.keys[position], int(units[position]), _rows_of(rows))
            )
        return PerSegment(len(keys), judged, int(is_worse.sum()), surely_worse, tuple(shown))

    def _surely_worse(self, snapshots: Sequence[Scored], paired: bool, judged: int) -> int:
        """How many segments are worse once the chance allowed is shared among all of them."""
        confidence = 1 - (1 - self.confidence) / judged
        change = Change.between(
            self.leading, snapshots[BG], snapshots[FG], confidence, paired=paired
        )
        return int((change.verdicts == WORSE).sum())

    def snapshot_rows(self, scores: Scores) -> list[SnapshotRows]:
        """What each snapshot's figures rest on."""
        assert self.schema.task is not None
        is_on_the_scale = self.schema.task.output != "score"
        snapshots = scores.overall

        def rows_of(side: int) -> SnapshotRows:
            scored = snapshots[side]
            labelled = int(np.count_nonzero(scored.weights))
            calibration = _calibration(scored) if labelled and is_on_the_scale else None
            return SnapshotRows(labelled, scores.unlabelled(side), calibration)

        return on_threads(rows_of, [BG, FG])

    def _changes(self, snapshots: Sequence[Scored], paired: bool) -> _Changes:
        bg, fg = snapshots[BG], snapshots[FG]
        change_in = partial(Change.between, bg=bg, fg=fg, confidence=self.confidence, paired=paired)
        changes = on_threads(change_in, self.metrics)
        if paired:
            units = fg.sums(np.maximum(bg.counts, fg.counts))
        else:
            units = bg.sums(bg.counts) + fg.sums(fg.counts)
        return _Changes(
            units=units.astype(np.int64),
            bg=np.array([change.bg for change in changes]),
            fg=np.array([change.fg for change in changes]),
            margins=np.array([change.margins for change in changes]),
            verdicts=np.array([change.verdicts for change in changes]),
        )


def _rows_of(table: pd.DataFrame) -> tuple[MetricChange, ...]:
    return tuple(MetricChange(**row) for row in table.to_dict("records"))


def _calibration(scored: Scored) -> CalibrationPoints:
    """The mean output and outcome in groups of about equally many rows. Tied rows stay together."""
    in_order = np.sort(scored.outputs[scored.weights > 0])
    count = int(np.clip(len(in_order) // _ROWS_PER_POINT, 1, _CALIBRATION_POINTS))
    edges = in_order[np.arange(1, count) * len(in_order) // count]
    groups = np.searchsorted(edges, scored.outputs, "right")
    grouped = Scored(scored.outputs, scored.targets, scored.weights, groups, count)
    has_rows = grouped.weight > 0
    predicted = grouped.means(scored.outputs)[has_rows]
    observed = grouped.means(scored.targets)[has_rows]
    return CalibrationPoints(tuple(predicted.tolist()), tuple(observed.tolist()))
