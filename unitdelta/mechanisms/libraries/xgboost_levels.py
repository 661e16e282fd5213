"""Read the levels that an XGBoost model stores, and complete those that it has cut short.

XGBoost 3.2 counts the characters in a column's levels, but keeps only that many bytes. So every
accent costs some of the end of the last levels.
"""

from dataclasses import dataclass
from itertools import chain, pairwise

import pandas as pd

from unitdelta.errors import UnitdeltaError, listing
from unitdelta.mechanisms.libraries.type_aliases import Json, Level, Levels


@dataclass(frozen=True)
class _CutShort:
    """A level of which the model file kept only the length and the start."""

    start: str
    length: int

    def could_be(self, label: str) -> bool:
        return len(label) == self.length and label.startswith(self.start)


def read_levels(encoding: Json) -> Levels:
    """One column's levels, from its entry in the model file.

    Text levels are stored end to end, with offsets that count characters. XGBoost 3.2 keeps only as
    many bytes as there are characters, so with accents the last levels lose their ends. Each of
    those is returned as a `_CutShort`.
    """
    if "offsets" not in encoding:  # they are numbers
        return tuple(encoding["values"])
    data = bytes(value % 256 for value in encoding["values"])  # the file's bytes are signed
    text = data.decode(errors="ignore")
    levels: list[str | _CutShort] = []
    for start, end in pairwise(encoding["offsets"]):
        if end <= len(text):
            levels.append(text[start:end])
        else:
            levels.append(_CutShort(text[start:end], length=end - start))
    return tuple(levels)


def are_whole(levels: Levels) -> bool:
    """Whether none of the levels that `read_levels` gave is cut short."""
    return not isinstance(levels[-1], _CutShort)  # it is always the last ones that are cut


def completed_levels(stored: Levels, column: pd.Series) -> list[Level]:
    """Complete the levels that were cut short from the column's labels, if that is unambiguous.

    A level that none of the labels fits stays as it is, and so matches no row.
    """
    whole = [level for level in stored if isinstance(level, str)]
    cut_short = stored[len(whole) :]
    labels = column.cat.categories if hasattr(column, "cat") else column.dropna().unique()
    unmatched = sorted(set(labels) - set(whole))

    candidates = [list(filter(level.could_be, unmatched)) for level in cut_short]
    claimed = list(chain.from_iterable(candidates))
    no_label_fits_twice = len(claimed) == len(set(claimed))
    no_level_has_a_choice = all(len(fitting) <= 1 for fitting in candidates)
    if no_label_fits_twice and no_level_has_a_choice:
        pairs = zip(cut_short, candidates, strict=True)
        return whole + [fitting[0] if fitting else level for level, fitting in pairs]
    # Lengths and starts do not settle it. But pandas sorts levels by default, so the order may.
    if _continue_in_sorted_order(whole, cut_short, unmatched):
        return whole + unmatched
    raise UnitdeltaError(
        f"XGBoost lost the names of some levels of {column.name} when it stored their accents, "
        f"so {listing(dict.fromkeys(claimed))} cannot be told apart.",
        "Wrap the model in a file.py:name that sets the training categories, "
        "or retrain on ASCII levels.",
    )


def _continue_in_sorted_order(
    whole: list[str], cut_short: tuple[_CutShort, ...], labels: list[str]
) -> bool:
    """Whether sorted order shows that `labels` are the full names of the levels in `cut_short`.

    It does if they fit those one for one, and the `whole` levels, which come first, are in sorted
    order when followed by them.
    """
    if len(labels) != len(cut_short) or not all(map(_CutShort.could_be, cut_short, labels)):
        return False
    shows_an_order = len(whole) > 1
    completed = whole + labels
    return shows_an_order and completed == sorted(completed)
