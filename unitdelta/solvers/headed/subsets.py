"""Exact Shapley values behind a head, from the margins on every subset of a unit's inputs.

A unit with k inputs has a slab of 2^k cells. Bit r of a cell's number says whether the input of
rank r is at foreground. `ranked` (units, ranks) gives the player of each rank.
"""

import numpy as np
from numba import uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.bits import count_bits
from unitdelta.solvers.compiling import compiled, compiled_summing
from unitdelta.solvers.game import MECHANISM
from unitdelta.solvers.headed.slabs import Slabs
from unitdelta.solvers.polynomials import FORBIDDEN, NEEDED, Polynomials


@compiled
def fill_margins(polynomials: Polynomials, ranked: Ints, slabs: Slabs, cells: Floats) -> None:
    """Write each margin's value on every subset of each unit's inputs to `cells` (margins, cells).

    `ranked[unit, r]` is the player that is the unit's input of rank r. A unit with k inputs has a
    run of 2^k cells, its slab. Bit r of a cell's number in the slab is set if the input of rank r
    is at foreground: cell 0b101 has ranks 0 and 2.

    A polynomial's value on a set is the sum of the coefficients of the monomials inside it. So each
    coefficient goes to its monomial's cell, and then each cell is added to its supersets.
    """
    constant, linear, margin_of_forest, bounds, coefficients, sizes, members = polynomials
    units, input_counts, starts = slabs
    bit_of = np.zeros(linear.shape[2], np.int64)  # by player
    for number, unit in enumerate(units):
        k = input_counts[number]
        bit_of[:] = 0
        for rank in range(k):
            bit_of[ranked[unit, rank]] = 1 << rank
        for margin in range(len(linear)):
            slab = cells[margin, starts[number] : starts[number + 1]]
            slab[0] = constant[margin, unit]
            has_trees = (margin_of_forest == margin).any()
            if not has_trees:
                # The margin is linear, which allows a shortcut: the cells with an input are the
                # cells that are done so far, plus that input's step.
                for rank in range(k):
                    step = linear[margin, unit, ranked[unit, rank]]
                    with_input = slab[1 << rank :]
                    for subset in range(1 << rank):
                        with_input[subset] = slab[subset] + step
                continue

            slab[1:] = 0
            for rank in range(k):
                slab[1 << rank] = linear[margin, unit, ranked[unit, rank]]
            for forest in np.flatnonzero(margin_of_forest == margin):
                for term in range(bounds[forest, unit], bounds[forest, unit + 1]):
                    needed_count = sizes[term, NEEDED]
                    needed = 0
                    forbidden = 0
                    for member in range(needed_count + sizes[term, FORBIDDEN]):
                        bit = bit_of[members[term, member]]
                        needed |= bit * (member < needed_count)
                        forbidden |= bit * (member >= needed_count)
                    # The term is its coefficient × ∏ z over the players that it needs at foreground
                    # × ∏ (1 − z) over those that it forbids. Multiplied out, that has a monomial
                    # for each subset of the forbidden, negative if the subset's size is odd.
                    subset = forbidden
                    while True:
                        sign = 1 - 2 * (count_bits(subset) & 1)
                        slab[needed | subset] += coefficients[term] * sign
                        if not subset:
                            break
                        subset = (subset - 1) & forbidden  # the next smaller subset

            for rank in range(k):  # add each set without this input to the same set with it
                rank_bit = uint64(1 << rank)
                for first in range(uint64(0), uint64(1 << k), uint64(2) * rank_bit):
                    for without in range(first, first + rank_bit):
                        slab[without + rank_bit] += slab[without]


@compiled_summing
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
    units, input_counts, starts = slabs
    first_summands = np.empty(1 << input_counts.max())  # by subset
    weights = np.zeros(input_counts.max() + 4)  # [s + 1] is w(s), with zeros on either side
    for number, unit in enumerate(units):
        k = input_counts[number]
        slab = slice(starts[number], starts[number + 1])
        old = old_outputs[slab]
        new = new_outputs[slab]
        players = k + mechanism_moves
        weights[:] = 0
        weights[1] = 1 / max(players, 1)
        for others in range(1, players):
            weights[others + 1] = weights[others] * others / (players - others)

        second_sum = 0.0
        mechanism = 0.0
        for subset in range(len(old)):
            size = uint64(count_bits(subset))
            # Measured from the start, a large constant in the output costs no precision.
            old_value = old[subset] - old[0]
            new_value = (new[subset] - old[0]) * mechanism_moves
            w_below = weights[size]  # w(size − 1)
            w_at = weights[size + uint64(1)]  # w(size)
            w_above = weights[size + uint64(2)]  # w(size + 1)
            first_summands[subset] = (w_below + w_at) * old_value + (w_at + w_above) * new_value
            second_sum += w_at * old_value + w_above * new_value
            mechanism += w_at * (new[subset] - old[subset])
        contributions[MECHANISM, unit] = mechanism

        # The highest rank has the top bit, so its cells are the upper half. Adding that half onto
        # the lower one drops the bit, and leaves the next rank with the top bit of what remains.
        for rank in range(k - 1, -1, -1):
            with_input = first_summands[1 << rank :]
            first_sum = 0.0
            for subset in range(1 << rank):
                first_sum += with_input[subset]
                first_summands[subset] += with_input[subset]
            contributions[ranked[unit, rank], unit] = first_sum - second_sum
