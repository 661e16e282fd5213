"""Move a rule's thresholds from the edges of bins to round numbers."""

from dataclasses import replace

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.findings.hotspots.halves import FEWEST_UNITS, Half
from unitdelta.snapshots.bins import roundest
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.conditions import Condition, End, Rule, selects

_UNITS_PER_STRAY = 100  # for a rounder threshold, a group may gain or lose one unit in so many
_FARTHEST = np.finfo(float).max  # not infinity, since a range without ends means "is missing"


def with_round_thresholds(rule: Rule, half: Half, sign: float) -> Rule:
    """Put each threshold where it does best, in the fewest digits that select about those units.

    `sign` is 1 if the rule's units stand out above the others, and -1 if below.
    """
    conditions = list(rule)
    for position, condition in enumerate(rule):
        for end in condition.finite_ends:
            others = (*conditions[:position], *conditions[position + 1 :])
            conditions[position] = _with_best_end(conditions[position], end, others, half, sign)
    return tuple(conditions)


def _with_best_end(
    condition: Condition, end: End, others: Rule, half: Half, sign: float
) -> Condition:
    """Choose one threshold of a range again, given its other end and the other conditions."""
    outwards = -1 if end == "low" else 1
    # Move this end as far out as it goes, to find all the rows that the group could include.
    opened = condition.with_threshold(end, outwards * _FARTHEST)
    rows = np.flatnonzero(selects((*others, opened), half.frame))
    values = as_numbers(half.frame[condition.column])[rows]
    if condition.dates:
        values = np.floor(values)

    # In this order the units join the group, as the threshold moves outwards.
    order = np.argsort(outwards * values, kind="stable")
    values = values[order]
    last_inside = _best_last_unit(rows[order], values, half, sign)
    if last_inside is None:
        return condition

    whole = condition.dates or bool((values % 1 == 0).all())
    low, high = _leeway(values, last_inside)
    # Between neighbouring whole numbers, a threshold such as 29.5 would only read worse.
    must_be_whole = condition.dates or (whole and high - low <= 1)
    threshold = roundest(low, high, whole=must_be_whole)
    return replace(condition.with_threshold(end, threshold), whole=whole)


def _best_last_unit(rows: Ints, values: Floats, half: Half, sign: float) -> int | None:
    """The position at which to end a group of the first `rows`, so that it stands out most.

    `values` are those rows' values in the column that is cut. None if it cannot be cut.
    """
    weights = half.weights[rows]
    # An entry per group: the first row, the first two, and so on to all but the last.
    sizes = np.arange(1, len(rows))
    squared_weights = np.cumsum(weights**2)[:-1]
    weighted_values = np.cumsum(weights * half.values[rows])[:-1]
    z_scores = sign * weighted_values / half.standard_errors(squared_weights)

    next_value_differs = values[:-1] != values[1:]
    allowed = next_value_differs & (sizes >= FEWEST_UNITS)
    if not allowed.any():
        return None
    return int(np.where(allowed, z_scores, -np.inf).argmax())


def _leeway(values: Floats, last_inside: int) -> tuple[float, float]:
    """The two values, lower first, between which any threshold selects about the same units.

    `values` are in the order in which units join the group, which ends at position `last_inside`.
    The group may gain or lose a small share of its units, the strays.
    """
    strays = last_inside // _UNITS_PER_STRAY
    inner = values[last_inside - strays]
    outer = values[min(last_inside + 1 + strays, len(values) - 1)]
    low, high = sorted([inner, outer])
    return low, high
