"""Give a model the number type that it asks for, unless that would change a value."""

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from unitdelta.errors import UnitdeltaError


def cast_without_loss(rows: pd.DataFrame, dtype: DTypeLike) -> np.ndarray:
    """The rows as an array of this type. A float may be rounded to fewer bits, and no more."""
    wanted = np.dtype(dtype)
    if wanted.kind not in "fiub":  # neither floats, integers nor flags, so nothing is rounded
        return rows.to_numpy(wanted)
    numbers = _numbers_in(rows)
    cast = numbers.astype(wanted)
    if wanted.kind == "f":
        changed = np.isinf(cast) & np.isfinite(numbers)  # it overflowed
    else:
        changed = cast != numbers
    if changed.any():
        row, position = np.argwhere(changed)[0]
        raise UnitdeltaError(
            f"The model takes {_name_of(rows, position)} as {wanted}, "
            f"which cannot hold {numbers[row, position]}.",
            "Prepare that column as it was for training, or save the model with a wider type.",
        )
    return cast


def _numbers_in(rows: pd.DataFrame) -> np.ndarray:
    """The rows as int64 if all columns are integers or flags with no gaps, and else as float64.

    Integers are kept as such, since a float cannot hold the largest of them.
    """
    kinds = [dtype.kind for dtype in rows.dtypes]
    if set(kinds) <= set("iub") and not rows.isna().any(axis=None):
        return rows.to_numpy(np.int64)
    for position, kind in enumerate(kinds):
        if kind not in "fiub":
            _require_numbers(rows, position)
    return rows.to_numpy(np.float64, na_value=np.nan)


def _require_numbers(rows: pd.DataFrame, position: int) -> None:
    """Raise if this column holds a value that cannot be read as a number."""
    values = rows.iloc[:, position].dropna().astype(object)
    others = values[pd.to_numeric(values, errors="coerce").isna()]
    if len(others):
        raise UnitdeltaError(
            f"The model takes numbers in {_name_of(rows, position)}, "
            f"which holds '{others.iloc[0]}'.",
            "Encode it as it was for training, or give the whole pipeline.",
        )


def _name_of(rows: pd.DataFrame, position: int) -> str:
    """What a message calls this column: its name or, in a model fitted on an array, its number."""
    name = rows.columns[position]
    return name if isinstance(name, str) else f"its input number {position + 1}"
