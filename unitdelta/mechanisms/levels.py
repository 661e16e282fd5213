"""Match a column's values to the levels that a model was trained on.

A file and a model often spell one level differently: 1, 1.0, "1" and True are all the same.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.mechanisms.base import Level
from unitdelta.snapshots.labels import INTEGER, PLAIN_NUMBER, label_of
from unitdelta.snapshots.originals import as_objects
from unitdelta.snapshots.text_cells import MISSING_MARKERS

UNSEEN = -1  # the code of a value that is none of the levels

_FLAG_DIGITS = {"true": "1", "false": "0"}
_WHOLE_WITH_DECIMALS = r"^(-?\d+)\.0+$"
_NUMBER_OR_DATE = rf"{PLAIN_NUMBER}|\d{{4}}-\d\d-\d\d"


def level_codes(column: pd.Series, levels: Sequence[Level]) -> Floats:
    """Each value's position in `levels`: UNSEEN (-1) if it has none, and NaN if it is missing.

    A value matches a level in any spelling, so that 1, 1.0, "1" and True are all the same.
    """
    position_by_spelling = {_canonical(level): position for position, level in enumerate(levels)}
    # An exact spelling wins, since a model may have both "1" and "1.0" as levels.
    for position, level in enumerate(levels):
        if isinstance(level, str):
            position_by_spelling[level] = position

    def code_of(value: Level) -> float:
        """Match the value as it is, or else by its canonical spelling."""
        if value in position_by_spelling:
            return position_by_spelling[value]
        spelling = _canonical(value)
        if spelling in position_by_spelling:
            return position_by_spelling[spelling]
        # A model that does not know NA as a level was trained on files in which it meant missing.
        if spelling.lower() in MISSING_MARKERS:
            return np.nan
        return UNSEEN

    value_of_row, distinct_values = pd.factorize(column)
    codes = [code_of(value) for value in distinct_values]
    codes.append(np.nan)  # factorize numbers a gap -1, which picks the last entry
    return np.array(codes, dtype=np.float64)[value_of_row]


def are_text(levels: Sequence[Level]) -> bool:
    """Whether any of the levels is text."""
    return any(isinstance(level, str) for level in levels)


def are_numbers_as_text(levels: Sequence[Level]) -> bool:
    """Whether the levels are text that a CSV reader would take for numbers, flags or dates."""
    if not are_text(levels):
        return False
    return all(re.match(_NUMBER_OR_DATE, _canonical(level)) for level in levels)


def spells_whole_numbers(labels: Iterable[str]) -> bool:
    """Whether each label spells a whole number or a flag."""
    return all(re.match(INTEGER, _canonical(label)) for label in labels)


def spelled_numbers(labels: Iterable[Level]) -> pd.Series:
    """The number that each label spells, with flags as 0 and 1, and NaN where it spells none."""
    spellings = pd.Series([_canonical(label) for label in labels], dtype=object)
    is_number = spellings.str.match(PLAIN_NUMBER)
    return pd.to_numeric(spellings.where(is_number), errors="coerce")


def plain_values(column: pd.Series) -> pd.Series:
    """Labels for arithmetic: numbers if each one spells a whole number or a flag, else text."""
    labels = column.cat.categories
    if not spells_whole_numbers(labels):
        return as_objects(column)
    numbers = [int(_canonical(label)) for label in labels]
    return as_objects(column, numbers).astype(np.float64)


def _canonical(value: Level) -> str:
    """The one spelling that all forms of a value share: True and 1.0 give "1", midnight a date."""
    label = label_of(value).removesuffix(" 00:00:00")
    if label.lower() in _FLAG_DIGITS:
        return _FLAG_DIGITS[label.lower()]
    return re.sub(_WHOLE_WITH_DECIMALS, r"\1", label)
