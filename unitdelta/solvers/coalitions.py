"""Kernels on polynomials: the margins on every coalition or along permutations, and the shares.

Each unit has a slab of cells. A `fill` writes its margins there, the heads turn those into
outputs, and a `share` reads both. Players go by their rank in the unit, the largest first.
"""

from typing import Any

import numba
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
    """`orders` are (variants, tiles, pairs, players). `out` is the cells, and each player's place.

    A slab is a run of tiles, each (k + 1, 2 × pairs) and small enough for the first cache: the
    margin at every position of some permutations, and then of their reverses.
    """
    constant, linear, margin_of, bounds, coefficients, sizes, members = polynomials
    (units, counts, starts), (cells, places) = batch, out
    half = uint64(orders.shape[2])
    width = uint64(2) * half
    rank_of = np.zeros(linear.shape[2], np.uint64)
    on, off = np.empty(width, np.uint32), np.empty(width, np.uint32)
    for number, unit in enumerate(units):
        k = counts[number]
        rank_of[:] = k  # a spare row, for players whose terms all cancelled
        for rank in range(k):
            rank_of[ranked[unit, rank]] = rank
        for tile, own in enumerate(orders[variants[unit]]):
            first = starts[number] + tile * (k + 1) * np.int64(width)
            at = places[first : first + (k + 1) * np.int64(width)].reshape(k + 1, -1)
            _place_players(own, at)
            for margin in range(len(linear)):
                steps = cells[margin, first:]
                for p in range(width):
                    steps[p] = constant[margin, unit]
                for rank in range(k):
                    step = linear[margin, unit, ranked[unit, rank]]
                    for p in range(width):
                        steps[at[rank, p]] = step

                for forest in range(len(bounds)):
                    last = bounds[forest, unit + 1] if margin_of[forest] == margin else 0
                    for term in range(bounds[forest, unit], last):
                        needs, value = sizes[term, 0], coefficients[term]
                        one, other = rank_of[members[term, 0]], rank_of[members[term, needs - 1]]
                        for p in range(width):
                            on[p] = max(at[one, p], at[other, p])
                        for place in range(1, needs - 1):
                            other = rank_of[members[term, place]]
                            for p in range(width):
                                on[p] = max(on[p], at[other, p])
                        for p in range(width):
                            steps[on[p]] += value
                        if not sizes[term, 1]:
                            continue
                        off[:] = at.size
                        for place in range(needs, needs + sizes[term, 1]):
                            other = rank_of[members[term, place]]
                            for p in range(width):
                                off[p] = min(off[p], at[other, p])
                        for p in range(width):
                            steps[max(on[p], off[p])] -= value

                for position in range(uint64(k)):
                    before, after = position * width, position * width + width
                    for p in range(width):
                        steps[after + p] += steps[before + p]


@compiled
def _place_players(orders: Ints, at: Ints) -> None:
    """at[rank, p]: the tile's cell in which that player is switched along permutation p."""
    k, half, width = uint64(len(at) - 1), uint64(len(orders)), uint64(at.shape[1])
    for p in range(half):
        cell = p
        for place in range(uint64(orders.shape[1])):
            rank = uint64(orders[p, place])
            cell += width * uint64(rank < k)
            at[min(rank, k), p] = cell
    for p in range(half):
        at[k, p] = width + p
    for rank in range(k + uint64(1)):
        for p in range(half):
            at[rank, half + p] = (k + uint64(1)) * width + half + p + p - at[rank, p]


@compiled_summing
def share_orders(
    polynomials: Any, ranked: Ints, batch: Any, filled: Any, outputs: Any, how: Any, out: Any
) -> None:
    """`how`: where the second model's margins start, a tile's pairs, and whether to control.

    The control variate is each margin's own steps, times a slope per position. Its mean is known.
    """
    (units, counts, starts), (cells, places), (shares, variances) = batch, filled, out
    split, half, controlled = how
    moves, width, most = split < len(cells), uint64(2 * half), counts.max() + 1
    gains, gain, between = np.empty(most * 2 * half), np.empty(width), np.empty(width)
    (old, new), own_gains = outputs, np.empty((2, 2 * half))
    # Per margin and position: Σ gain × step, Σ step², and the slopes' sum over the tiles.
    fits, sums = np.empty((3, len(cells), most)), np.empty((3, most))
    for number, unit in enumerate(units):
        k, own = counts[number], ranked[unit, : counts[number]]
        tiles = range(starts[number], starts[number + 1], (k + 1) * 2 * half)
        fits[:] = 0
        for tile, first in enumerate(tiles):
            start = uint64(first)
            for p in range(width):
                between[p] = new[start + p] - old[start + p]
            for t in range(1, k + 1):
                row, late = uint64(t) * width, t / (k + 1) * moves
                high, low = start + row, start + row - width
                for p in range(width):
                    between[p] += new[high + p] - old[high + p]
                    own_gains[0, p] = (1 - late) * (old[high + p] - old[low + p])
                    own_gains[1, p] = late * (new[high + p] - new[low + p])
                for m in range(len(cells) * controlled):
                    model, shared, square = uint64(m >= split), fits[0, m, t], fits[1, m, t]
                    for p in range(width):
                        step = cells[m, high + p] - cells[m, low + p]
                        shared, square = shared + own_gains[model, p] * step, square + step * step
                    slope = shared / square if square else 0.0
                    fits[0, m, t], fits[1, m, t] = shared, square
                    fits[2, m, t] += slope / len(tiles)
                    for p in range(width):
                        own_gains[model, p] -= slope * (cells[m, high + p] - cells[m, low + p])
                for p in range(width):
                    gains[row + p] = own_gains[0, p] + own_gains[1, p]
            for rank in range(k):
                row = start + uint64(rank) * width
                for p in range(width):
                    gain[p] = gains[places[row + p]]
                _add_pairs(gain, sums, rank, tile == 0)
            _add_pairs(between, sums, k, tile == 0)

        pairs = half * len(tiles)
        for rank in range(k + moves):
            player, scale = (own[rank], 2) if rank < k else (0, 2 * (k + 1))
            mean, spread = sums[1, rank] / pairs, sums[2, rank] / pairs
            shares[player, unit] = (sums[0, rank] + mean) / scale
            # As if the permutations, each with its reverse, were independent.
            variances[player, unit] = max(spread - mean**2, 0) / ((pairs - 1) * scale**2)
        if controlled:
            _add_known_means(polynomials, unit, own, fits[2, :, : k + 1], shares[:, unit])
        # The control variate leaves a small gap, which goes to the players that are least sure.
        gap = new[starts[number + 1] - 1] - old[starts[number]]
        gap, doubt = gap - shares[:, unit].sum(), variances[:, unit].sum()
        for player in range(len(shares)):
            part = variances[player, unit] / doubt if doubt else player == own[0]
            shares[player, unit] += gap * part


@numba.njit(inline="always")
def _add_pairs(values: Floats, sums: Floats, rank: int, first: bool) -> None:
    """Keep the first pair's total, and the sums of the others' distances from it and squares."""
    half = uint64(len(values) // 2)
    if first:
        sums[0, rank], sums[1, rank], sums[2, rank] = values[0] + values[half], 0, 0
    origin, total, squares = sums[0, rank], sums[1, rank], sums[2, rank]
    for p in range(half):
        distance = values[p] + values[half + p] - origin
        total, squares = total + distance, squares + distance * distance
    sums[1, rank], sums[2, rank] = total, squares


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
    """Σ_t slope_t · P(a player is at t, with `before` given ones ahead and `after` behind)."""
    k, total = len(slopes) - 1, 0.0
    for t in range(1 + before, k + 1 - after):
        chance = 1 / k
        for other in range(before):
            chance *= (t - 1 - other) / (k - 1 - other)
        for other in range(after):
            chance *= (k - t - other) / (k - 1 - before - other)
        total += chance * slopes[t]
    return total
