"""Estimate Shapley values behind a head, as each player's mean gain along permutations.

tiles.py explains the tiles. The mechanism has no place in a permutation of k inputs, since
its k + 1 possible places are averaged exactly. It has switched before the input in row t with
chance t / (k + 1), and its own gain is the mean gap between the two models down a column.

An input's gain in the output is nearly its step in a margin times a slope that depends on the row.
That product is the control variate: it is taken from each gain, and its mean over all permutations,
which the polynomial gives exactly, is added back. Only the head's curvature is left to sample, and
steepness.py takes out much of that noise too.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.bits import ONE, ZERO, Word
from unitdelta.solvers.compiling import compiled, compiled_inner, compiled_inner_summing
from unitdelta.solvers.game import MECHANISM
from unitdelta.solvers.headed.control_means import control_means
from unitdelta.solvers.headed.permutations import WIDEST_TILE
from unitdelta.solvers.headed.slabs import Slabs
from unitdelta.solvers.headed.steepness import (
    GAIN,
    NUMBERS_PER_PAIR,
    OLD_LUCK,
    Moments,
    find_moments,
    measure_steepness,
    turn_into_luck,
    without_luck,
)
from unitdelta.solvers.polynomials import Polynomials, sum_by_margin

_FITTED_TILES = 4  # further ones would hardly improve the slopes
# The steps that a row happens to show may be far smaller than those that it can have, or be mere
# rounding. A slope fitted to them alone would be huge, and so would its product with the exact mean
# step. So each column counts as having a further step without a gain. Its square is this share of
# the mean square of the unit's coefficients.
_RIDGE = 3e-3

# The second axis of the `fits` of gains to steps.
_GAIN_TIMES_STEP = 0  # summed over the fitted tiles
_STEP_SQUARED = 1  # likewise
_SLOPE = 2  # the one over the other
_SUM_OF_SLOPES = 3  # that the tiles used
_NUMBERS_PER_FIT = 4

_MODELS = 2  # the background's and the foreground's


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


class _Sums(NamedTuple):
    """What the tiles of a block's units have given. After k inputs, the mechanism has rank k."""

    fits: Floats  # (units, 4, margins, rows)
    ridges: Floats  # (units, margins): what each column adds to a sum of squared steps
    steepness_by_row: Floats  # (units, models, rows)
    moments: Floats  # (the fields of `Moments`, units, ranks)


class _Scratch(NamedTuple):
    """Arrays for the unit in hand."""

    by_cell: Floats  # in one tile: the gain or the steepness of the input that switches there
    model_gains: Floats  # by model and column: those of one row
    by_pair: Floats  # (ranks, 3, pairs): the three numbers of steepness.py


class MeanGains:
    """Estimates each player's Shapley value as its mean gain in the output along permutations.

    `add` the tiles of each batch of a block's units, and then take the `estimates`.
    """

    def __init__(
        self,
        polynomials: Polynomials,
        ranked: Ints,
        input_counts: Ints,
        second_model_start: int,
        orders: Ints,
        *,
        use_control_variate: bool,
    ) -> None:
        """`ranked[unit, r]` is the player of rank r, among the unit's `input_counts` inputs.

        `orders` are from `draw_orders`.
        """
        _, self._tile_count, pairs_per_tile, _ = orders.shape
        self._pairs = self._tile_count * pairs_per_tile
        self._polynomials = polynomials
        self._ranked = ranked
        self._input_counts = input_counts
        self._second_model_start = second_model_start
        self._use_control_variate = use_control_variate
        margins, units, _ = polynomials.linear.shape
        rows = input_counts.max() + 1
        controlled_margins = margins if use_control_variate else 0
        self._sums = _Sums(
            fits=np.zeros((units, _NUMBERS_PER_FIT, controlled_margins, rows)),
            ridges=_ridges(polynomials, input_counts),
            steepness_by_row=np.zeros((units, _MODELS, rows)),
            moments=np.zeros((len(Moments._fields), units, rows)),
        )
        self._scratch = _Scratch(
            by_cell=np.empty(rows * WIDEST_TILE),
            model_gains=np.empty((_MODELS, WIDEST_TILE)),
            by_pair=np.zeros((rows, NUMBERS_PER_PAIR, self._pairs)),
        )

    def add(self, slabs: Slabs, tiles: Tiles) -> None:
        """Take in all the tiles of a batch."""
        _add_tiles(slabs, tiles, self._use_control_variate, self._sums, self._scratch)

    def estimates(self, units: Ints, changes: Floats) -> tuple[Floats, Floats]:
        """These units' contributions and their variances, both (units, players).

        `changes` (units,) are what each unit's contributions must add up to.
        """
        moments = Moments(*self._sums.moments.take(units, axis=1))
        if self._use_control_variate:
            gains, spreads = self._controlled(units, moments)
        else:
            gains, spreads = moments.gain, moments.gain_gain

        contributions = self._by_player(units, gains)
        # As if the pairs were independent.
        variances = self._by_player(units, np.maximum(spreads, 0) / (self._pairs - 1))
        _close_gaps(changes, self._ranked[units, 0], contributions, variances)
        return contributions, variances

    def _controlled(self, units: Ints, moments: Moments) -> tuple[Floats, Floats]:
        """The mean and the variance of a pair's gain (units, ranks), with both control variates."""
        # Each tile took away its own slope × step, and is owed that slope × the exact mean step.
        # The tiles count equally, so one addition with their mean slope repays them all.
        input_counts = self._input_counts[units]
        slopes = self._sums.fits[units, _SUM_OF_SLOPES] / self._tile_count
        owed = control_means(self._polynomials, units, input_counts, slopes)
        # A player that the unit lacks is owed 0. One of those has the rank of the mechanism.
        owed_by_rank = owed.reshape(len(owed), -1).take(self._places(units), axis=1)
        of_models = np.split(owed_by_rank, [self._second_model_start])
        model_gains = np.stack([of_margins.sum(axis=0) for of_margins in of_models])

        by_row = self._sums.steepness_by_row[units]
        gains, spreads = without_luck(moments, model_gains, by_row, input_counts)
        return gains + model_gains.sum(axis=0), spreads

    def _by_player(self, units: Ints, by_rank: Floats) -> Floats:
        """(units, players), from (units, ranks) in which the mechanism follows a unit's inputs."""
        input_counts = self._input_counts[units]
        ranks = np.arange(by_rank.shape[1])
        of_inputs = np.where(ranks < input_counts[:, None], by_rank, 0)
        by_player = np.zeros((len(units), self._ranked.shape[1]))
        by_player.put(self._places(units), of_inputs)
        by_player[:, MECHANISM] = by_rank[np.arange(len(units)), input_counts]
        return by_player

    def _places(self, units: Ints) -> Ints:
        """(units, ranks): where each rank's player is in a flattened array of (units, players)."""
        ranks = self._sums.moments.shape[2]
        row_starts = np.arange(len(units)) * self._ranked.shape[1]
        return row_starts[:, None] + self._ranked[units, :ranks]


def _ridges(polynomials: Polynomials, input_counts: Ints) -> Floats:
    """(units, margins): _RIDGE times a margin's squared coefficients, per input."""
    of_terms = sum_by_margin(polynomials, polynomials.coefficients**2)
    squares = np.sum(polynomials.linear**2, axis=2) + of_terms
    return np.ascontiguousarray((_RIDGE * squares / np.maximum(input_counts, 1)).T)


def _close_gaps(
    changes: Floats, top_inputs: Ints, contributions: Floats, variances: Floats
) -> None:
    """Make the `contributions` (units, players) add up to the units' `changes`.

    The control variate leaves a small gap, which a unit's players share in proportion to their
    `variances`. If those are all 0, its player in `top_inputs` (units,) takes the whole gap.
    """
    gaps = changes - contributions.sum(axis=1)
    weights = variances.copy()
    without_variance = np.flatnonzero(variances.sum(axis=1) == 0)
    weights[without_variance, top_inputs[without_variance]] = 1
    contributions += gaps[:, None] * (weights / weights.sum(axis=1, keepdims=True))


@compiled
def _add_tiles(
    slabs: Slabs, tiles: Tiles, use_control_variate: bool, sums: _Sums, scratch: _Scratch
) -> None:
    """Fill the `sums` from the gains in a batch's tiles, and from the luck if that is wanted."""
    units, input_counts, starts = slabs
    margins, switch_cells, old_outputs, new_outputs, pairs_per_tile, second_model_start = tiles
    fits, ridges, steepness_by_row, moments = sums
    by_cell, _, by_pair = scratch
    mechanism_moves = second_model_start < len(margins)
    model_count = 2 if mechanism_moves else 1
    models_with_luck = model_count if use_control_variate else 0
    # The chance that each model is in force, at the start and at the end of an order.
    chances = ((1.0, 0.0 if mechanism_moves else 1.0), (0.0, 1.0))
    pairs = uint64(pairs_per_tile)
    width = pairs + pairs
    for number in range(len(units)):
        unit = units[number]
        k = uint64(input_counts[number])
        tile_size = (k + ONE) * width
        for tile in range(uint64(starts[number + 1] - starts[number]) // tile_size):
            tile_start = uint64(starts[number]) + tile * tile_size
            first_pair = tile * pairs
            cells = switch_cells[tile_start:]
            old = old_outputs[tile_start:]
            new = new_outputs[tile_start:]
            fits_slopes = tile < _FITTED_TILES
            _find_gains(tiles, tile_start, k, fits_slopes, fits[unit], ridges[unit], scratch)
            _collect(by_cell, cells, k, pairs, int64(GAIN), first_pair, by_pair)
            _collect_mechanism(old, new, k, pairs, first_pair, by_pair[k, GAIN])
            for model in range(models_with_luck):
                outputs = new if model else old
                by_row = steepness_by_row[unit, model]
                measure_steepness(outputs, k, width, chances[model], tile == ZERO, by_row, by_cell)
                _collect(by_cell, cells, k, pairs, OLD_LUCK + model, first_pair, by_pair)

        for model in range(models_with_luck):
            turn_into_luck(by_pair, OLD_LUCK + model, k)
        for rank in range(k + ONE):
            find_moments(by_pair[rank], moments[:, unit, rank])


@compiled_inner_summing
def _find_gains(
    tiles: Tiles,
    tile_start: Word,
    k: Word,
    fits_slopes: bool,
    fits: Floats,
    ridges: Floats,
    scratch: _Scratch,
) -> None:
    """Fill `scratch.by_cell` with the gain of the input that switches in each cell of one tile.

    The t-th input's gain is row t less row t − 1. From it goes slope × step, for each margin that
    the unit's `fits` have room for. The slope is Σ gain · step / Σ step², over row t of the tiles
    with `fits_slopes` so far. `ridges` (margins,) keep it from being huge.
    """
    margins, _, old, new, pairs_per_tile, second_model_start = tiles
    by_cell, model_gains, _ = scratch
    mechanism_moves = second_model_start < len(margins)
    width = uint64(2 * pairs_per_tile)
    for t in range(ONE, k + ONE):
        row = t * width
        after = tile_start + row
        before = after - width
        # Each model's change counts by the chance that this model is in force.
        chance_of_new = t / (k + ONE) if mechanism_moves else 0.0
        chance_of_old = 1 - chance_of_new
        for column in range(width):
            model_gains[0, column] = chance_of_old * (old[after + column] - old[before + column])
            model_gains[1, column] = chance_of_new * (new[after + column] - new[before + column])

        for margin in range(uint64(fits.shape[1])):
            model = uint64(margin >= uint64(second_model_start))
            if fits_slopes:
                products = fits[_GAIN_TIMES_STEP, margin, t]
                squares = fits[_STEP_SQUARED, margin, t] + ridges[margin] * width
                for column in range(width):
                    step = margins[margin, after + column] - margins[margin, before + column]
                    products = products + model_gains[model, column] * step
                    squares = squares + step * step
                fits[_GAIN_TIMES_STEP, margin, t] = products
                fits[_STEP_SQUARED, margin, t] = squares
                fits[_SLOPE, margin, t] = products / squares if squares else 0.0
            slope = fits[_SLOPE, margin, t]
            fits[_SUM_OF_SLOPES, margin, t] += slope
            for column in range(width):
                step = margins[margin, after + column] - margins[margin, before + column]
                model_gains[model, column] -= slope * step

        for column in range(width):
            by_cell[row + column] = model_gains[0, column] + model_gains[1, column]


@compiled_inner
def _collect(
    by_cell: Floats,
    switch_cells: Ints,
    k: Word,
    pairs: Word,
    kind: int,
    first_pair: Word,
    by_pair: Floats,
) -> None:
    """Give each of k inputs the numbers of one `kind` from the cells in which it switches.

    A tile has this many `pairs`, which go to `by_pair` from `first_pair` on. A pair's number is the
    mean of those in its permutation and in its reverse.
    """
    for rank in range(k):
        permutations = rank * (pairs + pairs)
        reverses = permutations + pairs
        numbers = by_pair[rank, kind]
        for pair in range(pairs):
            in_permutation = by_cell[switch_cells[permutations + pair]]
            in_reverse = by_cell[switch_cells[reverses + pair]]
            numbers[first_pair + pair] = (in_permutation + in_reverse) / 2


@compiled_inner
def _collect_mechanism(
    old: Floats, new: Floats, k: Word, pairs: Word, first_pair: Word, gains: Floats
) -> None:
    """As `_collect`, for the mechanism's `gains` (all pairs,), from the two models' outputs.

    Its gain is the mean gap between them down a column of the tile.
    """
    for pair in range(pairs):
        gains[first_pair + pair] = 0
    share = 0.5 / (k + ONE)
    for t in range(k + ONE):
        for pair in range(pairs):
            cell = t * (pairs + pairs) + pair
            gaps = (new[cell] - old[cell]) + (new[cell + pairs] - old[cell + pairs])
            gains[first_pair + pair] += gaps * share
