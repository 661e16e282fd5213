"""Give a model the number type that it asks for, unless that would change a value."""

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from unitdelta.errors import UnitdeltaError


def cast_without_loss(rows: pd.DataFrame, dtype: DTypeLike) -> np.ndarray:
    """The rows as an array of this type. A float may be rounded to fewer bits, and no more."""
    wanted = np.dtype(dtype)
    if wanted.kind not in "fiub":
        return rows.to_numpy(wanted)
    numbers = _numbers_in(rows)
    cast = numbers.astype(wanted)
    if wanted.kind == "f":
        changed = np.isinf(cast) & np.isfinite(numbers)
    else:
        changed = cast != numbers
    if changed.any():
        row, place = np.argwhere(changed)[0]
        raise UnitdeltaError(
            f"The model takes {_name_of(rows, place)} as {wanted}, "
            f"which cannot hold {numbers[row, place]}.",
            "Prepare that column as it was for training, or save the model with a wider type.",
        )
    return cast


def _numbers_in(rows: pd.DataFrame) -> np.ndarray:
    """Whole numbers stay whole, since a float cannot hold the largest of them."""
    kinds = [dtype.kind for dtype in rows.dtypes]
    if set(kinds) <= set("iub") and not rows.isna().any(axis=None):
        return rows.to_numpy(np.int64)
    for place, kind in enumerate(kinds):
        if kind not in "fiub":
            _require_numbers(rows, place)
    return rows.to_numpy(np.float64, na_value=np.nan)


def _require_numbers(rows: pd.DataFrame, place: int) -> None:
    values = rows.iloc[:, place].dropna().astype(object)
    others = values[pd.to_numeric(values, errors="coerce").isna()]
    if len(others):
        raise UnitdeltaError(
            f"The model takes numbers in {_name_of(rows, place)}, which holds '{others.iloc[0]}'.",
            "Encode it as it was for training, or give the whole pipeline.",
        )


def _name_of(rows: pd.DataFrame, place: int) -> str:
    """A model that was fitted on an array gets columns that are only numbered."""
    name = rows.columns[place]
    return name if isinstance(name, str) else f"its input number {place + 1}"
