"""Sum up a population by its patterns, which are all that a forest's leaves can tell of it.

The players on the path to a leaf are numbered as they are met, and the number is a player's slot.
A row fails the conditions of some of them, and its pattern has a bit set for each such slot. A row
with pattern a and a reference row with pattern b can reach the leaf together only if a & b = 0.
So the references are counted once per pattern here, and in pattern_tables.py each row looks up
what its own pattern gets. The cost is that of rows plus references, and not of their product.

Two sibling leaves share one table, at their parent. A row's cell in it is the row's pattern at the
parent, with one more bit on top for its way there.
"""

from typing import NamedTuple

import numpy as np
from numba import uint16, uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.compiling import compiled
from unitdelta.solvers.tree.node_layout import BOTH_INNER, Layout, Nodes

WIDEST = 15  # players on a path; a cell has one bit more, and has to fit in 16
# `_assign_slots` writes a node's player to the first free slot before it knows if the player is
# new. So even a path that has met WIDEST players needs room for one more.
_SLOTS_WITH_SPARE = WIDEST + 1
BLOCK_ROWS = 512

# Past these, the tables take too much memory or too long to fill.
_MOST_CELLS = 2**25
_MOST_STEPS = 2e10


class Slots(NamedTuple):
    """The slots on the path to each node of a forest, and where the nodes' tables lie.

    The players on a path are numbered as they are met, and the number is a player's slot. A row's
    pattern at a node has a slot's bit set if the row fails it: some split on that player sends the
    row off the path. Each parent of a leaf has a table, and a row's cell in it is the row's pattern
    there, with one more bit on top for its way (0 left, 1 right).
    """

    of_node: Ints  # (nodes,): the slot of the node's own player
    above: Ints  # (nodes,): how many slots the nodes above it fill
    players: Ints  # (nodes, _SLOTS_WITH_SPARE): the player in each slot, the node's own included
    table_starts: Ints  # (nodes + 1,): its first cell; only a leaf's parent has any


def affordable_slots(layout: Layout, owners: Ints, column_features: Ints) -> Slots | None:
    """Number the players on each path of a forest, or return None if its trees are too deep.

    Comparing rows with a population takes tables that double in size with each player on a path.
    `owners` has each feature's player, or a negative number if the feature is held at one snapshot.
    `column_features` has each recoded column's feature.
    """
    widest = layout.widths.max()
    has_held_features = owners.min(initial=0) < 0
    if has_held_features:
        # Those held at background and at foreground need a slot each, but the layout's widths
        # count them as one player.
        widest += 1
    if widest > WIDEST:
        return None
    slots = _assign_slots(layout.nodes, owners[column_features])
    has_table = np.diff(slots.table_starts) > 0
    # Filling a table takes a step for each pair of a row and a reference row that can reach a leaf
    # together. In such a pair, each player's splits turn away the row, the reference, or neither.
    pairs_of_patterns = 3.0 ** (slots.above + 1)
    steps = pairs_of_patterns[has_table].sum()
    if slots.table_starts[-1] > _MOST_CELLS or steps > _MOST_STEPS:
        return None
    return slots


@compiled
def _assign_slots(nodes: Nodes, column_owners: Ints) -> Slots:
    """Number the players along every path as they are met. The number is a player's slot.

    `column_owners` has each recoded column's player. No path may meet more than WIDEST players.
    """
    slot_of = np.zeros(len(nodes), np.int64)
    above = np.zeros(len(nodes), np.int64)
    players = np.zeros((len(nodes), _SLOTS_WITH_SPARE), np.int16)
    table_starts = np.zeros(len(nodes) + 1, np.int64)
    for here in range(len(nodes)):  # parents come before their children
        node = nodes[here]
        table_starts[here + 1] = table_starts[here]
        if not node.jump:  # a leaf
            continue
        player = column_owners[node.column // 2]  # `node.column` is twice the column's number
        # Write the player to the first free slot, and search from slot 0. The search ends at the
        # player's earlier slot if it has one, and else at the new one.
        players[here, above[here]] = player
        while players[here, slot_of[here]] != player:
            slot_of[here] += 1
        for child in range(here + node.jump, here + node.jump + 2):
            above[child] = max(above[here], slot_of[here] + 1)
            players[child] = players[here]
        if node.inner_children != BOTH_INNER:
            # The parent of a leaf gets a table, with a cell for each subset of the slots above it
            # and each of the two ways out.
            table_starts[here + 1] += 2 << above[here]
    return Slots(slot_of, above, players, table_starts)


@compiled
def find_cells(
    layout: Layout, slots: Slots, tree: int, columns: Floats, first: int, cells: Ints
) -> None:
    """Find the cell of each row of a block, in each table of one tree.

    The players on the path to a node are numbered, and the number is a player's slot. A row's
    pattern at the node has a slot's bit set if some split on that player sends the row off the
    path. Each parent of a leaf has a table. A row's cell in it is the row's pattern there, with one
    more bit on top for the way that it goes: 0 for left, and 1 for right.

    The block is that of the recoded `columns` (columns, all rows) from row `first` on. The result
    goes to `cells` (the tree's nodes, BLOCK_ROWS). A split without a table is left with patterns.
    """
    nodes, roots, _, level_tables = layout
    rows = uint64(min(BLOCK_ROWS, columns.shape[1] - first))
    root = roots[tree]
    ways = np.empty(rows, np.uint16)
    cells[0] = 0  # no row has failed a condition at the root
    for here in range(root, roots[tree + 1]):
        node = nodes[here]
        if not node.jump:  # a leaf
            continue
        values = columns[node.column // 2, first:]  # `node.column` is twice the column's number
        patterns = cells[here - root]
        threshold = node.number
        if node.level_table:  # a split on a category
            for row in range(rows):
                ways[row] = level_tables[node.level_table + uint64(values[row])]
        else:
            for row in range(rows):
                ways[row] = not values[row] <= threshold

        slot_bit = uint16(1 << slots.of_node[here])
        way_bit = uint16(1 << slots.above[here])
        for way in range(2):
            if (node.inner_children >> way) & 1:  # this child is a split too
                child_patterns = cells[here - root + node.jump + way]
                for row in range(rows):
                    failure = slot_bit if ways[row] != uint16(way) else uint16(0)
                    child_patterns[row] = patterns[row] | failure
        if node.inner_children != BOTH_INNER:  # a leaf's parent, so its patterns become cells
            for row in range(rows):
                patterns[row] |= way_bit if ways[row] else uint16(0)


@compiled
def pattern_at_child(slots: Slots, parent: int, cell: int, way: int) -> int:
    """The pattern at the child on this `way`, of a row that has this `cell` at the parent.

    A pattern has a bit for each player on the path, which is set if one of that player's splits
    sends the row off the path. A cell is the pattern at the parent, with one more bit on top for
    the way that the row goes there: 0 for left, and 1 for right.
    """
    above = slots.above[parent]
    pattern_at_parent = cell & ((1 << above) - 1)
    goes_other_way = (cell >> above) != way
    return pattern_at_parent | (goes_other_way << slots.of_node[parent])


@compiled
def count_patterns(layout: Layout, slots: Slots, columns: Floats, weights: Floats) -> Floats:
    """The weight of a population's rows in each cell, for all the tables end to end.

    Each parent of a leaf has a table. Rows share a cell in it if that parent's leaves cannot tell
    them apart, as `find_cells` explains.

    `columns` (columns, rows) are recoded, and `weights` is (rows,).
    """
    nodes = layout.nodes
    roots = layout.roots
    counts = np.zeros(slots.table_starts[-1])
    cells = np.empty((np.diff(roots).max(), BLOCK_ROWS), np.uint16)
    for tree in range(len(roots) - 1):
        for first in range(0, len(weights), BLOCK_ROWS):
            find_cells(layout, slots, tree, columns, first, cells)
            block_weights = weights[first : first + BLOCK_ROWS]
            for here in range(roots[tree], roots[tree + 1]):
                if nodes[here].jump and nodes[here].inner_children != BOTH_INNER:
                    node_counts = counts[slots.table_starts[here] :]
                    node_cells = cells[here - roots[tree]]
                    for row in range(uint64(len(block_weights))):
                        node_counts[node_cells[row]] += block_weights[row]
    return counts
