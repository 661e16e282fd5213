"""A second control variate, for the luck of where on the head's curve an input switches.

A probability v moves by v (1 − v) for each unit of its margin, which we call its *steepness*. An
input that happens to switch at steep places gains too much. All inputs meet the same steepness on
average, if the coalitions before and after a switch are blended as `measure_steepness` does.
That holds for any function of a coalition, since the blend counts a coalition of s inputs with the
weight 1 / ((k + 1) · C(k, s)), whether or not the input is in it.

So an input's *luck* in one order is the steepness at its switch, less the mean at all k switches.
Its mean over all orders is 0, so any multiple of it can be taken from the gains without bias.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.bits import ONE, Word
from unitdelta.solvers.compiling import compiled_inner, compiled_inner_summing

# A pair is a permutation with its reverse. It gives each player three numbers.
GAIN = 0
OLD_LUCK = 1  # with the background's model
NEW_LUCK = 2
NUMBERS_PER_PAIR = 3

# Variances are measured as if the pairs were independent, and so understate what the luck saves.
_TOLERATED_GROWTH = 1.5


class Moments(NamedTuple):
    """Each player's three numbers, summed up over the pairs. Each array is (units, ranks).

    Within `find_moments`, it holds one player's plain numbers.
    """

    gain: Floats  # the three means
    old_luck: Floats
    new_luck: Floats
    gain_gain: Floats  # the variances and covariances
    gain_old: Floats
    gain_new: Floats
    old_old: Floats
    old_new: Floats
    new_new: Floats


@compiled_inner_summing
def measure_steepness(
    outputs: Floats,
    k: Word,
    width: Word,
    chances: tuple[float, float],
    is_first_tile: bool,
    by_row: Floats,
    at_switch: Floats,
) -> None:
    """Fill `at_switch` (cells,) with the steepness at each switch in a tile of one model's outputs.

    The steepness counts by the chance that the model is in force, which goes from the first of
    `chances` to the second down the k + 1 rows. It is measured from what is usual for the row,
    since the slopes of mean_gains.py cover that. A unit's first tile sets that, in `by_row`.
    """
    rows = k + ONE
    chance_per_row = (chances[1] - chances[0]) / rows
    first_chance = chances[0] + chance_per_row / 2
    if is_first_tile:
        for t in range(rows):
            total = 0.0
            for cell in range(t * width, (t + ONE) * width):
                total += outputs[cell] * (1 - outputs[cell])
            by_row[t] = (first_chance + t * chance_per_row) * total / width

    for t in range(ONE, rows):
        # The blend: the t-th switch counts the row after it by t / (k + 1), and the row before it
        # by the rest.
        share_after = t / rows
        share_before = 1 - share_after
        chance_after = first_chance + t * chance_per_row
        weight_after = share_after * chance_after
        weight_before = share_before * (chance_after - chance_per_row)
        usual = share_before * by_row[t - ONE] + share_after * by_row[t]
        for cell in range(t * width, (t + ONE) * width):
            before = outputs[cell - width]
            after = outputs[cell]
            blend = weight_before * before * (1 - before) + weight_after * after * (1 - after)
            at_switch[cell] = blend - usual


@compiled_inner
def turn_into_luck(by_pair: Floats, kind: int, k: Word) -> None:
    """Take from each of k inputs' steepness the mean of them all, in `by_pair` (ranks, 3, pairs).

    The mechanism, at rank k, is left with no luck, since it takes every place in an order.
    """
    pairs = uint64(by_pair.shape[2])
    totals = by_pair[k, kind]  # the mechanism's row is free until the end
    for pair in range(pairs):
        totals[pair] = 0
    for rank in range(k):
        for pair in range(pairs):
            totals[pair] += by_pair[rank, kind, pair]
    share = 1 / k
    for rank in range(k):
        for pair in range(pairs):
            by_pair[rank, kind, pair] -= share * totals[pair]
    for pair in range(pairs):
        totals[pair] = 0


@compiled_inner_summing
def find_moments(by_pair: Floats, moments: Floats) -> None:
    """Write one player's `moments`, in the order of `Moments`, from its numbers (3, pairs)."""
    pairs = uint64(by_pair.shape[1])
    origin = by_pair[GAIN, 0]  # measuring the gains from one of them keeps the variance precise
    gain_sum = old_sum = new_sum = 0.0
    gain_gain = gain_old = gain_new = old_old = old_new = new_new = 0.0
    for pair in range(pairs):
        gain = by_pair[GAIN, pair] - origin
        old = by_pair[OLD_LUCK, pair]
        new = by_pair[NEW_LUCK, pair]
        gain_sum += gain
        old_sum += old
        new_sum += new
        gain_gain += gain * gain
        gain_old += gain * old
        gain_new += gain * new
        old_old += old * old
        old_new += old * new
        new_new += new * new

    share = 1 / pairs
    gain_mean = gain_sum * share
    old_mean = old_sum * share
    new_mean = new_sum * share
    found = Moments(
        gain=origin + gain_mean,
        old_luck=old_mean,
        new_luck=new_mean,
        gain_gain=gain_gain * share - gain_mean * gain_mean,
        gain_old=gain_old * share - gain_mean * old_mean,
        gain_new=gain_new * share - gain_mean * new_mean,
        old_old=old_old * share - old_mean * old_mean,
        old_new=old_new * share - old_mean * new_mean,
        new_new=new_new * share - new_mean * new_mean,
    )
    for field in range(len(found)):
        moments[field] = found[field]


def without_luck(
    moments: Moments, model_gains: Floats, by_row: Floats, input_counts: Ints
) -> tuple[Floats, Floats]:
    """The mean and the variance of each player's gain (units, ranks), once its luck is taken out.

    `model_gains` (2, units, ranks) are about what the player gains through each model, and `by_row`
    (units, 2, rows) is from `measure_steepness`.

    A gain is in proportion to the steepness, which gives the multiples. That is wrong for a head
    that is no sigmoid. So a unit whose variances would clearly grow keeps its gains as they are.
    """
    usual_steepness = by_row.sum(axis=2).T / (input_counts + 1)
    # A model that is flat, or that does not exist, gets multiples of 0.
    usual_steepness[usual_steepness == 0] = np.inf
    old_multiple, new_multiple = model_gains / usual_steepness[:, :, None]
    gains = moments.gain - old_multiple * moments.old_luck - new_multiple * moments.new_luck

    # Var(gain − luck) = Var(gain) − 2 Cov(gain, luck) + Var(luck), where the luck is both models'.
    with_old_luck = old_multiple * moments.old_old + 2 * new_multiple * moments.old_new
    luck_variance = old_multiple * with_old_luck + new_multiple**2 * moments.new_new
    covariance = old_multiple * moments.gain_old + new_multiple * moments.gain_new
    variances = moments.gain_gain - 2 * covariance + luck_variance

    # An output so large that its steepness overflows gives NaN, which fails this test too.
    tolerated = _TOLERATED_GROWTH * moments.gain_gain.sum(axis=1)
    helps = (variances.sum(axis=1) < tolerated)[:, None]
    return np.where(helps, gains, moments.gain), np.where(helps, variances, moments.gain_gain)
