"""Marginal SHAP values of a forest against a whole population, from the counts of its patterns.

patterns.py explains slots, patterns and cells. All rows in one cell of a table get the same from
that table's leaves. So a cell's entry is worked out when the first row lands in it, and every
later row looks it up.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.bits import count_bits
from unitdelta.solvers.compiling import compiled
from unitdelta.solvers.game import Solution, Stage
from unitdelta.solvers.tree.leaf_credit import GAIN, LOSS, leaf_weights
from unitdelta.solvers.tree.node_layout import Layout, Nodes
from unitdelta.solvers.tree.patterns import BLOCK_ROWS, WIDEST, Slots, find_cells, pattern_at_child

# What a player does in a stage.
_STAYS_AT_BG = -1
_MOVES = 0
_STAYS_AT_FG = 1

# The rows of the results that follow those of the players.
_START_ROW = -2
_END_ROW = -1


class _References(NamedTuple):
    """The population as the two children of one node see it, in one stage."""

    by_pattern: Floats  # (ways, patterns): its weight, by the moving slots that it fails
    totals: Floats  # (ways,): the sum of those
    slots_at_bg: int  # the bits of the slots whose players stay at background
    slots_at_fg: int  # and at foreground


def solve_against(
    layout: Layout, slots: Slots, counts: Floats, columns: Floats, side: int, stage: Stage
) -> Solution:
    """The inputs' Shapley values in the trees' sum, from a population to each of some rows.

    `counts` are the population's `count_patterns`, and `columns` (columns, rows) are recoded.
    The mechanism's contribution is left at 0.
    """
    states = np.select([stage.switched, stage.free], [_STAYS_AT_FG, _MOVES], _STAYS_AT_BG)
    # A feature without a player has the owner HELD_AT_FG (−2) or HELD_AT_BG (−1). As indices,
    # those reach the two extra entries.
    states = np.append(states, [_STAYS_AT_FG, _STAYS_AT_BG])
    # A row for each player's contributions, then one for the start, and one for the end.
    results = np.zeros((len(stage.free) + 2, columns.shape[1]))
    _add_trees(layout, slots, counts, columns, leaf_weights(WIDEST, side), states, results)
    return Solution(results[:_START_ROW], results[_START_ROW], results[_END_ROW])


@compiled
def _add_trees(
    layout: Layout,
    slots: Slots,
    counts: Floats,
    columns: Floats,
    weights: Floats,
    states: Ints,
    results: Floats,
) -> None:
    """Add what each row gets from each tree, against a population of reference rows, to `results`.

    `results` is (players + 2, rows): the contributions, then the start, and then the end. `columns`
    (columns, rows) are recoded, `weights` are the `leaf_weights`, and `states` says whether each
    player moves or stays on one side.

    A slot is a player's number on a path. A row fails a slot if one of that player's splits sends
    it off the path, and its pattern has a bit for each slot that it fails. Each parent of a leaf
    has a table, with a cell for each pattern and way out, and `counts` has the references' weight
    in each cell. All rows in a cell get the same from the parent's leaves. So that entry is worked
    out when the first row lands in the cell, and later rows look it up.
    """
    nodes = layout.nodes
    roots = layout.roots
    slot_of, above, players, table_starts = slots
    cells = np.empty((np.diff(roots).max(), BLOCK_ROWS), np.uint16)
    common_start = 0.0  # what all rows have alike
    common_end = 0.0
    for tree in range(len(roots) - 1):
        root = roots[tree]
        next_root = roots[tree + 1]
        if not nodes[root].jump:  # the tree is a single leaf
            common_start += nodes[root].number
            common_end += nodes[root].number
            continue
        parents = [n for n in range(root, next_root) if table_starts[n + 1] > table_starts[n]]
        # By cell, for this tree's tables end to end.
        tree_start = table_starts[root]
        cell_count = table_starts[next_root] - tree_start
        most_slots = above[root:next_root].max()
        entries = np.empty((most_slots + 2, cell_count))  # an item per slot, the end, the start
        has_entry = np.zeros(cell_count, np.bool_)
        by_pattern = np.zeros((2, cell_count))
        # By node, counted from the root.
        totals = np.zeros((len(cells), 2))
        slots_at_bg = np.zeros(len(cells), np.int64)
        slots_at_fg = np.zeros(len(cells), np.int64)
        entries_to_fill = np.zeros(len(cells), np.int64)

        # First gather each parent's `_References`.
        for parent in parents:
            table = table_starts[parent] - tree_start
            local = parent - root
            for slot in range(max(above[parent], slot_of[parent] + 1)):
                state = states[players[parent, slot]]
                slots_at_bg[local] |= (state == _STAYS_AT_BG) << slot
                slots_at_fg[local] |= (state == _STAYS_AT_FG) << slot
            entries_to_fill[local] = 2 << above[parent]
            for way in range(2):
                for cell in range(entries_to_fill[local]):
                    pattern = pattern_at_child(slots, parent, cell, way)
                    # A slot that stays at background always has the reference's value, so a
                    # reference that fails it never reaches this child. A slot that stays at
                    # foreground never has that value, so its bit is dropped.
                    if not pattern & slots_at_bg[local]:
                        count = counts[tree_start + table + cell]
                        by_pattern[way, table + (pattern & ~slots_at_fg[local])] += count
                        totals[local, way] += count
                child = nodes[parent + nodes[parent].jump + way]
                # With no slot at foreground from the start, every row starts from the same
                # share of this leaf: the weight of the references that fail nothing.
                if not child.jump and not slots_at_fg[local]:
                    common_start += child.number * by_pattern[way, table]

        # Then, a block of rows at a time, fill the entries that they lack and look them all up.
        for first in range(0, columns.shape[1], BLOCK_ROWS):
            find_cells(layout, slots, tree, columns, first, cells)
            rows = uint64(min(BLOCK_ROWS, columns.shape[1] - first))
            for parent in parents:
                table = table_starts[parent] - tree_start
                local = parent - root
                row_cells = cells[local]
                rows_to_check = rows if entries_to_fill[local] else uint64(0)
                for row in range(rows_to_check):
                    row_cell = row_cells[row]
                    if has_entry[table + row_cell]:
                        continue
                    has_entry[table + row_cell] = True
                    entries_to_fill[local] -= 1
                    references = _References(
                        by_pattern[:, table:], totals[local], slots_at_bg[local], slots_at_fg[local]
                    )
                    entry = entries[:, table + row_cell]
                    _fill_entry(nodes, slots, parent, int64(row_cell), references, weights, entry)

                slot_count = max(above[parent], slot_of[parent] + 1)
                starts_differ = slots_at_fg[local] > 0
                # An entry's items are a contribution for each slot, the end, and the start. The
                # start is skipped where it is already in `common_start`.
                for item in range(slot_count + 1 + starts_differ):
                    if item < slot_count:
                        target = players[parent, item]
                        if states[target] != _MOVES:
                            continue
                    else:
                        target = _END_ROW if item == slot_count else _START_ROW
                    target_results = results[target, first:]
                    by_cell = entries[item, table:]
                    for row in range(rows):
                        target_results[row] += by_cell[row_cells[row]]
    results[_START_ROW] += common_start
    results[_END_ROW] += common_end


@compiled
def _fill_entry(
    nodes: Nodes,
    slots: Slots,
    parent: int,
    cell: int,
    references: _References,
    weights: Floats,
    entry: Floats,
) -> None:
    """Work out what a row in this cell gets from the parent's leaves, over all the reference rows.

    A slot is a player's number on the path to the parent. A row fails a slot if one of that
    player's splits sends it away from the leaf, and sets of slots are held as bits. The `cell` says
    which slots the row fails. `entry` gets a contribution for each slot, then the leaves' share of
    the row's output at the end, and then at the start.

    With one reference, a leaf needs at background the q slots that the row fails, and at foreground
    the p slots that the reference fails. Each of the p gains a share of the leaf's value, and each
    of the q loses one. `weights` are the `leaf_weights` that give those shares.
    """
    by_pattern, totals, slots_at_bg, slots_at_fg = references
    slot_count = max(slots.above[parent], slots.of_node[parent] + 1)
    entry[:] = 0
    for way in range(2):
        child = nodes[parent + nodes[parent].jump + way]
        row_fails = pattern_at_child(slots, parent, cell, way)
        if child.jump or row_fails & slots_at_fg:  # no leaf, or one that is out of the row's reach
            continue
        row_fails &= ~slots_at_bg  # these never take the row's value
        # At the end all moving slots have the row's values, and at the start the reference's.
        entry[slot_count] += child.number * totals[way] * (row_fails == 0)
        entry[slot_count + 1] += child.number * by_pattern[way, 0]

        # Only references that fail nothing but moving slots which the row passes reach the leaf.
        all_slots = (1 << slot_count) - 1
        row_passes = all_slots & ~(row_fails | slots_at_bg | slots_at_fg)
        q = count_bits(row_fails)
        loss = 0.0
        reference_fails = 0
        for _ in range(1 << count_bits(row_passes)):
            weighted_value = by_pattern[way, reference_fails] * child.number
            p = count_bits(reference_fails)
            loss += weighted_value * weights[p, q, LOSS]
            gainers = reference_fails if weighted_value else 0
            while gainers:
                lowest_slot = count_bits((gainers & -gainers) - 1)
                entry[lowest_slot] += weighted_value * weights[p, q, GAIN]
                gainers &= gainers - 1  # drops the lowest slot
            reference_fails = (reference_fails - row_passes) & row_passes  # the next subset
        for slot in range(slot_count):
            entry[slot] -= loss * ((row_fails >> slot) & 1)
