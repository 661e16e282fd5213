"""Draw orders in which to switch the inputs, and value the margins along them.

The slab of a unit with k inputs is a run of tiles, each small enough for the first cache. A tile
has k + 1 rows, and row t holds the values after t inputs have switched. Its columns are some
permutations, and then their reverses in the same order. Cells are numbered row after row.

`ranked` (units, ranks) gives the player of each rank, and permutations are of ranks.
"""

from functools import lru_cache
from math import ceil

import numpy as np
from numba import int64, uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.compiling import compiled
from unitdelta.solvers.headed.slabs import Slabs
from unitdelta.solvers.polynomials import FORBIDDEN, NEEDED, Polynomials

_WIDEST_TILE = 64  # permutations, the reverses included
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
    tiles = ceil(2 * pairs / _WIDEST_TILE)
    return orders.reshape(variants, tiles, -1, inputs)


@compiled
def fill_margins(
    polynomials: Polynomials,
    ranked: Ints,
    slabs: Slabs,
    orders: Ints,
    variants: Ints,
    cells: Floats,
    switch_cells: Ints,
) -> None:
    """Write each margin's value along each permutation to `cells` (margins, cells).

    `ranked[unit, r]` is the player that is the unit's input of rank r. `orders` are permutations of
    the ranks, from `draw_orders`, and `variants` (all units,) says which of them a unit takes.

    A unit's cells are cut into tiles. For k inputs a tile has k + 1 rows, stored one after another,
    and row t holds the values after t inputs have switched. Its columns are some permutations, and
    then their reverses. `switch_cells` (cells,) gets each tile's `_find_switch_cells`.

    Along a permutation, a term comes on when the last player that it needs switches, and goes off
    with the first that it forbids. A tile first collects those steps, and then sums down its rows.
    """
    constant, linear, margin_of_forest, bounds, coefficients, sizes, members = polynomials
    units, input_counts, starts = slabs
    width = uint64(2) * uint64(orders.shape[2])
    rank_of = np.zeros(linear.shape[2], np.uint64)  # by player
    comes_on = np.empty(width, np.uint32)  # by column: the cell, for the term in hand
    goes_off = np.empty(width, np.uint32)
    for number, unit in enumerate(units):
        k = input_counts[number]
        tile_size = (k + 1) * int64(width)
        rank_of[:] = k  # a spare row, for players whose terms all cancelled
        for rank in range(k):
            rank_of[ranked[unit, rank]] = rank
        for tile, tile_orders in enumerate(orders[variants[unit]]):
            first = starts[number] + tile * tile_size
            switch_cell = switch_cells[first : first + tile_size].reshape(k + 1, -1)
            _find_switch_cells(tile_orders, switch_cell)
            for margin in range(len(linear)):
                steps = cells[margin, first:]
                for column in range(width):
                    steps[column] = constant[margin, unit]
                for rank in range(k):
                    step = linear[margin, unit, ranked[unit, rank]]
                    for column in range(width):
                        steps[switch_cell[rank, column]] = step

                for forest in range(len(bounds)):
                    if margin_of_forest[forest] != margin:
                        continue
                    for term in range(bounds[forest, unit], bounds[forest, unit + 1]):
                        needed_count = sizes[term, NEEDED]
                        coefficient = coefficients[term]
                        # Within a column, a later cell is a later switch, so the term comes on in
                        # the largest cell of its needed players. Start with the first and the last
                        # of them, which may be the same, and then take in those between.
                        one = rank_of[members[term, 0]]
                        other = rank_of[members[term, needed_count - 1]]
                        for column in range(width):
                            comes_on[column] = max(
                                switch_cell[one, column], switch_cell[other, column]
                            )
                        for member in range(1, needed_count - 1):
                            other = rank_of[members[term, member]]
                            for column in range(width):
                                comes_on[column] = max(comes_on[column], switch_cell[other, column])
                        for column in range(width):
                            steps[comes_on[column]] += coefficient

                        if not sizes[term, FORBIDDEN]:
                            continue
                        goes_off[:] = tile_size
                        for member in range(needed_count, needed_count + sizes[term, FORBIDDEN]):
                            other = rank_of[members[term, member]]
                            for column in range(width):
                                goes_off[column] = min(goes_off[column], switch_cell[other, column])
                        for column in range(width):  # if it never comes on, the two steps cancel
                            steps[max(comes_on[column], goes_off[column])] -= coefficient

                for row in range(uint64(k)):
                    this_row = row * width
                    next_row = this_row + width
                    for column in range(width):
                        steps[next_row + column] += steps[this_row + column]


@compiled
def _find_switch_cells(orders: Ints, switch_cell: Ints) -> None:
    """Fill `switch_cell` (k + 1, columns) with the cell in which each of k inputs switches.

    The cells are those of a table with a column for each of `orders` (pairs, all inputs), and then
    one for each reverse. The t-th input of a column switches in row t, at cell t × columns +
    column.

    `orders` name inputs by rank. This unit has only the ranks below k, and the others are skipped.
    `switch_cell[k]` is a spare, for players without a rank, and points to an order's first switch.
    """
    k = uint64(len(switch_cell) - 1)
    pairs = uint64(len(orders))
    width = uint64(switch_cell.shape[1])
    for column in range(pairs):
        cell = column
        for position in range(uint64(orders.shape[1])):
            rank = uint64(orders[column, position])
            # A skipped rank does not move down a row, and is written to the spare.
            cell += width * uint64(rank < k)
            switch_cell[min(rank, k), column] = cell
    for column in range(pairs):
        switch_cell[k, column] = width + column

    # A switch in row t of a permutation is in row k + 1 − t of its reverse.
    tile_size = (k + uint64(1)) * width
    for rank in range(k + uint64(1)):
        for column in range(pairs):
            row_start = switch_cell[rank, column] - column
            switch_cell[rank, pairs + column] = tile_size - row_start + pairs + column
