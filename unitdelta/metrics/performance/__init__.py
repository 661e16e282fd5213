"""The metrics that say how well a model's outputs match the real outcomes.

task.py      what kind of outcome and output a run has, which decides the metrics that suit it
scored.py    some rows' outputs and outcomes, which is all that these metrics look at
base.py      what each metric provides
change.py    a metric's change, with its interval and a verdict

A metric is a class in a file of its own, and a row in `PERFORMANCE_METRICS`.
"""

from unitdelta.errors import UnitdeltaError, listing
from unitdelta.metrics.performance.auc import Auc
from unitdelta.metrics.performance.base import PerformanceMetric
from unitdelta.metrics.performance.losses import Bias, Brier, LogLoss, MeanAbsoluteError
from unitdelta.metrics.performance.rmse import RootMeanSquaredError
from unitdelta.metrics.performance.task import Task

# The first one that suits a run is its default.
PERFORMANCE_METRICS: tuple[PerformanceMetric, ...] = (
    Auc(),
    LogLoss(),
    Brier(),
    RootMeanSquaredError(),
    MeanAbsoluteError(),
    Bias(),
)


def performance_metric(name: str) -> PerformanceMetric:
    """The metric that --metric names."""
    by_name = {metric.name: metric for metric in PERFORMANCE_METRICS}
    if name.lower() not in by_name:
        raise UnitdeltaError(
            f"--metric cannot be '{name}'.", f"Choose from: {listing(by_name, len(by_name))}."
        )
    return by_name[name.lower()]


def metrics_for(task: Task | None) -> list[PerformanceMetric]:
    """The metrics that suit a run. One without a task has none."""
    if task is None:
        return []
    return [metric for metric in PERFORMANCE_METRICS if not metric.objection(task)]


def refuse_if_unsuited(metric: PerformanceMetric, task: Task) -> None:
    """Raise if the metric would mean nothing for these models and this target."""
    objection = metric.objection(task)
    if not objection:
        return
    names = [other.name for other in metrics_for(task)]
    fix = f"Choose from: {listing(names, len(names))}." if names else "Drop --scale and --score."
    raise UnitdeltaError(f"--metric {metric.name} does not apply: {objection}.", fix)
