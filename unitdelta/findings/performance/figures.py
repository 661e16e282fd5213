"""The figures of a model's performance, as run.json stores them."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class MetricChange:
    """One row of performance.csv, and what it comes to. A blank is NaN."""

    metric: str
    bg: float
    fg: float
    change: float
    low: float
    high: float
    verdict: str  # better, worse, unclear or too few

    @property
    def is_blank(self) -> bool:
        return math.isnan(self.change)


@dataclass(frozen=True)
class SegmentChanges:
    """One segment's rows of performance_segments.csv."""

    values: tuple[object, ...]  # of the --by columns
    units: int  # that have a target
    metrics: tuple[MetricChange, ...]

    def __getitem__(self, metric: str) -> MetricChange:
        return next(row for row in self.metrics if row.metric == metric)


@dataclass(frozen=True)
class PerSegment:
    """How many segments there are, and those to show, in their natural order."""

    count: int
    # By the leading metric:
    judged: int  # those with enough outcomes for a verdict
    worse: int
    surely_worse: int  # even allowing for how many were judged
    shown: tuple[SegmentChanges, ...]


@dataclass(frozen=True)
class CalibrationPoints:
    """The mean output and the mean outcome in each tenth of the rows, by rising output."""

    predicted: tuple[float, ...]
    observed: tuple[float, ...]


@dataclass(frozen=True)
class SnapshotRows:
    """The rows by which one snapshot's model was judged."""

    labelled: int
    unlabelled: int  # they have an output but no target, and are left out
    calibration: CalibrationPoints | None = None  # None for an output on another scale
