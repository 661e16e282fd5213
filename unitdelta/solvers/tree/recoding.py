"""Recode features so that no split has to test for a missing value.

Splits on one feature may treat missing values in different ways. So the kernels read columns, one
for each feature and way, in which a missing value is already a number that goes the right way.
"""

from typing import NamedTuple

import numpy as np
from numba import float64, uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.compiling import compiled

# The flags that say how a split reads its feature.
MISSING_LEFT = 1
ZERO_IS_MISSING = 2
LEVELS = 4
FLAG_COMBINATIONS = 8


class Recoding(NamedTuple):
    """How the columns that the tree kernels read are made from the features.

    A feature has one column for each way in which splits read it, as told by the flags
    MISSING_LEFT, ZERO_IS_MISSING and LEVELS. In a column, no value needs a test for being missing.
    """

    features: Ints  # (columns,): the feature that it reads
    flags: Ints  # (columns,)
    code_starts: Ints  # (columns + 1,): where its codes start, and then the end
    codes: Ints  # column after column, the sorted codes that any split lists for its feature


def recoded(recoding: Recoding, features: Floats) -> Floats:
    """(columns, rows): `features` (features, rows), in the form that the tree kernels read."""
    columns = np.empty((len(recoding.features), features.shape[1]))
    _recode(recoding, np.ascontiguousarray(features), 0, columns)
    return columns


@compiled
def recoded_block(recoding: Recoding, bg: Floats, fg: Floats, first: int, units: int) -> Floats:
    """Recode up to `units` units of `bg` and `fg`, both (features, all units), from `first` on.

    Returns (units, 2 × columns): each column's background value, and then its foreground value.
    """
    units_left = bg.shape[1] - first
    block = np.empty((min(units, units_left), 2 * len(recoding.features)))
    _recode(recoding, bg, first, block[:, ::2].T)
    _recode(recoding, fg, first, block[:, 1::2].T)
    return block


@compiled
def _recode(recoding: Recoding, features: Floats, first: int, columns: Floats) -> None:
    """Fill `columns` (columns, rows) from `features` (features, all rows), from row `first` on.

    A missing value becomes −inf to go left, or NaN, which fails every `<=`, to go right.

    A category's code becomes its position among the codes that any split lists for the feature.
    With n listed codes, any other code becomes n, and a missing value n + 1.
    """
    feature_of, flags_of, code_starts, codes = recoding
    for column in range(len(feature_of)):
        values = features[feature_of[column], first:]
        flags = flags_of[column]
        listed = codes[code_starts[column] : code_starts[column + 1]]
        for row in range(uint64(columns.shape[1])):
            value = float64(values[row])
            if flags & LEVELS:
                code = np.trunc(value)
                entry = np.searchsorted(listed, code)
                is_listed = entry < len(listed) and listed[entry] == code
                value = entry if is_listed else len(listed) + np.isnan(value)
            # Without flags, a missing value goes right, as the NaN that it already is.
            elif flags and (np.isnan(value) or (flags & ZERO_IS_MISSING and value == 0)):
                value = -np.inf if flags & MISSING_LEFT else np.nan
            columns[column, row] = value
