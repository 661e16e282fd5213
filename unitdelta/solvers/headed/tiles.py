"""Value the margins along permutations.

The slab of a unit with k inputs is a run of tiles, each small enough for the first cache. A tile
has k + 1 rows, and row t holds the values after t inputs have switched. Its columns are some
permutations, and then their reverses in the same order. Cells are numbered row after row.

An input's *turn* in a column is the row in which it switches, and its *step* is the change that
this makes in a margin. A tile first finds each input's step in each column, and then sums the steps
down its rows.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.bits import ONE, ZERO, Word
from unitdelta.solvers.compiling import compiled, compiled_inner
from unitdelta.solvers.headed import lanes
from unitdelta.solvers.headed.lanes import LANES
from unitdelta.solvers.headed.slabs import Slabs
from unitdelta.solvers.polynomials import FORBIDDEN, NEEDED, Polynomials, sum_by_margin

_LANES_PER_RANK = np.uint64(LANES)  # one for each column of the widest tile

# Single precision halves the time that terms take, and rounds far below the error of sampling. But
# a larger coefficient than this would round away the small steps that a sigmoid still responds to.
_LARGEST_IN_SINGLE_PRECISION = 1e3


class _Scratch(NamedTuple):
    """Arrays for the unit in hand."""

    rank_of: Ints  # (players,)
    turns: Ints  # by rank and column
    term_steps: Floats  # likewise: what the terms add to that input's step


class TileFiller:
    """Values a block's margins along permutations, for one batch of its units after another."""

    def __init__(
        self, polynomials: Polynomials, ranked: Ints, orders: Ints, variants: Ints
    ) -> None:
        """`ranked[unit, r]` is the player that is the unit's input of rank r.

        `orders` are permutations of the ranks, from `draw_orders`, and `variants` (units,) says
        which of them a unit takes.
        """
        self._polynomials = polynomials
        self._ranked = ranked
        self._orders = orders
        self._variants = variants
        self._at_end = _margins_at_end(polynomials)
        players = ranked.shape[1]
        largest = np.abs(polynomials.coefficients).max(initial=0)
        precision = np.float32 if largest <= _LARGEST_IN_SINGLE_PRECISION else np.float64
        self._scratch = _Scratch(
            rank_of=np.empty(players, np.uint64),
            turns=lanes.padded_zeros(players * LANES, np.uint16),
            term_steps=lanes.padded_zeros(players * LANES, precision),
        )

    def fill(self, slabs: Slabs) -> tuple[Floats, Ints]:
        """A batch's margins (margins, cells), and the cell in which each input switches (cells,).

        The second array has the shape of the tiles, with a row for each rank. Its cells count from
        the start of their tile.
        """
        cell_count = slabs.starts[-1]
        switch_cells = np.empty(cell_count, np.uint32)
        margins = np.empty((len(self._at_end), cell_count))
        _fill_tiles(
            self._polynomials,
            self._at_end,
            self._ranked,
            slabs,
            self._orders,
            self._variants,
            self._scratch,
            switch_cells,
            margins,
        )
        return margins, switch_cells


def _margins_at_end(polynomials: Polynomials) -> Floats:
    """(margins, units): the margins with every input at foreground."""
    is_on = polynomials.sizes[:, FORBIDDEN] == 0
    of_terms = sum_by_margin(polynomials, polynomials.coefficients * is_on)
    return polynomials.constant + polynomials.linear.sum(axis=2) + of_terms


@compiled
def _fill_tiles(
    polynomials: Polynomials,
    at_end: Floats,
    ranked: Ints,
    slabs: Slabs,
    orders: Ints,
    variants: Ints,
    scratch: _Scratch,
    switch_cells: Ints,
    margins: Floats,
) -> None:
    """Write a batch's `switch_cells` and `margins`. `TileFiller` explains the arguments."""
    constant, linear, margin_of_forest, bounds, coefficients, sizes, members = polynomials
    units, input_counts, starts = slabs
    rank_of, turns, term_steps = scratch
    width = uint64(2 * orders.shape[2])
    for number in range(len(units)):
        unit = units[number]
        k = uint64(input_counts[number])
        for rank in range(k):
            rank_of[ranked[unit, rank]] = rank
        for tile in range(orders.shape[1]):
            tile_start = uint64(starts[number]) + uint64(tile) * (k + ONE) * width
            switch_cell = switch_cells[tile_start:]
            _find_turns(orders[variants[unit], tile], k, turns, switch_cell)
            for margin in range(len(linear)):
                for forest in range(len(bounds)):
                    if margin_of_forest[forest] == margin:
                        terms = (uint64(bounds[forest, unit]), uint64(bounds[forest, unit + 1]))
                        _add_terms(terms, coefficients, sizes, members, scratch)

                cells = margins[margin][tile_start:]
                for rank in range(k):
                    linear_step = linear[margin, unit, ranked[unit, rank]]
                    _place_steps(linear_step, term_steps, rank, width, switch_cell, cells)
                _sum_down(constant[margin, unit], at_end[margin, unit], k, width, cells)


@compiled_inner
def _find_turns(orders: Ints, k: Word, turns: Ints, switch_cell: Ints) -> None:
    """Find when each of k inputs switches in a tile, as its turn and as its cell.

    The tile has a column for each of `orders` (pairs, all inputs), and then one for each reverse.
    `turns` and `switch_cell` both go by rank and column. `orders` name inputs by rank. This unit
    has only the ranks below k, and the others are skipped.
    """
    pairs = uint64(len(orders))
    width = pairs + pairs
    for column in range(pairs):
        turn = ZERO
        for position in range(uint64(orders.shape[1])):
            # A skipped rank takes no turn. What is written for it is never read.
            rank = uint64(orders[column, position])
            turn += uint64(rank < k)
            turns[rank * _LANES_PER_RANK + column] = turn

    for rank in range(k):
        first_lane = rank * _LANES_PER_RANK
        for column in range(pairs):  # the reverses
            turns[first_lane + pairs + column] = k + ONE - turns[first_lane + column]
        for column in range(width):
            switch_cell[rank * width + column] = turns[first_lane + column] * width + column


@compiled_inner
def _add_terms(
    terms: tuple[Word, Word], coefficients: Floats, sizes: Ints, members: Ints, scratch: _Scratch
) -> None:
    """Add the steps that a range of `terms` makes in a tile to the scratch's `term_steps`.

    A term comes on when the last player that it needs switches, and goes off with the first that it
    forbids.
    """
    rank_of, turns, term_steps = scratch
    for term in range(terms[0], terms[1]):
        coefficient = coefficients[term]
        needed_count = uint64(sizes[term, NEEDED])
        member_count = needed_count + uint64(sizes[term, FORBIDDEN])

        place = rank_of[uint64(members[term, 0])] * _LANES_PER_RANK
        comes_on = lanes.load(turns, place)
        for member in range(ONE, needed_count):
            place = rank_of[uint64(members[term, member])] * _LANES_PER_RANK
            comes_on = lanes.larger(comes_on, lanes.load(turns, place))
        for member in range(needed_count):
            place = rank_of[uint64(members[term, member])] * _LANES_PER_RANK
            switches = lanes.load(turns, place)
            lanes.add_where_equal(term_steps, place, coefficient, switches, comes_on)
        if member_count == needed_count:
            continue

        place = rank_of[uint64(members[term, needed_count])] * _LANES_PER_RANK
        goes_off = lanes.load(turns, place)
        for member in range(needed_count + ONE, member_count):
            place = rank_of[uint64(members[term, member])] * _LANES_PER_RANK
            goes_off = lanes.smaller(goes_off, lanes.load(turns, place))
        goes_off = lanes.larger(goes_off, comes_on)  # if it never comes on, the two steps cancel
        for member in range(member_count):
            place = rank_of[uint64(members[term, member])] * _LANES_PER_RANK
            switches = lanes.load(turns, place)
            lanes.add_where_equal(term_steps, place, -coefficient, switches, goes_off)


@compiled_inner
def _place_steps(
    linear_step: float,
    term_steps: Floats,
    rank: Word,
    width: Word,
    switch_cell: Ints,
    cells: Floats,
) -> None:
    """Write one input's steps to the `cells` where it switches, and clear its `term_steps`."""
    first_step = rank * _LANES_PER_RANK
    for column in range(width):
        cells[switch_cell[rank * width + column]] = linear_step + term_steps[first_step + column]
    for column in range(_LANES_PER_RANK):
        term_steps[first_step + column] = 0


@compiled_inner
def _sum_down(at_start: float, at_end: float, k: Word, width: Word, cells: Floats) -> None:
    """Turn the steps in rows 1 to k of a tile's `cells` into the margin's values.

    The last row is given, so that a unit's output at the end has no rounding of single precision.
    """
    last_row = k * width
    for column in range(width):
        cells[column] = at_start
        cells[last_row + column] = at_end
    for cell in range(width, last_row):
        cells[cell] += cells[cell - width]
