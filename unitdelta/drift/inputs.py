"""An input's values in two snapshots. Labels, flags and dates are held as numbers too."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.sections.text import cell, clipped
from unitdelta.snapshots.column_totals import Totals
from unitdelta.snapshots.input_samples import ColumnSample, StepSample
from unitdelta.snapshots.snapshot import ColumnDtype

Kind: TypeAlias = Literal["numbers", "dates", "labels"]

_LONGEST_LABEL = 30
_FEW_VALUES = 10  # no more than deciles would tell apart


def quantiles(in_order: Floats, levels: Sequence[float] | Floats) -> Floats:
    """NumPy's quantiles of values that are sorted already, which makes them far quicker to find."""
    ranks = np.multiply(levels, len(in_order) - 1)
    below = in_order[np.floor(ranks).astype(int)]
    above = in_order[np.ceil(ranks).astype(int)]
    return below + (ranks % 1) * (above - below)


def median(in_order: Floats) -> float:
    """The median of sorted values, or NaN if there are none."""
    if not len(in_order):
        return np.nan
    lower_middle = in_order[(len(in_order) - 1) // 2]
    upper_middle = in_order[len(in_order) // 2]
    return lower_middle + (upper_middle - lower_middle) / 2


@dataclass(frozen=True)
class Side:
    """An input in one snapshot. Its totals are exact, and all else is of the sampled rows."""

    totals: Totals
    rows: int  # in the sample, with those that have a gap
    known: Floats  # the sample's values, sorted

    @classmethod
    def of(cls, sample: ColumnSample) -> "Side":
        values = np.sort(sample.values)
        first_gap = np.searchsorted(values, np.nan)  # NaN sorts last
        return cls(sample.totals, len(values), values[:first_gap])

    @property
    def missing_share(self) -> float:
        return self.totals.missing / self.totals.rows

    @cached_property
    def _first_of_each_value(self) -> Ints:
        is_first = np.ones(len(self.known), dtype=bool)
        is_first[1:] = self.known[1:] != self.known[:-1]
        return np.flatnonzero(is_first)

    @cached_property
    def distinct(self) -> Floats:
        """The different values, sorted."""
        return self.known[self._first_of_each_value]

    @cached_property
    def counts(self) -> Ints:
        """How many rows have each of the `distinct` values."""
        starts = self._first_of_each_value
        ends = np.append(starts[1:], len(self.known))
        return ends - starts

    def count_of(self, values: Floats) -> Ints:
        """How many rows have each of these values."""
        return np.searchsorted(self.known, values, "right") - np.searchsorted(self.known, values)

    def share_of(self, value: float) -> float:
        """The share of the rows that have this value."""
        (count,) = self.count_of(np.array([value]))
        return count / self.rows


@dataclass(frozen=True)
class Units:
    """An input's old and new value for each sampled unit that is in both snapshots."""

    old: Floats
    new: Floats

    @cached_property
    def in_both(self) -> Bools:
        """Which units have a value in both snapshots."""
        return ~(np.isnan(self.old) | np.isnan(self.new))

    @cached_property
    def changed_share(self) -> float:
        """The share of the units whose value changed, went missing or was filled in."""
        stayed_missing = np.isnan(self.old) & np.isnan(self.new)
        stayed = (self.old == self.new) | stayed_missing
        return 1 - np.count_nonzero(stayed) / len(stayed)

    @cached_property
    def moved(self) -> "Units":
        """The units that went from one value to another."""
        has_moved = self.in_both & (self.old != self.new)
        if has_moved.all():
            return self
        return Units(self.old[has_moved], self.new[has_moved])

    @cached_property
    def ratios(self) -> Floats:
        """New over old, sorted, for the units that moved from another value than 0."""
        ratios = self.moved.new / self.moved.old
        return np.sort(ratios[np.isfinite(ratios)])

    def __len__(self) -> int:
        return len(self.old)


@dataclass(frozen=True, eq=False)
class Input:
    """One input column that both snapshots have."""

    name: str
    dtype: ColumnDtype
    bg: Side
    fg: Side
    units: Units | None  # None if no rows are paired

    @classmethod
    def of(cls, name: str, sample: StepSample) -> "Input":
        paired = sample.units.get(name)
        units = Units(paired.old, paired.new) if paired and len(paired.old) else None
        bg = Side.of(sample.bg[name])
        fg = Side.of(sample.fg[name])
        return cls(name, sample.dtypes[name], bg, fg, units)

    def among(self, old: Floats, new: Floats) -> "Input":
        """The input as it would look if its snapshots had only these values."""
        bg = Side.of(ColumnSample(old, Totals.of(old)))
        fg = Side.of(ColumnSample(new, Totals.of(new)))
        return replace(self, bg=bg, fg=fg)

    @property
    def kind(self) -> Kind:
        return kind_of(self.dtype)

    @property
    def has_values(self) -> bool:
        """Whether both samples have any value."""
        return len(self.bg.known) > 0 and len(self.fg.known) > 0

    @property
    def has_levels(self) -> bool:
        """Whether each value is a class of its own, as labels and flags are."""
        return self.kind == "labels" or len(self.bg.distinct) <= _FEW_VALUES

    @property
    def labels(self) -> pd.Index:
        """The label that each number stands for, in an input of labels."""
        assert isinstance(self.dtype, pd.CategoricalDtype)
        return self.dtype.categories

    def written(self, value: float) -> str:
        """One of its values, as a sentence has it."""
        if self.kind == "labels":
            return f"'{clipped(self.labels[int(value)], _LONGEST_LABEL)}'"
        if self.kind == "dates":
            return str(np.datetime64(math.floor(value), "D"))
        if self.dtype.kind == "b":
            return str(bool(value))
        return cell(float(value))


def kind_of(dtype: ColumnDtype) -> Kind:
    """What a settled column holds. Flags count as numbers."""
    if isinstance(dtype, pd.CategoricalDtype):
        return "labels"
    return "dates" if dtype.kind == "M" else "numbers"
