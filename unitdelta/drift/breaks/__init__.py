"""The usual ways in which a pipeline breaks a column, a file for each.

An alarm that cries wolf gets turned off. So each rule asks for evidence that ordinary change does
not give, and stays silent where a break and a real change would look alike.
"""

from collections.abc import Callable

from unitdelta.drift.breaks import (
    blank,
    constant,
    exchanged,
    out_of_range,
    placeholder,
    renamed,
    rescaled,
    shuffled,
    swapped,
)
from unitdelta.drift.breaks.neighbours import Neighbours
from unitdelta.drift.inputs import Input
from unitdelta.drift.remarks import Remark

# One break often shows as another too: a rescaled column is also out of range. The first that fits
# is reported, so the more telling ones come first. Each is given an input that has values.
BREAKS: tuple[Callable[[Input, Neighbours], Remark | None], ...] = (
    swapped.find,
    constant.find,
    rescaled.find,
    placeholder.find,
    renamed.find,
    exchanged.find,
    out_of_range.find,
    blank.find,
    shuffled.find,
)


def find_break(column: Input, neighbours: Neighbours) -> Remark | None:
    """What looks broken about an input, if anything does."""
    if not column.has_values:
        return blank.find(column, neighbours)
    for find in BREAKS:
        remark = find(column, neighbours)
        if remark is not None:
            return remark
    return None
