"""A snapshot's values in order, from which quantiles and shares are read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unitdelta.arrays import Floats


@dataclass(frozen=True)
class Distribution:
    """Some values in rising order, with their weights. No weight is negative."""

    values: Floats
    weights: Floats | None  # None if the run has no weights
    are_counts: bool = False  # each unit of weight is an independent draw, and not each row

    @classmethod
    def of(cls, values: Floats, weights: Floats | None, *, are_counts: bool) -> "Distribution":
        if weights is None:
            return cls(np.sort(values), None)
        order = np.argsort(values)
        return cls(values[order], weights[order], are_counts)

    @cached_property
    def _share_before(self) -> Floats:
        """(values + 1,): the share of the weight that comes before each position."""
        if self.weights is None:
            return np.linspace(0, 1, len(self.values) + 1)
        running_weight = np.cumsum(self.weights)
        return np.append(0.0, running_weight / running_weight[-1])

    def quantile(self, level: float) -> float:
        """The quantile as pandas gives it or, with weights, as NumPy's inverted_cdf does."""
        if not len(self.values):
            return np.nan
        if self.weights is None:
            return float(np.quantile(self.values, level))
        position = np.searchsorted(self._share_before[1:], level)
        return float(self.values[position])

    def share_below(self, limits: Floats, *, inclusive: bool) -> Floats:
        """The share of the weight below each limit or, if `inclusive`, at or below it."""
        positions = np.searchsorted(self.values, limits, "right" if inclusive else "left")
        return self._share_before[positions]

    def between(self, low: float, high: float) -> "Distribution":
        """The values from `low` to `high`, both included."""
        within = slice(
            np.searchsorted(self.values, low, "left"), np.searchsorted(self.values, high, "right")
        )
        weights = None if self.weights is None else self.weights[within]
        return Distribution(self.values[within], weights, self.are_counts)

    def area_below(self, low: float, high: float) -> float:
        """The integral, from `low` to `high`, of the share of the weight at or below a value."""
        first, end = np.searchsorted(self.values, [low, high], "right")
        shares = np.diff(self._share_before[first : end + 1])
        from_earlier_values = self._share_before[first] * (high - low)
        return float(from_earlier_values + shares @ (high - self.values[first:end]))

    def variance_of_mean(self, numbers: Floats) -> float:
        """The variance of the weighted mean of some numbers, of which each value has one."""
        squares = (numbers - np.average(numbers, weights=self.weights)) ** 2
        if self.weights is None:
            return float(squares.mean() / len(squares))
        return float(self._squared_weights @ squares / self.weights.sum() ** 2)

    @property
    def effective_draws(self) -> float:
        """How many draws of equal weight would give as precise a mean."""
        if self.weights is None or not len(self.weights):
            return len(self.values)
        return float(self.weights.sum() ** 2 / self._squared_weights.sum())

    @property
    def _squared_weights(self) -> Floats:
        assert self.weights is not None
        return self.weights if self.are_counts else self.weights**2
