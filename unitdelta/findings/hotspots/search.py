"""Find short rules on one half of the units, and keep those that the other half confirms."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats
from unitdelta.findings.hotspots.beam import best_rule
from unitdelta.findings.hotspots.binned_columns import BinnedColumns
from unitdelta.findings.hotspots.halves import FEWEST_UNITS, LARGEST_SHARE, Half
from unitdelta.findings.hotspots.round_thresholds import with_round_thresholds
from unitdelta.snapshots.conditions import Rule, selects
from unitdelta.snapshots.pairing import take

_SMALLEST_HALF = 4 * FEWEST_UNITS
_FEWEST_HELD_OUT = FEWEST_UNITS / 2  # units that a rule selects in the half that confirms it
_SIGNIFICANCE = 0.01
_LEAST_CONTRAST = 2  # the t statistic by which a condition keeps its place in a rule
_MOST_OVERLAP = 0.5  # of two rules: the units that both select, among those that either does


class ConfirmedRule(NamedTuple):
    """A rule whose units also stand out in the half that the search did not see."""

    rule: Rule
    p_value: float


def confirmed_rules(
    frame: pd.DataFrame, weights: Floats, values: Floats, first: Bools, most: int, searches: int
) -> list[ConfirmedRule]:
    """Find up to `most` rules on the columns of `frame` that select units with unusual `values`.

    `weights`, `values` and `first` have the shape (units,). `first` marks the half that is
    searched, and the other half is held out. The p-values allow for the number of `searches`
    in the whole run.
    """
    second = ~first
    too_few_units = min(first.sum(), second.sum()) < _SMALLEST_HALF
    if too_few_units or frame.columns.empty:
        return []
    searched = Half.standardised(take(frame, first), weights[first], values[first])
    held_out = Half.standardised(take(frame, second), weights[second], values[second])

    distinct: list[ConfirmedRule] = []
    for rule, p_value in _rules_in_turn(searched, held_out, most, searches):
        rows = selects(rule, frame)
        earlier_rows = (selects(earlier.rule, frame) for earlier in distinct)
        if not any(_repeats(rows, earlier) for earlier in earlier_rows):
            distinct.append(ConfirmedRule(_in_column_order(rule, frame), p_value))
    return distinct


def _rules_in_turn(
    searched: Half, held_out: Half, most: int, searches: int
) -> Iterator[ConfirmedRule]:
    """Seek each rule in what those before it leave unexplained, until one is not confirmed."""
    columns = BinnedColumns(searched.frame)
    original_held_out = held_out
    for attempt in range(1, most + 1):
        rule = _best_rule_for_a_minority(columns, searched)
        if not rule:
            return
        sign = _direction(rule, searched)

        # The p-value is that of the rule as it was found, before the second half had a say in it.
        inside = selects(rule, held_out.frame)
        single_p_value = _one_sided_p_value(inside, sign, held_out, original_held_out)
        # Bonferroni's correction, for each cause that is searched and each rule tried so far.
        p_value = min(1.0, searches * attempt * single_p_value)
        if p_value > _SIGNIFICANCE or inside.sum() < _FEWEST_HELD_OUT:
            return

        rule = _pruned(rule, held_out, sign)
        rule = with_round_thresholds(rule, searched, sign)
        searched_rows = selects(rule, searched.frame)
        held_out_rows = selects(rule, held_out.frame)
        # Pruning and rounding may have left no group, or no other units to set it against.
        if not (_some_but_not_all(searched_rows) and _some_but_not_all(held_out_rows)):
            return
        yield ConfirmedRule(rule, p_value)
        searched = searched.without_effect_of(searched_rows)
        held_out = held_out.without_effect_of(held_out_rows)


def _best_rule_for_a_minority(columns: BinnedColumns, half: Half) -> Rule:
    """The best rule, or an empty one if nothing stands out.

    If it would select most units once its thresholds are free to move, the others are the ones
    that stand out. Then a rule for them is sought, in the opposite direction.
    """
    if not half.values.any():
        return ()
    rule = best_rule(columns, half)
    if not rule:
        return ()
    sign = _direction(rule, half)
    rounded = with_round_thresholds(rule, half, sign)
    if selects(rounded, half.frame).mean() <= LARGEST_SHARE:
        return rule
    opposite = best_rule(columns, half, signs=(-sign,))
    return opposite or rule


def _direction(rule: Rule, half: Half) -> float:
    """1 if the rule's units have higher values than the others, and -1 if lower."""
    rows = selects(rule, half.frame)
    return np.sign(half.contrast(rows, ~rows))


def _one_sided_p_value(inside: Bools, sign: float, unexplained: Half, original: Half) -> float:
    """Test whether the held-out units `inside` stand out in the direction of `sign`.

    They have to do so both in what earlier rules leave `unexplained` and in the `original` values.
    """
    from scipy.special import stdtr

    statistic = min(sign * half.contrast(inside, ~inside) for half in (unexplained, original))
    degrees_of_freedom = max(inside.sum() - 1, 1)
    return float(stdtr(degrees_of_freedom, -statistic))


def _pruned(rule: Rule, held_out: Half, sign: float) -> Rule:
    """The rule without those conditions that make no difference in the held-out half."""
    kept = rule
    for condition in rule:
        others = tuple(other for other in kept if other is not condition)
        if not others:
            break
        meets_others = selects(others, held_out.frame)
        meets_this = condition.holds(held_out.frame)
        contrast = held_out.contrast(meets_others & meets_this, meets_others & ~meets_this)
        if sign * contrast < _LEAST_CONTRAST:
            kept = others
    return kept


def _some_but_not_all(rows: Bools) -> bool:
    return bool(rows.any() and not rows.all())


def _repeats(rows: Bools, earlier: Bools) -> bool:
    """Whether a rule selects mostly the same units as an earlier one, or as its complement."""
    return max(_overlap(rows, earlier), _overlap(rows, ~earlier)) > _MOST_OVERLAP


def _overlap(rows: Bools, other_rows: Bools) -> float:
    """The units in both groups, as a share of those in either."""
    return float((rows & other_rows).sum() / (rows | other_rows).sum())


def _in_column_order(rule: Rule, frame: pd.DataFrame) -> Rule:
    """The rule with its conditions in the order of the frame's columns."""
    names = [str(name) for name in frame.columns]
    return tuple(sorted(rule, key=lambda condition: names.index(condition.column)))
