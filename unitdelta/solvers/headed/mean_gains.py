"""Estimate Shapley values behind a head, as each player's mean gain along permutations.

permutations.py explains the tiles. The mechanism has no place in a permutation of k inputs, since
its k + 1 possible places are averaged exactly. It has switched before the input in row t with
chance t / (k + 1), and its own gain is the mean gap between the two models down a column.

An input's gain in the output is nearly its step in a margin times a slope that depends on the row.
That product is the control variate: it is taken from each gain, and its mean over all permutations,
which the polynomial gives exactly, is added back. Only the head's curvature is left to sample.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.compiling import compiled, compiled_summing, inlined
from unitdelta.solvers.game import MECHANISM
from unitdelta.solvers.headed.slabs import Slabs
from unitdelta.solvers.polynomials import FORBIDDEN, NEEDED, Polynomials

# The first axis of a unit's `fits` of gains to steps, which go by margin and row.
_GAIN_TIMES_STEP = 0  # summed over the tiles so far
_STEP_SQUARED = 1  # likewise
_MEAN_SLOPE = 2  # over the tiles

# The first axis of a unit's `moments`, which go by rank. They are of a pair's total gain, measured
# from that of the first pair, which keeps the variance precise.
_ORIGIN = 0
_SUM = 1
_SUM_OF_SQUARES = 2


class Tiles(NamedTuple):
    """A batch's values along its permutations.

    A unit's cells are cut into tiles. For k inputs a tile has k + 1 rows, stored one after another,
    and row t holds the values after t inputs have switched. Its columns are `pairs_per_tile`
    permutations, and then their reverses.
    """

    margins: Floats  # (margins, cells)
    switch_cells: Ints  # (cells,): per tile, by rank and column, the cell in which it switches
    old_outputs: Floats  # (cells,): the background model's
    new_outputs: Floats  # (cells,): the foreground model's
    pairs_per_tile: int
    second_model_start: int  # among the margins; their number, if there is only one model


@compiled_summing
def divide_change(
    polynomials: Polynomials,
    ranked: Ints,
    slabs: Slabs,
    tiles: Tiles,
    use_control_variate: bool,
    contributions: Floats,
    variances: Floats,
) -> None:
    """Estimate each player's Shapley value as its mean gain in the output along permutations.

    Writes to `contributions` and `variances`, both (players, all units). `ranked[unit, r]` is the
    player that is the unit's input of rank r. After its k inputs, the mechanism takes rank k.

    A unit's cells are cut into tiles. A tile's columns are permutations and then their reverses,
    and its row t holds the values after t inputs have switched. So the t-th input's gain is row t
    less row t − 1. The mechanism is not permuted, but averaged over its k + 1 possible turns: it
    precedes the t-th input with chance t / (k + 1), and its own gain is the mean gap between the
    two models down a column.

    An input's gain is nearly a slope times its step, the change that it makes in a margin. With
    `use_control_variate`, a slope is fitted by least squares for each margin and row. Slope × step
    is taken from each gain, and its exact mean over all permutations is added back at the end. That
    leaves only the small remainder to be sampled.
    """
    units, input_counts, starts = slabs
    margins, switch_cells, old, new, pairs_per_tile, second_model_start = tiles
    mechanism_moves = second_model_start < len(margins)
    controlled_margins = len(margins) if use_control_variate else 0
    width = uint64(2 * pairs_per_tile)
    most_rows = input_counts.max() + 1
    tile_gains = np.empty(most_rows * 2 * pairs_per_tile)  # by cell: of the input that switches
    input_gains = np.empty(width)  # by column: one input's
    mechanism_gains = np.empty(width)  # by column: summed over the rows
    model_gains = np.empty((2, 2 * pairs_per_tile))  # by model and column: those of one row
    # By margin and row: the two running sums of the least squares, and the mean slope.
    fits = np.empty((3, len(margins), most_rows))
    # By rank: the running sums for the gains' mean and variance, as `_add_pairs` keeps them.
    moments = np.empty((3, most_rows))
    for number, unit in enumerate(units):
        k = input_counts[number]
        inputs = ranked[unit, :k]
        tile_starts = range(starts[number], starts[number + 1], (k + 1) * 2 * pairs_per_tile)
        fits[:] = 0
        for tile, first_cell in enumerate(tile_starts):
            tile_start = uint64(first_cell)
            for column in range(width):
                mechanism_gains[column] = new[tile_start + column] - old[tile_start + column]
            for t in range(1, k + 1):
                row = uint64(t) * width
                chance_of_new = t / (k + 1) * mechanism_moves
                after = tile_start + row
                before = after - width
                for column in range(width):
                    mechanism_gains[column] += new[after + column] - old[after + column]
                    old_gain = old[after + column] - old[before + column]
                    model_gains[0, column] = (1 - chance_of_new) * old_gain
                    new_gain = new[after + column] - new[before + column]
                    model_gains[1, column] = chance_of_new * new_gain

                # Fit a slope to each margin's steps in turn, and take away what it explains.
                for margin in range(controlled_margins):
                    model = uint64(margin >= second_model_start)
                    products = fits[_GAIN_TIMES_STEP, margin, t]
                    squares = fits[_STEP_SQUARED, margin, t]
                    for column in range(width):
                        step = margins[margin, after + column] - margins[margin, before + column]
                        products = products + model_gains[model, column] * step
                        squares = squares + step * step
                    slope = products / squares if squares else 0.0
                    fits[_GAIN_TIMES_STEP, margin, t] = products
                    fits[_STEP_SQUARED, margin, t] = squares
                    fits[_MEAN_SLOPE, margin, t] += slope / len(tile_starts)
                    for column in range(width):
                        step = margins[margin, after + column] - margins[margin, before + column]
                        model_gains[model, column] -= slope * step
                for column in range(width):
                    tile_gains[row + column] = model_gains[0, column] + model_gains[1, column]

            # Each input collects its gains from the cells in which it switches.
            for rank in range(k):
                rank_start = tile_start + uint64(rank) * width
                for column in range(width):
                    input_gains[column] = tile_gains[switch_cells[rank_start + column]]
                _add_pairs(input_gains, moments, rank, tile)
            _add_pairs(mechanism_gains, moments, k, tile)

        pairs = pairs_per_tile * len(tile_starts)
        for rank in range(k + mechanism_moves):
            player = inputs[rank] if rank < k else MECHANISM
            # The mechanism's gain in each column is still a sum over the k + 1 rows.
            gains_per_pair = 2 if rank < k else 2 * (k + 1)
            mean = moments[_SUM, rank] / pairs
            mean_square = moments[_SUM_OF_SQUARES, rank] / pairs
            contributions[player, unit] = (moments[_ORIGIN, rank] + mean) / gains_per_pair
            # As if the permutations, each with its reverse, were independent.
            spread = max(mean_square - mean**2, 0)
            variances[player, unit] = spread / ((pairs - 1) * gains_per_pair**2)
        if use_control_variate:
            slopes = fits[_MEAN_SLOPE, :, : k + 1]
            _add_control_means(polynomials, unit, inputs, slopes, contributions[:, unit])

        # The control variate leaves a small gap, which goes to the players that are least sure.
        change = new[starts[number + 1] - 1] - old[starts[number]]
        gap = change - contributions[:, unit].sum()
        total_variance = variances[:, unit].sum()
        for player in range(len(contributions)):
            if total_variance:
                fraction = variances[player, unit] / total_variance
            else:  # all are equally sure, so the most important input takes the whole gap
                fraction = player == inputs[0]
            contributions[player, unit] += gap * fraction


@inlined
def _add_pairs(gains: Floats, moments: Floats, rank: int, tile: int) -> None:
    """Add one player's `gains` (permutations,) to the sums that give their mean and variance.

    The second half of `gains` is from the reverses of the first half's permutations. Each such pair
    counts as one observation, the total of its two gains.

    Column `rank` of `moments` (3, ranks) is this player's. It holds an origin, the sum of the
    observations' distances from it, and the sum of their squares. `tile` numbers the calls for this
    player, and 0 starts afresh. Its first observation is the origin, which keeps the variance
    precise.
    """
    pairs = uint64(len(gains) // 2)
    if tile == 0:
        moments[_ORIGIN, rank] = gains[0] + gains[pairs]
        moments[_SUM, rank] = 0
        moments[_SUM_OF_SQUARES, rank] = 0
    origin = moments[_ORIGIN, rank]
    total = moments[_SUM, rank]
    squares = moments[_SUM_OF_SQUARES, rank]
    for pair in range(pairs):
        distance = gains[pair] + gains[pairs + pair] - origin
        total = total + distance
        squares = squares + distance * distance
    moments[_SUM, rank] = total
    moments[_SUM_OF_SQUARES, rank] = squares


@compiled
def _add_control_means(
    polynomials: Polynomials, unit: int, inputs: Ints, slopes: Floats, contributions: Floats
) -> None:
    """Add each input's exact mean of slope × step to one unit's `contributions` (players,).

    The mean is over all orders of the unit's k `inputs`. A step is the change that an input's
    switch makes in a margin. `slopes` is (margins, k + 1), and `slopes[m, t]` is how far the output
    moves per unit of margin m at the t-th switch.

    A linear coefficient is a step in every order. A term counts while the players that it needs are
    at foreground and those that it forbids are not. So it steps up at a player that it needs, if
    the other needed ones came earlier and the forbidden ones come later. It steps down at a player
    that it forbids, if all the needed ones came earlier and the other forbidden ones come later.
    """
    _, linear, margin_of_forest, bounds, coefficients, sizes, members = polynomials
    nobody = int64(0)  # for a bare 0, numba would compile `_expected_slope` once more
    for margin in range(len(linear)):
        mean_slope = _expected_slope(slopes[margin], nobody, nobody)
        for player in inputs:
            contributions[player] += mean_slope * linear[margin, unit, player]

    most_members = members.shape[1]
    for forest in range(len(bounds)):
        forest_slopes = slopes[margin_of_forest[forest]]
        # `_expected_slope` by [earlier, later], each worked out when it is first needed.
        expected = np.full((most_members + 1, most_members + 1), np.nan)
        for term in range(bounds[forest, unit], bounds[forest, unit + 1]):
            needed_count = int64(sizes[term, NEEDED])
            forbidden_count = int64(sizes[term, FORBIDDEN])
            coefficient = coefficients[term]
            if coefficient == 0:
                continue
            for member in range(needed_count + forbidden_count):
                is_needed = member < needed_count
                earlier = needed_count - 1 if is_needed else needed_count
                later = forbidden_count if is_needed else forbidden_count - 1
                if np.isnan(expected[earlier, later]):
                    expected[earlier, later] = _expected_slope(forest_slopes, earlier, later)
                step = coefficient if is_needed else -coefficient
                contributions[members[term, member]] += step * expected[earlier, later]


@compiled
def _expected_slope(slopes: Floats, earlier: int, later: int) -> float:
    """The mean slope at one player's switch, over all orders of k inputs, under a condition.

    `slopes` is (k + 1,). `slopes[t]` is how far the model's output moves per unit of its margin at
    the t-th switch of an order, for t from 1 to k.

    The condition is that `earlier` given inputs switch before the player, and `later` other given
    inputs after it. An order that breaks it counts as 0. So the result is

        Σ_t slopes[t] · P(the player is t-th, and the condition holds)
    """
    k = len(slopes) - 1
    total = 0.0
    for t in range(1 + earlier, k + 1 - later):
        chance = 1 / k  # that the player is t-th
        # Each earlier input in turn must take one of the t − 1 positions before the player, out of
        # the k − 1 other positions. Those already placed have used up some of both.
        for placed in range(earlier):
            chance *= (t - 1 - placed) / (k - 1 - placed)
        # Each later one must take one of the k − t positions after it, out of all that are left.
        for placed in range(later):
            chance *= (k - t - placed) / (k - 1 - earlier - placed)
        total += chance * slopes[t]
    return total
