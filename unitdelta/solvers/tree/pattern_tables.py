"""Marginal SHAP values of a forest against a whole population, from the counts of its patterns.

groves.py explains slots, patterns and cells. All rows in one cell of a table get the same from
that table's leaves. So a cell's entry is worked out when the first row lands in it, and every
later row looks it up.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.solvers.bits import count_bits
from unitdelta.solvers.compiling import compiled, inlined
from unitdelta.solvers.game import Solution, Stage
from unitdelta.solvers.tree.groves import WIDEST, Grove, Leaves
from unitdelta.solvers.tree.leaf_credit import GAIN, LOSS, leaf_weights
from unitdelta.solvers.tree.patterns import cells_in_blocks, four_from

# What a player does in a stage.
_STAYS_AT_BG = -1
_MOVES = 0
_STAYS_AT_FG = 1

# The last two rows of the results follow those of the players. The last two items of an entry
# follow those of the slots.
_START = -2
_END = -1

_ROWS_THAT_FILL_A_CELL = 8  # with this many rows per cell, finding the empty cells does not pay


class _Tables(NamedTuple):
    """A grove's tables in one stage, and the population as their leaves see it.

    Sets of slots are held as bits.
    """

    nodes: Ints  # (tables,): the node that has each
    starts: Ints  # (tables + 1,): each one's first cell, and then the end
    first_leaves: Ints  # (tables + 1,): likewise
    moving_slots: Ints  # (leaves,)
    slots_at_fg: Ints  # (leaves,): those whose players stay at foreground
    by_pattern: Floats  # for each leaf: the population's weight, by the moving slots that it fails
    pattern_starts: Ints  # (leaves + 1,): each leaf's first place in that, and then the end
    totals: Floats  # (leaves,): the sum of a leaf's weights


class _Lookups(NamedTuple):
    """The additions that give each row what a grove's entries hold for it, sorted by target."""

    targets: Ints  # (lookups,): the row of the results that is added to
    nodes: Ints  # (lookups,): the node whose cells are looked up
    starts: Ints  # (lookups,): where the item of that node's table starts, in the flattened entries


def solve_against(
    groves: Sequence[Grove], counts: Floats, columns: Floats, side: int, stage: Stage
) -> Solution:
    """The inputs' Shapley values in the trees' sum, from a population to each of some rows.

    `counts` are the population's `count_patterns`, and `columns` (columns, rows) are recoded.
    The mechanism's contribution is left at 0.
    """
    states = np.select([stage.switched, stage.free], [_STAYS_AT_FG, _MOVES], _STAYS_AT_BG)
    # A feature without a player has the owner HELD_AT_FG (−2) or HELD_AT_BG (−1). As indices,
    # those reach the two extra entries.
    states = np.append(states, [_STAYS_AT_FG, _STAYS_AT_BG])
    weights = leaf_weights(WIDEST, side)
    results = np.zeros((len(stage.free) + 2, columns.shape[1]))
    for grove in groves:
        results[_START:] += grove.lone_leaves
        if len(grove.table_nodes):
            _add_grove(grove, counts[grove.cells], columns, weights, states, results)
    return Solution(results[:_START], results[_START], results[_END])


def _add_grove(
    grove: Grove, counts: Floats, columns: Floats, weights: Floats, states: Ints, results: Floats
) -> None:
    """Add what each row gets from a grove to `results`: the contributions, the start and the end.

    `weights` are the `leaf_weights`, and `states` says what each player does.
    """
    tables = _tables_of(grove, counts, states)

    # With no slot at foreground from the start, every row starts from the same share of a leaf:
    # the weight of the references that fail nothing.
    starts_differ = _of_any_leaf(tables, tables.slots_at_fg) != 0
    shares_at_start = grove.leaves.values * tables.by_pattern[tables.pattern_starts[:-1]]
    results[_START] += shares_at_start[~starts_differ[grove.leaves.tables]].sum()

    slot_count = int(grove.leaves.slots.max()).bit_length()
    slot_bits = 1 << np.arange(slot_count)
    moves = (_of_any_leaf(tables, tables.moving_slots)[:, None] & slot_bits) != 0
    lookups = _lookups_of(grove, grove.players[:, :slot_count], moves, starts_differ)
    entries = np.zeros((slot_count + 2, len(counts)))
    has_entry = np.zeros(len(counts), bool)
    for first, rows, cells in cells_in_blocks(grove, columns):
        _fill_entries(tables, grove.leaves, weights, cells, rows, has_entry, entries)
        _look_up(lookups, entries.ravel(), cells, first, rows, results)


def _tables_of(grove: Grove, counts: Floats, states: Ints) -> _Tables:
    """A grove's tables for one stage.

    `counts` has the population's weight in each cell, and `states` says what each player does.
    """
    leaves = grove.leaves
    slot_states = states[grove.players]
    slot_bits = 1 << np.arange(WIDEST)
    # Each product turns a table's row of flags into the bits of one number.
    moving_in_table = (slot_states == _MOVES) @ slot_bits
    at_fg_in_table = (slot_states == _STAYS_AT_FG) @ slot_bits
    pattern_counts = leaves.slots + 1  # a leaf's largest pattern fails all its slots
    pattern_starts = np.append(0, pattern_counts.cumsum())
    first_leaves = np.searchsorted(leaves.tables, np.arange(len(grove.table_nodes) + 1))
    tables = _Tables(
        nodes=grove.table_nodes,
        starts=grove.table_starts,
        first_leaves=first_leaves,
        moving_slots=moving_in_table[leaves.tables] & leaves.slots,
        slots_at_fg=at_fg_in_table[leaves.tables] & leaves.slots,
        by_pattern=np.zeros(pattern_starts[-1]),
        pattern_starts=pattern_starts,
        totals=np.zeros(len(leaves.values)),
    )
    _weigh_references(tables, leaves, counts)
    return tables


def _of_any_leaf(tables: _Tables, slots: Ints) -> Ints:
    """(tables,): the union of some sets of `slots` (leaves,) over each table's leaves."""
    return np.bitwise_or.reduceat(slots, tables.first_leaves[:-1])


def _lookups_of(grove: Grove, players: Ints, moves: Bools, starts_differ: Bools) -> _Lookups:
    """A lookup for each item of each table that a row needs.

    An entry's items are a contribution for each slot, the start, and the end. `players` and `moves`
    are (tables, slots), and `starts_differ` is (tables,).
    """
    table_count = len(grove.table_nodes)
    targets = np.column_stack([players, np.tile([_START, _END], (table_count, 1))])
    is_needed = np.column_stack([moves, starts_differ, np.ones(table_count, bool)])
    tables, items = np.nonzero(is_needed)
    order = np.argsort(targets[tables, items], kind="stable")
    tables = tables[order]
    items = items[order]
    starts = items * grove.table_starts[-1] + grove.table_starts[tables]
    return _Lookups(targets[tables, items], grove.table_nodes[tables], starts.astype(np.uint64))


@compiled
def _weigh_references(tables: _Tables, leaves: Leaves, counts: Floats) -> None:
    """Fill the tables' `by_pattern` and `totals` from the population's `counts` (cells,)."""
    for leaf in range(len(leaves.values)):
        table = leaves.tables[leaf]
        start = tables.starts[table]
        moving_slots = tables.moving_slots[leaf]
        # A slot that stays at background always has the reference's value, so a reference that
        # fails it never reaches the leaf. One that stays at foreground is ignored.
        slots_at_bg = ~(moving_slots | tables.slots_at_fg[leaf])
        total = 0.0
        for cell in range(tables.starts[table + 1] - start):
            fails = _failed_slots(leaves, leaf, cell)
            weight = 0.0 if fails & slots_at_bg else counts[uint64(start + cell)]
            place = tables.pattern_starts[leaf] + (fails & moving_slots)
            tables.by_pattern[uint64(place)] += weight
            total += weight
        tables.totals[leaf] = total


@inlined
def _failed_slots(leaves: Leaves, leaf: int, cell: int) -> int:
    """The pattern at a leaf of the rows in one cell, which counts from the start of its table."""
    fails = cell & leaves.pattern_bits[leaf]
    for split in range(2):
        way = (cell & leaves.way_bits[split, leaf]) != 0
        fails |= leaves.slot_bits[split, leaf] * (way != leaves.ways[split, leaf])
    return fails


@compiled
def _fill_entries(
    tables: _Tables,
    leaves: Leaves,
    weights: Floats,
    cells: Ints,
    rows: int,
    has_entry: Bools,
    entries: Floats,
) -> None:
    """Work out the `entries` (items, cells) that a block's rows land on, and are still blank.

    `cells` (nodes, room) has the rows' cells, and `weights` are the `leaf_weights`.
    """
    for table in range(len(tables.nodes)):
        start = tables.starts[table]
        cell_count = tables.starts[table + 1] - start
        fills_all = rows >= _ROWS_THAT_FILL_A_CELL * cell_count
        row_cells = cells[tables.nodes[table]]
        for number in range(cell_count if fills_all else rows):
            in_table = number if fills_all else int64(row_cells[uint64(number)])
            cell = uint64(start + in_table)
            if has_entry[cell]:
                continue
            has_entry[cell] = True
            for leaf in range(tables.first_leaves[table], tables.first_leaves[table + 1]):
                fails = _failed_slots(leaves, leaf, in_table)
                _add_leaf(tables, weights, leaf, leaves.values[leaf], fails, cell, entries)


@inlined
def _add_leaf(
    tables: _Tables,
    weights: Floats,
    leaf: int,
    value: float,
    fails: int,
    cell: int,
    entries: Floats,
) -> None:
    """Add to a cell's entry what a row there gets from one leaf, over all the reference rows.

    `fails` is the row's pattern at the leaf, and `value` the leaf's.

    With one reference, a leaf needs at background the q slots that the row fails, and at foreground
    the p slots that the reference fails. Each of the p gains a share of the leaf's value, and each
    of the q loses one. `weights` are the `leaf_weights` that give those shares.
    """
    if not value or fails & tables.slots_at_fg[leaf]:  # out of the row's reach
        return
    start = tables.pattern_starts[leaf]
    row_fails = fails & tables.moving_slots[leaf]
    row_passes = tables.moving_slots[leaf] & ~row_fails
    # At the end all moving slots have the row's values, and at the start the reference's.
    entries[_END, cell] += value * tables.totals[leaf] * (row_fails == 0)
    entries[_START, cell] += value * tables.by_pattern[start]

    # Only references that fail nothing but moving slots which the row passes reach the leaf.
    q = count_bits(row_fails)
    loss = 0.0
    reference_fails = 0
    for _ in range(1 << count_bits(row_passes)):
        weighted_value = tables.by_pattern[start + reference_fails] * value
        p = count_bits(reference_fails)
        loss += weighted_value * weights[p, q, LOSS]
        if weighted_value:
            _add_to_slots(reference_fails, weighted_value * weights[p, q, GAIN], cell, entries)
        reference_fails = (reference_fails - row_passes) & row_passes  # the next subset
    _add_to_slots(row_fails, -loss, cell, entries)


@inlined
def _add_to_slots(slots: int, amount: float, cell: int, entries: Floats) -> None:
    """Add an amount to the contribution of each of these slots, in one cell's entry."""
    remaining = slots
    while remaining:
        lowest_slot = count_bits((remaining & -remaining) - 1)
        entries[uint64(lowest_slot), cell] += amount
        remaining &= remaining - 1  # drops the lowest slot


@compiled
def _look_up(
    lookups: _Lookups, entries: Floats, cells: Ints, first: int, rows: int, results: Floats
) -> None:
    """Add to `results` (targets, all rows) the entries of a block of `rows`, from row `first` on.

    `entries` is flattened, and `cells` (nodes, room) has the rows' cells.
    """
    targets, nodes, starts = lookups
    first_row = uint64(first)
    lookup = 0
    while lookup < len(targets):
        totals = results[targets[lookup]]
        # Reading and writing a total takes longer than a lookup, so four share that where they can.
        if lookup + 3 < len(targets) and targets[lookup + 3] == targets[lookup]:
            four_starts = four_from(starts, lookup)
            four_nodes = four_from(nodes, lookup)
            for row in range(uint64(rows)):
                total = totals[first_row + row]
                for one in range(4):
                    total += entries[four_starts[one] + cells[four_nodes[one], row]]
                totals[first_row + row] = total
            lookup += 4
        else:
            start = starts[lookup]
            node = nodes[lookup]
            for row in range(uint64(rows)):
                totals[first_row + row] += entries[start + cells[node, row]]
            lookup += 1
