"""What chance acts on: each row, or each unit of a row's weight.

Usually a row is one draw, whatever its weight. But a table of counts has one row for all the
people in a cell, and it should give the same intervals as a file with a row for each of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.comparing.rows import Rows

_MOST_OUTCOMES = 10  # distinct values of the target in a table of counts
_MOST_NUMBERS = 100  # distinct values of a numeric input there
_CONVINCING_REPEATS = 4  # if rows drawn one by one would repeat this often, none at all is design
_FEW_RATES = 5
_NEARLY_WHOLE = 1e-6


@dataclass(frozen=True)
class Draws:
    """How a run's rows came about."""

    are_counts: bool = False  # the rows are a table's cells, and each unit of weight is a draw
    # Each weight is a number of trials, and each value the share of them that succeeded.
    are_trials: bool = False

    def squared_weights(self, weights: Floats) -> Floats:
        """The sum of the squared weights of each row's draws."""
        return abs(weights) if self.are_counts else weights**2

    def noise(self, rows: Rows, deviations: Floats) -> Floats:
        """What each row adds to the variance of a weighted sum, given its value's deviation."""
        return self.squared_weights(rows.weights) * deviations**2 + self.noise_within(rows)

    def noise_within(self, rows: Rows) -> Floats:
        """The part of that which the row's value hides, by being a share of many draws."""
        if not (self.are_counts and self.are_trials):
            return np.zeros(len(rows))
        return rows.weights * rows.values * (1 - rows.values)


def choose_draws(samples: Sequence[Rows], inputs: Sequence[str], *, whole: bool) -> Draws:
    """Tell from a sample of each snapshot how its rows came about. `whole` if it has them all."""
    weights = np.concatenate([rows.weights for rows in samples])
    values = np.concatenate([rows.values for rows in samples])
    could_be_counts = _are_whole(weights) and weights.min(initial=1) > 0 and (weights > 1).any()
    if not could_be_counts:
        return Draws()

    are_shares = values.min() >= 0 and values.max() <= 1 and not _are_whole(values)
    are_trials = bool(are_shares) and _are_whole(values * weights)
    cells = [rows.frame[list(inputs)] for rows in samples]
    if not are_trials:  # then a table of counts has a row for each outcome in each cell
        if len(np.unique(values)) > _MOST_OUTCOMES:
            return Draws()
        cells = [
            pd.concat([frame, pd.Series(rows.values)], axis=1, ignore_index=True)
            for frame, rows in zip(cells, samples, strict=True)
        ]
    # A handful of rates is no sample of rates. They can only be a table, however it was cut.
    are_few_rates = are_trials and max(map(len, samples)) <= _FEW_RATES
    are_counts = are_few_rates or (whole and _are_tables(cells))
    return Draws(are_counts, are_trials)


def _are_whole(numbers: Floats) -> bool:
    return bool((abs(numbers - np.round(numbers)) < _NEARLY_WHOLE).all())


def _are_tables(frames: Sequence[pd.DataFrame]) -> bool:
    """Whether no frame has two equal rows, though chance would have given them several."""
    expected_repeats = 0.0
    for frame in frames:
        if frame.empty or frame.duplicated().any():
            return False
        chance_of_equal_rows = 1.0
        for _, column in frame.items():
            shares = column.value_counts(normalize=True, dropna=False)
            is_measurement = column.dtype != "category" and len(shares) > _MOST_NUMBERS
            if is_measurement:  # that alone tells the rows apart
                return False
            chance_of_equal_rows *= (shares**2).sum()
        expected_repeats += len(frame) ** 2 / 2 * chance_of_equal_rows
    return expected_repeats >= _CONVINCING_REPEATS
