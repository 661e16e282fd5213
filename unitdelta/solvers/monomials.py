"""Reduce each unit's margin to a polynomial in z, where z_j = 1 if player j is at foreground.

A leaf that the two-row walk reaches adds v · ∏ z_p · ∏ (1 − z_q). Expanded, equal monomials
merge and most cancel. A deep leaf would expand into too many, so it keeps its (1 − z_q).
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.compiling import compiled
from unitdelta.solvers.kernel import Layout, Recoding, directions, recode

_MOST_EXPANDED = 6
_BLOCK = 64


class Terms(NamedTuple):
    """The terms of two players or more, unit after unit."""

    bounds: Ints  # (units + 1,)
    coefficients: Floats
    sizes: Ints  # (terms, 2): how many players each needs at foreground, and at background
    members: Ints  # (terms, width): those at foreground first


@compiled
def expand(
    layout: Layout, recoding: Recoding, features: Any, keys: Ints, constant: Floats, linear: Floats
) -> Any:
    """Add to `constant` (units,) and `linear` (units, players), and return the fields of Terms.

    `keys` (2, players) are random words, whose exclusive-or names a term.
    """
    nodes, roots, _, widths, goes_right = layout
    units, players = linear.shape
    width = max(2, widths.max())
    bounds, count = np.zeros(units + 1, np.int64), 0
    coefficients, sizes = np.empty(1024), np.empty((1024, 2), np.int16)
    members, names = np.empty((1024, width), np.int16), np.empty(1024, np.uint64)
    slots = np.full(2**12, -1, np.int64)  # open addressing; an earlier unit's term means free
    given = np.zeros(players, np.int8)  # +1 foreground, −1 background, 0 not met
    forks, others = np.empty(width + 1, np.int64), np.empty(width + 1, np.int64)
    needs, forbids = np.empty(width + 1, np.int64), np.empty(width + 1, np.int64)
    block = np.empty((_BLOCK, 2 * len(recoding[0])))
    rows = block.ravel()
    for unit in range(units):
        if unit % _BLOCK == 0:
            for side in range(2):
                recode(recoding, features[side], unit, block[: units - unit, side::2].T)
        row, first, total = uint64(unit % _BLOCK * block.shape[1]), count, 0.0
        for tree in range(len(widths)):
            room = (roots[tree + 1] - roots[tree] + 1) << min(widths[tree], _MOST_EXPANDED)
            if count + room > len(coefficients):
                extra = count + room
                coefficients = np.concatenate((coefficients, np.empty(extra)))
                sizes = np.concatenate((sizes, np.empty((extra, 2), np.int16)))
                members = np.concatenate((members, np.empty((extra, width), np.int16)))
                names = np.concatenate((names, np.empty(extra, np.uint64)))
            here, depth = uint64(roots[tree]), 0
            while True:
                node = nodes[here]
                while node.jump:
                    bg, fg = directions(node, rows, row, goes_right)
                    if bg != fg:
                        if not given[node.player]:
                            forks[depth], others[depth] = node.player, here + node.jump + bg
                            given[node.player], depth = 1, depth + 1
                        fg = bg if given[node.player] < 0 else fg
                    here += node.jump + fg
                    node = nodes[here]
                p, q, name = 0, 0, uint64(0)
                for player in forks[:depth]:
                    at_fg = given[player] > 0
                    needs[p], forbids[q] = player, player
                    name ^= keys[0, player] * uint64(at_fg)
                    p, q = p + at_fg, q + 1 - at_fg
                kept = q if q > _MOST_EXPANDED else 0
                for player in forbids[:kept]:
                    name ^= keys[1, player]
                for subset in range(1 << (q - kept)):
                    size, key, value = p, name, node.number
                    for place in range(q - kept):
                        if subset >> place & 1:
                            needs[size], key = forbids[place], key ^ keys[0, forbids[place]]
                            size, value = size + 1, -value
                    if size + kept == 0:
                        total += value
                    elif size + kept == 1:
                        linear[unit, needs[0]] += value
                    else:
                        slot = key & uint64(len(slots) - 1)
                        while slots[slot] >= first and names[slots[slot]] != key:
                            slot = (slot + uint64(1)) & uint64(len(slots) - 1)
                        if slots[slot] >= first:
                            coefficients[slots[slot]] += value
                            continue
                        if 2 * (count - first) < len(slots):  # past that, terms go unmerged
                            slots[slot] = count
                        names[count], coefficients[count] = key, value
                        sizes[count, 0], sizes[count, 1] = size, kept
                        for place in range(size):
                            members[count, place] = needs[place]
                        for place in range(kept):
                            members[count, size + place] = forbids[place]
                        count += 1
                while depth and given[forks[depth - 1]] < 0:
                    depth -= 1
                    given[forks[depth]] = 0
                if not depth:
                    break
                given[forks[depth - 1]], here = -1, uint64(others[depth - 1])
        constant[unit] += total
        bounds[unit + 1] = count
    return bounds, coefficients[:count], sizes[:count], members[:count]
