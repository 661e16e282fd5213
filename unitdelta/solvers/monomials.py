"""Reduce each unit's margin to a polynomial in z, where z_j = 1 if player j is at foreground.

A tree is the leaf that the background row reaches, plus a term per fork of the two-row walk:
(F − B) · z_j · ∏ z_p · ∏ (1 − z_q). Here j is the fork's player, p and q those of the forks above
it, and F and B the leaves that its branches reach if all later players stay at background.
Expanded, equal monomials merge. A deep fork would expand into too many, so it keeps its (1 − z_q).
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.compiling import compiled, compiled_inner
from unitdelta.solvers.kernel import (
    Layout,
    Recoding,
    fork,
    interleaved,
    low,
    path_of,
    room_for,
    unit_of,
)

_MOST_EXPANDED = 6
_ONE = np.uint64(1)
_UNIT, _NEEDED, _FORBIDDEN, _MEMBERS = range(4)  # the columns of a term while it is collected


class Terms(NamedTuple):
    """The terms of two players or more, unit after unit."""

    bounds: Ints  # (units + 1,)
    coefficients: Floats
    sizes: Ints  # (terms, 2): how many players each needs at foreground, and at background
    members: Ints  # (terms, width): those at foreground first

    @classmethod
    def of(cls, blocks: list[Any]) -> "Terms":
        counts, coefficients, rest = map(np.concatenate, zip(*blocks, strict=True))
        return cls(np.append(0, counts.cumsum()), coefficients, rest[:, :2], rest[:, 2:])


@compiled
def expand(
    layout: Layout, recoding: Recoding, features: Any, keys: Ints, constant: Floats, linear: Floats
) -> Any:
    """Add to `constant` (units,) and `linear` (units, players), and return `Terms.of`'s blocks.

    `keys` are random words per player needed, player forbidden and unit. Their exclusive-or names
    a term.
    """
    nodes, widths, (step, lists) = layout[0], layout[3], room_for(layout)
    tips, forks, last, before, nested = lists[0], lists[2], lists[3], lists[4], lists[1]
    leaves, gains = np.empty((2, lists.shape[1]))
    table = _table(2**13, max(2, widths.max()))
    found = [_by_unit(table, 0, 0)]
    for first in range(0, len(constant), step):
        block, count = interleaved(recoding, features, first, step), 0
        units, constants, linears = uint64(len(block)), constant[first:], linear[first:]
        table[0][:] = 0
        for tree in range(len(widths)):
            paths, deep = fork(layout, tree, block, lists), 0
            for path in range(paths):
                leaves[path], last[path] = nodes[low(tips[path])].number, 0
            # A turn is twice a fork's number, plus 1 on its foreground branch.
            for path in range(units, paths):
                parent = path_of(forks[path])
                before[path], nested[deep] = last[parent], path
                deep += last[parent] != 0
                last[parent], last[path] = path << _ONE | _ONE, path << _ONE
            while paths > units:
                paths -= _ONE
                parent, player = path_of(forks[paths]), low(forks[paths])
                gains[paths], leaves[parent] = leaves[parent] - leaves[paths], leaves[paths]
                linears[unit_of(tips[paths]), player] += gains[paths] * (before[paths] == 0)
            for unit in range(units):
                constants[unit] += leaves[unit]
            while count + (deep << min(widths[tree], _MOST_EXPANDED)) > len(table[1]):
                table = _grown(table, count)
            count = _add_nested(lists, nested[:deep], gains, keys, linears, table, count)
        found.append(_by_unit(table, count, len(block)))
    return found


@compiled_inner
def _add_nested(
    lists: Any, nested: Ints, gains: Floats, keys: Ints, linear: Floats, table: Any, count: int
) -> int:
    """Add the terms of the forks that lie below others, and return how many `table` then has."""
    tips, forks, before = lists[0], lists[2], lists[4]
    slots, names, coefficients, terms, (needs, forbids) = table
    mask = uint64(len(slots) - 1)
    for path in nested:
        unit, turn = unit_of(tips[path]), path << _ONE | _ONE
        p: Any = 0
        q: Any = 0
        name = keys[2, unit]
        while turn:
            player, at_fg = low(forks[turn >> _ONE]), turn & _ONE
            needs[p] = forbids[q] = player
            name ^= keys[0, player] * at_fg
            p, q, turn = p + np.int64(at_fg), q + 1 - np.int64(at_fg), before[turn >> _ONE]
        kept = q if q > _MOST_EXPANDED else 0
        for place in range(kept):
            name ^= keys[1, forbids[place]]
        alone = p + kept == 1
        linear[unit, needs[0]] += gains[path] * alone
        for subset in range(alone, 1 << (q - kept)):
            size, key, value = p, name, gains[path]
            for place in range(q - kept):
                chosen = subset >> place & 1
                needs[size], key = forbids[place], key ^ keys[0, forbids[place]] * uint64(chosen)
                size, value = size + chosen, value * (1 - 2 * chosen)
            slot = key & mask
            while slots[slot] and names[slots[slot] - 1] != key:
                slot = (slot + _ONE) & mask
            if slots[slot]:
                coefficients[slots[slot] - 1] += value
                continue
            names[count], coefficients[count], slots[slot] = key, value, count + 1
            terms[count, _UNIT], terms[count, _NEEDED], terms[count, _FORBIDDEN] = unit, size, kept
            for place in range(size):
                terms[count, _MEMBERS + place] = needs[place]
            for place in range(kept):
                terms[count, _MEMBERS + size + place] = forbids[place]
            count += 1
    return count


@compiled
def _table(room: int, width: int) -> Any:
    """Open addressing: a slot holds 1 + the number of a term, or 0. The last array is scratch."""
    terms, scratch = (
        np.empty((room, _MEMBERS + width), np.int16),
        np.empty((2, width + 1), np.uint64),
    )
    return np.zeros(2 * room, np.uint32), np.empty(room, np.uint64), np.empty(room), terms, scratch


@compiled
def _grown(old: Any, count: int) -> Any:
    slots, names, coefficients, terms, _ = new = _table(2 * len(old[1]), old[4].shape[1] - 1)
    for term in range(count):
        names[term], coefficients[term] = old[1][term], old[2][term]
        for place in range(terms.shape[1]):
            terms[term, place] = old[3][term, place]
        slot = names[term] & uint64(len(slots) - 1)
        while slots[slot]:
            slot = (slot + _ONE) & uint64(len(slots) - 1)
        slots[slot] = term + 1
    return new


@compiled
def _by_unit(table: Any, count: int, units: int) -> tuple[Ints, Floats, Ints]:
    """Each unit's number of terms, and the terms sorted by unit."""
    counts, terms = np.zeros(units, np.int64), table[3]
    for term in range(count):
        counts[terms[term, _UNIT]] += 1
    places = counts.cumsum() - counts
    coefficients, rest = np.empty(count), np.empty((count, terms.shape[1] - 1), np.int16)
    for term in range(count):
        place = places[terms[term, _UNIT]]
        places[terms[term, _UNIT]], coefficients[place] = place + 1, table[2][term]
        for column in range(rest.shape[1]):
            rest[place, column] = terms[term, 1 + column]
    return counts, coefficients, rest
