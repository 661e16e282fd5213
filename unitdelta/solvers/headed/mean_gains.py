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
from unitdelta.solvers.bits import Word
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
    `use_control_variate`, slope × step is taken from each gain, and its exact mean over all
    permutations is added back. That leaves only the small remainder to be sampled.

    Each tile is visited once, so it takes away the slope fitted to the tiles so far, and is owed
    that same slope × the exact mean step. The tiles count equally, and the exact mean step is the
    same for all. So one addition at the end, with the mean of their slopes, repays them all.
    """
    units, input_counts, starts = slabs
    margin_count = len(tiles.margins)
    mechanism_moves = tiles.second_model_start < margin_count
    controlled_margins = margin_count if use_control_variate else 0
    columns = 2 * tiles.pairs_per_tile
    width = uint64(columns)
    most_rows = input_counts.max() + 1
    # Scratch, which all the units share.
    model_gains = np.empty((2, columns))  # by model and column: the gains of one row
    tile_gains = np.empty(most_rows * columns)  # by cell: the gain of the input that switches
    input_gains = np.empty(columns)  # by column: one input's
    mechanism_gains = np.empty(columns)  # by column: summed over the rows
    fits = np.empty((3, margin_count, most_rows))  # as `_subtract_control` keeps them
    moments = np.empty((3, most_rows))  # as `_add_pairs` keeps them
    for number, unit in enumerate(units):
        k = input_counts[number]
        inputs = ranked[unit, :k]
        tile_starts = range(starts[number], starts[number + 1], (k + 1) * columns)
        tile_count = len(tile_starts)
        fits[:] = 0
        for tile, first_cell in enumerate(tile_starts):
            tile_start = uint64(first_cell)
            _start_mechanism_gains(tiles, tile_start, mechanism_gains)
            for t in range(1, k + 1):
                row = uint64(t) * width
                row_start = tile_start + row
                chance_of_new = t / (k + 1) if mechanism_moves else 0.0
                _find_row_gains(tiles, row_start, chance_of_new, model_gains, mechanism_gains)
                for margin in range(controlled_margins):
                    _subtract_control(tiles, row_start, margin, t, tile_count, fits, model_gains)
                for column in range(width):
                    tile_gains[row + column] = model_gains[0, column] + model_gains[1, column]

            for rank in range(k):
                _collect_input_gains(tiles, tile_start, rank, tile_gains, input_gains)
                _add_pairs(input_gains, moments, rank, tile)
            _add_pairs(mechanism_gains, moments, k, tile)

        pairs = tiles.pairs_per_tile * tile_count
        unit_contributions = contributions[:, unit]
        unit_variances = variances[:, unit]
        _write_means(moments, pairs, inputs, mechanism_moves, unit_contributions, unit_variances)
        if use_control_variate:
            slopes = fits[_MEAN_SLOPE, :, : k + 1]
            _add_control_means(polynomials, unit, inputs, slopes, unit_contributions)
        change = tiles.new_outputs[starts[number + 1] - 1] - tiles.old_outputs[starts[number]]
        _close_gap(change, inputs[0], unit_contributions, unit_variances)


@inlined
def _start_mechanism_gains(tiles: Tiles, tile_start: Word, mechanism_gains: Floats) -> None:
    """Set `mechanism_gains` (columns,) to the gap between the two models in a tile's row 0."""
    for column in range(uint64(2 * tiles.pairs_per_tile)):
        cell = tile_start + column
        mechanism_gains[column] = tiles.new_outputs[cell] - tiles.old_outputs[cell]


@inlined
def _find_row_gains(
    tiles: Tiles,
    row_start: Word,
    chance_of_new: float,
    model_gains: Floats,
    mechanism_gains: Floats,
) -> None:
    """Find the gains in the row of a tile that starts at cell `row_start`.

    `model_gains` (2, columns) gets the old and the new model's change from the row before, each
    times the chance that this model is in force. The gap between the two models in this row is
    added to `mechanism_gains` (columns,).
    """
    old = tiles.old_outputs
    new = tiles.new_outputs
    width = uint64(2 * tiles.pairs_per_tile)
    previous_start = row_start - width
    for column in range(width):
        after = row_start + column
        before = previous_start + column
        mechanism_gains[column] += new[after] - old[after]
        model_gains[0, column] = (1 - chance_of_new) * (old[after] - old[before])
        model_gains[1, column] = chance_of_new * (new[after] - new[before])


@inlined
def _subtract_control(
    tiles: Tiles,
    row_start: Word,
    margin: int,
    t: int,
    tile_count: int,
    fits: Floats,
    model_gains: Floats,
) -> None:
    """Take slope × step from the gains in row `t` of a tile, which starts at cell `row_start`.

    A step is the change in `margin` from the row before. Of `model_gains` (2, columns), only those
    of that margin's model change.

    The slope is Σ gain · step / Σ step², over row `t` of this tile and the unit's earlier ones.
    `fits` (3, margins, rows) keeps those two sums, and builds up the mean of the slopes that the
    unit's `tile_count` tiles use.
    """
    margins = tiles.margins
    model = uint64(margin >= tiles.second_model_start)
    width = uint64(2 * tiles.pairs_per_tile)
    previous_start = row_start - width
    products = fits[_GAIN_TIMES_STEP, margin, t]
    squares = fits[_STEP_SQUARED, margin, t]
    for column in range(width):
        step = margins[margin, row_start + column] - margins[margin, previous_start + column]
        products = products + model_gains[model, column] * step
        squares = squares + step * step
    slope = products / squares if squares else 0.0
    fits[_GAIN_TIMES_STEP, margin, t] = products
    fits[_STEP_SQUARED, margin, t] = squares
    fits[_MEAN_SLOPE, margin, t] += slope / tile_count
    for column in range(width):
        step = margins[margin, row_start + column] - margins[margin, previous_start + column]
        model_gains[model, column] -= slope * step


@inlined
def _collect_input_gains(
    tiles: Tiles, tile_start: Word, rank: int, tile_gains: Floats, input_gains: Floats
) -> None:
    """Fill `input_gains` (columns,) from the cells in which the input of this rank switches.

    `tile_gains` has a gain for each cell of the tile, counted from `tile_start`.
    """
    width = uint64(2 * tiles.pairs_per_tile)
    rank_start = tile_start + uint64(rank) * width
    for column in range(width):
        input_gains[column] = tile_gains[tiles.switch_cells[rank_start + column]]


@inlined
def _write_means(
    moments: Floats,
    pairs: int,
    inputs: Ints,
    mechanism_moves: bool,
    contributions: Floats,
    variances: Floats,
) -> None:
    """Write one unit's mean gains to `contributions`, and the means' `variances`, both (players,).

    `moments` (3, ranks) are those of `_add_pairs`, after this many `pairs` of permutations. The
    first k ranks are the players in `inputs`, and rank k is the mechanism.
    """
    k = len(inputs)
    moving_players = k + 1 if mechanism_moves else k
    for rank in range(moving_players):
        player = inputs[rank] if rank < k else MECHANISM
        # The mechanism's gain in each column is still a sum over the k + 1 rows.
        gains_per_pair = 2 if rank < k else 2 * (k + 1)
        mean = moments[_SUM, rank] / pairs
        mean_square = moments[_SUM_OF_SQUARES, rank] / pairs
        contributions[player] = (moments[_ORIGIN, rank] + mean) / gains_per_pair
        # As if the permutations, each with its reverse, were independent.
        spread = max(mean_square - mean**2, 0)
        variances[player] = spread / ((pairs - 1) * gains_per_pair**2)


@inlined
def _close_gap(change: float, top_input: int, contributions: Floats, variances: Floats) -> None:
    """Make one unit's `contributions` (players,) add up to its `change`.

    The control variate leaves a small gap, which the players share in proportion to their
    `variances`. If those are all 0, the player `top_input` takes the whole gap.
    """
    gap = change - contributions.sum()
    total_variance = variances.sum()
    for player in range(len(contributions)):
        if total_variance:
            fraction = variances[player] / total_variance
        else:
            fraction = 1.0 if player == top_input else 0.0
        contributions[player] += gap * fraction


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
