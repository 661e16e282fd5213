"""A column whose values went to the wrong units, as after a sort or a join on the wrong key.

An input that is drawn anew each time, such as a day's rainfall, does not follow its old values
either. So it takes one of two further signs: the very same values are there, or the other inputs
show that these units drift, and change only slowly.
"""

import math

import numpy as np

from unitdelta.drift.breaks.neighbours import Neighbours
from unitdelta.drift.inputs import Input, Units
from unitdelta.drift.persistence import rank_correlation
from unitdelta.drift.remarks import Remark, of_the_rows
from unitdelta.drift.stability import stability_index
from unitdelta.snapshots.column_totals import Totals

_FEWEST_MOVED = 10
_BEYOND_CHANCE = 1e-4
_FOLLOWS = 0.5  # a correlation of new with old; ranks are the same values too, but follow the old
_SUMS_ROUNDING = 1e-11

# For a column that was shuffled after it had drifted.
_FEWEST_UNITS = 400
_LEAST_MOVED = 0.3  # of them
_NO_RELATION = 3  # standard errors of a correlation
_SPREAD_ALIKE = 0.25  # a stability index


def find(column: Input, neighbours: Neighbours) -> Remark | None:
    units = column.units
    if units is None or len(units.moved) < _FEWEST_MOVED:
        return None
    if _has_the_same_values(column, units) and _is_no_coincidence(column, units.moved):
        rows = of_the_rows(units.changed_share)
        return Remark(f"the same values as before, but shuffled among the units: {rows} changed")
    if _has_lost_its_units(column, units, neighbours):
        return Remark(
            "probably shuffled among the units: spread much as before, "
            "but unlike most inputs unrelated to its old value"
        )
    return None


def _has_the_same_values(column: Input, units: Units) -> bool:
    """Whether the units, taken together, have the values that they had before.

    A sample of the units cannot show that, but then the totals over all the rows can.
    """
    if _are_equal(column.bg.totals, column.fg.totals):
        return True
    moved = units.moved
    has_the_same_highest = moved.old.max() == moved.new.max()  # spares most inputs the sorting
    return has_the_same_highest and np.array_equal(np.sort(moved.old), np.sort(moved.new))


def _are_equal(old: Totals, new: Totals) -> bool:
    if (old.rows, old.missing) != (new.rows, new.missing):
        return False
    if (old.lowest, old.highest) != (new.lowest, new.highest):
        return False
    sum_of_sizes = math.sqrt(old.squares * old.rows)  # at most
    same_total = abs(new.total - old.total) <= _SUMS_ROUNDING * sum_of_sizes
    return same_total and math.isclose(old.squares, new.squares, rel_tol=_SUMS_ROUNDING)


def _is_no_coincidence(column: Input, moved: Units) -> bool:
    """Whether ordinary moves would hardly ever leave each value with as many units as before.

    A flag's often do. Of n moves from or to a value, as many arrive as leave with a chance of about
    1 / sqrt(2πn), and the last value's count follows from the others'.
    """
    if column.kind != "labels" and rank_correlation(moved.old, moved.new) > _FOLLOWS:
        return False
    _, moves = np.unique(np.append(moved.old, moved.new), return_counts=True)
    log_chance = -0.5 * np.log(2 * np.pi * np.sort(moves)[:-1]).sum()
    return log_chance < math.log(_BEYOND_CHANCE)


def _has_lost_its_units(column: Input, units: Units, neighbours: Neighbours) -> bool:
    """Whether its new values owe nothing to the old, among inputs that mostly follow theirs."""
    # Rare events seldom repeat, and nor do changes such as growth rates, which have both signs.
    has_both_signs = column.bg.totals.lowest < 0 < column.bg.totals.highest
    if has_both_signs or len(units.moved) < _LEAST_MOVED * len(units):
        return False
    unit_count = np.count_nonzero(units.in_both)
    if unit_count < _FEWEST_UNITS or len(column.bg.distinct) == 1 or not neighbours.are_drifting:
        return False
    by_chance = _NO_RELATION / math.sqrt(unit_count)
    if abs(neighbours.persistence[column]) > by_chance or stability_index(column) > _SPREAD_ALIKE:
        return False
    # Ranks take longer, but show a relation that a long tail hides.
    return abs(rank_correlation(units.old[units.in_both], units.new[units.in_both])) <= by_chance
