"""The matrix [1 | X | y] of a linear fit, built a block of rows at a time.

Its columns are a constant 1, the design's columns and the target. It has only the usable rows:
those in which every value is finite.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.mechanisms.fitting.design import Design, TermValues

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Matrix: TypeAlias = "Floats | csr_matrix"  # sparse if the design is

_BLOCK_ROWS = 2**16
_BLOCK_CELLS = 2**22
_FEWEST_ROWS_PER_COLUMN = 4  # a block has to be tall for its triangle to be any smaller


class Block(NamedTuple):
    """Some consecutive rows of a frame, as [1 | X | y]."""

    span: slice  # of the frame's rows
    usable: Ints  # the positions, within that span, of the rows that the matrix holds
    matrix: Matrix  # (usable rows, design.width + 2)

    def select(self, per_row: np.ndarray) -> np.ndarray:
        """From a value per row of the frame, those of the matrix's rows."""
        return per_row[self.span][self.usable]


def blocks(design: Design, frame: pd.DataFrame, target: Floats) -> Iterator[Block]:
    """The matrix [1 | X | y] of a constant, the design's columns and the target, in blocks.

    A row is usable if all its values are finite. The others are left out, and so is a block that
    has no usable row.
    """
    block_rows = _rows_per_block(design)
    is_one_block = len(frame) <= block_rows
    for first in range(0, len(frame), block_rows):
        span = slice(first, first + block_rows)
        rows = frame if is_one_block else frame.iloc[span]
        matrix, usable = _matrix(design, rows, target[span])
        if len(usable):
            yield Block(span, usable, matrix)


def _rows_per_block(design: Design) -> int:
    """How many rows a block has: few enough to fit in memory, but well more than its columns.

    Of a sparse design's columns, only as many count as one row has entries in.
    """
    columns = sum(term.shape[-1] for term in design.terms) if design.sparse else design.width
    rows_that_fit = min(_BLOCK_ROWS, _BLOCK_CELLS // (columns + 2))
    return max(_FEWEST_ROWS_PER_COLUMN * columns, rows_that_fit)


def _matrix(design: Design, frame: pd.DataFrame, target: Floats) -> tuple[Matrix, Ints]:
    """[1 | X | y] for the rows whose values are all finite, and those rows' positions."""
    terms = design.evaluate(frame).terms
    products = [term.products for term in terms]
    # A term with levels is 0 in the columns of every level but the row's own. A row's entries are
    # its values without those zeros.
    entries = np.vstack([np.ones(len(frame)), *products, target])  # (entries, rows)
    usable = np.flatnonzero(np.isfinite(entries.sum(axis=0)))
    if len(usable) < len(frame):
        entries = entries[:, usable]
    if not design.level_factors:  # no zeros were left out, so the entries are the whole matrix
        return entries.T, usable

    columns = _columns_of_entries(design, terms, usable)
    shape = (len(usable), design.width + 2)
    if design.sparse:
        return _sparse_matrix(entries, columns, shape), usable
    return _dense_matrix(entries, columns, shape), usable


def _columns_of_entries(design: Design, terms: Sequence[TermValues], usable: Ints) -> Ints:
    """The column of [1 | X | y] that each entry belongs in, as (entries, usable rows).

    A row's entries are the constant, each term's products and the target. A term has a run of
    columns for each combination of levels, and the products go in the run of the row's own.
    """
    zero_per_row = np.zeros(len(usable), dtype=np.int64)
    columns: list[Ints] = [zero_per_row]  # the constant's
    for span, term in zip(design.spans, terms, strict=True):
        product_count = len(term.products)
        combinations = zero_per_row if term.combinations is None else term.combinations[usable]
        # Skip the constant, the earlier terms and this term's earlier combinations.
        first_columns = 1 + span.start + combinations * product_count
        columns.append(first_columns + np.arange(product_count)[:, np.newaxis])
    target_column = design.width + 1
    columns.append(zero_per_row + target_column)
    return np.vstack(columns)


def _dense_matrix(entries: Floats, columns: Ints, shape: tuple[int, int]) -> Floats:
    """Put each entry in its column. Both arrays are (entries, rows)."""
    matrix = np.zeros(shape, order="F")
    matrix[np.arange(len(matrix)), columns] = entries
    return matrix


def _sparse_matrix(entries: Floats, columns: Ints, shape: tuple[int, int]) -> "csr_matrix":
    """Put each entry in its column. Both arrays are (entries, rows)."""
    from scipy.sparse import csr_matrix

    entries_per_row, rows = entries.shape
    row_starts = np.arange(rows + 1) * entries_per_row
    return csr_matrix((entries.T.ravel(), columns.T.ravel(), row_starts), shape)
