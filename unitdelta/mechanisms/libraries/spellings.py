"""For libraries that know a level only by its text, whatever it was in training."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.mechanisms.levels import level_codes

_UNSEEN = "(an unseen level)"


def levels_of(spellings: Sequence[str]) -> tuple[Any, ...]:
    """Numbers and flags stay what they were, since another model may do arithmetic on them."""
    if set(spellings) <= {"True", "False"}:
        return tuple(own == "True" for own in spellings)
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", own) for own in spellings):
        return tuple(float(own) if "." in own else int(own) for own in spellings)
    return tuple(spellings)


def spelled(column: pd.Series, spellings: Sequence[str]) -> pd.Series:
    """Left to the library, the 3.0 of a column with gaps would not be the 3 that it knows."""
    codes = np.nan_to_num(level_codes(column, spellings), nan=-2).astype(int)
    return pd.Series(np.array([*spellings, None, _UNSEEN], object)[codes], column.index, object)
