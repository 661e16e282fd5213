"""Recode features so that no split has to test for a missing value.

Splits on one feature may treat missing values in different ways. So the kernels read columns, one
for each feature and way, in which a missing value is already a number that goes the right way.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import Floats, Ints

# The flags that say how a split reads its feature.
MISSING_LEFT = 1
ZERO_IS_MISSING = 2
LEVELS = 4
FLAG_COMBINATIONS = 8

_CELLS_PER_BATCH = 2**17  # units × columns; so few stay in the cache until the trees read them
_FEWEST_UNITS = 128


class Recoding(NamedTuple):
    """How the columns that the tree kernels read are made from the features.

    A feature has one column for each way in which splits read it, as told by the flags
    MISSING_LEFT, ZERO_IS_MISSING and LEVELS. In a column, no value needs a test for being missing.
    """

    features: Ints  # (columns,): the feature that it reads
    flags: Ints  # (columns,)
    codes: dict[int, Ints]  # by column with LEVELS: the sorted codes that its feature's splits list


def recoded(recoding: Recoding, features: Floats) -> Floats:
    """(columns, rows): `features` (features, rows), in the form that the tree kernels read.

    A missing value becomes −inf to go left, or NaN, which fails every `<=`, to go right.
    """
    columns = np.ascontiguousarray(features[recoding.features], dtype=float)
    for column, codes in recoding.codes.items():
        columns[column] = _positions_among(codes, columns[column])

    holds_numbers = (recoding.flags & LEVELS) == 0
    zero_is_missing = holds_numbers & ((recoding.flags & ZERO_IS_MISSING) != 0)
    if zero_is_missing.any():
        columns[(columns == 0) & zero_is_missing[:, None]] = np.nan
    is_missing = np.isnan(columns)
    if is_missing.any():
        missing_goes_left = (recoding.flags & MISSING_LEFT) != 0
        columns[is_missing & missing_goes_left[:, None]] = -np.inf
    return columns


def _positions_among(listed_codes: Ints, values: Floats) -> Ints:
    """The position of each value among the sorted codes that a category's splits list.

    With n listed codes, any other code becomes n, and a missing value n + 1.
    """
    codes = np.trunc(values)
    # The NaN at the end is a place to land for the codes past the last, and equals none of them.
    listed = np.append(listed_codes, np.nan)
    positions = np.searchsorted(listed, codes)
    is_listed = listed[positions] == codes
    return np.where(is_listed, positions, len(listed_codes) + np.isnan(values))


def recoded_batches(recoding: Recoding, bg: Floats, fg: Floats) -> Iterator[tuple[slice, Floats]]:
    """Recode `bg` and `fg`, both (features, units), a batch of units at a time.

    Yields which units a batch holds, and their rows side by side, as (units, 2 × columns): each
    column's background value, and then its foreground value.
    """
    column_count = len(recoding.features)
    unit_count = bg.shape[1]
    step = max(_FEWEST_UNITS, _CELLS_PER_BATCH // max(1, column_count))
    for first in range(0, unit_count, step):
        units = slice(first, min(first + step, unit_count))
        batch = np.empty((units.stop - first, 2 * column_count))
        batch[:, ::2] = recoded(recoding, bg[:, units]).T
        batch[:, 1::2] = recoded(recoding, fg[:, units]).T
        yield units, batch
