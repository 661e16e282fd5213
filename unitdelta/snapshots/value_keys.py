"""Give keys to rows that have no ids, from their values, so that the rows' order plays no role."""

import numpy as np
import pandas as pd

from unitdelta.arrays import Ints

_BLOCK_ROWS = 2**15  # few enough for their hashes to stay in the processor's cache
_GAP_BITS = np.uint64(2**64 - 1)  # what stands for a missing value


def keys_from_values(frame: pd.DataFrame, segments: pd.DataFrame, id_space: int) -> Ints:
    """Give each row a pseudo-random key, from its values, its segment and its snapshot.

    `id_space` is the snapshot's position in the run. Equal rows are numbered, so that they get
    different keys and a bootstrap draws each on its own. It makes no difference which of them gets
    which number, but they all have to be in one partition.
    """
    hashes = hash_values(frame, segments)
    _mix_in(hashes, np.uint64(id_space))
    _mix_in(hashes, _copy_numbers(hashes))
    return hashes


def hash_values(*frames: pd.DataFrame) -> Ints:
    """Give each row of frames that run in step a pseudo-random number, the same for equal rows."""
    hashes = np.zeros(len(frames[0]), dtype=np.uint64)
    for frame in frames:
        for _, column in frame.items():
            bits = _bits_of(column)
            # Blocks are faster than whole columns, since they stay in the processor's cache.
            for start in range(0, len(hashes), _BLOCK_ROWS):
                block = slice(start, start + _BLOCK_ROWS)
                _mix_in(hashes[block], bits[block])
    return hashes


def _bits_of(column: pd.Series) -> Ints:
    """Give each cell 64 bits, which are the same for the same value."""
    if column.dtype in (np.float64, np.int64):
        bits = column.to_numpy().view(np.uint64)
    else:
        bits = pd.util.hash_pandas_object(column, index=False).to_numpy()
    if column.hasnans:  # a NaN has many bit patterns, and a cluster's files do not keep them
        return np.where(column.isna(), _GAP_BITS, bits)
    return bits


def _mix_in(hashes: Ints, bits: Ints | np.uint64) -> None:
    """Make the hashes depend on these bits too, in place."""
    hashes[:] = pd.util.hash_array(hashes + bits)


def _copy_numbers(hashes: Ints) -> Ints:
    """Count, for each hash, the equal ones before it."""
    # Usually no two are equal, and sorting shows that far more cheaply than grouping does.
    in_order = np.sort(hashes)
    if (in_order[1:] != in_order[:-1]).all():
        return np.zeros_like(hashes)
    copies = pd.Series(hashes).groupby(hashes, sort=False)
    return copies.cumcount().to_numpy(np.uint64)
