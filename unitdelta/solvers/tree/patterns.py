"""Sum up a population by its patterns, which are all that a forest's leaves can tell of it.

The players on the path to a leaf are numbered as they are met, and the number is a player's slot.
A row fails the conditions of some of them, and its pattern has a bit set for each such slot. A row
with pattern a and a reference row with pattern b can reach the leaf together only if a & b = 0.
So the references are counted once per pattern here, and in pattern_tables.py each row looks up
what its own pattern gets. The cost is that of rows plus references, and not of their product.

Two sibling leaves share one table, at their parent. A row's cell in it is the row's pattern at the
parent, with one more bit on top for its way there.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import uint16, uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.bits import Word
from unitdelta.solvers.compiling import compiled, inlined
from unitdelta.solvers.tree.node_layout import BOTH_INNER, Layout, Nodes
from unitdelta.solvers.tree.path_slots import slots_by_depth

WIDEST = 15  # players on a path; a cell has one bit more, and has to fit in 16

# Past these, the tables take too much memory or too long to fill.
_MOST_CELLS = 2**25
_MOST_STEPS = 2e10

# A grove's cells for a block of rows should stay in the processor's cache.
_GROVE_NODES = 2048
_NODES_TIMES_ROWS = 2**21
_FEWEST_BLOCK_ROWS = 256
_ROWS_PER_CACHE_LINE = 32


class Grove(NamedTuple):
    """A few trees that are worked on together, with the slots on the path to each of their nodes.

    The players on a path are numbered as they are met, and the number is a player's slot. A row's
    pattern at a node has a slot's bit set if the row fails it: some split on that player sends the
    row off the path. Each parent of a leaf has a table, and a row's cell in it is the row's pattern
    there, with one more bit on top for its way (0 left, 1 right).
    """

    nodes: Nodes
    level_tables: Ints | None  # those of the whole `Layout`
    slot_of: Ints  # (nodes,): the slot of a split's own player
    above: Ints  # (nodes,): how many slots the nodes above a split fill, which is 0 only at a root
    parents: Ints  # (tables,): the node that has each table
    players: Ints  # (tables, WIDEST): the player in each slot at the parent, and then padding
    table_starts: Ints  # (tables + 1,): each table's first cell in the grove, and then the end
    first_cell: int  # the grove's, among all the forest's
    lone_leaves: float  # the sum of the trees that are a single leaf, and so have no table

    @property
    def cells(self) -> slice:
        """Where its tables lie among all the forest's."""
        return slice(self.first_cell, self.first_cell + self.table_starts[-1])


def affordable_groves(layout: Layout, owners: Ints, column_features: Ints) -> list[Grove] | None:
    """A forest cut into groves, or None if its trees are too deep for tables of patterns.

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

    nodes = layout.nodes
    is_split = nodes["jump"] > 0
    split_columns = nodes["column"][is_split] // 2  # a node holds twice the column's number
    node_players = np.zeros(len(nodes), np.int64)
    node_players[is_split] = owners[column_features[split_columns]]
    slot_of = np.zeros(len(nodes), np.int64)
    above = np.zeros(len(nodes), np.int64)
    players = np.zeros((len(nodes), WIDEST), np.int16)
    for depth in slots_by_depth(layout.roots[:-1], nodes["jump"], node_players):
        slot_of[depth.splits] = depth.slots
        above[depth.splits] = depth.above
        in_slots = depth.players[:, :WIDEST]
        players[depth.splits, : in_slots.shape[1]] = in_slots

    # A table has a cell for each subset of the slots above it, and each of the two ways out.
    has_table = is_split & (nodes["inner_children"] != BOTH_INNER)
    table_sizes = (2 << above) * has_table
    # Filling a table takes a step for each pair of a row and a reference row that can reach a leaf
    # together. In such a pair, each player's splits turn away the row, the reference, or neither.
    steps = np.sum(3.0 ** (above[has_table] + 1))
    if table_sizes.sum() > _MOST_CELLS or steps > _MOST_STEPS:
        return None
    return list(_groves(layout, slot_of, above, players, table_sizes))


def _groves(
    layout: Layout, slot_of: Ints, above: Ints, players: Ints, table_sizes: Ints
) -> Iterator[Grove]:
    """Cut a forest into groves of about _GROVE_NODES nodes. The arrays go by node."""
    grove_of_tree = layout.roots[:-1] // _GROVE_NODES
    first_trees = np.flatnonzero(np.diff(grove_of_tree, prepend=-1))
    first_cell = 0
    for first_tree, end_tree in pairwise([*first_trees, len(grove_of_tree)]):
        its_nodes = slice(layout.roots[first_tree], layout.roots[end_tree])
        parents = np.flatnonzero(table_sizes[its_nodes])
        table_starts = np.append(0, table_sizes[its_nodes][parents].cumsum())
        roots = layout.nodes[layout.roots[first_tree:end_tree]]
        yield Grove(
            nodes=layout.nodes[its_nodes],
            level_tables=layout.level_tables,
            slot_of=slot_of[its_nodes],
            above=above[its_nodes],
            parents=parents,
            players=players[its_nodes][parents],
            table_starts=table_starts,
            first_cell=first_cell,
            lone_leaves=float(roots["number"][roots["jump"] == 0].sum()),
        )
        first_cell += int(table_starts[-1])


def cells_in_blocks(grove: Grove, columns: Floats) -> Iterator[tuple[int, int, Ints]]:
    """The cells of the recoded `columns` (columns, all rows), a block of rows at a time.

    Yields the block's first row, its number of rows, and an array (nodes, room for the rows) with
    each row's cell in each parent's table. The next block writes over that array.
    """
    all_rows = columns.shape[1]
    block_rows = max(_FEWEST_BLOCK_ROWS, _NODES_TIMES_ROWS // len(grove.nodes))
    # With an odd number of cache lines for each node, the nodes do not push one another out.
    lines = min(block_rows, all_rows) // _ROWS_PER_CACHE_LINE + 1
    room = (lines | 1) * _ROWS_PER_CACHE_LINE
    cells = np.empty((len(grove.nodes), room), np.uint16)
    ways = np.empty(room, np.uint16)
    is_root = (grove.above == 0) & (grove.nodes["jump"] > 0)
    for first in range(0, all_rows, block_rows):
        rows = min(block_rows, all_rows - first)
        cells[is_root] = 0  # no row has failed a condition yet
        _find_cells(
            grove.nodes,
            grove.level_tables,
            grove.slot_of,
            grove.above,
            columns,
            first,
            ways[:rows],
            cells,
        )
        yield first, rows, cells


@compiled
def _find_cells(
    nodes: Nodes,
    level_tables: Ints | None,
    slot_of: Ints,
    above: Ints,
    columns: Floats,
    first: int,
    ways: Ints,
    cells: Ints,
) -> None:
    """Find the cell of each row of a block, in each table of a `Grove`, which explains those.

    The block is that of the recoded `columns` (columns, all rows) from row `first` on, and `ways`
    (rows,) is scratch. `cells` (nodes, room) comes with the roots' patterns, which are 0. Each
    parent of a leaf is left with cells, and any other split with patterns.
    """
    rows = uint64(len(ways))
    first_row = uint64(first)
    for here in range(len(nodes)):  # parents come before their children
        node = nodes[here]
        if not node.jump:  # a leaf
            continue
        values = columns[node.column // 2]  # `node.column` is twice the column's number
        patterns = cells[here]
        threshold = node.number
        if level_tables is not None and node.level_table:  # a split on a category
            for row in range(rows):
                ways[row] = level_tables[node.level_table + uint64(values[first_row + row])]
        else:
            for row in range(rows):
                ways[row] = not values[first_row + row] <= threshold

        # Each child that is a split too gets these patterns, with this node's slot failed by the
        # rows that go the other way. A leaf's parent gets each row's way on top of its pattern.
        slot_bit = uint16(1 << slot_of[here])
        way_bit = uint16(1 << above[here])
        for way in range(2):
            if (node.inner_children >> way) & 1:
                child_patterns = cells[here + node.jump + way]
                for row in range(rows):
                    failure = slot_bit if ways[row] != uint16(way) else uint16(0)
                    child_patterns[row] = patterns[row] | failure
        if node.inner_children != BOTH_INNER:
            for row in range(rows):
                patterns[row] |= way_bit if ways[row] else uint16(0)


def count_patterns(groves: Sequence[Grove], columns: Floats, weights: Floats) -> Floats:
    """The weight of a population's rows in each cell, for all the tables end to end.

    Rows share a cell if the leaves of its table cannot tell them apart. `columns` (columns, rows)
    are recoded, and `weights` is (rows,).
    """
    weights = np.array(weights, float)  # any other form would make numba compile once more
    counts = np.zeros(groves[-1].cells.stop)
    for grove in groves:
        for first, rows, cells in cells_in_blocks(grove, columns):
            block_weights = weights[first : first + rows]
            _count(grove.parents, grove.table_starts, cells, block_weights, counts[grove.cells])
    return counts


@compiled
def _count(parents: Ints, table_starts: Ints, cells: Ints, weights: Floats, counts: Floats) -> None:
    """Add each row's weight to its cell in each of a grove's tables."""
    rows = uint64(len(weights))
    # Rows often share a cell, and each then waits for the sum before it. Four tables at once keep
    # the processor busy meanwhile.
    in_fours = len(parents) - len(parents) % 4
    for table in range(0, in_fours, 4):
        four_starts = four_from(table_starts, table)
        four_parents = four_from(parents, table)
        for row in range(rows):
            weight = weights[row]
            for one in range(4):
                counts[four_starts[one] + cells[four_parents[one], row]] += weight
    for table in range(in_fours, len(parents)):
        for row in range(rows):
            counts[table_starts[table] + cells[parents[table], row]] += weights[row]


@inlined
def four_from(numbers: Ints, first: int) -> tuple[Word, Word, Word, Word]:
    """Four numbers of an array as a tuple, which the compiler can keep in registers."""
    return (
        uint64(numbers[first]),
        uint64(numbers[first + 1]),
        uint64(numbers[first + 2]),
        uint64(numbers[first + 3]),
    )
