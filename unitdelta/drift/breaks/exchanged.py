"""Two levels that changed places, as when a flag is inverted or a table of codes is misread."""

import numpy as np

from unitdelta.drift.breaks.neighbours import Neighbours
from unitdelta.drift.inputs import Input, Units
from unitdelta.drift.remarks import Remark, of_the_rows

_NEARLY_ALL = 0.9
_FEWEST_UNITS = 15  # of each level; fewer may all change by chance
_LEVELS_TRIED = 10  # the commonest


def find(column: Input, neighbours: Neighbours) -> Remark | None:
    units = column.units
    if units is None or not column.has_levels or len(units.moved) < 2 * _FEWEST_UNITS:
        return None
    commonest_first = column.bg.distinct[np.argsort(-column.bg.counts, kind="stable")]
    for level in commonest_first[:_LEVELS_TRIED]:
        other = _destination(units, level)
        if other is not None and _destination(units, other) == level:
            rows = of_the_rows(column.fg.share_of(level) + column.fg.share_of(other))
            both = f"{column.written(level)} and {column.written(other)}"
            return Remark(
                f"two values changed places, in {rows}", f"{both} changed places, in {rows}"
            )
    return None


def _destination(units: Units, level: float) -> float | None:
    """The one other level to which nearly all of a level's units went, if there is one."""
    new_values = units.new[units.old == level]
    if len(new_values) < _FEWEST_UNITS or np.mean(new_values == level) > 1 - _NEARLY_ALL:
        return None
    values, counts = np.unique(new_values, return_counts=True)
    return values[counts.argmax()] if counts.max() >= _NEARLY_ALL * len(new_values) else None
