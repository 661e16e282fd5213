"""The conditions that the search may choose from: a level of an input, or a run of its levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.comparing.bins.levelling import Levelling, choose_levellings
from unitdelta.comparing.row_set import RowSet
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.conditions import Condition

_RANGES = 30  # finer than the fit's, so that a threshold can come close to the real one


class Choice(NamedTuple):
    """A condition on one input: its level is one of those from `first` to `last`."""

    input: int  # a position among the inputs
    first: int
    last: int

    def holds(self, codes: Ints) -> Bools:
        """Which rows meet it, from their levels (inputs, rows)."""
        levels = codes[self.input]
        if self.first == self.last:
            return levels == self.first
        return (self.first <= levels) & (levels <= self.last)


@dataclass(frozen=True)
class InputChoices:
    """All the conditions on one input. Each array has an entry per condition."""

    levelling: Levelling
    firsts: Ints
    lasts: Ints
    # Among how many of its like each was chosen. There are fewer single levels and thresholds than
    # ranges with two ends, so those are likelier to be real.
    rivals: Floats
    # As how many conditions each counts. A run of a few numbers counts as two, since those may be
    # mere codes, whose neighbours have nothing in common.
    lengths: Ints
    holds_whole_numbers: bool

    @classmethod
    def of(cls, levelling: Levelling, sample: pd.Series) -> "InputChoices":
        """`sample` has some of the input's values."""
        bins = levelling.bins
        value_levels = len(bins.edges) + 1 if bins.edges else len(bins.levels)
        if levelling.is_ordered:
            firsts, lasts = np.triu_indices(value_levels)
        else:
            firsts = lasts = np.arange(value_levels)
        if levelling.is_ordered:  # a range of all values has no threshold to write down
            is_all = (firsts == 0) & (lasts == value_levels - 1)
            firsts = firsts[~is_all]
            lasts = lasts[~is_all]
        missing = len(levelling) - 1
        firsts = np.append(firsts, missing)
        lasts = np.append(lasts, missing)

        is_single = firsts == lasts
        has_one_end = (firsts == 0) | (lasts == value_levels - 1)
        kinds = np.select([is_single, has_one_end], [0, 1], default=2)
        kind_sizes = np.bincount(kinds)
        rivals = kind_sizes[kinds] * np.count_nonzero(kind_sizes)
        is_whole = sample.dtype.kind in "if" and bool((sample.dropna() % 1 == 0).all())
        lengths = np.where(is_single | bool(bins.edges), 1, 2)
        return cls(levelling, firsts, lasts, rivals.astype(float), lengths, is_whole)

    def position_of(self, choice: Choice) -> int:
        return int(np.argmax((self.firsts == choice.first) & (self.lasts == choice.last)))

    def condition(self, choice: Choice) -> Condition:
        """A choice on this input, as a test of the column itself."""
        column = self.levelling.column
        bins = self.levelling.bins
        if choice.first == len(self.levelling) - 1:
            return Condition(column)  # with neither a range nor levels, it tests for missing
        if bins.edges:
            thresholds = list(bins.edges)
            dates = bins.dates
        else:
            levels = pd.Series(bins.levels)
            dates = levels.dtype.kind == "M"
            # Only a range can test a date, whichever way the user's pandas has read it.
            if choice.first == choice.last and not dates:
                return Condition(column, levels=(bins.levels[choice.first],))
            thresholds = as_numbers(levels)[1:].tolist()
        bounds = [-np.inf, *thresholds, np.inf]
        low = bounds[choice.first]
        high = bounds[choice.last + 1]
        return Condition(column, low, high, dates=dates, whole=self.holds_whole_numbers)


def choices_in(rows: RowSet) -> Sequence[InputChoices]:
    """The conditions on each of the rows' inputs."""
    sample = rows.samples[0].rows.frame
    levellings = choose_levellings(rows, _RANGES, _RANGES)
    return [InputChoices.of(levelling, sample[levelling.column]) for levelling in levellings]
