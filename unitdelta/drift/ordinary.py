"""Word the change in an input that shows no break."""

import numpy as np

from unitdelta.drift.inputs import Input, Units, median
from unitdelta.drift.remarks import Remark, of_the_rows
from unitdelta.sections.text import cell, endpoints, number, percent, signed

_NOTABLE_GAPS = 0.02  # a change in the missing share
_ONE_WAY = 0.25  # of the mean size; with a smaller mean, the rises and the falls are about even


def describe(column: Input) -> Remark:
    """What happened to the input. It is empty if there is nothing to say."""
    gaps = Remark(_change_in_gaps(column))
    if not column.has_values:
        return gaps
    if column.units is not None:
        remark = _of_units(column, column.units)
    elif column.has_levels:
        remark = _of_levels(column)
    else:
        remark = _of_the_middle(column)
    texts = []
    for may_show_values in (False, True):
        parts = [remark.text(may_show_values), gaps.text(may_show_values)]
        texts.append("; ".join(filter(None, parts)))
    return Remark(*texts)


def _change_in_gaps(column: Input) -> str:
    before = column.bg.missing_share
    after = column.fg.missing_share
    if abs(after - before) < _NOTABLE_GAPS and column.has_values:
        return ""
    return f"the blank share went from {percent(before)} to {percent(after)}"


def _of_units(column: Input, units: Units) -> Remark:
    """How many units moved, and how."""
    moved = units.moved
    if not len(moved):
        return Remark("")
    rows = of_the_rows(len(moved) / len(units))
    if column.kind == "labels":
        old, new = _commonest_move(moved, len(column.labels))
        move = f"from {column.written(old)} to {column.written(new)}"
        return Remark(f"changed in {rows}", f"changed in {rows}, most often {move}")

    steps = moved.new - moved.old
    mean_step = float(steps.mean())
    days = " days" if column.kind == "dates" else ""
    mean_size = abs(steps).mean()
    direction = "up" if mean_step > 0 else "down"
    # The amounts count as values: a unit that rose from 0 is at its rise.
    if np.allclose(steps, mean_step, rtol=1e-9, atol=0):
        amount = f"{cell(abs(mean_step))}{days}"
        return Remark(f"{direction} in {rows}", f"{direction} by {amount} in {rows}")
    if abs(mean_step) < _ONE_WAY * mean_size:
        both_ways = f"up or down in {rows}"
        return Remark(both_ways, f"{both_ways}, by {number(mean_size)}{days} on average")
    return Remark(
        f"changed in {rows}, {direction} on average",
        f"changed in {rows}, by {signed(mean_step)}{days} on average",
    )


def _commonest_move(moved: Units, level_count: int) -> tuple[int, int]:
    """The old and the new level of the most units."""
    moves, counts = np.unique(moved.old * level_count + moved.new, return_counts=True)
    return divmod(int(moves[counts.argmax()]), level_count)


def _of_levels(column: Input) -> Remark:
    """The level whose share moved furthest. Of a flag's two, that is the higher."""
    levels = np.union1d(column.bg.distinct, column.fg.distinct)[::-1]
    before = column.bg.count_of(levels) / column.bg.rows
    after = column.fg.count_of(levels) / column.fg.rows
    shifts = abs(after - before).round(12)  # so that rounding does not decide a tie
    if not shifts.any():
        return Remark("")
    furthest = shifts.argmax()
    went = f"went from {percent(before[furthest])} to {percent(after[furthest])} of the rows"
    return Remark(f"one value {went}", f"{column.written(levels[furthest])} {went}")


def _of_the_middle(column: Input) -> Remark:
    """How the median moved or, if it stood still, the mean."""
    measure = "median"
    before = median(column.bg.known)
    after = median(column.fg.known)
    if before == after:
        measure = "mean"
        before = column.bg.known.mean()
        after = column.fg.known.mean()
    if before == after:
        return Remark("")
    start, end = endpoints(before, after)
    if column.kind == "dates":
        start = column.written(before)
        end = column.written(after)
    verb = "rose" if after > before else "fell"
    return Remark(f"its {measure} {verb}", f"its {measure} {verb} from {start} to {end}")
