"""Exact Shapley values behind a head, from the margins on every subset of a unit's inputs.

A unit with k inputs has a slab of 2^k cells. Bit r of a cell's number says whether the input of
rank r is at foreground. `ranked` (units, ranks) gives the player of each rank.
"""

from functools import lru_cache
from math import comb

import numpy as np
from numba import uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.bits import count_bits
from unitdelta.solvers.compiling import compiled, compiled_summing
from unitdelta.solvers.game import MECHANISM
from unitdelta.solvers.headed.slabs import Slabs
from unitdelta.solvers.polynomials import FORBIDDEN, NEEDED, Polynomials, Terms


def margins_on_subsets(polynomials: Polynomials, ranked: Ints, slabs: Slabs) -> Floats:
    """(margins, cells): each margin's value on every subset of each unit's inputs.

    `ranked[unit, r]` is the player that is the unit's input of rank r. A unit with k inputs has a
    run of 2^k cells, its slab. Bit r of a cell's number in the slab is set if the input of rank r
    is at foreground: cell 0b101 has ranks 0 and 2.

    A polynomial's value on a set is the sum of the coefficients of the monomials inside it. So each
    coefficient goes to its monomial's cell, and then each cell is added to its supersets.
    """
    constant, linear, margin_of_forest, bounds, coefficients, sizes, members = polynomials
    cells = np.zeros((len(linear), slabs.starts[-1]))
    bit_of = np.empty(linear.shape[2], np.int64)
    for margin, margin_cells in enumerate(cells):
        forests = np.flatnonzero(margin_of_forest == margin)
        for forest in forests:
            terms = Terms(bounds[forest], coefficients, sizes, members)
            _place_terms(terms, ranked, slabs, bit_of, margin_cells)
        has_terms = len(forests) > 0
        _add_up(constant[margin], linear[margin], ranked, slabs, has_terms, margin_cells)
    return cells


@compiled
def _place_terms(terms: Terms, ranked: Ints, slabs: Slabs, bit_of: Ints, cells: Floats) -> None:
    """Add the coefficient of each monomial of a forest to its cell. `bit_of` is scratch."""
    bounds, coefficients, sizes, members = terms
    units, input_counts, starts = slabs
    for number in range(len(units)):
        unit = units[number]
        for rank in range(input_counts[number]):
            bit_of[ranked[unit, rank]] = 1 << rank
        for term in range(bounds[unit], bounds[unit + 1]):
            needed_count = sizes[term, NEEDED]
            needed = 0
            forbidden = 0
            for member in range(needed_count + sizes[term, FORBIDDEN]):
                bit = bit_of[members[term, member]]
                needed |= bit * (member < needed_count)
                forbidden |= bit * (member >= needed_count)
            # The term is its coefficient × ∏ z over the players that it needs at foreground
            # × ∏ (1 − z) over those that it forbids. Multiplied out, that has a monomial for each
            # subset of the forbidden, negative if the subset's size is odd.
            subset = forbidden
            while True:
                sign = 1 - 2 * (count_bits(subset) & 1)
                cells[starts[number] + (needed | subset)] += coefficients[term] * sign
                if not subset:
                    break
                subset = (subset - 1) & forbidden  # the next smaller subset


@compiled
def _add_up(
    constant: Floats, linear: Floats, ranked: Ints, slabs: Slabs, has_terms: bool, cells: Floats
) -> None:
    """Complete one margin's `cells`, which hold the coefficients of its terms if it has any."""
    units, input_counts, starts = slabs
    for number in range(len(units)):
        unit = units[number]
        start = uint64(starts[number])
        end = uint64(starts[number + 1])
        cells[start] = constant[unit]
        for rank in range(input_counts[number]):
            rank_bit = uint64(1 << rank)
            step = linear[unit, ranked[unit, rank]]
            if has_terms:  # add each set without this input to the same set with it
                for first in range(start, end, rank_bit + rank_bit):
                    for without in range(first, first + rank_bit):
                        cells[without + rank_bit] += cells[without]
                # The step belongs to this input's own monomial. So it has reached the sets that add
                # lower ranks to that, and the higher ranks will carry it on.
                for with_input in range(start + rank_bit, start + rank_bit + rank_bit):
                    cells[with_input] += step
            else:  # the cells with an input are the cells that are done so far, plus its step
                for without in range(start, start + rank_bit):
                    cells[without + rank_bit] = cells[without] + step


def divide_change(
    ranked: Ints,
    slabs: Slabs,
    old_outputs: Floats,
    new_outputs: Floats,
    mechanism_moves: bool,
    contributions: Floats,
) -> None:
    """Write the batch's Shapley values to `contributions` (players, all units).

    `ranked[unit, r]` is the player that is the unit's input of rank r. The outputs, both (cells,),
    are the background and the foreground model's. A unit with k inputs has a run of 2^k cells in
    them, its slab, with one for each subset of its inputs. Bit r of a cell's number in the slab is
    set if the input of rank r is at foreground: cell 0b101 has ranks 0 and 2.

    If the mechanism moves, a subset makes two coalitions: one without it, which is worth the old
    output, and one with it, which is a player larger and worth the new output. With v(S) the worth
    of coalition S, and w(s) the chance that exactly s given others come before a player,

        φ_i = Σ_{S ∋ i} (w(|S| − 1) + w(|S|)) · v(S) − Σ_S w(|S|) · v(S)

    The second sum is the same for all inputs. The first takes the cells that have input i's bit.
    """
    most_inputs = int(slabs.input_counts.max())
    chances = _chances_of_coming_next(most_inputs + 1)
    first_summands = np.empty(1 << most_inputs)
    _divide_slabs(
        ranked,
        slabs,
        old_outputs,
        new_outputs,
        mechanism_moves,
        chances,
        first_summands,
        contributions,
    )


@lru_cache
def _chances_of_coming_next(most_players: int) -> Floats:
    """w(s) among n players, at [n, s + 1] and with zeros on either side.

    That is the chance that exactly s given others come before a player.
    """
    chances = np.zeros((most_players + 1, most_players + 3))
    for players in range(1, most_players + 1):
        for others in range(players):
            chances[players, others + 1] = 1 / (players * comb(players - 1, others))
    return chances


@compiled_summing
def _divide_slabs(
    ranked: Ints,
    slabs: Slabs,
    old: Floats,
    new: Floats,
    mechanism_moves: bool,
    chances: Floats,
    first_summands: Floats,
    contributions: Floats,
) -> None:
    """The loops of `divide_change`. `first_summands` (subsets,) is scratch."""
    units, input_counts, starts = slabs
    for number in range(len(units)):
        unit = units[number]
        k = input_counts[number]
        start = uint64(starts[number])
        weights = chances[k + mechanism_moves]
        # Measured from the start, a large constant in the output costs no precision.
        origin = old[start]
        second_sum = 0.0
        mechanism = 0.0
        for subset in range(uint64(1 << k)):
            cell = start + subset
            size = count_bits(subset)
            old_value = old[cell] - origin
            new_value = (new[cell] - origin) * mechanism_moves
            w_below = weights[size]  # w(size − 1)
            w_at = weights[size + uint64(1)]  # w(size)
            w_above = weights[size + uint64(2)]  # w(size + 1)
            first_summands[subset] = (w_below + w_at) * old_value + (w_at + w_above) * new_value
            second_sum += w_at * old_value + w_above * new_value
            mechanism += w_at * (new[cell] - old[cell])
        contributions[MECHANISM, unit] = mechanism

        # The highest rank has the top bit, so its cells are the upper half. Adding that half onto
        # the lower one drops the bit, and leaves the next rank with the top bit of what remains.
        for rank in range(k - 1, -1, -1):
            rank_bit = uint64(1 << rank)
            first_sum = 0.0
            for subset in range(rank_bit):
                with_input = first_summands[rank_bit + subset]
                first_sum += with_input
                first_summands[subset] += with_input
            contributions[ranked[unit, rank], unit] = first_sum - second_sum
