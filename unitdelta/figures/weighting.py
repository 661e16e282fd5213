"""How much each unit counts, in each snapshot."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from unitdelta.arrays import Bools, Floats

# Below this share of their absolute sum, weights count as adding up to nothing.
_NEARLY_NOTHING = 1e-6

AddUp = Callable[[Floats], Floats]  # from (..., units) to (..., segments)


def cancel(net: ArrayLike, absolute: ArrayLike) -> Bools:
    """Whether weights add up to nothing or nearly so, as a sale and its return do.

    `net` is their sum, and `absolute` the sum of their sizes. Such weights have no mean.
    """
    return np.abs(net) <= _NEARLY_NOTHING * np.asarray(absolute)


class UnitWeights(Protocol):
    """The weights of some units.

    A unit may weigh differently in the two snapshots, so weighted sums have a leading axis of
    *sides*. It has two entries where that is so, and otherwise one.
    """

    def sums(self, values: Floats, add_up: AddUp) -> Floats:
        """Weighted sums, from (..., units) to (sides, ..., segments)."""

    def absolute(self) -> "UnitWeights":
        """The weights without their signs. A size, such as mean_abs, is weighted by these."""

    def in_both_snapshots(self) -> Floats:
        """(2, units). A unit with no past has its foreground weight twice."""

    def columns(self) -> dict[str, Floats]:
        """Their columns of the unit table."""


@dataclass(frozen=True)
class EqualWeights:
    """Every unit counts once."""

    units: int

    def sums(self, values: Floats, add_up: AddUp) -> Floats:
        return add_up(values)[np.newaxis]

    def absolute(self) -> "EqualWeights":
        return self

    def in_both_snapshots(self) -> Floats:
        return np.broadcast_to(1.0, (2, self.units))

    def columns(self) -> dict[str, Floats]:
        return {}


@dataclass(frozen=True)
class GivenWeights:
    """The values of the --weight column."""

    bg: Floats | None  # None if the units have no past
    fg: Floats
    counts_causes_at_fg: bool = False  # as the textbook convention does

    @property
    def _sides(self) -> list[Floats]:
        """The weights that the units' contributions are summed under: two arrays, or one."""
        if self.bg is None or self.counts_causes_at_fg:
            return [self.fg]
        return [self.bg, self.fg]

    def sums(self, values: Floats, add_up: AddUp) -> Floats:
        """Weighted sums, from (..., units) to (sides, ..., segments), one for each of `_sides`."""
        return np.stack([add_up(values * weights) for weights in self._sides])

    def absolute(self) -> "GivenWeights":
        bg = None if self.bg is None else abs(self.bg)
        return replace(self, bg=bg, fg=abs(self.fg))

    def in_both_snapshots(self) -> Floats:
        """(2, units). A unit with no past has its foreground weight twice."""
        return np.array([self.fg if self.bg is None else self.bg, self.fg])

    def columns(self) -> dict[str, Floats]:
        bg = np.full(len(self.fg), np.nan) if self.bg is None else self.bg
        return {"weight_bg": bg, "weight_fg": self.fg}


def pooled(sums: Floats, side_weights: Floats) -> Floats:
    """Join sums that were taken under the background's and under the foreground's weights.

    `sums` is (sides, ...), with a side for each of the two, or only one if units have a single
    weight. `side_weights` holds each side's weight over all units. Dividing by it makes a unit
    count by its share of each side. Only the ratio of two pooled sums means anything.
    """
    if len(sums) == 1:
        return sums[0]
    return sums[0] / side_weights[0] + sums[1] / side_weights[1]


def add_up_all(values: Floats) -> Floats:
    """From (..., units) to (..., 1): all the units as a single segment."""
    return values.sum(axis=-1, dtype=float, keepdims=True)


@dataclass(frozen=True)
class Average:
    """The sums behind a mean that is weighted as the summary's are. They merge across chunks.

    Each array has a leading axis of *sides*: the sums under the background's weights and under the
    foreground's, or only one entry if units have a single weight.
    """

    total: Floats  # of weight × value
    weight: Floats
    absolute_weight: Floats

    @classmethod
    def of(cls, values: Floats | Bools, weights: UnitWeights) -> "Average":
        """The sums over some units. A value that is NaN is left out, and True counts as 1."""
        numbers = np.asarray(values, dtype=float)
        known = 1.0 - np.isnan(numbers)
        total = weights.sums(np.nan_to_num(numbers), add_up_all)
        weight = weights.sums(known, add_up_all)
        absolute_weight = weights.absolute().sums(known, add_up_all)
        return cls(total[..., 0], weight[..., 0], absolute_weight[..., 0])

    @property
    def mean(self) -> float:
        """The mean of a single value per unit. It is NaN if the weights cancel."""
        return float(self.means_within(self))

    def means_within(self, everyone: "Average") -> Floats:
        """The means of a group, whose units count by their shares of `everyone`'s weight.

        A mean is NaN where the group's weights cancel, or those of a whole snapshot.
        """
        side_cancels = cancel(everyone.weight, everyone.absolute_weight)
        side_weights = np.where(side_cancels, np.nan, everyone.weight)
        weight = pooled(self.weight, side_weights)
        absolute_weight = pooled(self.absolute_weight, abs(side_weights))
        weight = np.where(cancel(weight, absolute_weight), np.nan, weight)
        return pooled(self.total, side_weights) / weight

    def without(self, group: "Average") -> "Average":
        """The sums over the units that are not in `group`, which must be among these."""
        return Average(
            self.total - group.total,
            self.weight - group.weight,
            self.absolute_weight - group.absolute_weight,
        )
