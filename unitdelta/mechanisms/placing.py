"""Find the columns of level lists that a model kept in order, but without their names.

LightGBM saves the levels of each pandas Categorical that it was trained on, from left to right,
and does not say which inputs those were. So each list is placed on the input that it fits best.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Levels, is_labels
from unitdelta.mechanisms.levels import level_codes

Placing: TypeAlias = tuple[int, ...]  # per level list, its input's position

# What each sign that an input was a Categorical adds to a fit. The share of its values that are
# among the levels adds up to 1, so the last two do little more than break ties.
_HOLDS_LABELS = 2
_REACHES_LAST_CODE = 0.1
_IS_SPLIT_BY_LEVEL = 0.01

_FIT_DECIMALS = 9  # so that sums which differ only by rounding are a tie
_TIES_KEPT = 2  # enough to show that the best placing has a rival


@dataclass(frozen=True)
class Slot:
    """An input that could have been a pandas Categorical in training.

    It held only whole numbers from 0 up, as the codes of levels do.
    """

    position: int  # among the model's inputs
    low: float  # the least number that it held
    high: float  # the greatest
    by_level: bool  # the model splits it as a category


@dataclass(frozen=True)
class _BestPlacings:
    """The best ways to assign the first so many lists of levels to a model's inputs.

    A placing is one such way: for each list, the position of its input.
    """

    fit: float  # how well the inputs' values suit their lists, summed over the lists
    placings: list[Placing]  # one that has this fit, or two if there is a tie

    def extended(self, slot: Slot, slot_fit: float) -> "_BestPlacings":
        """The same placings, with the next list placed on `slot`."""
        fit = round(slot_fit + self.fit, _FIT_DECIMALS)
        return _BestPlacings(fit, [(*placing, slot.position) for placing in self.placings])

    def or_better(self, rival: "_BestPlacings | None") -> "_BestPlacings":
        """Whichever fits better, or the placings of both if they tie."""
        if rival is None or self.fit > rival.fit:
            return self
        if self.fit < rival.fit:
            return rival
        tied = rival.placings + self.placings
        return _BestPlacings(self.fit, tied[:_TIES_KEPT])


def place_lists(
    lists: Sequence[Levels], slots: Sequence[Slot], columns: Mapping[int, pd.Series]
) -> dict[int, Levels]:
    """Work out which input each of a model's unnamed lists of levels belongs to.

    Returns the lists by their inputs' positions. `slots` are the candidates, and `columns` has each
    one's distinct values in the snapshots, by position. It is an error if no assignment fits, or if
    two fit equally well and would code the values differently.
    """
    placings = _best_placings(lists, slots, columns)
    candidates = [dict(zip(placing, lists, strict=True)) for placing in placings]
    is_ambiguous = len(candidates) > 1 and _recoded(candidates[0]) != _recoded(candidates[-1])
    if not candidates or is_ambiguous:
        raise UnitdeltaError(
            f"This LightGBM model was trained on {len(lists)} pandas Categoricals, "
            "and does not record which columns those were.",
            "Name each of them with --categorical.",
        )
    return candidates[0]


def _best_placings(
    lists: Sequence[Levels], slots: Sequence[Slot], columns: Mapping[int, pd.Series]
) -> list[Placing]:
    """The best ways to assign the lists of levels, in order, to `slots`: none, one, or two tied.

    Each way gives, for each list, the position of its input. `columns` has each slot's distinct
    values, by position. This is a dynamic programme over the slots from left to right, in which
    each slot takes either the next list or none.
    """
    best_by_count = {0: _BestPlacings(0.0, [()])}  # by the number of lists placed so far
    for slot in slots:
        unfinished_counts = set(best_by_count) - {len(lists)}
        # The highest count goes first, so that a slot never takes two lists.
        for count in sorted(unfinished_counts, reverse=True):
            slot_fit = _fit(slot, lists[count], columns[slot.position])
            if slot_fit is None:
                continue
            extended = best_by_count[count].extended(slot, slot_fit)
            rival = best_by_count.get(count + 1)
            best_by_count[count + 1] = extended.or_better(rival)
    complete = best_by_count.get(len(lists))
    return complete.placings if complete else []


def _fit(slot: Slot, levels: Levels, values: pd.Series) -> float | None:
    """A score for how likely it is that the input `slot` was a Categorical of these levels.

    `values` are its distinct values in the snapshots. The score rises with the share of them that
    are among the levels, and falls with the share that lie in the range of numbers which the model
    saw there, as those of a plain numeric input would. Holding labels counts most.

    None if the slot cannot have had these levels.
    """
    values = values.dropna()
    numbers = pd.to_numeric(values.astype(object), errors="coerce")
    share_among_levels = 0.0
    share_in_range = 0.0
    if len(values) > 0:
        share_among_levels = float(np.mean(level_codes(values, levels) >= 0))
        share_in_range = numbers.between(slot.low, slot.high).mean()

    last_code = len(levels) - 1
    holds_only_other_numbers = share_among_levels == 0 and numbers.notna().any()
    held_too_high_a_code = slot.high > last_code
    if held_too_high_a_code or holds_only_other_numbers:
        return None

    label_bonus = _HOLDS_LABELS if is_labels(values) else 0
    tie_breakers = 0.0
    if slot.high == last_code:
        tie_breakers += _REACHES_LAST_CODE
    if slot.by_level:
        tie_breakers += _IS_SPLIT_BY_LEVEL
    return float(label_bonus + share_among_levels - share_in_range + tie_breakers)


def _recoded(placed: Mapping[int, Levels]) -> dict[int, Levels]:
    """Those lists of levels, by their inputs' positions, whose codes differ from their levels.

    The levels 0, 1, 2 and so on are their own codes, so it does not matter where that list goes.
    """
    return {
        position: levels
        for position, levels in placed.items()
        if levels != tuple(range(len(levels)))
    }
