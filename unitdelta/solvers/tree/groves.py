"""Give a forest's leaves their tables of patterns, and cut the forest into groves.

The players on the path to a node are numbered as they are met, and the number is a player's *slot*.
A row fails a slot if some split on that player sends it off the path. The row's *pattern* at the
node has a bit set for each slot that it fails.

Leaves that are close together share a *table*, so that a row looks them all up at once. The table
is at their parent. If a split has four leaves as grandchildren, they share one table there instead.
A row's *cell* in a table is its pattern at the table's node, with one more bit on top for its way
at each of the table's splits. A way is 0 for left, and 1 for right.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.solvers.tree.node_layout import BOTH_INNER, Layout, Nodes
from unitdelta.solvers.tree.path_slots import slots_by_depth

WIDEST = 15  # players on a path; a cell has one bit more, and has to fit in 16

# Past these, the tables take too much memory or too long to fill.
_MOST_CELLS = 2**25
_MOST_STEPS = 2e10

# A table of four leaves takes twice as long to fill as two of two, so only a small one pays.
_MOST_SLOTS_ABOVE_FOUR_LEAVES = 5
_GROVE_NODES = 2048  # so that a grove's cells for a block of rows stay in the processor's cache


class Splits(NamedTuple):
    """What each node does with a row's pattern and way. A leaf does nothing."""

    slot_bits: Ints  # (nodes,): the bit of its own player's slot
    heirs: Ints  # (nodes,): a way's bit is set if the child on that way needs the patterns
    way_bits: Ints  # (nodes,): the bit of a cell that holds the way here, or 0 if none does
    to_table: Ints  # (nodes,): how many nodes back the table with that cell is


class Leaves(NamedTuple):
    """A grove's leaves, table after table.

    One or two splits lead from a table's node to a leaf. If it is one, the last three arrays list
    that split twice.
    """

    tables: Ints  # (leaves,)
    values: Floats  # (leaves,)
    slots: Ints  # (leaves,): those on its path, as bits
    pattern_bits: Ints  # (leaves,): the bits of a cell that hold the pattern
    way_bits: Ints  # (2, leaves): the bit of a cell that holds the way at the split
    ways: Ints  # (2, leaves): the way from the split towards the leaf
    slot_bits: Ints  # (2, leaves): the slot that a row fails if it goes the other way


class Grove(NamedTuple):
    """A few trees that are worked on together, and their tables."""

    nodes: Nodes
    level_tables: Ints | None  # those of the whole `Layout`
    roots: Ints  # (trees,)
    splits: Splits
    leaves: Leaves
    table_nodes: Ints  # (tables,): the node that has each table
    table_starts: Ints  # (tables + 1,): each table's first cell in the grove, and then the end
    players: Ints  # (tables, WIDEST): the player in each slot of its leaves, and padding
    first_cell: int  # the grove's, among all the forest's
    lone_leaves: float  # the sum of the trees that are a single leaf, and so have no table

    @property
    def cells(self) -> slice:
        """Where its tables lie among all the forest's."""
        return slice(self.first_cell, self.first_cell + self.table_starts[-1])


class _Paths(NamedTuple):
    """The slots on the path to each split."""

    slots: Ints  # (nodes,): that of the split's own player
    above: Ints  # (nodes,): how many slots the nodes above it fill
    players: Ints  # (nodes, WIDEST): the player in each slot, its own included, and then padding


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

    paths = _paths_of(layout, column_players=owners[column_features])
    # A leaf's parent has a cell for each subset of the slots above it, and each of its two ways.
    cell_bits = paths.above[_has_leaf(layout.nodes)] + 1
    # Filling a table takes a step for each pair of a row and a reference row that can reach a leaf
    # together. In such a pair, each player's splits turn away the row, the reference, or neither.
    if np.sum(2**cell_bits) > _MOST_CELLS or np.sum(3.0**cell_bits) > _MOST_STEPS:
        return None
    return list(_groves(layout, paths))


def _has_leaf(nodes: Nodes) -> Bools:
    """Which nodes are the parent of a leaf."""
    return (nodes["jump"] > 0) & (nodes["inner_children"] != BOTH_INNER)


def _lowest_bits(counts: Ints) -> Ints:
    """Numbers with so many of their lowest bits set. A count of 3 gives 0b111."""
    return (1 << counts) - 1


def _paths_of(layout: Layout, column_players: Ints) -> _Paths:
    """The slots of a whole forest. `column_players` has each recoded column's player."""
    nodes = layout.nodes
    is_split = nodes["jump"] > 0
    split_columns = nodes["column"][is_split] // 2  # a node holds twice the column's number
    node_players = np.zeros(len(nodes), np.int64)
    node_players[is_split] = column_players[split_columns]
    paths = _Paths(
        slots=np.zeros(len(nodes), np.int64),
        above=np.zeros(len(nodes), np.int64),
        players=np.zeros((len(nodes), WIDEST), np.int16),
    )
    for depth in slots_by_depth(layout.roots[:-1], nodes["jump"], node_players):
        paths.slots[depth.splits] = depth.slots
        paths.above[depth.splits] = depth.above
        in_slots = depth.players[:, :WIDEST]
        paths.players[depth.splits, : in_slots.shape[1]] = in_slots
    return paths


def _groves(layout: Layout, paths: _Paths) -> Iterator[Grove]:
    """Cut a forest into groves of about _GROVE_NODES nodes."""
    grove_of_tree = layout.roots[:-1] // _GROVE_NODES
    first_trees = np.flatnonzero(np.diff(grove_of_tree, prepend=-1))
    first_cell = 0
    for first_tree, end_tree in pairwise([*first_trees, len(grove_of_tree)]):
        its_nodes = slice(layout.roots[first_tree], layout.roots[end_tree])
        nodes = layout.nodes[its_nodes]
        roots = layout.roots[first_tree:end_tree] - its_nodes.start
        its_paths = _Paths(*(by_node[its_nodes] for by_node in paths))
        tables = _TablePlan(nodes, its_paths)
        lone_leaves = roots[nodes["jump"][roots] == 0]
        grove = Grove(
            nodes=nodes,
            level_tables=layout.level_tables,
            roots=roots,
            splits=tables.splits,
            leaves=tables.leaves(),
            table_nodes=tables.table_nodes,
            table_starts=np.append(0, tables.sizes().cumsum()),
            players=tables.players(),
            first_cell=first_cell,
            lone_leaves=float(nodes["number"][lone_leaves].sum()),
        )
        yield grove
        first_cell = int(grove.cells.stop)


class _TablePlan:
    """Which of a grove's nodes have tables, and what those hold.

    A *host* is a split with one table for its four grandchildren. Its children are its *guests*.
    """

    def __init__(self, nodes: Nodes, paths: _Paths) -> None:
        self._nodes = nodes
        self._paths = paths
        splits = np.flatnonzero(nodes["jump"])
        left_children = splits + nodes["jump"][splits]
        self._parents = np.full(len(nodes), -1)  # a root has none
        self._parents[left_children] = splits
        self._parents[left_children + 1] = splits
        self._ways = np.zeros(len(nodes), np.int64)  # from its parent to each node
        self._ways[left_children + 1] = 1

        self._is_host = self._find_hosts(splits, left_children)
        self._is_guest = (self._parents >= 0) & self._is_host[self._parents]
        self._is_in_table = _has_leaf(nodes) | self._is_host
        self.table_nodes = np.flatnonzero(self._is_in_table & ~self._is_guest)
        self._table_node_of = np.where(self._is_guest, self._parents, np.arange(len(nodes)))

        # Two guests may each bring a new player to their table, so the right one's moves up a slot.
        has_new_player = paths.slots == paths.above
        is_right_guest = self._is_guest & (self._ways == 1)
        self._slots = paths.slots + (is_right_guest & has_new_player)
        self.splits = self._plan_splits()

    def sizes(self) -> Ints:
        """How many cells each table has."""
        split_counts = np.where(self._is_host[self.table_nodes], 3, 1)
        return 1 << (self._paths.above[self.table_nodes] + split_counts)

    def players(self) -> Ints:
        """(tables, WIDEST): the player in each slot of a table."""
        players = self._paths.players.copy()
        guests = np.flatnonzero(self._is_guest)
        own_players = players[guests, self._paths.slots[guests]]
        players[self._parents[guests], self._slots[guests]] = own_players
        return players[self.table_nodes]

    def leaves(self) -> Leaves:
        """The leaves that have a table, which are all but those that are a whole tree."""
        leaves = np.flatnonzero((self._nodes["jump"] == 0) & (self._parents >= 0))
        table_node_of_leaf = self._table_node_of[self._parents[leaves]]
        leaves = leaves[np.argsort(table_node_of_leaf, kind="stable")]
        parents = self._parents[leaves]
        table_nodes = self._table_node_of[parents]

        # (2, leaves): the two splits on the way down to each leaf, and the child each leads to.
        splits = np.stack([table_nodes, parents])
        first_children = np.where(self._is_guest[parents], parents, leaves)
        children = np.stack([first_children, leaves])

        slots_above_parent = _lowest_bits(self._paths.above[parents])
        return Leaves(
            tables=np.searchsorted(self.table_nodes, table_nodes),
            values=self._nodes["number"][leaves],
            slots=slots_above_parent | self.splits.slot_bits[parents],
            pattern_bits=_lowest_bits(self._paths.above[table_nodes]),
            way_bits=self.splits.way_bits[splits],
            ways=self._ways[children],
            slot_bits=self.splits.slot_bits[splits],
        )

    def _plan_splits(self) -> Splits:
        # Above the pattern, a cell has the way at the table's node, and then those at its guests.
        place_in_table = np.where(self._is_guest, 1 + self._ways, 0)
        way_places = self._paths.above[self._table_node_of] + place_in_table
        way_bits = np.where(self._is_in_table, 1 << way_places, 0)
        # A guest only adds its way to its host's cells, and so needs no patterns of its own.
        heirs = np.where(self._is_host, 0, self._nodes["inner_children"])
        to_table = np.arange(len(self._nodes)) - self._table_node_of
        return Splits(slot_bits=1 << self._slots, heirs=heirs, way_bits=way_bits, to_table=to_table)

    def _find_hosts(self, splits: Ints, left_children: Ints) -> Bools:
        """(nodes,): which nodes are hosts. `left_children` are those of the `splits`."""
        has_two_leaves = (self._nodes["jump"] > 0) & (self._nodes["inner_children"] == 0)
        has_four_leaves = has_two_leaves[left_children] & has_two_leaves[left_children + 1]
        is_small = self._paths.above[splits] <= _MOST_SLOTS_ABOVE_FOUR_LEAVES
        is_host = np.zeros(len(self._nodes), bool)
        is_host[splits] = has_four_leaves & is_small
        return is_host
