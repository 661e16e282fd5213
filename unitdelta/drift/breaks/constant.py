"""A column that varied, and now has a single value."""

from unitdelta.drift.breaks.chance import surely_rose
from unitdelta.drift.breaks.neighbours import Neighbours
from unitdelta.drift.inputs import Input
from unitdelta.drift.remarks import Remark


def find(column: Input, neighbours: Neighbours) -> Remark | None:
    if column.fg.totals.lowest != column.fg.totals.highest:
        return None
    values_before = len(column.bg.known)
    commonest_share = column.bg.counts.max() / values_before
    # A rare flag can be absent from a snapshot by chance.
    if not surely_rose(commonest_share, values_before, 1, len(column.fg.known)):
        return None
    rows = "every row that has one" if column.fg.totals.missing else "every row"
    value = column.written(column.fg.totals.lowest)
    return Remark(
        f"constant, with the same value in {rows}", f"constant, with the value {value} in {rows}"
    )
