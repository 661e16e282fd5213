"""How noisy one snapshot's rows are around its fit.

A row's *noise* is the variance of its weight times its value. Its own residual estimates that,
whatever the other rows are like. But a small level's fit follows its rows, and so hides some of
their noise. For that part, a row is given the noise that is *typical* for its weight.
"""

from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.comparing.bins.level_rows import CONSTANT, LevelRows
from unitdelta.comparing.draws import Draws
from unitdelta.comparing.rows import Rows

_EQUAL_WEIGHTS = 1e-9  # the weights' variance, relative to their square, below which it is rounding


@dataclass(frozen=True)
class ResidualSums:
    """Sums over rows of the absolute weight w, and of the noise per weight, z."""

    rows: int
    w: float
    ww: float
    z: float
    wz: float

    @classmethod
    def of(cls, rows: Rows, residuals: Floats, draws: Draws) -> "ResidualSums":
        w = abs(rows.weights)
        z = draws.noise(rows, residuals) / w
        return cls(len(rows), w.sum(), float(w @ w), z.sum(), float(w @ z))

    def line(self) -> tuple[float, float]:
        """The intercept and the slope of z on w, neither of which may be negative."""
        through_zero = (0.0, self.z / self.w)
        spread = self.ww - self.w**2 / self.rows
        if spread <= _EQUAL_WEIGHTS * self.ww:
            return through_zero
        slope = (self.wz - self.w * self.z / self.rows) / spread
        intercept = (self.z - slope * self.w) / self.rows
        if intercept < 0:
            return through_zero
        if slope < 0:
            return self.z / self.rows, 0.0
        return intercept, slope


@dataclass(frozen=True)
class RowNoise:
    """The typical noise of a row: per_weight × w + per_square × w², for its absolute weight w.

    The first term suits a row that is the mean of w things, and the second a single measurement.
    """

    draws: Draws
    per_weight: float
    per_square: float
    spare_draws: float  # beyond what the fit needs; with none, the noise is unknown
    pulls: Floats  # (levels,): the share of a draw of weight 1 in each level's fit

    @classmethod
    def of(cls, sums: ResidualSums, draws: Draws, rank: float, level_sizes: Floats) -> "RowNoise":
        """`rank` is how many numbers were fitted, and `level_sizes` the levels' shares."""
        draw_count = sums.w if draws.are_counts else sums.rows
        spare_draws = draw_count - rank
        inflation = draw_count / spare_draws if spare_draws >= 1 else 0.0
        per_weight, per_square = (sums.wz / sums.w, 0.0) if draws.are_counts else sums.line()

        # Each input adds its level's pull, less the constant's, which all of them would repeat.
        pulls = np.where(level_sizes > 0, 1 / level_sizes - 1, 0.0) / sums.w
        pulls[CONSTANT] = 1 / sums.w
        return cls(draws, inflation * per_weight, inflation * per_square, spare_draws, pulls)

    def typical(self, weights: Floats) -> Floats:
        return self.per_weight * abs(weights) + self.per_square * weights**2

    def hidden(self, block: LevelRows) -> Floats:
        """The part of each row's noise that its residual does not show."""
        weights = block.rows.weights
        draw_weights = 1.0 if self.draws.are_counts else abs(weights)
        pulls = block.without_slopes(len(self.pulls)).times(self.pulls)
        leverages = np.minimum(draw_weights * pulls, 1)
        return leverages * self.typical(weights) + self.draws.noise_within(block.rows)
