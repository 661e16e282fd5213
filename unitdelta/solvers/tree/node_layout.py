"""Lay a forest out as one array of nodes, in the form that the kernels read."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from unitdelta.arrays import Ints
from unitdelta.solvers.forest import Forest, LevelSplit, Tree
from unitdelta.solvers.tree.path_slots import slots_by_depth
from unitdelta.solvers.tree.recoding import (
    FLAG_COMBINATIONS,
    LEVELS,
    MISSING_LEFT,
    ZERO_IS_MISSING,
    Recoding,
)

# A way is 0 for left and 1 for right, so a node's child is `jump + way` nodes further on.
NODE = np.dtype(
    [
        ("number", np.float64),  # the threshold, or a leaf's value
        ("column", np.uint32),  # in one of `recoded_batches`, so twice the column's number
        ("jump", np.uint32),  # to the left child, with the right one next to it; 0 at a leaf
        ("player_bit", np.uint32),  # the player's place among those met on the path to here
        ("player", np.uint32),  # the feature's owner; 0 if it is held, and so never moves
        ("inner_children", np.uint32),  # a way's bit is set if the child on that way is no leaf
        ("level_table", np.uint32),  # where a level split's table starts; 0 for a numeric split
    ]
)
BOTH_INNER = 0b11  # the `inner_children` of a node without a leaf under it
NARROW = 32  # the most players on one path whose sides fit in the two halves of a word

# A record of NODE and an array of them. Kernels read the fields as attributes, which NumPy's types
# cannot express.
Node: TypeAlias = Any
Nodes: TypeAlias = Any


class Layout(NamedTuple):
    """A forest's nodes, tree after tree and each tree breadth first."""

    nodes: Nodes
    roots: Ints  # (trees + 1,): each tree's first node, and then the end
    widths: Ints  # (trees,): the most players that any of the tree's paths meets
    # End to end: for each level split, the way of each recoded level. It is None if there are no
    # such splits, and numba then compiles kernels without the test for them.
    level_tables: Ints | None


def lay_out(forest: Forest, owners: Ints) -> tuple[Layout, Recoding]:
    """A forest's layout, and the recoding that makes the columns which its nodes read.

    `owners` (features,) gives each feature's player.
    """
    trees = forest.trees
    tree_starts = np.cumsum([0] + [len(tree.left) for tree in trees])
    left = _joined([tree.left for tree in trees])
    right = _joined([tree.right for tree in trees])
    features = _joined([tree.feature for tree in trees])
    flags = np.concatenate([_split_flags(tree) for tree in trees])
    level_splits = _level_splits(trees, tree_starts)
    listed_codes = _listed_codes(level_splits, features)
    is_split = left >= 0
    recoding, columns = _plan_columns(features[is_split], flags[is_split], listed_codes)

    nodes = np.zeros(len(left), dtype=NODE)
    numbers = [np.where(tree.left < 0, tree.value, tree.threshold) for tree in trees]
    nodes["number"] = np.concatenate(numbers)
    # The kernels hold each column's background and foreground value side by side.
    nodes["column"][is_split] = 2 * columns
    # A feature without a player has a negative owner. It never moves, so player 0 can stand in.
    nodes["player"][is_split] = np.maximum(owners[features[is_split]], 0)

    # A split on a category has a table of which way each level goes. The tables lie end to end
    # after one unused entry, because a `level_table` of 0 marks a numeric split.
    tables: list[Ints] = [np.zeros(1, dtype=np.uint8)]
    table_start = 1
    for node, split in level_splits.items():
        table = _level_table(split, listed_codes[features[node]], flags[node])
        tables.append(table)
        nodes["level_table"][node] = table_start
        table_start += len(table)

    level_tables = np.concatenate(tables) if level_splits else None

    arranged, roots = _breadth_first(nodes, left, right, tree_starts)
    widths = _give_players_bits(arranged, roots)
    return Layout(arranged, roots, widths, level_tables), recoding


def _joined(arrays: Sequence[Ints]) -> Ints:
    return np.concatenate(arrays).astype(np.int64)


def _split_flags(tree: Tree) -> Ints:
    """(nodes,): the flags that say how each node reads its feature."""
    flags = MISSING_LEFT * tree.missing_left.astype(np.int64)
    if tree.zero_is_missing is not None:
        flags += ZERO_IS_MISSING * tree.zero_is_missing
    flags[list(tree.level_splits)] += LEVELS
    return flags


def _level_splits(trees: Sequence[Tree], tree_starts: Ints) -> dict[int, LevelSplit]:
    """All the trees' level splits, by their node's number in the forest."""
    splits = {}
    for tree, tree_start in zip(trees, tree_starts[:-1], strict=True):
        for node, split in tree.level_splits.items():
            splits[int(tree_start) + node] = split
    return splits


def _listed_codes(level_splits: Mapping[int, LevelSplit], features: Ints) -> dict[int, Ints]:
    """By feature, the sorted codes that any of its level splits lists. `features` go by node."""
    listed: dict[int, set[int]] = {}
    for node, split in level_splits.items():
        feature = int(features[node])
        listed.setdefault(feature, set()).update(split.codes)
    return {feature: np.array(sorted(codes), np.int64) for feature, codes in listed.items()}


def _plan_columns(
    features: Ints, flags: Ints, listed_codes: Mapping[int, Ints]
) -> tuple[Recoding, Ints]:
    """A recoding with a column for each distinct feature and flags, and each split's column.

    `features` and `flags`, both (splits,), say what each split reads and how. `listed_codes` has,
    by feature, the category codes that any split on it lists.
    """
    # One number stands for a feature and its flags together, and `divmod` parts them again.
    split_keys = features * FLAG_COMBINATIONS + flags
    column_keys, column_of_split = np.unique(split_keys, return_inverse=True)
    column_features, column_flags = np.divmod(column_keys, FLAG_COMBINATIONS)
    codes = {}
    for column in np.flatnonzero(column_flags & LEVELS):
        codes[int(column)] = listed_codes[column_features[column]]
    return Recoding(column_features, column_flags, codes), column_of_split


def _level_table(split: LevelSplit, listed_codes: Ints, flags: int) -> Ints:
    """Which way a split on a category sends each level: 0 for left, and 1 for right.

    The table has an entry for each of `listed_codes`, which are those that any split on the feature
    lists. Then comes one for all other codes, and one for a missing value.
    """
    listed_go_right = np.isin(listed_codes, split.codes) != split.go_left
    others_go_right = bool(split.go_left)
    missing_goes_right = not flags & MISSING_LEFT
    return np.append(listed_go_right, [others_go_right, missing_goes_right]).view(np.uint8)


def _breadth_first(nodes: Nodes, left: Ints, right: Ints, tree_starts: Ints) -> tuple[Nodes, Ints]:
    """A `Layout`'s nodes and roots: each tree reordered breadth first, with its splits linked.

    `left` and `right` (nodes,) count from the start of their tree, and are negative at a leaf.
    A node that no root leads to is left out, and leaves a blank one at the very end.
    """
    tree_count = len(tree_starts) - 1
    tree_of = np.repeat(np.arange(tree_count), np.diff(tree_starts))
    is_split = left >= 0
    children = np.column_stack([left, right]) + tree_starts[tree_of, None]

    # Go down all the trees at once. A stable sort then parts the trees, each in the order visited.
    depths = [tree_starts[:-1]]
    while is_split[depths[-1]].any():
        splits = depths[-1][is_split[depths[-1]]]
        depths.append(children[splits].ravel())
    visited = np.concatenate(depths)
    order = visited[np.argsort(tree_of[visited], kind="stable")]
    place_of = np.zeros(len(nodes), np.int64)
    place_of[order] = np.arange(len(order))

    arranged = np.zeros_like(nodes)
    np.take(nodes, order, out=arranged[: len(order)])
    splits = order[is_split[order]]
    places = place_of[splits]
    left_children, right_children = children[splits].T
    arranged["jump"][places] = place_of[left_children] - places
    arranged["inner_children"][places] = is_split[left_children] + 2 * is_split[right_children]
    roots = np.append(place_of[tree_starts[:-1]], len(order))
    return arranged, roots


def _give_players_bits(nodes: Nodes, roots: Ints) -> Ints:
    """Fill in each split's `player_bit`, and return a `Layout`'s widths.

    The bit is 1 << n, if the split's player is the n-th from 0 that the path from the root meets.
    It stops at the last of NARROW bits, since trees with more players on a path do not use it.
    """
    players_met = np.zeros(len(nodes), np.int64)
    for depth in slots_by_depth(roots[:-1], nodes["jump"], nodes["player"]):
        nodes["player_bit"][depth.splits] = 1 << np.minimum(depth.slots, NARROW - 1)
        players_met[depth.splits] = depth.slots + 1
    return np.maximum.reduceat(players_met, roots[:-1])
