"""Shapley values of a forest between two rows, by crediting each leaf to the forks above it.

A leaf that needs p players at foreground and q at background is a small game of its own. One of
the p gains the leaf's value in the orders where it comes last of the p and before all the q. One
of the q loses that value where it comes after all the p and first of the q.
"""

from functools import lru_cache
from math import comb

import numpy as np
from numba import uint64

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.solvers.bits import ONE, Word, count_bits
from unitdelta.solvers.compiling import compiled, compiled_inner
from unitdelta.solvers.game import MECHANISM
from unitdelta.solvers.structured import BG_MODEL, FG_MODEL
from unitdelta.solvers.tree.forking import (
    FORKS,
    SIDES,
    TIPS,
    find_paths,
    high_half,
    low_half,
    new_path_table,
    path_of,
    unit_of,
    wide_trees,
)
from unitdelta.solvers.tree.node_layout import NARROW, Layout
from unitdelta.solvers.tree.recoding import Recoding, recoded_batches

# The last axis of `leaf_weights`. A path's credit has the first two.
GAIN = 0
LOSS = 1
_REACHED_AT_START = 2

# A unit's two outputs.
START = 0
END = 1


@lru_cache(maxsize=16)
def leaf_weights(width: int, side: int) -> Floats:
    """The shares of a leaf's value that go to the players which decide whether it is reached.

    The result is indexed by how many inputs the leaf needs at foreground, how many at background,
    and then by one of three weights. With p players needed at foreground and q at background:

    - GAIN, (p−1)! q! / (p+q)!, is the share that each of the p gains;
    - LOSS, p! (q−1)! / (p+q)!, is the share that each of the q loses;
    - the third is 1 for the leaf that the background row itself reaches, and else 0.

    In p and q, the mechanism is one more player on its model's `side`, unless that is ONLY_MODEL.
    `width` is the most inputs that a leaf can need.
    """
    size = max(width, NARROW) + 1
    weights = np.zeros((size, size, 3))
    for inputs_at_fg in range(width + 1):
        for inputs_at_bg in range(width + 1 - inputs_at_fg):
            p = inputs_at_fg + int(side == FG_MODEL)
            q = inputs_at_bg + int(side == BG_MODEL)
            chance_of_p_before_q = 1 / comb(p + q, p)
            weights[inputs_at_fg, inputs_at_bg, GAIN] = chance_of_p_before_q / max(p, 1)
            weights[inputs_at_fg, inputs_at_bg, LOSS] = chance_of_p_before_q / max(q, 1)
    weights[0, :, _REACHED_AT_START] = 1
    return weights


def walk(
    layout: Layout, recoding: Recoding, start: Floats, end: Floats, side: int, players: int
) -> tuple[Floats, Floats]:
    """Divide the change in the trees' sum from `start` to `end`, both (features, units).

    `side` is −1 for the background's model, +1 for the foreground's, and 0 if there is only one.
    Returns the contributions (players, units), and the trees' sum at START and END (2, units).
    """
    contributions = np.empty((players, start.shape[1]))
    outputs = np.empty((2, start.shape[1]))
    weights = leaf_weights(int(layout.widths.max()), side)
    is_wide = wide_trees(layout)
    block_units, path_table = new_path_table(layout)
    credit = np.empty((path_table.shape[1], 2))
    for units, batch in recoded_batches(recoding, start, end):
        shares = np.zeros((len(batch), players))
        ends = np.zeros((len(batch), 2))
        _walk_batch(
            layout, is_wide, batch, block_units, path_table, weights, side, credit, shares, ends
        )
        contributions[:, units] = shares.T
        outputs[:, units] = ends.T
    return contributions, outputs


@compiled
def _walk_batch(
    layout: Layout,
    is_wide: Bools | None,
    batch: Floats,
    block_units: int,
    path_table: Ints,
    weights: Floats,
    side: int,
    credit: Floats,
    shares: Floats,
    ends: Floats,
) -> None:
    """Take one of `recoded_batches` down every tree, `block_units` at a time.

    `find_paths` and `_settle` explain the other arguments.
    """
    for first in range(0, len(batch), block_units):
        units = slice(first, first + block_units)
        block = batch[units]
        block_shares = shares[units]
        block_ends = ends[units]
        for tree in range(len(layout.widths)):
            paths = find_paths(layout, is_wide, tree, block, path_table)
            _settle(
                layout, tree, path_table, paths, weights, side, credit, block_shares, block_ends
            )


@compiled_inner
def _settle(
    layout: Layout,
    tree: int,
    path_table: Ints,
    paths: Word,
    weights: Floats,
    side: int,
    credit: Floats,
    shares: Floats,
    ends: Floats,
) -> None:
    """Credit the leaf of each path that `find_paths` found in one tree to the forks above it.

    A path forks where a unit's two rows part on a new player. It goes on as the foreground branch,
    and a new path takes the background branch. `paths` counts them all, and the first are the
    units' own. A leaf's gain and loss are its value times its `weights`, which are the
    `leaf_weights` for `side`: −1 for the background's model, +1 for the foreground's, or else 0.

    A fork's player gets the gains of all leaves on its foreground branch, less the losses of all
    on its background branch. Adds to `shares` (units, players) and `ends` (units, START and END).
    `path_table` has a column per path, and rows such as TIPS and SIDES, whose cells each pack two
    numbers into one word. `credit` (paths, GAIN and LOSS) is scratch.
    """
    nodes = layout.nodes
    # The players that a path needs on each side are recorded as bits, or in a wide tree as counts.
    sides_are_bits = layout.widths[tree] <= NARROW
    units = uint64(len(ends))
    for path in range(paths):
        tip = path_table[TIPS, path]
        at_fg = low_half(path_table[SIDES, path])
        at_bg = high_half(path_table[SIDES, path])
        if sides_are_bits:
            at_fg = count_bits(at_fg)
            at_bg = count_bits(at_bg)
        value = nodes[low_half(tip)].number
        gain = value * weights[at_fg, at_bg, GAIN]
        loss = value * weights[at_fg, at_bg, LOSS]
        credit[path, GAIN] = gain
        credit[path, LOSS] = loss
        ends[unit_of(tip), START] += value * weights[at_fg, at_bg, _REACHED_AT_START]

    # Newest first, each background branch settles its fork and hands its credit to its parent.
    branch = paths
    while branch > units:
        branch -= ONE
        fork = path_table[FORKS, branch]
        parent = path_of(fork)
        player = low_half(fork)
        gain = credit[branch, GAIN]
        loss = credit[branch, LOSS]
        shares[unit_of(fork), player] += credit[parent, GAIN] - loss
        credit[parent, GAIN] += gain
        credit[parent, LOSS] += loss

    # A unit's own path has followed its foreground row, and holds the credit of all its leaves.
    # The mechanism is one more fork above the root.
    gain_or_loss = LOSS if side == BG_MODEL else GAIN
    for unit in range(units):
        ends[unit, END] += nodes[low_half(path_table[TIPS, unit])].number
        shares[unit, MECHANISM] += side * credit[unit, gain_or_loss]
