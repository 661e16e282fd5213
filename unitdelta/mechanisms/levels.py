"""Match a column's values to the levels that a model was trained on."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.snapshots.cells import MISSING
from unitdelta.snapshots.labels import INTEGER, PLAIN_NUMBER, label_of
from unitdelta.snapshots.originals import as_objects

_FLAGS = {"true": "1", "false": "0"}


def _key(value: Any) -> str:
    label = label_of(value).removesuffix(" 00:00:00")
    return _FLAGS.get(label.lower(), re.sub(r"^(-?\d+)\.0+$", r"\1", label))


def level_codes(column: pd.Series, levels: Sequence[Any]) -> Floats:
    """Each value's position in `levels`: −1 if it has none, NaN if it is missing."""
    position = {_key(level): number for number, level in enumerate(levels)}
    position |= {level: number for number, level in enumerate(levels) if isinstance(level, str)}

    def code(value: Any) -> float:
        # A model that does not know NA as a level was trained on files in which it meant missing.
        unknown = np.nan if _key(value).lower() in MISSING else -1
        return position.get(value, position.get(_key(value), unknown))

    codes, distinct = pd.factorize(column)
    return np.array([*map(code, distinct), np.nan], dtype=np.float64)[codes]


def are_text(levels: Sequence[Any]) -> bool:
    return any(isinstance(level, str) for level in levels)


def spells_whole_numbers(labels: Iterable[str]) -> bool:
    """Whether each label spells a whole number or a flag."""
    return all(re.match(INTEGER, _key(label)) for label in labels)


def spelled_numbers(labels: Iterable[Any]) -> pd.Series:
    """The number that each label spells, with flags as 0 and 1; NaN where it spells none."""
    keys = pd.Series(list(map(_key, labels)), dtype=object)
    return pd.to_numeric(keys.where(keys.str.match(PLAIN_NUMBER)), errors="coerce")


def plain_values(column: pd.Series) -> pd.Series:
    """Labels for arithmetic: numbers if each one spells a whole number or a flag, else text."""
    labels = column.cat.categories
    if spells_whole_numbers(labels):
        return as_objects(column, [int(_key(label)) for label in labels]).astype(np.float64)
    return as_objects(column)


def spell_numbers(levels: Sequence[Any]) -> bool:
    """Whether these are text that a CSV reader would take for numbers, flags or dates."""
    return are_text(levels) and all(
        re.match(rf"{PLAIN_NUMBER}|\d{{4}}-\d\d-\d\d", _key(level)) for level in levels
    )
