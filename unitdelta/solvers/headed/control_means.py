"""The exact mean of the control variate, which mean_gains.py took out of the sampled gains."""

import numpy as np
from numba import int64, uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.compiling import compiled, compiled_inner
from unitdelta.solvers.polynomials import FORBIDDEN, NEEDED, Polynomials, Terms


def control_means(
    polynomials: Polynomials, units: Ints, input_counts: Ints, slopes: Floats
) -> Floats:
    """(margins, units, players): each input's exact mean of slope × step, over all orders.

    A step is the change that an input's switch makes in a margin. `slopes` is (units, margins,
    rows), and says how far the output moves per unit of a margin at the t-th switch. For a unit
    with k inputs it is 0 outside t = 1 to k.
    """
    _, linear, margin_of_forest, bounds, coefficients, sizes, members = polynomials
    # A linear coefficient is a step in every order, and is as likely to come at any turn.
    mean_slopes = slopes.sum(axis=2) / input_counts[:, None]
    means = np.ascontiguousarray(mean_slopes.T[:, :, None] * linear[:, units])
    most_members = members.shape[1]
    expected = np.empty((most_members + 1, most_members + 1))
    for forest, margin in enumerate(margin_of_forest):
        terms = Terms(bounds[forest], coefficients, sizes, members)
        _add_means_of_terms(terms, units, input_counts, slopes, margin, expected, means[margin])
    return means


@compiled
def _add_means_of_terms(
    terms: Terms,
    units: Ints,
    input_counts: Ints,
    slopes: Floats,
    margin: int,
    expected: Floats,
    means: Floats,
) -> None:
    """Add what one forest's terms give to the `control_means`.

    A term counts while the players that it needs are at foreground and those that it forbids are
    not. So it steps up at a player that it needs, if the other needed ones came earlier and the
    forbidden ones come later. It steps down at a player that it forbids, if all the needed ones
    came earlier and the other forbidden ones come later.

    `expected` is scratch for `_expected_slope` by [earlier, later]. Each is worked out when a unit
    first needs it.
    """
    bounds, coefficients, sizes, members = terms
    for number in range(len(units)):
        unit = units[number]
        k = input_counts[number]
        unit_slopes = slopes[number, margin]
        for earlier in range(len(expected)):
            for later in range(len(expected)):
                expected[earlier, later] = np.nan
        for term in range(uint64(bounds[unit]), uint64(bounds[unit + 1])):
            needed_count = int64(sizes[term, NEEDED])
            forbidden_count = int64(sizes[term, FORBIDDEN])
            for member in range(needed_count + forbidden_count):
                is_needed = member < needed_count
                earlier = needed_count - 1 if is_needed else needed_count
                later = forbidden_count if is_needed else forbidden_count - 1
                slope = expected[uint64(earlier), uint64(later)]
                if np.isnan(slope):
                    slope = _expected_slope(unit_slopes, k, earlier, later)
                    expected[earlier, later] = slope
                step = coefficients[term] if is_needed else -coefficients[term]
                means[number, uint64(members[term, member])] += step * slope


@compiled_inner
def _expected_slope(slopes: Floats, k: int, earlier: int, later: int) -> float:
    """The mean slope at one player's switch, over all orders of k inputs, under a condition.

    `slopes[t]` is how far the model's output moves per unit of its margin at the t-th switch of an
    order, for t from 1 to k.

    The condition is that `earlier` given inputs switch before the player, and `later` other given
    inputs after it. An order that breaks it counts as 0. So the result is

        Σ_t slopes[t] · P(the player is t-th, and the condition holds)
    """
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
