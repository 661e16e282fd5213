"""Draw evenly spread orders in which to switch the inputs."""

from functools import lru_cache
from math import ceil

import numpy as np

from unitdelta.arrays import Ints
from unitdelta.solvers.headed.lanes import LANES

WIDEST_TILE = LANES  # permutations, the reverses included; tiles.py gives each a lane
_SOBOL_BITS = 30
_RANKS_IN_ALL_VARIANTS = 2**19
_FEWEST_VARIANTS = 4
_MOST_VARIANTS = 1024


def round_up_count(permutations: float) -> int:
    """The first of 4, 6, 8, 12, 16, 24, ... that is at least this many permutations.

    These divide evenly into the groups (tiles) in which permutations are valued. And the Sobol
    points from which they are drawn are most even in large powers of two.
    """
    power_of_two = 4
    while True:
        for count in (power_of_two, power_of_two * 3 // 2):
            if count >= permutations:
                return count
        power_of_two *= 2


@lru_cache(maxsize=8)
def draw_orders(inputs: int, pairs: int, seed: int) -> Ints:
    """(variants, tiles, pairs in a tile, inputs): evenly spread permutations of range(inputs).

    Each stands for a pair, itself and its reverse, and is the order of a Sobol point's coordinates.
    A variant is a whole set of `pairs` of them, and a unit uses one variant. Each has its own
    random shift of the points, so that units' errors cancel in totals. A tile is a group of
    permutations that is small enough to be valued within the processor's first cache.
    """
    from scipy.stats import qmc

    power_of_two = 1 << (pairs - 1).bit_length()
    points = qmc.Sobol(inputs, scramble=False, bits=_SOBOL_BITS).random(power_of_two)
    digits = (points[:pairs] * 2**_SOBOL_BITS).astype(np.int64)
    affordable = _RANKS_IN_ALL_VARIANTS // (pairs * inputs)
    variants = int(np.clip(affordable, _FEWEST_VARIANTS, _MOST_VARIANTS))
    shifts = np.random.default_rng(seed).integers(2**_SOBOL_BITS, size=(variants, 1, inputs))
    orders = np.argsort(digits ^ shifts, axis=2).astype(np.int16)
    tiles = ceil(2 * pairs / WIDEST_TILE)
    return orders.reshape(variants, tiles, -1, inputs)
