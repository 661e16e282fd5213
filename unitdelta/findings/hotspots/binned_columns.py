"""The searched columns as bins, numbered across all columns so that one pass counts them all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.findings.hotspots.halves import Half
from unitdelta.snapshots.columns import as_numbers

# Where a numeric column is cut: every 2.5%, and more finely in the tails.
_QUANTILES = np.r_[0.002, 0.005, 0.01, np.arange(1, 40) / 40, 0.99, 0.995, 0.998]
VALUE_BINS = len(_QUANTILES) + 1  # of a numeric column; with repeated values the last are empty
_MISSING = -1  # the code of a missing value, as pandas.factorize gives it


@dataclass(frozen=True)
class NumericColumn:
    """A column of numbers or dates, with a bin between each cut and the next."""

    name: str
    missing_bin: int  # the bins of its values follow this one
    cuts: Floats  # ascending; a value that equals a cut lies above it
    dates: bool

    @property
    def value_bins(self) -> Ints:
        return self.missing_bin + 1 + np.arange(VALUE_BINS)

    def edge(self, number: int) -> float:
        """The value at which this one of the column's value bins begins, counted from 0."""
        if number == 0:
            return -np.inf
        if number > len(self.cuts):
            return np.inf
        return float(self.cuts[number - 1])


@dataclass(frozen=True)
class LabelColumn:
    """A column of labels or flags, with a bin per level."""

    name: str
    missing_bin: int  # the bins of its levels follow this one
    levels: list[object]

    @property
    def value_bins(self) -> Ints:
        return self.missing_bin + 1 + np.arange(len(self.levels))


@dataclass(frozen=True)
class GroupSums:
    """Three sums over each of some groups of units. The arrays have one shape, a cell per group."""

    units: Floats
    weighted_values: Floats
    squared_weights: Floats

    def map(self, function: Callable[[Floats], Floats]) -> "GroupSums":
        """Apply `function` to each of the three arrays."""
        return GroupSums(
            function(self.units), function(self.weighted_values), function(self.squared_weights)
        )

    def take(self, groups: Ints) -> "GroupSums":
        """The sums of the groups at these positions, in the shape of `groups`."""
        return self.map(lambda sums: sums[groups])


class BinnedColumns:
    """The bin of every cell in the half of the units that is searched.

    The bins are numbered across all columns, so that one pass adds up all of them. Each column has
    a bin for its missing values, and then those of its values.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self.numeric: list[NumericColumn] = []
        self.labelled: list[LabelColumn] = []
        self._bin_count = 0
        bins_by_column = [self._add(str(name), cells) for name, cells in frame.items()]
        self._bins = np.array(bins_by_column).T.astype(np.int32)  # (units, columns)

    def _add(self, name: str, cells: pd.Series) -> Ints:
        """Give a column the next free bins, and return the bin of each of its cells."""
        missing_bin = self._bin_count
        if cells.dtype == "category" or cells.dtype.kind == "b":
            codes, levels = pd.factorize(cells, sort=True)
            self.labelled.append(LabelColumn(name, missing_bin, levels.tolist()))
            self._bin_count += 1 + len(levels)
        else:
            dates = cells.dtype.kind == "M"
            values = as_numbers(cells)
            cuts = _quantile_cuts(values, dates=dates)
            codes = np.searchsorted(cuts, values, "right")
            codes[np.isnan(values)] = _MISSING
            self.numeric.append(NumericColumn(name, missing_bin, cuts, dates))
            self._bin_count += 1 + VALUE_BINS
        # A missing value has the code -1, and so lands in `missing_bin`.
        return missing_bin + 1 + codes

    def sums_per_bin(self, half: Half, rows: Ints) -> GroupSums:
        """Add up these rows of `half` in each bin. The arrays have the shape (bins,).

        `half` holds the units that were binned, or the first of them.
        """
        bins = self._bins[rows].ravel()
        column_count = self._bins.shape[1]

        def add_up(per_row: Floats) -> Floats:
            per_cell = per_row.repeat(column_count)
            return np.bincount(bins, per_cell, self._bin_count).astype(float)

        units = np.bincount(bins, minlength=self._bin_count).astype(float)
        weights = half.weights[rows]
        weighted_values = add_up(weights * half.values[rows])
        # A half's weights have a mean square of 1, so if they are equal they are all 1.
        all_weigh_one = half.weights.min() == half.weights.max()
        squared_weights = units if all_weigh_one else add_up(weights**2)
        return GroupSums(units, weighted_values, squared_weights)


def _quantile_cuts(values: Floats, *, dates: bool) -> Floats:
    """Where to cut a numeric column into bins: its distinct values at fixed quantiles.

    Dates come as days since 1970, and are cut at midnight.
    """
    known = values[~np.isnan(values)]
    if not len(known):
        return known
    if dates:
        known = np.floor(known)
    ranks = (_QUANTILES * len(known)).astype(int)
    return np.unique(np.sort(known)[ranks])
