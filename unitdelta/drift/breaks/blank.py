"""A column that went blank, in all its rows or in far more than before."""

from unitdelta.drift.breaks.chance import surely_rose
from unitdelta.drift.breaks.neighbours import Neighbours
from unitdelta.drift.inputs import Input
from unitdelta.drift.remarks import Remark, formerly, of_the_rows

_LEAST_RISE = 0.04  # in the missing share
_FAR_MORE = 3  # times as many gaps, or as few values


def find(column: Input, neighbours: Neighbours) -> Remark | None:
    before = column.bg.missing_share
    after = column.fg.missing_share
    has_far_more_gaps = after >= _FAR_MORE * before
    has_far_fewer_values = 1 - before >= _FAR_MORE * (1 - after)
    if after - before < _LEAST_RISE or not (has_far_more_gaps or has_far_fewer_values):
        return None
    went_wholly_blank = after == 1 and before == 0  # which even a few rows show
    is_sure = surely_rose(before, column.bg.totals.rows, after, column.fg.totals.rows)
    if not (is_sure or went_wholly_blank):
        return None
    return Remark(f"blank in {of_the_rows(after)}{formerly(before)}")
