"""A placeholder, such as -9999, 0 or "unknown", that took over a share of the rows."""

import re

import numpy as np

from unitdelta.drift.breaks.chance import FEWEST_ROWS, surely_rose
from unitdelta.drift.breaks.neighbours import Neighbours
from unitdelta.drift.breaks.out_of_range import fences, only_newcomers_are_outside
from unitdelta.drift.inputs import Input, median
from unitdelta.drift.remarks import Remark, formerly, of_the_rows

_TELLING_NUMBER = re.compile(r"0|-1|-?9+[89]?(\.9+)?|-?8888+")
_TELLING_LABEL = re.compile(
    r"\W*(|unknown|unk|missing|null|nil|none|nan|n\W?a|undefined|unspecified|not \w+|no data"
    r"|default|error|tbd|x{3,}|-1|-?9{3,}|0)\W*",
    re.IGNORECASE,
)

_LEAST_SHARE = 0.005  # of a value that no row could have had before
_LEAST_RISE = 0.04  # in the share of a value that is often used as a placeholder
_LEAST_RISE_OF_ANY = 0.25  # in that of any other
_UNMISTAKABLE = 9_999  # unlike 9 or 999, which are also ages and prices
_NEAR_THE_MIDDLE = 0.1  # standard deviations
_FAR_MORE = 3  # times as many rows
_MANY_VALUES = 20  # among fewer, one value's share may well jump
_ALONE = 0.9  # of the rows beyond one end of the old range
_STEPS_APART = 2  # from that end, in steps between neighbouring values
_CANDIDATES = 20  # the commonest values are looked at


def find(column: Input, neighbours: Neighbours) -> Remark | None:
    for value in _risen_values(column):
        if _is_placeholder(column, value):
            rows = of_the_rows(column.fg.share_of(value)) + formerly(column.bg.share_of(value))
            return Remark(
                f"a placeholder is in {rows}",
                f"the placeholder {column.written(value)} is in {rows}",
            )
    return None


def _risen_values(column: Input) -> list[float]:
    """The common values that are far more common than they were, the commonest first."""
    fg = column.fg
    is_common = fg.counts >= max(FEWEST_ROWS, _LEAST_SHARE * fg.rows)
    if not is_common.any():
        return []
    values = fg.distinct[is_common]
    after = fg.counts[is_common] / fg.rows
    before = column.bg.count_of(values) / column.bg.rows
    has_risen = after >= _FAR_MORE * before
    commonest_first = np.argsort(-after[has_risen], kind="stable")
    return values[has_risen][commonest_first[:_CANDIDATES]].tolist()


def _is_placeholder(column: Input, value: float) -> bool:
    if column.kind == "labels":
        is_telling = _TELLING_LABEL.fullmatch(column.labels[int(value)]) is not None
        return is_telling and _rise(column, value) >= _LEAST_RISE
    if _stands_alone_outside(column, value):
        return True
    if column.kind == "dates" or len(column.bg.distinct) < _MANY_VALUES:
        return False
    if value == 0 or (_is_telling(column, value) and abs(value) >= _UNMISTAKABLE):
        return _rise(column, value) >= _LEAST_RISE
    if not _is_a_new_peak(column, value):
        return False
    is_usual = _is_telling(column, value) or _is_the_old_middle(column, value)
    return _rise(column, value) >= (_LEAST_RISE if is_usual else _LEAST_RISE_OF_ANY)


def _is_a_new_peak(column: Input, value: float) -> bool:
    """Whether the value is far commoner than any other one is or was.

    A price that many rows share may move to another price, and rounding makes many peaks at once.
    """
    old_peak = column.bg.counts.max() / column.bg.rows
    next_peak = column.fg.counts[column.fg.distinct != value].max(initial=0) / column.fg.rows
    return column.fg.share_of(value) >= _FAR_MORE * max(old_peak, next_peak)


def _rise(column: Input, value: float) -> float:
    """How far the value's share surely rose. It is 0 if that could be chance.

    Where there are units, only those in both snapshots count: all new customers have a tenure of 0.
    """
    before = column.bg.share_of(value)
    after = column.fg.share_of(value)
    rows_before = column.bg.rows
    rows_after = column.fg.rows
    if column.units is not None:
        before = np.mean(column.units.old == value)
        after = np.mean(column.units.new == value)
        rows_before = rows_after = len(column.units)
    return after - before if surely_rose(before, rows_before, after, rows_after) else 0.0


def _is_the_old_middle(column: Input, value: float) -> bool:
    """Whether it is about the background's mean or median, with which people fill gaps."""
    known = column.bg.known
    distance = min(abs(value - known.mean()), abs(value - median(known)))
    return distance <= _NEAR_THE_MIDDLE * known.std()


def _stands_alone_outside(column: Input, value: float) -> bool:
    """Whether the value lies apart from all the old ones, with no trail that leads to it."""
    lowest = column.bg.totals.lowest
    highest = column.bg.totals.highest
    if lowest == highest or lowest <= value <= highest:
        return False
    low_fence, high_fence = fences(column)
    if not low_fence <= value <= high_fence:
        has_a_range = len(column.bg.distinct) >= FEWEST_ROWS
        is_out_of_place = has_a_range and not only_newcomers_are_outside(column)
        is_alone = _is_alone_beyond(column, value, low_fence, high_fence)
        return is_alone and (is_out_of_place or _is_telling(column, value))

    if not _is_alone_beyond(column, value, lowest, highest):
        return False
    if value == 0 and len(column.bg.distinct) < _MANY_VALUES:  # "none" is then one more level
        return False
    gap = max(lowest - value, value - highest)
    usual_step = median(np.sort(np.diff(column.bg.distinct)))
    is_first_negative = value < 0 <= lowest
    return _is_telling(column, value) and (gap > _STEPS_APART * usual_step or is_first_negative)


def _is_alone_beyond(column: Input, value: float, low: float, high: float) -> bool:
    """Whether nearly all the rows that lie past the same limit have it, while others do not."""
    known = column.fg.known
    beyond = known[known < low] if value < low else known[known > high]
    return len(beyond) < len(known) and bool(np.mean(beyond == value) >= _ALONE)


def _is_telling(column: Input, value: float) -> bool:
    """Whether it is a number that people use for "no value"."""
    return column.kind == "numbers" and _TELLING_NUMBER.fullmatch(f"{value:.12g}") is not None
