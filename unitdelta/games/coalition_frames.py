"""Build the frames that a model is called on, in which each row mixes two snapshots' values."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from unitdelta.arrays import Bools
from unitdelta.snapshots.pairing import column_values

# A column without its index.
ColumnValues: TypeAlias = np.ndarray | ExtensionArray


def differs(bg: pd.Series, fg: pd.Series) -> Bools:
    """Mark the units whose value changed. One that is missing on both sides has not."""
    # Plain floats bypass pandas, whose cost per column adds up on wide tables.
    if bg.dtype == fg.dtype == np.float64:
        old = bg.to_numpy()
        new = fg.to_numpy()
        both_missing = np.isnan(old) & np.isnan(new)
        return (old != new) & ~both_missing
    both_missing = bg.isna() & fg.isna()
    changed = (bg != fg) & ~both_missing
    return changed.to_numpy()


def stacked(bg: pd.DataFrame, fg: pd.DataFrame, names: Iterable[str]) -> dict[str, ColumnValues]:
    """Each column's background values, then its foreground values, to pick from by position."""
    return {name: _end_to_end(bg[name], fg[name]) for name in names}


def _end_to_end(first: pd.Series, second: pd.Series) -> ColumnValues:
    """The values of `first`, followed by those of `second`."""
    if first.dtype == second.dtype == np.float64:  # the usual case, which is faster without pandas
        return np.concatenate([first.to_numpy(), second.to_numpy()])
    return column_values(pd.concat([first, second], ignore_index=True))


def build_frame(
    names: Sequence[str], values_of: Callable[[str], ColumnValues], row_count: int
) -> pd.DataFrame:
    """A frame with the columns `names`, each of which `values_of` gives.

    If all of them are floats, they go into one block. Whatever a model does with the frame then
    costs nothing per column.
    """
    block = np.empty((len(names), row_count))
    columns: dict[str, ColumnValues] = {}
    all_floats = True
    for name, block_row in zip(names, block, strict=True):
        values = values_of(name)
        all_floats = all_floats and values.dtype == np.float64
        if all_floats:
            block_row[:] = values
            values = block_row  # so that the array from `values_of` can be freed
        columns[name] = values

    index = pd.RangeIndex(row_count)
    if all_floats:
        return pd.DataFrame(block.T, index, list(names), copy=False)
    return pd.DataFrame(columns, index, copy=False)
