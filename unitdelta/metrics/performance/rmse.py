"""The root of the mean squared error."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.metrics.performance.base import Assessment, Contribution
from unitdelta.metrics.performance.losses import MeanLoss
from unitdelta.metrics.performance.scored import Scored


class RootMeanSquaredError(MeanLoss):
    """The square root of a mean loss, which puts that back on the target's scale."""

    name = "rmse"
    label = "RMSE"
    meaning = "RMSE is a typical size of the errors, in which the large ones count most."
    error_power = 2
    is_mean_of_rows = False
    stand_in = "mean squared error"
    judges = ("value",)

    def loss(self, outputs: Floats, targets: Floats) -> Floats:
        return (outputs - targets) ** 2

    def measure(self, scored: Scored) -> Floats:
        return np.sqrt(super().measure(scored))

    def assess(self, scored: Scored) -> Assessment:
        of_squares = super().assess(scored)
        roots = np.sqrt(of_squares.figures)
        slopes = np.where(roots > 0, 1 / (2 * roots), 0.0)  # of the square root
        return Assessment(roots, of_squares.pulls * scored.per_row(slopes), of_squares.evidence)

    def contribution(self, snapshots: Sequence[Scored]) -> Contribution:
        bg_root, fg_root = (float(self.measure(scored)[0]) for scored in snapshots)
        return partial(_on_line_through, bg_root, fg_root)


def _on_line_through(bg_root: float, fg_root: float, outputs: Floats, targets: Floats) -> Floats:
    """Each squared error, put on the straight line that meets the square root at both RMSEs."""
    sum_of_roots = (bg_root + fg_root) or 1.0  # a perfect model has nothing to divide
    return ((outputs - targets) ** 2 + bg_root * fg_root) / sum_of_roots
