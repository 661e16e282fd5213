"""--metric median, and p1 to p99.

A quantile moves only through the values that pass it. So the rule looks at a *window* that runs
between the two snapshots' quantiles. It is flat outside, and rises within it.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.metrics.base import Metric, RowRule, Values
from unitdelta.metrics.distribution import Distribution

_LEAST_SHARE = 0.04  # of the weight, in a window; a narrower one is noisy where causes cancel
_STRETCHES = 32  # that the exact rule cuts its window into
_LEAST_GAP = 0.005  # two distributions touch where their shares below a value are closer than this
_STANDARD_ERRORS = 2
_ORDINAL_ENDINGS = {1: "st", 2: "nd", 3: "rd"}


class _Window(NamedTuple):
    """A range of values."""

    low: float
    high: float


@dataclass(frozen=True)
class _Line:
    """A rule that runs straight from knot to knot, and is flat beyond its ends."""

    knots: Floats
    heights: Floats

    def __call__(self, values: Floats) -> Floats:
        return np.interp(values, self.knots, self.heights)


@dataclass(frozen=True)
class Quantile(Metric):
    """The value below which a given share of the weight lies."""

    percent: int

    is_mean_of_rows = False

    @classmethod
    def spellings(cls) -> tuple[str, ...]:
        return ("median", "p1 to p99")

    @classmethod
    def named(cls, name: str, cutoff: float | None) -> "Quantile | None":
        if name == "median":
            return cls(50)
        return cls(int(name[1:])) if re.fullmatch("p[1-9][0-9]?", name) else None

    def figures(self, values: Values) -> Floats:
        return np.array([side.quantile(self.percent / 100) for side in values.distributions])

    def rule(self, values: Values) -> RowRule:
        """The exact rule where the window allows it, and otherwise the straight one."""
        sides = values.distributions
        window = _Window(*sorted(self.figures(values)))
        is_wide_enough = _share_within(window, sides) >= _LEAST_SHARE
        exact = _exact_line(window, sides) if is_wide_enough else None
        if not is_wide_enough:
            window = self._widened(window, sides)
        line = exact or _straight_line(window, sides)

        draws_within = sum(side.between(*window).effective_draws for side in sides)
        delta_variance = 0.0
        mismatch_variance = 0.0
        for side in sides:
            influences = self._influences(side)
            delta_variance += side.variance_of_mean(influences)
            mismatch_variance += side.variance_of_mean(influences - line(side.values))
        return RowRule(
            restate=line,
            # Chance decides how many values a window holds, and as much again where it lies.
            relative_slope_variance=2 / max(draws_within, 1),
            delta_variance=delta_variance,
            scaling_variance=mismatch_variance if exact else 0.0,
        )

    def _influences(self, side: Distribution) -> Floats:
        """What each value adds to its snapshot's quantile, up to a constant.

        That is 1 over the density for a value above the quantile. The density is read off the
        range within which chance moves the quantile.
        """
        level = self.percent / 100
        reach = _STANDARD_ERRORS * np.sqrt(level * (1 - level) / side.effective_draws)
        lower = max(level - reach, 0)
        upper = min(level + reach, 1)
        per_share = (side.quantile(upper) - side.quantile(lower)) / (upper - lower)
        return per_share * (side.values > side.quantile(level))

    def _widened(self, window: _Window, sides: Sequence[Distribution]) -> _Window:
        """The window, with as much added at both ends as it takes to hold enough weight."""
        start, end = _ranks(np.array(window), sides)
        lacking = _LEAST_SHARE - (end - start)
        # The outermost values would swamp all others, so each end takes at most half of its tail.
        most_below = start / 2
        most_above = (1 - end) / 2
        below = min(max(lacking / 2, lacking - most_above), most_below)
        above = min(lacking - below, most_above)
        low = _value_at(start - below, sides)
        high = _value_at(end + above, sides)
        return _Window(min(low, window.low), max(high, window.high))

    def title(self, output: str) -> str:
        if self.percent == 50:
            return f"The median of {output}"
        is_teen = self.percent // 10 == 1
        ending = "th" if is_teen else _ORDINAL_ENDINGS.get(self.percent % 10, "th")
        return f"The {self.percent}{ending} percentile of {output}"


def _ranks(values: Floats, sides: Sequence[Distribution]) -> Floats:
    """The share of the weight below each value, averaged over the snapshots. Ties count half."""
    below = [side.share_below(values, inclusive=False) for side in sides]
    at_or_below = [side.share_below(values, inclusive=True) for side in sides]
    return np.mean([*below, *at_or_below], axis=0)


def _share_within(window: _Window, sides: Sequence[Distribution]) -> float:
    start, end = _ranks(np.array(window), sides)
    return float(end - start)


def _value_at(rank: float, sides: Sequence[Distribution]) -> float:
    """The least value with this share of the weight at or below it, averaged over the snapshots."""

    def share_up_to(value: Floats) -> float:
        return float(np.mean([side.share_below(value, inclusive=True) for side in sides]))

    candidates: list[float] = []
    for side in sides:
        position = bisect_left(side.values, rank, key=share_up_to)
        candidates += side.values[position : position + 1].tolist()
    return min(candidates)


def _knots(window: _Window, sides: Sequence[Distribution]) -> Floats:
    """The window's ends, and values between them that cut it into stretches of similar weight."""
    inside = np.sort(np.concatenate([side.between(*window).values for side in sides]))
    positions = np.arange(1, _STRETCHES) * len(inside) // _STRETCHES
    return np.unique([*window, *inside[positions]])


def _exact_line(window: _Window, sides: Sequence[Distribution]) -> _Line | None:
    """The rule under which the mean moves by exactly the window's width.

    Along a stretch, the slope is 1 over the *gap*: the mean difference between the two snapshots'
    shares below a value. Returns None if the distributions touch, where that has no bound.
    """
    bg, fg = sides
    knots = _knots(window, sides)
    widths = np.diff(knots)
    areas = [bg.area_below(*stretch) - fg.area_below(*stretch) for stretch in pairwise(knots)]
    gaps = np.abs(areas) / widths
    if gaps.min() < _LEAST_GAP:
        return None
    return _Line(knots, np.append(0.0, np.cumsum(widths / gaps)))


def _straight_line(window: _Window, sides: Sequence[Distribution]) -> _Line:
    """The rule that divides a value by the share of the weight within the window."""
    share = _share_within(window, sides)
    # A share of 0 means that one value holds so much weight that the quantile stays there.
    height = (window.high - window.low) / share if share else 0.0
    return _Line(np.array(window), np.array([0.0, height]))
