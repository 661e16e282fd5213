"""The figures that `compare` explains: a mean, a quantile, a share or a model's performance.

A metric is one file, and a row in `METRICS`. `base.py` says what it has to provide. The
metrics of performance have a table of their own, since the other commands measure them too.
"""

from unitdelta.errors import UnitdeltaError, listing
from unitdelta.metrics.base import Metric
from unitdelta.metrics.mean import Average
from unitdelta.metrics.performance import PERFORMANCE_METRICS
from unitdelta.metrics.quantile import Quantile
from unitdelta.metrics.share import Share

METRICS: tuple[type[Metric], ...] = (Average, Quantile, Share, *map(type, PERFORMANCE_METRICS))


def metric_named(name: str, cutoff: float | None) -> Metric:
    """The metric that --metric and --cutoff ask for."""
    for kind in METRICS:
        metric = kind.named(name.lower(), cutoff)
        if metric is None:
            continue
        if cutoff is not None and not kind.takes_cutoff:
            raise UnitdeltaError(
                f"--metric {name} has no use for --cutoff.",
                "Add --metric above or --metric below, or drop --cutoff.",
            )
        return metric
    names = [spelling for kind in METRICS for spelling in kind.spellings()]
    raise UnitdeltaError(
        f"--metric cannot be '{name}'.", f"Choose from: {listing(names, len(names))}."
    )
