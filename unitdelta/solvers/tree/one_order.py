"""Follow a forest's output while each unit's players switch, one after another.

At step 0 every player is at background, and each later step has one more at foreground. A unit goes
down a tree with a *stretch* of steps, at first all of them. Where its two rows part on a player who
switches within the stretch, that is cut in two. So a unit reaches only a few leaves of each tree.

Indices are unsigned throughout, which spares numba its test for negative ones.
"""

import numpy as np
from numba import uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.bits import ONE, ZERO, Word
from unitdelta.solvers.compiling import compiled, compiled_inner, inlined
from unitdelta.solvers.tree.forking import BLOCK_UNITS, ways_at
from unitdelta.solvers.tree.node_layout import Layout, Nodes
from unitdelta.solvers.tree.recoding import Recoding, recoded_batches

# The columns of a list of stretches.
_UNIT = 0
_NODE = 1  # that it has reached
_FIRST_STEP = 2
_END_STEP = 3  # the one after its last


def add_jumps(
    layout: Layout, recoding: Recoding, start: Floats, end: Floats, turns: Ints, jumps: Floats
) -> None:
    """Add to `jumps` (units, steps + 1) by how much the trees' sum changes at each step.

    `start` and `end` are (features, units). `turns` (units, players) has the step at which each
    player switches. The sum comes from 0 at step 0, and goes back to 0 in the spare last column.
    """
    # A unit has at most one stretch for each step. The spare row takes one that is not needed.
    lists = np.empty((2, BLOCK_UNITS * jumps.shape[1] + 1, 4), np.uint32)
    for units, batch in recoded_batches(recoding, start, end):
        _add_batch(layout, batch, turns[units], jumps[units], lists)


@compiled
def _add_batch(layout: Layout, batch: Floats, turns: Ints, jumps: Floats, lists: Ints) -> None:
    """Take one of `recoded_batches` down every tree, a block of units at a time."""
    for first in range(0, len(batch), BLOCK_UNITS):
        units = slice(first, first + BLOCK_UNITS)
        of_block = (batch[units], turns[units], jumps[units], lists)
        for tree in range(len(layout.widths)):
            _descend(layout.nodes, layout.level_tables, layout.roots[tree], *of_block)


@compiled_inner
def _descend(
    nodes: Nodes,
    level_tables: Ints | None,
    root: int,
    block: Floats,
    turns: Ints,
    jumps: Floats,
    lists: Ints,
) -> None:
    """Take a block of recoded units down one tree, a level at a time.

    The two `lists` take turns in holding the stretches of one level, and those of the next.
    """
    stretches = lists[0]
    deeper = lists[1]
    count = uint64(len(block))
    step_count = jumps.shape[1] - 1
    for unit in range(count):
        _write(stretches, unit, unit, uint64(root), ZERO, uint64(step_count))

    while count:
        deeper_count = ZERO
        for row in range(count):
            unit = uint64(stretches[row, _UNIT])
            here = uint64(stretches[row, _NODE])
            first_step = uint64(stretches[row, _FIRST_STEP])
            end_step = uint64(stretches[row, _END_STEP])
            node = nodes[here]
            if not node.jump:  # a leaf
                jumps[unit, first_step] += node.number
                jumps[unit, end_step] -= node.number
                continue

            bg_way, fg_way = ways_at(node, block, unit, level_tables)
            turn = uint64(turns[unit, uint64(node.player)])
            first_way = fg_way if turn <= first_step else bg_way
            last_way = fg_way if turn < end_step else bg_way
            is_cut = first_way ^ last_way
            left_child = here + uint64(node.jump)
            # Both parts are always written, since a branch would mostly be guessed wrong. Without a
            # cut, the second is not counted, and the next stretch takes its place.
            cut = turn if is_cut else end_step
            _write(deeper, deeper_count, unit, left_child + first_way, first_step, cut)
            _write(deeper, deeper_count + ONE, unit, left_child + last_way, turn, end_step)
            deeper_count += ONE + is_cut
        stretches, deeper = deeper, stretches
        count = deeper_count


@inlined
def _write(
    stretches: Ints, row: Word, unit: Word, node: Word, first_step: Word, end_step: Word
) -> None:
    stretches[row, _UNIT] = unit
    stretches[row, _NODE] = node
    stretches[row, _FIRST_STEP] = first_step
    stretches[row, _END_STEP] = end_step
