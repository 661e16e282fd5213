"""The metrics that are the mean of a loss in each row."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.metrics.performance.base import (
    Assessment,
    Contribution,
    PerformanceMetric,
    pulls_on_mean,
)
from unitdelta.metrics.performance.scored import Scored

# A model that was certain and wrong would lose infinitely much. scikit-learn has the same bound.
_LEAST_PROBABILITY = np.finfo(float).eps


class MeanLoss(PerformanceMetric):
    """The weighted mean of the rows' losses."""

    is_mean_of_rows = True

    @abstractmethod
    def loss(self, outputs: Floats, targets: Floats) -> Floats:
        """Each row's loss."""

    def measure(self, scored: Scored) -> Floats:
        return scored.means(self.loss(scored.outputs, scored.targets))

    def assess(self, scored: Scored) -> Assessment:
        losses = self.loss(scored.outputs, scored.targets)
        means = scored.means(losses)
        draws = scored.sums(scored.counts)
        deviations = losses - scored.per_row(means)
        weight = scored.per_row(scored.weight)
        pulls = pulls_on_mean(scored, deviations, weight, scored.per_row(draws))
        return Assessment(means, pulls, draws)

    def contribution(self, snapshots: Sequence[Scored]) -> Contribution:
        return self.loss

    def values_to_break_down(self, outputs: Floats, targets: Floats) -> Floats:
        return self.loss(outputs, targets)


class LogLoss(MeanLoss):
    """Minus the logarithm of the probability that the real outcome was given."""

    name = "logloss"
    label = "log-loss"
    meaning = "Log-loss judges the probabilities, and punishes confident mistakes most."
    needs_classes = True
    judges = ("probability",)

    def loss(self, outputs: Floats, targets: Floats) -> Floats:
        of_real_outcome = np.where(targets == 1, outputs, 1 - outputs)
        return -np.log(of_real_outcome.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


class Brier(MeanLoss):
    """The squared error of a probability."""

    name = "brier"
    label = "Brier score"
    meaning = "The Brier score is the probabilities' mean squared error."
    needs_classes = True
    judges = ("probability",)

    def loss(self, outputs: Floats, targets: Floats) -> Floats:
        return (outputs - targets) ** 2


class MeanAbsoluteError(MeanLoss):
    """The size of the error."""

    name = "mae"
    label = "MAE"
    meaning = "MAE is the mean size of the errors."
    judges = ("value",)

    def loss(self, outputs: Floats, targets: Floats) -> Floats:
        return abs(outputs - targets)


class Bias(MeanLoss):
    """The error with its sign, so that errors in opposite directions cancel."""

    name = "bias"
    label = "bias"
    meaning = "Bias is the mean prediction less the mean outcome."
    best = "zero"
    judges = ("probability", "value")

    def loss(self, outputs: Floats, targets: Floats) -> Floats:
        return outputs - targets
