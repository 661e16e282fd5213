"""Marginal SHAP values of a forest against a whole population, at the cost of rows plus references.

A row fails the conditions of some of the players on a leaf's path: a pattern of bits. A row with
pattern a and a reference with pattern b reach the leaf together only if a & b = 0. So the
references are counted once per pattern, and each row looks up what its own pattern gets.
Two sibling leaves share one index: the pattern at their parent, and the row's direction there.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint16, uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.compiling import compiled
from unitdelta.solvers.kernel import Layout, count_bits

WIDEST = 15  # players on a path; an index has one bit more
_ROWS = 512


class Paths(NamedTuple):
    """Per node of the forest."""

    slot: Ints  # its player's place among those met on the way to it
    above: Ints  # how many those are, before its own
    players: Ints  # (nodes, WIDEST): the player in each slot, with its own
    counts: Ints  # where its references' counts start; one entry more marks the end


@compiled
def trace(nodes: np.ndarray, owners: Ints) -> Any:
    """`owners` go by column. No path may meet more than WIDEST of them."""
    slot, above = np.zeros(len(nodes), np.int64), np.zeros(len(nodes), np.int64)
    players, counts = (
        np.zeros((len(nodes), WIDEST + 2), np.int16),
        np.zeros(len(nodes) + 1, np.int64),
    )
    for here in range(len(nodes)):
        node, counts[here + 1] = nodes[here], counts[here]
        if node.jump:
            players[here, above[here]] = owners[node.column // 2]
            while players[here, slot[here]] != owners[node.column // 2]:
                slot[here] += 1
            for child in range(here + node.jump, here + node.jump + 2):
                above[child], players[child] = max(above[here], slot[here] + 1), players[here]
            counts[here + 1] += (2 << above[here]) * (node.onward != 3)
    return slot, above, players, counts


@compiled
def _index(
    layout: Layout, paths: Paths, tree: int, columns: Floats, first: int, index: Ints
) -> None:
    """Fill `index` (the tree's nodes, rows) for the rows from `first` on."""
    nodes, roots, goes_right = layout[0], layout[1], layout[4]
    rows, root = uint64(min(_ROWS, columns.shape[1] - first)), roots[tree]
    right = np.empty(rows, np.uint16)
    index[0] = 0
    for here in range(root, roots[tree + 1]):
        node = nodes[here]
        if not node.jump:
            continue
        values, own, threshold = columns[node.column // 2, first:], index[here - root], node.number
        if node.table:
            for row in range(rows):
                right[row] = goes_right[node.table + uint64(values[row])]
        else:
            for row in range(rows):
                right[row] = not values[row] <= threshold
        bit, top = uint16(1 << paths.slot[here]), uint16(1 << paths.above[here])
        for way in range(2):
            if node.onward >> way & 1:
                child = index[here - root + node.jump + way]
                for row in range(rows):
                    child[row] = own[row] | (bit if right[row] != uint16(way) else uint16(0))
        if node.onward != 3:
            for row in range(rows):
                own[row] |= top if right[row] else uint16(0)


@compiled
def count(layout: Layout, paths: Paths, columns: Floats, weights: Floats) -> Floats:
    nodes, roots = layout[0], layout[1]
    counts, index = np.zeros(paths.counts[-1]), np.empty((np.diff(roots).max(), _ROWS), np.uint16)
    for tree in range(len(roots) - 1):
        for first in range(0, len(weights), _ROWS):
            _index(layout, paths, tree, columns, first, index)
            some = weights[first : first + _ROWS]
            for here in range(roots[tree], roots[tree + 1]):
                if nodes[here].jump and nodes[here].onward != 3:
                    own, at = counts[paths.counts[here] :], index[here - roots[tree]]
                    for row in range(uint64(len(some))):
                        own[at[row]] += some[row]
    return counts


@compiled
def explain(
    layout: Layout, paths: Paths, counts: Floats, columns: Floats, rules: Any, out: Floats
) -> None:
    """Add to `out` (players + 2, rows), whose last two rows are the start and the end.

    `rules` are the leaf weights, and each player's state: −1 stays at background, +1 is at
    foreground from the start, and 0 moves.
    """
    nodes, roots, (weights, states) = layout[0], layout[1], rules
    index = np.empty((np.diff(roots).max(), _ROWS), np.uint16)
    everywhere = np.zeros(2)
    for tree in range(len(roots) - 1):
        root, origin = roots[tree], paths.counts[roots[tree]]
        if not nodes[root].jump:
            everywhere += nodes[root].number
            continue
        cells, depth = (
            paths.counts[roots[tree + 1]] - origin,
            paths.above[root : roots[tree + 1]].max(),
        )
        table, known = np.empty((depth + 2, cells)), np.zeros(cells, np.bool_)
        references, reached = np.zeros((2, cells)), np.zeros((len(index), 2))
        masks, open_cells = np.zeros((len(index), 2), np.int64), np.zeros(len(index), np.int64)
        parents = [n for n in range(root, roots[tree + 1]) if paths.counts[n + 1] > paths.counts[n]]
        for here in parents:
            at, local = paths.counts[here] - origin, here - root
            for slot in range(max(paths.above[here], paths.slot[here] + 1)):
                state = states[paths.players[here, slot]]
                masks[local, 0] |= (state < 0) << slot
                masks[local, 1] |= (state > 0) << slot
            open_cells[local] = 2 << paths.above[here]
            for way in range(2):
                for cell in range(open_cells[local]):
                    b = _pattern(paths, here, cell, way)
                    if not b & masks[local, 0]:
                        references[way, at + (b & ~masks[local, 1])] += counts[origin + at + cell]
                        reached[local, way] += counts[origin + at + cell]
                leaf = nodes[here + nodes[here].jump + way]
                if not leaf.jump and not masks[local, 1]:  # every row starts alike
                    everywhere[0] += leaf.number * references[way, at]
        for first in range(0, columns.shape[1], _ROWS):
            _index(layout, paths, tree, columns, first, index)
            rows = uint64(min(_ROWS, columns.shape[1] - first))
            for here in parents:
                at, local = paths.counts[here] - origin, here - root
                own, slots = index[local], max(paths.above[here], paths.slot[here] + 1)
                for row in range(rows if open_cells[local] else uint64(0)):
                    if not known[at + own[row]]:
                        known[at + own[row]] = True
                        open_cells[local] -= 1
                        found = references[:, at:], reached[local], masks[local], weights
                        _tabulate(nodes, paths, here, own[row], found, table[:, at + own[row]])
                for slot in range(slots + 1 + (masks[local, 1] > 0)):
                    player = (
                        paths.players[here, slot] if slot < slots else len(out) - 1 - slot + slots
                    )
                    if slot >= slots or not states[player]:
                        gains, entries = out[player, first:], table[slot, at:]
                        for row in range(rows):
                            gains[row] += entries[own[row]]
    out[-2] += everywhere[0]
    out[-1] += everywhere[1]


@compiled
def _pattern(paths: Paths, here: int, cell: int, way: int) -> int:
    """At the child on this `way`, from the index at its parent."""
    above = paths.above[here]
    return cell & ((1 << above) - 1) | (cell >> above != way) << paths.slot[here]


@compiled
def _tabulate(
    nodes: np.ndarray, paths: Paths, here: int, cell: int, found: Any, entry: Floats
) -> None:
    """What a row with this index gets from the node's leaves: per slot, then its end and start."""
    references, reached, masks, weights = found
    slots = max(paths.above[here], paths.slot[here] + 1)
    entry[:] = 0
    for way in range(2):
        leaf, a = nodes[here + nodes[here].jump + way], _pattern(paths, here, np.int64(cell), way)
        if leaf.jump or a & masks[1]:
            continue
        a &= ~masks[0]
        entry[slots] += leaf.number * reached[way] * (a == 0)
        entry[slots + 1] += leaf.number * references[way, 0]
        free = ((1 << slots) - 1) & ~(a | masks[0] | masks[1])
        b, q, loss = 0, count_bits(a), 0.0
        for _ in range(1 << count_bits(free)):
            share, p = references[way, b] * leaf.number, count_bits(b)
            loss += share * weights[p, q, 1]
            rest = b if share else 0
            while rest:
                entry[count_bits((rest & -rest) - 1)] += share * weights[p, q, 0]
                rest &= rest - 1
            b = (b - free) & free  # the next subset
        for slot in range(slots):
            entry[slot] -= loss * (a >> slot & 1)
