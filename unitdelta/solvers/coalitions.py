"""Kernels on polynomials: the margins on every coalition or along permutations, and the shares.

Each unit has a slab of cells. A `fill` writes its margins there, the heads turn those into
outputs, and a `share` reads both. Players go by their rank in the unit, the largest first.
"""

from typing import Any

import numpy as np
from numba import uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.compiling import compiled, compiled_summing
from unitdelta.solvers.kernel import count_bits


@compiled
def rank_players(polynomials: Any) -> tuple[Ints, Ints]:
    """(units, players) by size, and per unit how many are in any term."""
    _, linear, _, bounds, coefficients, sizes, members = polynomials
    ranked, counts = np.empty(linear.shape[1:], np.int64), np.zeros(linear.shape[1], np.int64)
    for unit in range(len(ranked)):
        reach = np.zeros(linear.shape[2])
        for margin in range(len(linear)):
            for player in range(len(reach)):
                reach[player] -= abs(linear[margin, unit, player])
        for forest in range(len(bounds)):
            for term in range(bounds[forest, unit], bounds[forest, unit + 1]):
                for player in members[term, : sizes[term, 0] + sizes[term, 1]]:
                    reach[player] -= abs(coefficients[term])
        for player in range(len(reach)):  # an insertion sort, which keeps ties in order
            if reach[player] != 0:
                place = counts[unit]
                while place and reach[ranked[unit, place - 1]] > reach[player]:
                    ranked[unit, place] = ranked[unit, place - 1]
                    place -= 1
                ranked[unit, place] = player
                counts[unit] += 1
    return ranked, counts


@compiled
def fill_subsets(polynomials: Any, ranked: Ints, batch: Any, cells: Floats) -> None:
    """`batch` is the units, their numbers of players, and where their slabs start."""
    constant, linear, margin_of, bounds, coefficients, sizes, members = polynomials
    units, counts, starts = batch
    bits = np.zeros(linear.shape[2], np.int64)
    for number, unit in enumerate(units):
        k = counts[number]
        bits[:] = 0
        for rank in range(k):
            bits[ranked[unit, rank]] = 1 << rank
        for margin in range(len(linear)):
            table = cells[margin, starts[number] : starts[number + 1]]
            table[0] = constant[margin, unit]
            if not (margin_of == margin).any():
                for rank in range(k):
                    step, upper = linear[margin, unit, ranked[unit, rank]], table[1 << rank :]
                    for subset in range(1 << rank):
                        upper[subset] = table[subset] + step
                continue
            table[1:] = 0
            for rank in range(k):
                table[1 << rank] = linear[margin, unit, ranked[unit, rank]]
            for forest in np.flatnonzero(margin_of == margin):
                for term in range(bounds[forest, unit], bounds[forest, unit + 1]):
                    needs, forbids = 0, 0
                    for place in range(sizes[term, 0] + sizes[term, 1]):
                        needs |= bits[members[term, place]] * (place < sizes[term, 0])
                        forbids |= bits[members[term, place]] * (place >= sizes[term, 0])
                    subset = forbids
                    while True:
                        table[needs | subset] += coefficients[term] * (
                            1 - 2 * (count_bits(subset) & 1)
                        )
                        if not subset:
                            break
                        subset = (subset - 1) & forbids
            for rank in range(k):
                half = uint64(1 << rank)
                for first in range(uint64(0), uint64(1 << k), uint64(2) * half):
                    for subset in range(first, first + half):
                        table[subset + half] += table[subset]


@compiled_summing
def share_subsets(ranked: Ints, batch: Any, outputs: Any, moves: bool, shares: Floats) -> None:
    """`outputs` are both models' cells. `moves` says that the mechanism is a player."""
    units, counts, starts = batch
    scratch = np.empty(1 << counts.max())
    weights = np.zeros(counts.max() + 4)  # [s + 1]: of joining s others
    for number, unit in enumerate(units):
        k, slab = counts[number], slice(starts[number], starts[number + 1])
        old, new, n = outputs[0][slab], outputs[1][slab], counts[number] + moves
        weights[:] = 0
        weights[1] = 1 / max(n, 1)
        for others in range(1, n):
            weights[others + 1] = weights[others] * others / (n - others)
        outside = mechanism = 0.0
        for subset in range(len(old)):
            size = uint64(count_bits(subset))
            # Measured from the start, a large constant in the output costs no precision.
            first, second = old[subset] - old[0], (new[subset] - old[0]) * moves
            below, at, above = weights[size], weights[size + uint64(1)], weights[size + uint64(2)]
            scratch[subset] = (below + at) * first + (at + above) * second
            outside += at * first + above * second
            mechanism += at * (new[subset] - old[subset])
        shares[0, unit] = mechanism
        for rank in range(k - 1, -1, -1):
            upper, inside = scratch[1 << rank :], 0.0
            for subset in range(1 << rank):
                inside += upper[subset]
                scratch[subset] += upper[subset]
            shares[ranked[unit, rank], unit] = inside - outside


@compiled
def fill_orders(
    polynomials: Any, ranked: Ints, batch: Any, orders: Ints, variants: Ints, out: Any
) -> None:
    """A slab is (k + 1, permutations). `out` is the cells, and each player's position in them."""
    constant, linear, margin_of, bounds, coefficients, sizes, members = polynomials
    (units, counts, starts), (cells, positions) = batch, out
    half = orders.shape[1]
    count = uint64(2 * half)
    rank_of = np.zeros(linear.shape[2], np.int64)
    on, off = np.empty(count, np.int16), np.empty(count, np.int16)
    for number, unit in enumerate(units):
        k, slab = counts[number], slice(starts[number], starts[number + 1])
        at = positions[slab].reshape(k + 1, 2 * half)
        rank_of[:] = k  # a spare row, for players whose terms all cancelled
        rank_of[ranked[unit, :k]] = np.arange(k)
        for p in range(half):
            position = 0
            for rank in orders[variants[unit], p]:
                position += rank < k
                at[uint64(min(rank, k)), p] = position
        for rank in range(k):
            for p in range(half):
                at[rank, half + p] = k + 1 - at[rank, p]
        at[k] = 1
        for margin in range(len(linear)):
            steps = cells[margin, slab]
            steps[:count] = constant[margin, unit]
            for rank in range(k):
                step, own = linear[margin, unit, ranked[unit, rank]], at[rank]
                for p in range(count):
                    steps[uint64(own[p]) * count + p] = step
            for forest in range(len(bounds)):
                last = bounds[forest, unit + 1] if margin_of[forest] == margin else 0
                for term in range(bounds[forest, unit], last):
                    needs, value = sizes[term, 0], coefficients[term]
                    for p in range(count):
                        on[p] = 0
                    for place in range(needs):
                        rank = rank_of[members[term, place]]
                        for p in range(count):
                            on[p] = max(on[p], at[rank, p])
                    if not sizes[term, 1]:
                        for p in range(count):
                            steps[uint64(np.uint16(on[p])) * count + p] += value
                        continue
                    off[:] = k
                    for place in range(needs, needs + sizes[term, 1]):
                        rank = rank_of[members[term, place]]
                        for p in range(count):
                            off[p] = min(off[p], at[rank, p])
                    for p in range(count):
                        if on[p] < off[p]:
                            steps[uint64(on[p]) * count + p] += value
                            steps[uint64(off[p]) * count + p] -= value
            for position in range(k):
                before, after = steps[position * 2 * half :], steps[(position + 1) * 2 * half :]
                for p in range(count):
                    after[p] += before[p]


@compiled_summing
def share_orders(
    polynomials: Any, ranked: Ints, batch: Any, filled: Any, outputs: Any, how: Any, out: Any
) -> None:
    """`how` is where the second model's margins start, and whether to use the control variate.

    That is each margin's own steps, times a slope per position. Its mean is known exactly.
    """
    (units, counts, starts), (cells, positions), (shares, variances) = batch, filled, out
    split, controlled = how
    moves = split < len(cells)
    for number, unit in enumerate(units):
        k, start = counts[number], starts[number]
        count = (starts[number + 1] - start) // (k + 1)
        half, own = count // 2, ranked[unit, :k]
        gains, gain, slopes = (
            np.zeros((k + 1, count)),
            np.empty(count),
            np.zeros((len(cells), k + 1)),
        )
        for model in range(1 + moves):
            for t in range(1, k + 1):
                weight = (t / (k + 1) if model else 1 - t / (k + 1)) if moves else 1.0
                before, after = start + (t - 1) * count, start + t * count
                low, high = outputs[model][before:], outputs[model][after:]
                for p in range(count):
                    gain[p] = weight * (high[p] - low[p])
                for margin in range(split * model, (len(cells) if model else split) * controlled):
                    low, high, shared, square = (
                        cells[margin, before:],
                        cells[margin, after:],
                        0.0,
                        0.0,
                    )
                    for p in range(count):
                        shared += gain[p] * (high[p] - low[p])
                        square += (high[p] - low[p]) ** 2
                    slope = slopes[margin, t] = shared / square if square else 0.0
                    for p in range(count):
                        gain[p] -= slope * (high[p] - low[p])
                row = gains[t]
                for p in range(count):
                    row[p] += gain[p]
        flat = gains.ravel()
        for rank in range(k):
            at = positions[start + rank * count :]
            for p in range(uint64(count)):
                gain[p] = flat[uint64(at[p]) * uint64(count) + p]
            shares[own[rank], unit], variances[own[rank], unit] = _over_pairs(gain, half)
        if moves:
            gain[:] = 0
            for t in range(k + 1):
                low, high = outputs[0][start + t * count :], outputs[1][start + t * count :]
                for p in range(count):
                    gain[p] += (high[p] - low[p]) / (k + 1)
            shares[0, unit], variances[0, unit] = _over_pairs(gain, half)
        if controlled:
            _add_known_means(polynomials, unit, own, slopes, shares[:, unit])
        # The control variate leaves a small gap, which goes to the players that are least sure.
        gap = outputs[1][start + k * count] - outputs[0][start] - shares[:, unit].sum()
        doubt = variances[:, unit].sum()
        for player in range(len(shares)):
            shares[player, unit] += gap * (
                variances[player, unit] / doubt if doubt else player == own[0]
            )


@compiled_summing
def _over_pairs(values: Floats, half: int) -> tuple[float, float]:
    """The mean, and its variance if the permutations, each with its reverse, were independent."""
    mean, squares, reverse = 0.0, 0.0, values[half:]
    for p in range(half):
        mean += (values[p] + reverse[p]) / (2 * half)
    for p in range(half):
        squares += ((values[p] + reverse[p]) / 2 - mean) ** 2
    return mean, squares / (half * (half - 1))


@compiled
def _add_known_means(
    polynomials: Any, unit: int, own: Ints, slopes: Floats, shares: Floats
) -> None:
    _, linear, margin_of, bounds, coefficients, sizes, members = polynomials
    for margin in range(len(linear)):
        mean = _mean_slope(slopes[margin], 0, 0)
        for player in own:
            shares[player] += mean * linear[margin, unit, player]
    for forest in range(len(bounds)):
        known = np.full((members.shape[1] + 1, members.shape[1] + 1), np.nan)
        for term in range(bounds[forest, unit], bounds[forest, unit + 1]):
            p, q, value = sizes[term, 0], sizes[term, 1], coefficients[term]
            for place in range(p + q if value else 0):
                before, after = (p - 1, q + 0) if place < p else (p + 0, q - 1)
                if np.isnan(known[before, after]):
                    known[before, after] = _mean_slope(slopes[margin_of[forest]], before, after)
                shares[members[term, place]] += (value if place < p else -value) * known[
                    before, after
                ]


@compiled
def _mean_slope(slopes: Floats, before: int, after: int) -> float:
    """Σ_t slope_t · P(a player is at t, with `before` given ones before it and
    `after` after it).
    """
    k, total = len(slopes) - 1, 0.0
    for t in range(1 + before, k + 1 - after):
        chance = 1 / k
        for other in range(before):
            chance *= (t - 1 - other) / (k - 1 - other)
        for other in range(after):
            chance *= (k - t - other) / (k - 1 - before - other)
        total += chance * slopes[t]
    return total
