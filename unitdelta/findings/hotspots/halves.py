"""One half of the units, and the statistics that say how far a group in it stands out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats

FEWEST_UNITS = 10  # that a rule selects in the half that is searched
LARGEST_SHARE = 0.55  # of the units; past it, the others are the ones that stand out

_CLIPPED_SHARE = 0.005  # of the values at each end, so that a heavy tail cannot pose as a finding
_ROUNDING_SPREAD = 1e-10  # relative to the largest value; less spread is only rounding error
_ROUNDING_RESIDUAL = 1e-9  # the same, for what is left of values that are already scaled
_LEAST_OUTSIDE_SHARE = 0.2  # keeps the standard error of a very heavy group away from zero
_LEAST_DIVISOR = 1e-9  # for a group in which one unit has nearly all the weight
_LEAST_VARIANCE = 1e-24  # for two groups that are each constant


class _GroupMean(NamedTuple):
    """A group's weighted mean, and how sure it is."""

    mean: float
    variance: float  # of the mean
    concentration: float  # the sum of the squared shares of weight: 1 / n for equal weights


@dataclass(frozen=True)
class Half:
    """Half of the units: those that are searched for rules, or those held out to confirm them.

    It has their columns, their weights, and their values of the cause that is searched.
    """

    frame: pd.DataFrame
    weights: Floats  # (units,), with a mean square of 1
    values: Floats  # (units,), clipped and centred; weights * values has a mean square of 1 too

    @classmethod
    def standardised(cls, frame: pd.DataFrame, weights: Floats, values: Floats) -> "Half":
        """Make a half from raw weights and values. Values that do not vary all become 0."""
        low, high = np.quantile(values, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE])
        # Clip the tails, so that a few outliers cannot pose as a finding. If nearly all values are
        # equal, that would erase the only ones that differ.
        if low < high:
            values = values.clip(low, high)
        weights = weights / _root_mean_square(weights)
        centred = values - np.average(values, weights=weights)
        spread = _root_mean_square(weights * centred)
        if spread > _ROUNDING_SPREAD * abs(values).max():
            return cls(frame, weights, centred / spread)
        return cls(frame, weights, 0 * centred)

    def __len__(self) -> int:
        return len(self.values)

    def head(self, count: int) -> "Half":
        """The first `count` units, on the scale of the whole half."""
        return Half(self.frame[:count], self.weights[:count], self.values[:count])

    def without_effect_of(self, group: Bools) -> "Half":
        """The same units, with the difference between this group and the others taken out."""
        mean_outside = np.average(self.values[~group], weights=self.weights[~group])
        mean_inside = np.average(self.values[group], weights=self.weights[group])
        residuals = self.values - np.where(group, mean_inside, mean_outside)
        if abs(residuals).max() <= _ROUNDING_RESIDUAL:
            residuals = 0 * residuals
        return Half.standardised(self.frame, self.weights, residuals)

    def standard_errors(self, squared_weights: Floats) -> Floats:
        """How much each group's sum of weights * values would vary, were it drawn by chance.

        `squared_weights` holds each group's sum of squared weights.
        """
        # Units are drawn without replacement, so a group varies less the more of them it has. The
        # floor keeps a very heavy group's standard error away from 0.
        outside_share = 1 - squared_weights / len(self)
        return np.sqrt(squared_weights * outside_share.clip(_LEAST_OUTSIDE_SHARE))

    def contrast(self, inside: Bools, outside: Bools) -> float:
        """Welch's t statistic for the mean of the rows `inside` less that of those `outside`."""
        if min(inside.sum(), outside.sum()) < 2:  # a single row has no variance
            return 0.0
        group = self._mean_of(inside)
        rest = self._mean_of(outside)
        # A small group can agree by luck, so it is taken to vary at least as much as the rest.
        variance_like_the_rest = rest.variance * group.concentration / rest.concentration
        group_variance = max(group.variance, variance_like_the_rest)
        standard_error = np.sqrt(group_variance + rest.variance + _LEAST_VARIANCE)
        return float((group.mean - rest.mean) / standard_error)

    def _mean_of(self, rows: Bools) -> _GroupMean:
        """The weighted mean of these rows' values, with the variance of that mean."""
        values = self.values[rows]
        shares = self.weights[rows] / self.weights[rows].sum()
        mean = shares.dot(values)
        concentration = shares.dot(shares)
        scatter = np.dot(shares**2, (values - mean) ** 2)
        # This is Bessel's correction: with equal weights the divisor is (n - 1) / n.
        variance = scatter / max(1 - concentration, _LEAST_DIVISOR)
        return _GroupMean(mean, variance, concentration)


def _root_mean_square(values: Floats) -> float:
    return np.sqrt(np.mean(values**2))
