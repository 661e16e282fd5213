"""Take both rows of each unit down a tree, to find every leaf that some coalition reaches.

The two rows descend together. Where they part on a player not met before, the path forks: one
branch needs that player at foreground, the other at background. Where they part on a player
already met, the path follows the side that the player was given.

The first paths are the units' own. At a fork a path goes on as the foreground branch, and a new
one takes the background branch, and gives the fork its number. So, taken newest first, a new path
and its parent hold exactly the fork's two branches, and each fork is settled once, whatever lies
below it.

Each path is recorded in a column of `path_table`, as three words:

    row     bits 40 and up     bits 32 to 39     bits 0 to 31
    TIPS    the path           its unit          the node that it has reached
    FORKS   the parent path    its unit          the player on which it forked off
    SIDES   the players that it needs at bg      the players that it needs at fg

Each half of SIDES holds `player_bit`s, or just their count in a tree that is wider than NARROW.

Indices are unsigned throughout, which spares numba its test for negative ones.
"""

import numpy as np
from numba import uint64

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.solvers.bits import ONE, ZERO, Word
from unitdelta.solvers.compiling import compiled_inner, inlined
from unitdelta.solvers.tree.node_layout import NARROW, Layout, Node, Nodes

BLOCK_UNITS = 128  # in flight at once: enough to hide latency, few enough for the first cache
_MOST_PATHS = 2**22  # a path's number has to fit the top of a word

# The rows of `path_table`.
TIPS = 0
SIDES = 1
FORKS = 2
# The last two rows are scratch. The narrow walk keeps two lists of tips there.
_FRONTIER = 3
_PARTED = 4
# Others link each path's turns there. A turn is twice a fork's number, plus 1 on its foreground
# branch, and 0 stands for none.
LAST_TURN = 3  # by path
TURN_BEFORE = 4  # by fork: the turn that led to it
_TABLE_ROWS = 5

_PATH_SHIFT = np.uint64(40)
_UNIT_SHIFT = np.uint64(32)
_UNIT_MASK = np.uint64(0xFF)
_HALF_SHIFT = np.uint64(32)
_LOW_MASK = np.uint64(2**32 - 1)


@inlined
def path_of(word: Word) -> Word:
    """The path number in a packed word: a TIPS word's own path, or a FORKS word's parent path."""
    return word >> _PATH_SHIFT


@inlined
def unit_of(word: Word) -> Word:
    """The unit in a packed TIPS or FORKS word of the path table, counted within its block."""
    return (word >> _UNIT_SHIFT) & _UNIT_MASK


@inlined
def low_half(word: Word) -> Word:
    """The low 32 bits of a packed word of the path table.

    In TIPS they are the node that a path has reached, in FORKS the player on which it forked off,
    and in SIDES the players that it needs at foreground.
    """
    return word & _LOW_MASK


@inlined
def high_half(word: Word) -> Word:
    """The high 32 bits of a packed SIDES word: the players that a path needs at background."""
    return word >> _HALF_SHIFT


def new_path_table(layout: Layout) -> tuple[int, Ints]:
    """How many units go down a tree at once, and a `path_table` with room for them.

    The table is (rows, paths), for `find_paths` to fill. A unit has at most one path to each leaf.
    """
    most_leaves = int(np.diff(layout.roots).max()) // 2 + 1
    units = max(1, min(BLOCK_UNITS, _MOST_PATHS // most_leaves))
    most_paths = units * most_leaves + 1  # a path per leaf, and a spare
    return units, np.empty((_TABLE_ROWS, most_paths), np.uint64)


def wide_trees(layout: Layout) -> Bools | None:
    """(trees,): whether a path of each tree can meet more than NARROW players.

    It is None if none can, as is usual. Given None, numba does not compile the walk for those.
    """
    is_wide = layout.widths > NARROW
    return is_wide if is_wide.any() else None


@inlined
def find_paths(
    layout: Layout, is_wide: Bools | None, tree: int, block: Floats, path_table: Ints
) -> Word:
    """Find every leaf of one tree that some coalition reaches, for a block of units.

    `block` is a part of one of `recoded_batches`, and `is_wide` is from `wide_trees`.

    A unit's two rows descend together. Where they part on a player not met before, the path forks:
    it goes on with that player at foreground, and a new path has it at background. The first paths
    are the units' own, and a fork has the number of the path that it starts.

    Returns the number of paths. Each gets a column of `path_table`, with three packed words:

    - TIPS: its own number, its unit, and the node that it has reached;
    - FORKS: the path that it forked off, its unit, and the player on which it did;
    - SIDES: the players that it needs at background (high half) and at foreground (low half). They
      are bits, or just counts if a path of the tree can meet more than NARROW players.
    """
    root = uint64(layout.roots[tree])
    for unit in range(uint64(len(block))):
        path_table[TIPS, unit] = (unit << _PATH_SHIFT) | (unit << _UNIT_SHIFT) | root
        path_table[SIDES, unit] = 0
    if is_wide is not None and is_wide[tree]:
        return _descend_wide(layout.nodes, layout.level_tables, block, path_table)
    return _descend_narrow(layout.nodes, layout.level_tables, block, path_table)


@inlined
def ways_at(node: Node, block: Floats, unit: Word, level_tables: Ints | None) -> tuple[Word, Word]:
    """The ways of a unit's background and foreground row at a node: 0 for left, 1 for right.

    `block` is recoded, and has the two rows' values side by side. A split on a category
    looks the way up in `level_tables`, from `node.level_table` on. Any other split compares with
    its threshold, `node.number`, in such a way that NaN goes right.
    """
    bg = block[unit, uint64(node.column)]
    fg = block[unit, node.column + ONE]
    if level_tables is not None and node.level_table:
        bg_entry = node.level_table + uint64(bg)
        fg_entry = node.level_table + uint64(fg)
        return uint64(level_tables[bg_entry]), uint64(level_tables[fg_entry])
    return uint64(not bg <= node.number), uint64(not fg <= node.number)


@compiled_inner
def _descend_narrow(
    nodes: Nodes, level_tables: Ints | None, block: Floats, path_table: Ints
) -> Word:
    """Take the units' paths from the root to the leaves, and return how many paths that makes.

    A path follows a unit's two rows in `block`. Where they part on a player not met before, it
    forks: it goes on with that player at foreground, and a new path has it at background. Where
    they part on a player already met, it follows the side that the player was given.

    A path has three packed words in `path_table`. Its tip is its number, its unit and its node,
    from the high bits to the low, so adding `node.jump` and a way (0 left, 1 right) moves it to a
    child. Its fork is its parent path, its unit, and the player on which it forked off. Its sides
    have a bit for each player that it needs at background (high half) or at foreground (low half).

    All paths move down one level at a time, so that no branch of the code waits on the data. For
    the same reason an entry is always written to a list, whose length then grows by 1 or by 0.
    """
    tips = path_table[TIPS]
    sides = path_table[SIDES]
    forks = path_table[FORKS]
    frontier = path_table[_FRONTIER]  # the tips that are not yet at a leaf
    parted = path_table[_PARTED]  # those whose rows part on this level, each with its fg_way
    units = uint64(len(block))
    for unit in range(units):
        frontier[unit] = tips[unit]
    paths = units
    root = nodes[low_half(tips[0])]
    moving = units if root.jump else ZERO
    while moving:
        still_moving = ZERO
        partings = ZERO
        # Every path follows its foreground row. Those whose rows part are set aside.
        for entry in range(moving):
            tip = frontier[entry]
            node = nodes[low_half(tip)]
            bg_way, fg_way = ways_at(node, block, unit_of(tip), level_tables)
            rows_part = bg_way ^ fg_way
            parted[partings] = (tip << ONE) | fg_way
            partings += rows_part
            frontier[still_moving] = tips[path_of(tip)] = tip + node.jump + fg_way
            # It stays in the frontier if that child is no leaf, and it was not set aside.
            still_moving += (node.inner_children >> fg_way) & ~rows_part & ONE

        for entry in range(partings):
            tip = parted[entry] >> ONE
            fg_way = parted[entry] & ONE
            node = nodes[low_half(tip)]
            path = path_of(tip)
            given_sides = sides[path]
            fg_bit = uint64(node.player_bit)
            bg_bit = fg_bit << _HALF_SHIFT
            is_new_player = uint64((given_sides & (fg_bit | bg_bit)) == ZERO)
            # The path follows the foreground row, unless the player is already at background.
            is_at_bg = uint64((high_half(given_sides) & fg_bit) != ZERO)
            way = fg_way ^ is_at_bg
            bg_way = fg_way ^ ONE
            # The background branch is written as path number `paths`, and kept for a new player.
            sides[path] = given_sides | (fg_bit * is_new_player)
            sides[paths] = given_sides | bg_bit
            forks[paths] = (tip & ~_LOW_MASK) | node.player
            frontier[still_moving] = tips[path] = tip + node.jump + way
            still_moving += (node.inner_children >> way) & ONE
            renumbered_tip = tip + ((paths - path) << _PATH_SHIFT)
            frontier[still_moving] = tips[paths] = renumbered_tip + node.jump + bg_way
            still_moving += (node.inner_children >> bg_way) & is_new_player
            paths += is_new_player
        moving = still_moving
    return paths


@compiled_inner
def _descend_wide(nodes: Nodes, level_tables: Ints | None, block: Floats, path_table: Ints) -> Word:
    """As `_descend_narrow`, for the rare tree with more players on a path than SIDES has bits.

    Each half of a path's sides only counts its players here. So it finishes one path after another,
    and finds a player's side by going back over the path's turns.

    A turn is one branch of a fork: twice the fork's number, plus 1 for the foreground branch, with
    0 for none. `last_turn` has each path's latest, and `turn_before` the one that led to each fork.
    """
    tips = path_table[TIPS]
    sides = path_table[SIDES]
    forks = path_table[FORKS]
    last_turn = path_table[LAST_TURN]
    turn_before = path_table[TURN_BEFORE]
    for unit in range(len(block)):
        last_turn[unit] = 0
    path = ZERO
    paths = uint64(len(block))
    while path < paths:
        tip = tips[path]
        node = nodes[low_half(tip)]
        if not node.jump:  # a leaf, so this path is finished
            path += ONE
            continue
        bg_way, fg_way = ways_at(node, block, unit_of(tip), level_tables)
        rows_part = bg_way ^ fg_way
        # If the rows part here, look for an earlier turn on this node's player.
        turn = last_turn[path] * rows_part
        while turn and low_half(forks[turn >> ONE]) != node.player:
            turn = turn_before[turn >> ONE]
        is_at_bg = turn != ZERO and not turn & ONE
        way = bg_way if is_at_bg else fg_way
        tips[path] = tip + node.jump + way
        if rows_part and not turn:  # a new player, so path number `paths` forks off at background
            renumbered_tip = tip + ((paths - path) << _PATH_SHIFT)
            tips[paths] = renumbered_tip + node.jump + bg_way
            forks[paths] = (tip & ~_LOW_MASK) | node.player
            sides[paths] = sides[path] + (ONE << _HALF_SHIFT)
            sides[path] += ONE
            turn_before[paths] = last_turn[path]
            last_turn[paths] = paths << ONE
            last_turn[path] = (paths << ONE) | ONE
            paths += ONE
    return paths
