"""Shapley values by enumerating every coalition of the players that moved (the paper's Eq. 10)."""

from functools import lru_cache
from math import comb

import numpy as np

from unitdelta.arrays import Bools, Floats
from unitdelta.solvers.blackbox.unit_batches import BatchSolution, UnitBatch

_BLOCK_BITS = 14  # a block has at most 2 to this power coalitions, which bounds the memory


def enumerate_batch(batch: UnitBatch) -> BatchSolution:
    """Exact Shapley values, from the values of all coalitions, a block of them at a time.

        φ_i = Σ_S v(S) · (w(|S| − 1) if i ∈ S else −w(|S|))

    Here w(s) is the chance that, in a random order, exactly s given others come before a player.
    """
    contributions = np.zeros((batch.places, len(batch.units)))
    blocks = 2 ** max(0, batch.places - _BLOCK_BITS)
    for block in range(blocks):
        design, weights = _weighted_coalitions(batch.places, block)
        values = batch.values(design)
        if block == 0:
            start = values[:, 0]  # the empty coalition
        # Measured from the start, a large constant in the output costs no precision.
        changes = values - start[:, None]
        contributions += weights @ changes.T
    end = values[:, -1]  # the full coalition
    return BatchSolution(contributions, start, end)


@lru_cache(maxsize=16)
def _weighted_coalitions(players: int, block: int) -> tuple[Bools, Floats]:
    """One block's coalitions, and each one's weight for each player. Both (players, coalitions).

    Coalitions are numbered so that the bits of the number say which players are members, and a
    block is a run of those numbers. A player's Shapley value is Σ weight × the coalition's value.
    The weight is w(size − 1) for a member and −w(size) for any other player, where w(s) is the
    chance that, in a random order, exactly s given others come before a player.
    """
    width = 2 ** min(players, _BLOCK_BITS)
    numbers = np.arange(block * width, (block + 1) * width, dtype=np.uint32)
    player_bits = np.uint32(1) << np.arange(players, dtype=np.uint32)
    is_member = (numbers & player_bits[:, None]) > 0

    weight_of_joining = np.zeros(players + 1)  # by the number of others; nobody joins the full set
    for others in range(players):
        weight_of_joining[others] = 1 / (players * comb(players - 1, others))
    sizes = is_member.sum(axis=0)
    weights = np.where(is_member, weight_of_joining[sizes - 1], -weight_of_joining[sizes])
    return is_member, weights
