"""Score the conditions that could be added to a rule.

A group's score is its squared z-score, which measures the variance that it explains, less a
charge for each choice that its conditions make.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.findings.hotspots.binned_columns import (
    VALUE_BINS,
    BinnedColumns,
    GroupSums,
    LabelColumn,
)
from unitdelta.findings.hotspots.halves import FEWEST_UNITS, LARGEST_SHARE, Half
from unitdelta.snapshots.conditions import Condition, Rule, selects

Signs = tuple[float, ...]  # the ways in which a group may stand out: 1 for above, -1 for below

# Charges are on the scale of a squared z-score.
_THRESHOLD_CHARGE = 8.0
_CONDITION_CHARGE = _THRESHOLD_CHARGE / 2  # for one without a threshold: levels, or "is missing"
_LOWEST_SCORE = -_THRESHOLD_CHARGE  # a weak condition may still pay off with the next one

# Every run of neighbouring value bins: range r goes from edge _LOW_EDGES[r] to _HIGH_EDGES[r].
_LOW_EDGES, _HIGH_EDGES = np.triu_indices(VALUE_BINS + 1, 1)


class Candidate(NamedTuple):
    """A condition that could be added to a rule.

    A group's score is its squared z-score, less a charge for each choice that a condition makes.
    Without the charges, the search would find groups that stand out by chance.
    """

    score: float  # of the group that they select together, charged for this condition alone
    condition: Condition


def best_candidates(
    columns: BinnedColumns, half: Half, rule: Rule, signs: Signs
) -> Iterator[Candidate]:
    """For each sign, the best condition on each column that the rule does not use yet.

    A sign of 1 seeks a group with high values, and -1 one with low values. A candidate that scores
    a little below 0 is kept, since it may pay off together with the next condition.
    """
    subgroups = _Subgroups(columns, half, rule)
    used_columns = {condition.column for condition in rule}
    for sign in signs:
        for candidate in subgroups.best_per_column(sign):
            is_new = candidate.condition.column not in used_columns
            if is_new and candidate.score > _LOWEST_SCORE:
                yield candidate


def charge_for(rule: Rule) -> float:
    """What is taken off a rule's score for all the choices that it has made.

    Each threshold and each chosen level gives luck another chance, and so has a charge, on the
    scale of a squared z-score.
    """
    thresholds = sum(len(condition.finite_ends) for condition in rule)
    level_counts = [len(condition.levels) for condition in rule if not condition.is_range]
    # As in `_levels_charges`, for a column that has twice as many levels as were chosen.
    other_charges = [_CONDITION_CHARGE + 2 * count * math.log(3) for count in level_counts]
    return _THRESHOLD_CHARGE * thresholds + sum(other_charges)


class _Subgroups:
    """The groups that one more condition can select among a rule's units.

    A range is a run of neighbouring bins of a numeric column. A group's score is its squared
    z-score, less a charge for the choices that its condition makes.
    """

    def __init__(self, columns: BinnedColumns, half: Half, rule: Rule) -> None:
        """Add up the rule's units in each bin, and from that, in each range."""
        rows = np.flatnonzero(selects(rule, half.frame))
        self._columns = columns
        self._half = half
        self._rule_units = len(rows)
        self._per_bin = columns.sums_per_bin(half, rows)
        # What follows is the same for either sign, so it is computed once.
        self._range_z = self._z_scores_of_ranges()
        self._range_charges = _range_charges(columns)
        self._missing_z = self._z_scores_of_missing()

    def best_per_column(self, sign: float) -> Iterator[Candidate]:
        """Each column's condition whose group stands out most in the direction of `sign`."""
        for candidate in self._best_ranges(sign):
            yield self._or_missing(candidate, sign)
        for column in self._columns.labelled:
            if column.levels:
                yield self._or_missing(self._best_levels(column, sign), sign)

    def _best_ranges(self, sign: float) -> Iterator[Candidate]:
        """The best range of each numeric column."""
        all_scores = _explained(self._range_z, sign) - self._range_charges
        for column, scores in zip(self._columns.numeric, all_scores, strict=True):
            best = scores.argmax()
            # These two arrays give, for each range, the numbers of the edges that it lies between.
            low = column.edge(_LOW_EDGES[best])
            high = column.edge(_HIGH_EDGES[best])
            condition = Condition(column.name, low, high, dates=column.dates)
            yield Candidate(float(scores[best]), condition)

    def _best_levels(self, column: LabelColumn, sign: float) -> Candidate:
        """The best set of a column's levels: rank them by their means, and take the first few."""
        per_level = self._per_bin.take(column.value_bins)
        # Each mean is shrunk towards 0, so that a rare level does not rank first by luck.
        shrunk_means = per_level.weighted_values / (per_level.squared_weights + FEWEST_UNITS)
        ranking = np.argsort(-sign * shrunk_means, kind="stable")
        first_few = per_level.take(ranking).map(np.cumsum)
        z_scores = self._z_scores(first_few)
        scores = _explained(z_scores, sign) - _levels_charges(len(column.levels))
        chosen = ranking[: scores.argmax() + 1]
        levels = tuple(column.levels[position] for position in sorted(chosen))
        return Candidate(float(scores.max()), Condition(column.name, levels=levels))

    def _or_missing(self, candidate: Candidate, sign: float) -> Candidate:
        """The candidate, or "is missing" on the same column if that scores higher."""
        column = candidate.condition.column
        explained = max(sign * self._missing_z[column], 0) ** 2
        score = explained - _CONDITION_CHARGE
        if score > max(candidate.score, 0):
            return Candidate(float(score), Condition(column))
        return candidate

    def _z_scores_of_ranges(self) -> Floats:
        """The z-score of every range of every numeric column: (numeric columns, ranges)."""
        bins = np.array([column.value_bins for column in self._columns.numeric], dtype=int)
        bins = bins.reshape(-1, VALUE_BINS)  # two axes, even without a numeric column
        per_range = self._per_bin.take(bins).map(_sums_per_range)
        return self._z_scores(per_range)

    def _z_scores_of_missing(self) -> dict[str, float]:
        """The z-score of the units that lack a value, by the column's name."""
        columns = self._columns.numeric + self._columns.labelled
        bins = np.array([column.missing_bin for column in columns])
        z_scores = self._z_scores(self._per_bin.take(bins))
        return {column.name: z for column, z in zip(columns, z_scores, strict=True)}

    def _z_scores(self, groups: GroupSums) -> Floats:
        """How far each group stands out. One that is too small or too large gets 0."""
        large_enough = groups.units >= FEWEST_UNITS
        small_enough = groups.units <= LARGEST_SHARE * len(self._half)
        narrows_the_rule = groups.units < self._rule_units
        z_scores = groups.weighted_values / self._half.standard_errors(groups.squared_weights)
        return np.where(large_enough & small_enough & narrows_the_rule, z_scores, 0)


def _explained(z_scores: Floats, sign: float) -> Floats:
    """The squared z-scores, and 0 for a group that stands out the other way."""
    return (sign * z_scores).clip(0) ** 2


def _sums_per_range(per_bin: Floats) -> Floats:
    """Add up neighbouring bins: from (columns, value bins) to (columns, ranges).

    A range is any run of neighbouring bins. Its sum is all that lies below its upper edge, less all
    that lies below its lower one.
    """
    below_edge = np.zeros((len(per_bin), VALUE_BINS + 1))
    below_edge[:, 1:] = per_bin.cumsum(axis=1)
    return below_edge[:, _HIGH_EDGES] - below_edge[:, _LOW_EDGES]


def _range_charges(columns: BinnedColumns) -> Floats:
    """What is taken off the score of every range of every numeric column: (columns, ranges).

    A range is charged for each threshold that it has. It has no lower one if it starts at the first
    bin, and no upper one if it ends beyond the column's last cut.
    """
    cut_counts = np.array([len(column.cuts) for column in columns.numeric])
    has_low = _LOW_EDGES > 0
    has_high = cut_counts[:, None] >= _HIGH_EDGES
    thresholds = np.add(has_low, has_high, dtype=int)
    # A range that is open at both ends is no condition.
    return np.where(thresholds == 0, np.inf, _THRESHOLD_CHARGE * thresholds)


def _levels_charges(level_count: int) -> Floats:
    """What is taken off the score for choosing 1, 2, ... of a column's levels: (level_count,).

    There are roughly (1 + n / k) ** k ways to choose k of n levels. The best of so many squared
    z-scores reaches about twice the logarithm of that by chance alone.
    """
    chosen = np.arange(1, level_count + 1)
    return _CONDITION_CHARGE + 2 * chosen * np.log(1 + level_count / chosen)
