"""Sum up a population by its patterns, which are all that a forest's leaves can tell of it.

groves.py explains slots, patterns, tables and cells. A row with pattern a at a leaf and a reference
row with pattern b can reach the leaf together only if a & b = 0. So the references are counted once
per cell here, and in pattern_tables.py each row looks up what its own cell gets. The cost is that
of rows plus references, and not of their product.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numba import uint16, uint64

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.bits import Word
from unitdelta.solvers.compiling import compiled, inlined
from unitdelta.solvers.tree.groves import Grove, Splits
from unitdelta.solvers.tree.node_layout import Nodes

# A grove's cells for a block of rows should stay in the processor's cache.
_NODES_TIMES_ROWS = 2**22
_FEWEST_BLOCK_ROWS = 256
_ROWS_PER_CACHE_LINE = 32


def cells_in_blocks(grove: Grove, columns: Floats) -> Iterator[tuple[int, int, Ints]]:
    """The cells of the recoded `columns` (columns, all rows), a block of rows at a time.

    Yields the block's first row, its number of rows, and an array (nodes, room for the rows) with
    each row's cell at each node that has a table. The next block writes over that array.
    """
    all_rows = columns.shape[1]
    block_rows = max(_FEWEST_BLOCK_ROWS, _NODES_TIMES_ROWS // len(grove.nodes))
    # With an odd number of cache lines for each node, the nodes do not push one another out.
    lines = min(block_rows, all_rows) // _ROWS_PER_CACHE_LINE + 1
    room = (lines | 1) * _ROWS_PER_CACHE_LINE
    cells = np.empty((len(grove.nodes), room), np.uint16)
    ways = np.empty(room, np.uint16)
    for first in range(0, all_rows, block_rows):
        rows = min(block_rows, all_rows - first)
        cells[grove.roots] = 0  # no row has failed a condition yet
        _find_cells(
            grove.nodes, grove.level_tables, grove.splits, columns, first, ways[:rows], cells
        )
        yield first, rows, cells


@compiled
def _find_cells(
    nodes: Nodes,
    level_tables: Ints | None,
    splits: Splits,
    columns: Floats,
    first: int,
    ways: Ints,
    cells: Ints,
) -> None:
    """Find the cell of each row of a block, in each table of a `Grove`.

    The block is that of the recoded `columns` (columns, all rows) from row `first` on, and `ways`
    (rows,) is scratch. `cells` (nodes, room) comes with the roots' patterns, which are 0. Each
    node that has a table is left with its cells.
    """
    rows = uint64(len(ways))
    first_row = uint64(first)
    for here in range(len(nodes)):  # parents come before their children
        node = nodes[here]
        if not node.jump:  # a leaf
            continue
        values = columns[node.column // 2]  # `node.column` is twice the column's number
        threshold = node.number
        if level_tables is not None and node.level_table:  # a split on a category
            for row in range(rows):
                ways[row] = level_tables[node.level_table + uint64(values[first_row + row])]
        else:
            for row in range(rows):
                ways[row] = not values[first_row + row] <= threshold

        # An heir gets the patterns here, with this node's slot failed by the rows that go the other
        # way.
        patterns = cells[here]
        slot_bit = uint16(splits.slot_bits[here])
        for way in range(2):
            if (splits.heirs[here] >> way) & 1:
                child_patterns = cells[here + node.jump + way]
                for row in range(rows):
                    failure = slot_bit if ways[row] != uint16(way) else uint16(0)
                    child_patterns[row] = patterns[row] | failure

        way_bit = uint16(splits.way_bits[here])
        if way_bit:
            table_cells = cells[here - splits.to_table[here]]
            for row in range(rows):
                table_cells[row] |= way_bit if ways[row] else uint16(0)


def count_patterns(groves: Sequence[Grove], columns: Floats, weights: Floats) -> Floats:
    """The weight of a population's rows in each cell, for all the tables end to end.

    Rows share a cell if the leaves of its table cannot tell them apart. `columns` (columns, rows)
    are recoded, and `weights` is (rows,).
    """
    weights = np.array(weights, float)  # any other form would make numba compile once more
    counts = np.zeros(groves[-1].cells.stop)
    for grove in groves:
        for first, rows, cells in cells_in_blocks(grove, columns):
            block_weights = weights[first : first + rows]
            _count(grove.table_nodes, grove.table_starts, cells, block_weights, counts[grove.cells])
    return counts


@compiled
def _count(
    table_nodes: Ints, table_starts: Ints, cells: Ints, weights: Floats, counts: Floats
) -> None:
    """Add each row's weight to its cell in each of a grove's tables."""
    rows = uint64(len(weights))
    # Rows often share a cell, and each then waits for the sum before it. Four tables at once keep
    # the processor busy meanwhile.
    in_fours = len(table_nodes) - len(table_nodes) % 4
    for table in range(0, in_fours, 4):
        four_starts = four_from(table_starts, table)
        four_nodes = four_from(table_nodes, table)
        for row in range(rows):
            weight = weights[row]
            for one in range(4):
                counts[four_starts[one] + cells[four_nodes[one], row]] += weight
    for table in range(in_fours, len(table_nodes)):
        for row in range(rows):
            counts[table_starts[table] + cells[table_nodes[table], row]] += weights[row]


@inlined
def four_from(numbers: Ints, first: int) -> tuple[Word, Word, Word, Word]:
    """Four numbers of an array as a tuple, which the compiler can keep in registers."""
    return (
        uint64(numbers[first]),
        uint64(numbers[first + 1]),
        uint64(numbers[first + 2]),
        uint64(numbers[first + 3]),
    )
