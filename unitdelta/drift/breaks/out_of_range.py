"""Numbers far outside the background's range."""

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.drift.breaks.chance import FEWEST_ROWS
from unitdelta.drift.breaks.neighbours import Neighbours
from unitdelta.drift.inputs import Input
from unitdelta.drift.remarks import Remark, of_the_rows

_LEAST_SHARE = 0.005  # a long tail puts a few rows far out, and so fewer must be wild to count
_FAR_MORE = 2  # times as many rows
_ROWS_FOR_A_RANGE = 20  # fewer show too little of it for one margin to mean anything
_VALUES_FOR_A_TAIL = 50  # different ones, which show how long it is
# Distances from the old range, in margins.
_BEYOND_DRIFT = 5
_WILD = 100
_WILD_FOR_ANY_TAIL = 10_000


def find(column: Input, neighbours: Neighbours) -> Remark | None:
    bg = column.bg
    fg = column.fg
    if column.kind != "numbers" or len(bg.distinct) < FEWEST_ROWS:
        return None
    overshoot_below = bg.totals.lowest - fg.totals.lowest
    overshoot_above = fg.totals.highest - bg.totals.highest
    overshoot = max(overshoot_below, overshoot_above)
    if overshoot <= _margin(column):
        return None

    outside = _count_beyond(fg.known, fences(column))
    on_the_way = _count_beyond(fg.known, fences(column, margins=0)) - outside
    # If the foreground has far more rows, some are bound to exceed the background's few.
    by_chance = FEWEST_ROWS * len(fg.known) / len(bg.known)
    enough = max(FEWEST_ROWS, _LEAST_SHARE * fg.rows, by_chance)
    # Years of drift also take rows far out, but leave more of them on the way there.
    shows_its_range = len(bg.known) >= _ROWS_FOR_A_RANGE
    stand_apart = outside >= max(enough, _FAR_MORE * on_the_way)
    have_jumped = shows_its_range and stand_apart and not only_newcomers_are_outside(column)
    are_beyond_drift = _count_beyond(fg.known, fences(column, _BEYOND_DRIFT)) >= enough
    wild = _WILD if len(bg.distinct) >= _VALUES_FOR_A_TAIL else _WILD_FOR_ANY_TAIL
    is_wild = overshoot > wild * _margin(column)
    if not (have_jumped or are_beyond_drift or is_wild):
        return None

    # The extremes are exact, so a wild value shows even if the sample has missed it.
    rows = of_the_rows(max(outside / fg.rows, 1 / fg.totals.rows))
    furthest = fg.totals.highest if overshoot_above >= overshoot_below else fg.totals.lowest
    old_range = f"{column.written(bg.totals.lowest)} to {column.written(bg.totals.highest)}"
    return Remark(
        f"far outside its old range in {rows}",
        f"far outside its old range of {old_range} in {rows}, as far as {column.written(furthest)}",
    )


def only_newcomers_are_outside(column: Input) -> bool:
    """Whether the units that stayed are still near the old range, but for an odd few.

    New units may be of another kind, as a new product is, and so it takes more to call them broken.
    """
    if column.units is None:
        return False
    return _count_beyond(column.units.new, fences(column)) < FEWEST_ROWS


def _count_beyond(values: Floats, limits: tuple[float, float]) -> int:
    """How many of the values lie below the lower limit, or above the upper one."""
    low, high = limits
    return int(np.count_nonzero((values < low) | (values > high)))


def fences(column: Input, margins: float = 1) -> tuple[float, float]:
    """The limits beyond which a value is far outside the background's range."""
    margin = margins * _margin(column)
    return column.bg.totals.lowest - margin, column.bg.totals.highest + margin


def _margin(column: Input) -> float:
    """The width of the old range or, if that is more, half the size of its values.

    The second is for a narrow range, such as that of a price index, which drift soon leaves.
    """
    lowest = column.bg.totals.lowest
    highest = column.bg.totals.highest
    return max(highest - lowest, abs(lowest) / 2, abs(highest) / 2)
