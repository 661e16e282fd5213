"""A level that got another spelling, which a model then takes for one that it has never seen."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.drift.breaks.chance import FEWEST_ROWS, surely_rose
from unitdelta.drift.breaks.neighbours import Neighbours
from unitdelta.drift.inputs import Input, Side, Units
from unitdelta.drift.remarks import Remark, of_the_rows
from unitdelta.errors import counted
from unitdelta.sections.text import listed

_LEAST_SHARE = 0.005
_MOST = 0.6  # of a level's units; some change their level for real at the same time
_ALIKE = 1.5  # two shares within this factor may be those of the same rows
_MOST_GUESSED = 12  # levels; among more, some always come and go
_LEVELS_NAMED = 2


class _Renaming(NamedTuple):
    """One level's two spellings, by their positions among the labels."""

    old: float
    new: float


def find(column: Input, neighbours: Neighbours) -> Remark | None:
    # A label that is the same in every row only names the snapshot.
    if column.kind != "labels" or len(column.bg.distinct) < 2:
        return None
    new_levels = _only_in(column.fg, lacking=column.bg)
    if not len(new_levels):
        return None
    gone_levels = _only_in(column.bg, lacking=column.fg)
    renamings = _by_spelling(column, new_levels)
    if column.units is not None:
        renamings = _by_units(column.units.moved, gone_levels, new_levels) | renamings
    if renamings:
        return _worded(column, [_Renaming(old, new) for new, old in renamings.items()])
    if column.units is None:
        return _guess_from_shares(column, gone_levels, new_levels)
    return None


def _only_in(having: Side, lacking: Side) -> Floats:
    """The levels that are common in one snapshot, and absent from the other."""
    is_common = having.counts >= max(FEWEST_ROWS, _LEAST_SHARE * having.rows)
    common = having.distinct[is_common]
    return common[lacking.count_of(common) == 0]


def _by_spelling(column: Input, new_levels: Floats) -> dict[float, float]:
    """For each new level, an old one that differs only in case, spaces or separators."""
    old_by_letters = {_letters(column, level): level for level in column.bg.distinct}
    matches = {level: old_by_letters.get(_letters(column, level)) for level in new_levels}
    return {new: old for new, old in matches.items() if old is not None}


def _letters(column: Input, level: float) -> str:
    """A label without its case, and without what separates its words. So B+ and B- stay apart."""
    label = column.labels[int(level)].casefold()
    return re.sub(r"\s|_|(?<=[^\W\d])-(?=[^\W\d])", "", label)


def _by_units(moved: Units, gone_levels: Floats, new_levels: Floats) -> dict[float, float]:
    """For each new level, a level that is gone and whose units it has taken over."""
    renamings = {}
    for new in new_levels:
        origins, counts = np.unique(moved.old[moved.new == new], return_counts=True)
        if counts.sum() < FEWEST_ROWS:  # its units are new ones
            continue
        old = origins[counts.argmax()]
        left_the_old = np.count_nonzero(moved.old == old)
        is_one_to_one = counts.max() >= _MOST * max(counts.sum(), left_the_old)
        if old in gone_levels and is_one_to_one:
            renamings[new] = old
    return renamings


def _worded(column: Input, renamings: Sequence[_Renaming]) -> Remark:
    largest_first = sorted(renamings, key=lambda renaming: -column.fg.share_of(renaming.new))
    changes = [f"{column.written(old)} to {column.written(new)}" for old, new in largest_first]
    rows = _rows_with(column, np.array([renaming.new for renaming in renamings]))
    return Remark(
        f"{counted(len(renamings), 'level')} renamed, in {rows}",
        f"renamed from {listed(changes, _LEVELS_NAMED)}, in {rows}",
    )


def _guess_from_shares(column: Input, gone_levels: Floats, new_levels: Floats) -> Remark | None:
    """Without units: as many levels went as came, and those had about as many rows as these."""
    if len(gone_levels) != len(new_levels) or len(column.bg.distinct) > _MOST_GUESSED:
        return None
    gone_share = column.bg.count_of(gone_levels).sum() / column.bg.rows
    new_share = column.fg.count_of(new_levels).sum() / column.fg.rows
    are_alike = 1 / _ALIKE <= new_share / gone_share <= _ALIKE
    if not (are_alike and surely_rose(0, column.bg.rows, new_share, column.fg.rows)):
        return None
    rows = _rows_with(column, new_levels)
    gone = listed([column.written(level) for level in gone_levels], _LEVELS_NAMED)
    new = listed([column.written(level) for level in new_levels], _LEVELS_NAMED)
    return Remark(
        f"{counted(len(new_levels), 'level')} probably renamed, in {rows}",
        f"probably renamed, since {gone} went and {new} came, in {rows}",
    )


def _rows_with(column: Input, levels: Floats) -> str:
    return of_the_rows(column.fg.count_of(levels).sum() / column.fg.rows)
