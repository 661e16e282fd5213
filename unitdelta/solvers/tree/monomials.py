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

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.bits import ONE
from unitdelta.solvers.compiling import compiled, compiled_inner
from unitdelta.solvers.polynomials import Terms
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
)
from unitdelta.solvers.tree.node_layout import Layout
from unitdelta.solvers.tree.recoding import Recoding, recoded_block

_MOST_EXPANDED = 6  # factors (1 − z_q) of one fork; n of them make 2^n monomials
_FIRST_ROOM = 2**13  # terms

# A term's key is the exclusive-or of random words: one for its unit, and one for each player that
# it needs or forbids. These are the rows of the table of those words.
_NEEDED_WORDS = 0
_FORBIDDEN_WORDS = 1
_UNIT_WORDS = 2

# The columns of a term while it is collected.
_UNIT = 0
_NEEDED_COUNT = 1
_FORBIDDEN_COUNT = 2
_FIRST_MEMBER = 3


class _TermTable(NamedTuple):
    """A hash table with open addressing, in which one block's equal terms merge."""

    slots: Ints  # (2 × room,): 1 + the number of a term, or 0 if the slot is free
    keys: Ints  # (room,)
    coefficients: Floats  # (room,)
    terms: Ints  # (room, _FIRST_MEMBER + width)
    scratch: Ints  # (2, width + 1): the needed and the forbidden players of the fork in hand


class _BlockTerms(NamedTuple):
    """One block's terms, sorted by unit."""

    counts: Ints  # (units,): how many each has
    coefficients: Floats  # (terms,)
    sizes_and_members: Ints  # (terms, 2 + width): those of `Terms`, side by side


def expand(
    layout: Layout, recoding: Recoding, start: Floats, end: Floats, constant: Floats, linear: Floats
) -> Terms:
    """Write the trees' sum between `start` and `end`, both (features, units), as polynomials.

    A unit's polynomial has a variable per player, which is 0 at `start` and 1 at `end`. Adds to
    `constant` (units,) and `linear` (units, players), and returns the terms of two players or more.
    """
    players = linear.shape[1]
    rng = np.random.default_rng(0)
    # Random numbers from which terms are hashed, so that equal ones can merge. There is a row for
    # the players that a term needs, one for those that it forbids, and one for its unit.
    words = rng.integers(2**64, size=(3, max(players, BLOCK_UNITS)), dtype=np.uint64)
    blocks = _expand_blocks(layout, recoding, start, end, words, constant, linear)
    counts = np.concatenate([block.counts for block in blocks])
    sizes_and_members = np.concatenate([block.sizes_and_members for block in blocks])
    return Terms(
        bounds=np.append(0, counts.cumsum()),
        coefficients=np.concatenate([block.coefficients for block in blocks]),
        sizes=sizes_and_members[:, :2],
        members=sizes_and_members[:, 2:],
    )


@compiled
def _expand_blocks(
    layout: Layout,
    recoding: Recoding,
    start: Floats,
    end: Floats,
    words: Ints,
    constant: Floats,
    linear: Floats,
) -> list[_BlockTerms]:
    """Write the trees' sum as a polynomial per unit, a block of units at a time.

    The arguments are those of `expand`, and `words` are the random numbers that hash the terms.

    A tree is the leaf that the background row reaches, plus a gain F − B for each fork that
    `find_paths` finds. F and B are the leaves that the fork's foreground and background branch
    reach if all later players stay at background. The gain counts when the fork's player is at
    foreground, and the players of the forks above it are on the sides that lead to it. So a fork
    with none above it adds its gain to `linear`. The others are nested, and make terms.
    """
    nodes = layout.nodes
    widths = layout.widths
    block_units, path_table = new_path_table(layout)
    tips = path_table[TIPS]
    forks = path_table[FORKS]
    last_turn = path_table[LAST_TURN]
    turn_before = path_table[TURN_BEFORE]
    nested = path_table[SIDES]  # the sides are not needed, so their row lists the nested forks
    leaves = np.empty(path_table.shape[1])  # by path
    gains = np.empty(path_table.shape[1])  # by fork: F − B
    # For a bare constant, numba would compile each function that it is passed to once more.
    no_terms = int64(0)
    table = _new_table(int64(_FIRST_ROOM), max(2, widths.max()))
    blocks = [_sorted_by_unit(table, no_terms, no_terms)]  # so that there is one, without units

    for first in range(0, len(constant), block_units):
        block = recoded_block(recoding, start, end, first, block_units)
        units = uint64(len(block))
        block_constant = constant[first:]
        block_linear = linear[first:]
        table.slots[:] = 0
        term_count = no_terms
        for tree in range(len(widths)):
            paths = find_paths(layout, tree, block, path_table)
            for path in range(paths):
                leaves[path] = nodes[low_half(tips[path])].number
                last_turn[path] = 0

            # Oldest first, link each fork to the turn that led to it. A turn is one branch of a
            # fork: twice the fork's number, plus 1 for the foreground branch, with 0 for none.
            nested_count = 0
            for fork in range(units, paths):
                parent = path_of(forks[fork])
                turn_before[fork] = last_turn[parent]
                nested[nested_count] = fork
                nested_count += last_turn[parent] != 0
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
                is_topmost = turn_before[fork] == 0
                block_linear[unit_of(tips[fork]), player] += gains[fork] * is_topmost
            for unit in range(units):
                block_constant[unit] += leaves[unit]

            most_new_terms = nested_count << min(widths[tree], _MOST_EXPANDED)
            while term_count + most_new_terms > len(table.keys):
                table = _doubled(table, term_count)
            term_count = _add_nested_forks(
                path_table, nested[:nested_count], gains, words, block_linear, table, term_count
            )
        blocks.append(_sorted_by_unit(table, term_count, len(block)))
    return blocks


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
    slots, keys, coefficients, terms, (needed, forbidden) = table
    slot_mask = uint64(len(slots) - 1)
    for fork in nested:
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
            terms[term_count, _UNIT] = unit
            terms[term_count, _NEEDED_COUNT] = size
            terms[term_count, _FORBIDDEN_COUNT] = kept
            for member in range(size):
                terms[term_count, _FIRST_MEMBER + member] = needed[member]
            for member in range(kept):
                terms[term_count, _FIRST_MEMBER + size + member] = forbidden[member]
            term_count += 1
    return term_count


@compiled
def _new_table(room: int, width: int) -> _TermTable:
    """An empty table for `room` terms, a power of two, of up to `width` players each."""
    slots = np.zeros(2 * room, np.uint32)
    keys = np.empty(room, np.uint64)
    coefficients = np.empty(room)
    terms = np.empty((room, _FIRST_MEMBER + width), np.int16)
    scratch = np.empty((2, width + 1), np.uint64)
    return _TermTable(slots, keys, coefficients, terms, scratch)


@compiled
def _doubled(old: _TermTable, term_count: int) -> _TermTable:
    """A table with the same `term_count` terms, and twice the room."""
    width = old.terms.shape[1] - _FIRST_MEMBER
    new = _new_table(2 * len(old.keys), width)
    slots, keys, coefficients, terms, _ = new
    slot_mask = uint64(len(slots) - 1)
    for term in range(term_count):
        keys[term] = old.keys[term]
        coefficients[term] = old.coefficients[term]
        for column in range(terms.shape[1]):
            terms[term, column] = old.terms[term, column]
        # The term takes the first free slot from the one that its key points to.
        slot = keys[term] & slot_mask
        while slots[slot]:
            slot = (slot + ONE) & slot_mask
        slots[slot] = term + 1
    return new


@compiled
def _sorted_by_unit(table: _TermTable, term_count: int, units: int) -> _BlockTerms:
    """Copy the table's terms out by a counting sort, which keeps each unit's in their order."""
    terms = table.terms
    counts = np.zeros(units, np.int64)
    for term in range(term_count):
        counts[terms[term, _UNIT]] += 1
    next_row = counts.cumsum() - counts  # by unit
    coefficients = np.empty(term_count)
    # A row of `terms` is the unit, the counts of needed and forbidden players, and those players.
    # All but the unit are copied.
    sizes_and_members = np.empty((term_count, terms.shape[1] - 1), np.int16)
    for term in range(term_count):
        unit = terms[term, _UNIT]
        row = next_row[unit]
        next_row[unit] = row + 1
        coefficients[row] = table.coefficients[term]
        for column in range(sizes_and_members.shape[1]):
            sizes_and_members[row, column] = terms[term, _NEEDED_COUNT + column]
    return _BlockTerms(counts, coefficients, sizes_and_members)
