"""Reduce each unit's sum of trees to a polynomial in z, where z_j = 1 if player j is at foreground.

A tree is the leaf that the background row reaches, plus a term per fork of the two-row walk:

    (F − B) · z_j · ∏ z_p · ∏ (1 − z_q)

Here j is the fork's player, and p and q are those of the forks above it at which the path took the
foreground and the background branch. F and B are the leaves that its own branches reach if all
later players stay at background. Multiplied out, equal monomials merge. A deep fork would give too
many, so it keeps its (1 − z_q).
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.solvers.bits import ONE, ZERO
from unitdelta.solvers.compiling import compiled, compiled_inner
from unitdelta.solvers.polynomials import FORBIDDEN, NEEDED, Terms
from unitdelta.solvers.tree.forking import (
    BLOCK_UNITS,
    FORKS,
    LAST_TURN,
    SIDES,
    TIPS,
    TURN_BEFORE,
    find_paths,
    low_half,
    new_path_table,
    path_of,
    unit_of,
    wide_trees,
)
from unitdelta.solvers.tree.node_layout import Layout
from unitdelta.solvers.tree.recoding import Recoding, recoded_batches

_MOST_EXPANDED = 6  # factors (1 − z_q) of one fork; n of them make 2^n monomials
_MOST_TERMS_OF_A_FORK = 2**_MOST_EXPANDED

# A table that fits the processor's cache is much faster, so a block is cut to fill about a third.
_FIRST_ROOM = 2**15  # terms
_TERMS_PER_BLOCK = _FIRST_ROOM // 3
_FEWEST_BLOCK_UNITS = 8  # fewer would leave the walk waiting for memory
_OUT_OF_ROOM = -1  # in place of a count of terms

# A term's key is the exclusive-or of random words: one for its unit, and one for each player that
# it needs or forbids. These are the rows of the table of those words.
_NEEDED_WORDS = 0
_FORBIDDEN_WORDS = 1
_UNIT_WORDS = 2


class _TermTable(NamedTuple):
    """A hash table with open addressing, in which one block's equal terms merge."""

    slots: Ints  # (2 × room,): 1 + the number of a term, or 0 if the slot is free
    keys: Ints  # (room,)
    units: Ints  # (room,)
    coefficients: Floats  # (room,): this and the next two are those of `Terms`
    sizes: Ints  # (room, 2)
    members: Ints  # (room, width)
    needed: Ints  # (width + 1,): scratch, for the players that the fork in hand needs
    forbidden: Ints  # (width + 1,): and for those that it forbids


def expand(
    layout: Layout, recoding: Recoding, start: Floats, end: Floats, constant: Floats, linear: Floats
) -> Terms:
    """Write the trees' sum between `start` and `end`, both (features, units), as polynomials.

    A unit's polynomial has a variable per player, which is 0 at `start` and 1 at `end`. Adds to
    `constant` (units,) and `linear` (units, players), and returns the terms of two players or more.
    """
    expander = _Expander(layout, players=linear.shape[1])
    blocks = [expander.no_terms()]  # so that there is one, even without units
    for units, batch in recoded_batches(recoding, start, end):
        first = 0
        while first < len(batch):
            rows = slice(first, first + expander.block_units)
            blocks.append(expander.expand(batch[rows], constant[units][rows], linear[units][rows]))
            first = rows.stop
    terms_per_unit = np.concatenate([np.diff(block.bounds) for block in blocks])
    return Terms(
        bounds=np.append(0, terms_per_unit.cumsum()),
        coefficients=np.concatenate([block.coefficients for block in blocks]),
        sizes=np.concatenate([block.sizes for block in blocks]),
        members=np.concatenate([block.members for block in blocks]),
    )


class _Expander:
    """Expands a forest for one block of units after another, and keeps the arrays they share."""

    def __init__(self, layout: Layout, players: int) -> None:
        self._layout = layout
        self._is_wide = wide_trees(layout)
        self._most_units, self._path_table = new_path_table(layout)
        self._leaves_and_gains = np.empty((2, self._path_table.shape[1]))
        self._width = max(2, int(layout.widths.max()))
        self._table = _new_table(_FIRST_ROOM, self._width)
        # Random numbers from which terms are hashed, so that equal ones can merge. There is a row
        # for the players that a term needs, one for those that it forbids, and one for its unit.
        rng = np.random.default_rng(0)
        self._words = rng.integers(2**64, size=(3, max(players, BLOCK_UNITS)), dtype=np.uint64)
        self.block_units = min(_FEWEST_BLOCK_UNITS, self._most_units)  # for the next block

    def no_terms(self) -> Terms:
        """The terms of no units."""
        return _sorted_terms(self._table, term_count=0, unit_count=0)

    def expand(self, block: Floats, constant: Floats, linear: Floats) -> Terms:
        """As the function `expand`, for the recoded rows of at most `block_units` units."""
        while True:
            block_constant = np.zeros(constant.shape)
            block_linear = np.zeros(linear.shape)
            self._table.slots[:] = 0
            term_count = _collect_terms(
                self._layout,
                self._is_wide,
                block,
                self._path_table,
                self._leaves_and_gains,
                self._words,
                block_constant,
                block_linear,
                self._table,
            )
            if term_count != _OUT_OF_ROOM:
                break
            self._table = _new_table(4 * len(self._table.keys), self._width)
        constant += block_constant
        linear += block_linear

        units_that_fit = _TERMS_PER_BLOCK * len(block) // max(1, term_count)
        self.block_units = min(max(units_that_fit, _FEWEST_BLOCK_UNITS), self._most_units)
        return _sorted_terms(self._table, term_count, len(block))


def _new_table(room: int, width: int) -> _TermTable:
    """A table for `room` terms, a power of two, of up to `width` players each."""
    return _TermTable(
        slots=np.empty(2 * room, np.uint32),
        keys=np.empty(room, np.uint64),
        units=np.empty(room, np.uint8),
        coefficients=np.empty(room),
        sizes=np.empty((room, 2), np.int16),
        members=np.empty((room, width), np.int16),
        needed=np.empty(width + 1, np.uint64),
        forbidden=np.empty(width + 1, np.uint64),
    )


def _sorted_terms(table: _TermTable, term_count: int, unit_count: int) -> Terms:
    """A copy of the table's terms, in the order of `Terms`, without those that cancelled out."""
    kept = np.flatnonzero(table.coefficients[:term_count] != 0)
    units = table.units.take(kept)
    needed_counts = table.sizes[:term_count, NEEDED].take(kept)
    order = kept.take(np.lexsort((needed_counts, units)))
    terms_per_unit = np.bincount(units, minlength=unit_count)
    return Terms(
        bounds=np.append(0, terms_per_unit.cumsum()),
        coefficients=table.coefficients.take(order),
        sizes=table.sizes.take(order, axis=0),
        members=table.members.take(order, axis=0),
    )


@compiled
def _collect_terms(
    layout: Layout,
    is_wide: Bools | None,
    block: Floats,
    path_table: Ints,
    leaves_and_gains: Floats,
    words: Ints,
    constant: Floats,
    linear: Floats,
    table: _TermTable,
) -> int:
    """Add every tree's polynomial for a block of units to `constant`, `linear` and `table`.

    Returns how many terms the table then has, or _OUT_OF_ROOM. `words` are the random numbers that
    hash the terms, and `leaves_and_gains` (2, paths) is scratch.

    A tree is the leaf that the background row reaches, plus a gain F − B for each fork that
    `find_paths` finds. F and B are the leaves that the fork's foreground and background branch
    reach if all later players stay at background. The gain counts when the fork's player is at
    foreground, and the players of the forks above it are on the sides that lead to it. So a fork
    with none above it adds its gain to `linear`. The others are nested, and make terms.
    """
    nodes = layout.nodes
    tips = path_table[TIPS]
    forks = path_table[FORKS]
    last_turn = path_table[LAST_TURN]
    turn_before = path_table[TURN_BEFORE]
    nested = path_table[SIDES]  # the sides are not needed, so their row lists the nested forks
    leaves = leaves_and_gains[0]  # by path
    gains = leaves_and_gains[1]  # by fork: F − B
    units = uint64(len(block))
    term_count = int64(0)  # for a bare 0, numba would compile `_add_nested_forks` once more
    for tree in range(len(layout.widths)):
        paths = find_paths(layout, is_wide, tree, block, path_table)
        for path in range(paths):
            leaves[path] = nodes[low_half(tips[path])].number
            last_turn[path] = 0

        # Oldest first, link each fork to the turn that led to it. A turn is one branch of a fork:
        # twice the fork's number, plus 1 for the foreground branch, with 0 for none.
        nested_count = ZERO
        for fork in range(units, paths):
            parent = path_of(forks[fork])
            turn_before[fork] = last_turn[parent]
            nested[nested_count] = fork
            nested_count += uint64(last_turn[parent] != ZERO)
            last_turn[parent] = (fork << ONE) | ONE
            last_turn[fork] = fork << ONE

        # Newest first, each fork finds its F − B, and hands B up as its parent's leaf.
        fork = paths
        while fork > units:
            fork -= ONE
            parent = path_of(forks[fork])
            player = low_half(forks[fork])
            bg_leaf = leaves[fork]
            gains[fork] = leaves[parent] - bg_leaf
            leaves[parent] = bg_leaf
            is_topmost = turn_before[fork] == ZERO
            linear[unit_of(tips[fork]), player] += gains[fork] * is_topmost
        for unit in range(units):
            constant[unit] += leaves[unit]

        term_count = _add_nested_forks(
            path_table, nested[:nested_count], gains, words, linear, table, term_count
        )
        if term_count == _OUT_OF_ROOM:
            break
    return term_count


@compiled_inner
def _add_nested_forks(
    path_table: Ints,
    nested: Ints,
    gains: Floats,
    words: Ints,
    linear: Floats,
    table: _TermTable,
    term_count: int,
) -> int:
    """Add the monomials of the `nested` forks to `table`, and return how many terms it then has.

    That is _OUT_OF_ROOM if they do not fit.

    A fork is where a unit's two rows part in a tree, and a nested one has others above it. With z =
    1 for a player at foreground, it adds `gains[fork]` · ∏ z_p · ∏ (1 − z_q). The needed players p
    are its own, and those of the forks above whose foreground branch leads to it. The forbidden
    players q are those whose background branch does.

    Multiplying out ∏ (1 − z_q) gives a monomial for each subset of the q, whose sign alternates
    with the subset's size. A monomial of one player goes to `linear` (units, players) instead.
    Equal monomials merge by their key, the exclusive-or of the random `words` of their unit and
    players.
    """
    tips = path_table[TIPS]
    forks = path_table[FORKS]
    turn_before = path_table[TURN_BEFORE]
    slots, keys, units, coefficients, sizes, members, needed, forbidden = table
    slot_mask = uint64(len(slots) - 1)
    for fork in nested:
        if term_count + _MOST_TERMS_OF_A_FORK > len(keys):
            return _OUT_OF_ROOM
        # Climb from the fork's foreground branch to the root, by turns. A turn is twice a fork's
        # number, plus 1 on its foreground branch, and 0 at the root. Each player on the way is
        # written to both lists, and only the right one grows.
        unit = unit_of(tips[fork])
        turn = (fork << ONE) | ONE
        needed_count = int64(0)
        forbidden_count = int64(0)
        fork_key = words[_UNIT_WORDS, unit]
        while turn:
            player = low_half(forks[turn >> ONE])
            at_fg = turn & ONE
            needed[needed_count] = forbidden[forbidden_count] = player
            fork_key ^= words[_NEEDED_WORDS, player] * at_fg
            needed_count += int64(at_fg)
            forbidden_count += 1 - int64(at_fg)
            turn = turn_before[turn >> ONE]

        # The factors (1 − z_q) are all multiplied out, unless that would make too many monomials.
        # Then they are all kept, in one term.
        kept = forbidden_count if forbidden_count > _MOST_EXPANDED else 0
        expanded = forbidden_count - kept
        for member in range(kept):
            fork_key ^= words[_FORBIDDEN_WORDS, forbidden[member]]
        first_is_linear = needed_count + kept == 1  # the monomial of the empty subset
        linear[unit, needed[0]] += gains[fork] * first_is_linear

        for subset in range(first_is_linear, 1 << expanded):
            size = needed_count
            key = fork_key
            coefficient = gains[fork]
            for member in range(expanded):
                is_in_subset = (subset >> member) & 1
                player = forbidden[member]
                needed[size] = player
                key ^= words[_NEEDED_WORDS, player] * uint64(is_in_subset)
                size += is_in_subset
                coefficient *= 1 - 2 * is_in_subset

            # Add to the term with this key if there is one, and else start it in a free slot.
            slot = key & slot_mask
            while slots[slot] and keys[slots[slot] - 1] != key:
                slot = (slot + ONE) & slot_mask
            if slots[slot]:
                coefficients[slots[slot] - 1] += coefficient
                continue
            keys[term_count] = key
            coefficients[term_count] = coefficient
            slots[slot] = term_count + 1
            units[term_count] = unit
            sizes[term_count, NEEDED] = size
            sizes[term_count, FORBIDDEN] = kept
            for member in range(size + kept):
                player = needed[member] if member < size else forbidden[member - size]
                members[term_count, member] = player
            term_count += 1
    return term_count
