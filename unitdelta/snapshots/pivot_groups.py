"""Find a pivot table's subtotals by their numbers alone."""

import numpy as np

from unitdelta.arrays import Floats

_FEWEST_ROWS = 6  # two groups of two, each with its subtotal
_DEPTHS = (1, 2, 3)  # under two levels of groups, the rows below a head add up to twice its value


def subtotal_rows(values: Floats) -> list[int]:
    """The rows that each sum the rows beside them, if the whole column is made of such groups."""
    # Counts and codes repeat a few small values, among which sums come by chance.
    if len(values) < _FEWEST_ROWS or 2 * len(np.unique(values)) <= len(values):
        return []
    rows = np.arange(len(values))
    # A subtotal stands above its group or below it, and the last row may be a grand total.
    for order in (rows, rows[::-1], rows[:-1], rows[:-1][::-1]):
        for depth in _DEPTHS:
            if heads := _heads(values[order], depth):
                return sorted(order[heads].tolist())
    return []


def _heads(values: Floats, depth: int) -> list[int]:
    """The first row of each group, or nothing unless groups fill the column."""
    heads, sizes = [], []
    row = 0
    while row < len(values):
        running = np.cumsum(values[row + 1 :])
        ends = np.flatnonzero(abs(running - depth * values[row]) <= 1e-6 * abs(values[row]))
        if not len(ends):
            return []
        members = values[row + 1 : row + 2 + ends[-1]]
        heads.append(row)
        sizes.append(np.count_nonzero(members))
        row += 1 + len(members)
    real_groups = sum(size > depth for size in sizes)
    return heads if real_groups > 1 and 2 * real_groups >= len(heads) else []
