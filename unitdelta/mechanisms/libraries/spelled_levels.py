"""Levels for the libraries that know one only by its text, whatever it was in training."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from unitdelta.arrays import Ints
from unitdelta.mechanisms.levels import level_codes
from unitdelta.mechanisms.libraries.type_aliases import Levels

_UNSEEN = "(an unseen level)"
_NUMBER = r"-?(0|[1-9]\d{0,14})(\.\d+)?"  # no leading zero, and few enough digits for a float


def levels_of(spellings: Sequence[str]) -> Levels:
    """The levels that these texts stand for.

    Numbers and flags become what they were, since another model may do arithmetic on them.
    """
    if set(spellings) <= {"True", "False"}:
        return tuple(text == "True" for text in spellings)
    if all(re.fullmatch(_NUMBER, text) for text in spellings):
        return tuple(float(text) if "." in text else int(text) for text in spellings)
    return tuple(spellings)


def spelled(column: pd.Series, spellings: Sequence[str]) -> pd.Series:
    """The column with each value replaced by the text under which the model knows it.

    Left to the library, the 3.0 of a column with gaps would not be the 3 that it knows.
    """
    texts = np.array([*spellings, None, _UNSEEN], dtype=object)
    return pd.Series(texts[lookup_indices(column, spellings)], index=column.index, dtype=object)


def lookup_indices(column: pd.Series, spellings: Sequence[str]) -> Ints:
    """Each value's index into a table of: an entry per level, one for missing, one for unseen.

    The last two count from the end: a missing value gets -2, and an unseen level -1.
    """
    codes = level_codes(column, spellings)  # which already gives an unseen level -1
    return np.nan_to_num(codes, nan=-2).astype(int)
