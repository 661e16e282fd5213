"""Marginal SHAP values of a forest against a whole population, from the counts of its patterns.

patterns.py explains slots, patterns and cells. All rows in one cell of a table get the same from
that table's leaves. So a cell's entry is worked out when the first row lands in it, and every
later row looks it up.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.solvers.bits import count_bits
from unitdelta.solvers.compiling import compiled, inlined
from unitdelta.solvers.game import Solution, Stage
from unitdelta.solvers.tree.leaf_credit import GAIN, LOSS, leaf_weights
from unitdelta.solvers.tree.patterns import WIDEST, Grove, cells_in_blocks, four_from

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

    Sets of slots are held as bits. A way is 0 for the parent's left child, and 1 for its right.
    """

    parents: Ints  # (tables,): the node that has each
    starts: Ints  # (tables + 1,): each one's first cell, and then the end
    moving_slots: Ints  # (tables,)
    slots_at_fg: Ints  # (tables,): those whose players stay at foreground
    leaves: Floats  # (ways, tables): the child's value, or 0 if it is no leaf
    fails: Ints  # (ways, cells): the slots that a row in this cell fails on its way to the child
    by_pattern: Floats  # (ways, cells): the population's weight, by the moving slots that it fails
    totals: Floats  # (ways, tables): the sum of those


class _Lookups(NamedTuple):
    """The additions that give each row what a grove's entries hold for it, sorted by target."""

    targets: Ints  # (lookups,): the row of the results that is added to
    parents: Ints  # (lookups,): the node whose cells are looked up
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
        if len(grove.parents):
            _add_grove(grove, counts[grove.cells], columns, weights, states, results)
    return Solution(results[:_START], results[_START], results[_END])


def _add_grove(
    grove: Grove, counts: Floats, columns: Floats, weights: Floats, states: Ints, results: Floats
) -> None:
    """Add what each row gets from a grove to `results`: the contributions, the start and the end.

    `weights` are the `leaf_weights`, and `states` says what each player does.
    """
    slot_counts = np.maximum(grove.above, grove.slot_of + 1)[grove.parents]
    most_slots = slot_counts.max()
    players = grove.players[:, :most_slots]
    is_filled = np.arange(most_slots) < slot_counts[:, None]
    moves = is_filled & (states[players] == _MOVES)
    stays_at_fg = is_filled & (states[players] == _STAYS_AT_FG)
    tables = _tables_of(grove, counts, moves, stays_at_fg)

    # With no slot at foreground from the start, every row starts from the same share of a leaf:
    # the weight of the references that fail nothing.
    starts_differ = stays_at_fg.any(axis=1)
    shares_at_start = tables.leaves * tables.by_pattern[:, tables.starts[:-1]]
    results[_START] += shares_at_start[:, ~starts_differ].sum()

    lookups = _lookups_of(grove, players, moves, starts_differ)
    entries = np.zeros((most_slots + 2, len(counts)))
    has_entry = np.zeros(len(counts), bool)
    for first, rows, cells in cells_in_blocks(grove, columns):
        _fill_entries(tables, weights, cells, rows, has_entry, entries)
        _look_up(lookups, entries.ravel(), cells, first, rows, results)


def _tables_of(grove: Grove, counts: Floats, moves: Bools, stays_at_fg: Bools) -> _Tables:
    """A grove's tables for one stage. `counts` has the population's weight in each cell.

    `moves` and `stays_at_fg` (tables, slots) say what the player in each slot does.
    """
    slot_bits = 1 << np.arange(moves.shape[1])
    moving_slots = np.sum(slot_bits * moves, axis=1)
    slots_at_fg = np.sum(slot_bits * stays_at_fg, axis=1)
    ways = np.array([[0], [1]])
    children = grove.nodes[grove.parents + grove.nodes["jump"][grove.parents] + ways]
    leaves = np.where(children["jump"] == 0, children["number"], 0)

    def by_cell(by_table: Ints) -> Ints:
        return np.repeat(by_table, np.diff(grove.table_starts))

    # A cell is the pattern at the parent, with one more bit on top for the row's way. A row that
    # goes the other way than to a child also fails the parent's own slot.
    table_start = by_cell(grove.table_starts[:-1])
    cell = np.arange(len(counts)) - table_start
    way_bit = by_cell(1 << grove.above[grove.parents])
    own_bit = by_cell(1 << grove.slot_of[grove.parents])
    goes_other_way = (cell >= way_bit) != ways
    fails = (cell & ~way_bit) | (goes_other_way * own_bit)

    # A slot that stays at background always has the reference's value, so a reference that fails it
    # never reaches the child. A slot that stays at foreground never has that value, and is ignored.
    slots_at_bg = ~(moving_slots | slots_at_fg)
    can_reach = (fails & by_cell(slots_at_bg)) == 0
    places = table_start + (fails & by_cell(moving_slots))
    by_pattern = np.empty(fails.shape)
    for way in range(2):
        by_pattern[way] = np.bincount(places[way], counts * can_reach[way], len(counts))
    totals = np.add.reduceat(by_pattern, grove.table_starts[:-1], axis=1)
    return _Tables(
        parents=grove.parents,
        starts=grove.table_starts,
        moving_slots=moving_slots,
        slots_at_fg=slots_at_fg,
        leaves=leaves,
        fails=fails,
        by_pattern=by_pattern,
        totals=totals,
    )


def _lookups_of(grove: Grove, players: Ints, moves: Bools, starts_differ: Bools) -> _Lookups:
    """A lookup for each item of each table that a row needs.

    An entry's items are a contribution for each slot, the start, and the end. `players` and `moves`
    are (tables, slots), and `starts_differ` is (tables,).
    """
    table_count = len(grove.parents)
    targets = np.column_stack([players, np.tile([_START, _END], (table_count, 1))])
    is_needed = np.column_stack([moves, starts_differ, np.ones(table_count, bool)])
    tables, items = np.nonzero(is_needed)
    order = np.argsort(targets[tables, items], kind="stable")
    tables = tables[order]
    items = items[order]
    starts = items * grove.table_starts[-1] + grove.table_starts[tables]
    return _Lookups(targets[tables, items], grove.parents[tables], starts.astype(np.uint64))


@compiled
def _fill_entries(
    tables: _Tables, weights: Floats, cells: Ints, rows: int, has_entry: Bools, entries: Floats
) -> None:
    """Work out the `entries` (items, cells) that a block's rows land on, and are still blank.

    `cells` (nodes, room) has the rows' cells, and `weights` are the `leaf_weights`.
    """
    for table in range(len(tables.parents)):
        start = tables.starts[table]
        cell_count = tables.starts[table + 1] - start
        fills_all = rows >= _ROWS_THAT_FILL_A_CELL * cell_count
        row_cells = cells[tables.parents[table]]
        for number in range(cell_count if fills_all else rows):
            cell = uint64(start + (number if fills_all else row_cells[uint64(number)]))
            if not has_entry[cell]:
                has_entry[cell] = True
                for way in range(2):
                    _add_leaf(tables, weights, table, way, cell, entries)


@inlined
def _add_leaf(
    tables: _Tables, weights: Floats, table: int, way: int, cell: int, entries: Floats
) -> None:
    """Add to a cell's entry what a row there gets from one leaf, over all the reference rows.

    With one reference, a leaf needs at background the q slots that the row fails, and at foreground
    the p slots that the reference fails. Each of the p gains a share of the leaf's value, and each
    of the q loses one. `weights` are the `leaf_weights` that give those shares.
    """
    leaf = tables.leaves[way, table]
    if not leaf or tables.fails[way, cell] & tables.slots_at_fg[table]:  # out of the row's reach
        return
    start = tables.starts[table]
    row_fails = tables.fails[way, cell] & tables.moving_slots[table]
    row_passes = tables.moving_slots[table] & ~row_fails
    # At the end all moving slots have the row's values, and at the start the reference's.
    entries[_END, cell] += leaf * tables.totals[way, table] * (row_fails == 0)
    entries[_START, cell] += leaf * tables.by_pattern[way, start]

    # Only references that fail nothing but moving slots which the row passes reach the leaf.
    q = count_bits(row_fails)
    loss = 0.0
    reference_fails = 0
    for _ in range(1 << count_bits(row_passes)):
        weighted_value = tables.by_pattern[way, start + reference_fails] * leaf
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
    targets, parents, starts = lookups
    first_row = uint64(first)
    lookup = 0
    while lookup < len(targets):
        totals = results[targets[lookup]]
        # Reading and writing a total takes longer than a lookup, so four share that where they can.
        if lookup + 3 < len(targets) and targets[lookup + 3] == targets[lookup]:
            four_starts = four_from(starts, lookup)
            four_parents = four_from(parents, lookup)
            for row in range(uint64(rows)):
                total = totals[first_row + row]
                for one in range(4):
                    total += entries[four_starts[one] + cells[four_parents[one], row]]
                totals[first_row + row] = total
            lookup += 4
        else:
            start = starts[lookup]
            parent = parents[lookup]
            for row in range(uint64(rows)):
                totals[first_row + row] += entries[start + cells[parent, row]]
            lookup += 1
