"""Find a pivot table's subtotals by their numbers alone."""

import numpy as np

from unitdelta.arrays import Floats

_FEWEST_ROWS = 6  # two groups of two, each with its subtotal
_DEPTHS = (1, 2, 3)  # under two levels of groups, the rows below a subtotal add up to twice it
_ROUNDING = 1e-6


def subtotal_rows(values: Floats) -> list[int]:
    """List the rows that each sum the rows beside them, if such groups make up the whole column."""
    if len(values) < _FEWEST_ROWS:
        return []
    # Counts and codes repeat a few small values, among which sums come by chance.
    if 2 * len(np.unique(values)) <= len(values):
        return []
    # A subtotal stands above its group or below it, and the last row may be a grand total.
    all_rows = np.arange(len(values))
    all_but_last = all_rows[:-1]
    for order in (all_rows, all_rows[::-1], all_but_last, all_but_last[::-1]):
        # With groups within groups, each level of them counts the rows once more.
        for depth in _DEPTHS:
            subtotals = _leading_subtotals(values[order], depth)
            if subtotals:
                return sorted(order[subtotals].tolist())
    return []


def _leading_subtotals(values: Floats, depth: int) -> list[int]:
    """List the rows that open a group with its subtotal, or nothing unless groups fill the column.

    The rest of a group adds up to `depth` times its subtotal. That is once in 5, 2, 3. It is twice
    in 9, 5, 2, 3, 4, 1, 3, where the inner subtotals 5 and 4 count the other rows again.
    """
    subtotals = []
    real_groups = 0  # those with several members, where the subtotal does not just repeat one
    row = 0
    while row < len(values):
        below = values[row + 1 :]
        misses = abs(np.cumsum(below) - depth * values[row])
        possible_ends = np.flatnonzero(misses <= _ROUNDING * abs(values[row]))
        if not len(possible_ends):
            return []
        members = below[: possible_ends[-1] + 1]  # the last end takes in any trailing zeros
        subtotals.append(row)
        if np.count_nonzero(members) > depth:
            real_groups += 1
        row += 1 + len(members)
    # One group may add up by chance, and a value that is merely repeated shows nothing.
    mostly_real = real_groups > 1 and 2 * real_groups >= len(subtotals)
    return subtotals if mostly_real else []
