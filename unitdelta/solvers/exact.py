"""Shapley values by enumerating every coalition of the players that moved (Eq. 10)."""

from functools import lru_cache
from math import comb

import numpy as np

from unitdelta.arrays import Bools, Floats
from unitdelta.solvers.game import Shares, UnitBatch

_BLOCK_BITS = 14


def enumerate_batch(batch: UnitBatch) -> Shares:
    """φ_i = Σ_S v(S) · (w(|S| − 1) if i ∈ S else −w(|S|)), streamed in blocks of coalitions."""
    size = len(batch.moved)
    contributions = np.zeros((size, len(batch.units)))
    for block in range(2 ** max(0, size - _BLOCK_BITS)):
        design, weights = _block(size, block)
        values = batch.values(design)
        if block == 0:
            start = values[:, 0]
        # Measured from the start, a large constant in the output costs no precision.
        contributions += weights @ (values - start[:, None]).T
    return Shares(batch.moved, contributions, start, values[:, -1])


@lru_cache(maxsize=16)
def _block(size: int, block: int) -> tuple[Bools, Floats]:
    """The block's coalitions and each one's weight for each player, both (size, coalitions)."""
    width = 2 ** min(size, _BLOCK_BITS)
    codes = np.arange(block * width, (block + 1) * width, dtype=np.uint32)
    design = (codes & (np.uint32(1) << np.arange(size, dtype=np.uint32))[:, None]) > 0
    by_size = np.array([1 / (size * comb(size - 1, others)) for others in range(size)] + [0.0])
    members = design.sum(axis=0)
    return design, np.where(design, by_size[members - 1], -by_size[members])
