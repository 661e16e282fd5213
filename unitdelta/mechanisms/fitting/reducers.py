"""Reduce a tall matrix M to a few rows R with RᵀR = MᵀM, which least squares cannot tell from M."""

from typing import TYPE_CHECKING

import numpy as np

from unitdelta.arrays import Bools, Floats
from unitdelta.mechanisms.fitting.base import check_size

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_CELLS_IN_CACHE = 2**15
_TALL_ROWS = 2**15  # past this many rows, Cholesky's method is tried before QR
_FEWEST_ROWS_PER_COLUMN = 8  # of a slice, which has to be tall for its triangle to be any smaller
_FAR_FROM_COLLINEAR = 1e-3  # the weakest eigenvalue of MᵀM for unit columns, over the strongest
_CROWDED = 1 / 8  # the share of rows with an entry, from which a column is faster as a dense one
_RANK_TOLERANCE = 1e-12  # the pivot of MᵀM for unit columns at which the rank is reached
_NEARLY_LEVEL = 1e-4  # the range of a column's entries over their size, below which MᵀM blurs it
_DENSE_SLICE_CELLS = 2**24


def qr_triangle(matrix: Floats) -> Floats:
    """The upper triangle R of the matrix's QR decomposition."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


class DenseReducer:
    """Reduces dense blocks of rows, each block M to a small upper triangle R with RᵀR = MᵀM.

    Least squares cannot tell R from M, so R stands for the block's rows.
    """

    def __init__(self) -> None:
        self._triangles: list[Floats] = []

    def add(self, matrix: Floats, root_weights: Floats | None) -> None:
        """Take in a block, with the square root of each row's weight."""
        if root_weights is not None:
            matrix = matrix * root_weights[:, np.newaxis]
        self._triangles.append(_triangle(matrix))

    def compact(self) -> None:
        """Reduce the triangles so far to one, which saves memory if they are wide."""
        self._triangles = [qr_triangle(np.vstack(self._triangles))]

    def reduced_rows(self) -> list[Floats]:
        """Matrices that, stacked, stand for all the rows so far."""
        return self._triangles


def _triangle(matrix: Floats) -> Floats:
    """An upper triangle R with RᵀR = MᵀM for the matrix M, by the fastest accurate way."""
    # Cholesky's method may turn the matrix down, so it is worth trying only on a tall one.
    if len(matrix) > _TALL_ROWS:
        triangle = _by_cholesky(matrix)
        if triangle is not None:
            return triangle
    return _by_sliced_qr(matrix)


def _by_cholesky(matrix: Floats) -> Floats | None:
    """The upper triangle R with RᵀR = MᵀM, or None if the matrix M is anywhere near collinear.

    Far from collinear, this is as accurate as QR, and ten times faster.
    """
    gram = matrix.T @ matrix
    norms = np.sqrt(np.diag(gram))
    if not (norms.all() and np.isfinite(norms).all()):  # a column is all 0, or has overflowed
        return None
    eigenvalues = np.linalg.eigvalsh(gram / np.outer(norms, norms))  # from weakest to strongest
    if eigenvalues[0] > _FAR_FROM_COLLINEAR * eigenvalues[-1]:
        return np.linalg.cholesky(gram).T
    return None


def _by_sliced_qr(matrix: Floats) -> Floats:
    """The triangle from slices that stay in the cache: several times faster than one tall QR."""
    rows, columns = matrix.shape
    slice_rows = max(_FEWEST_ROWS_PER_COLUMN * columns, _CELLS_IN_CACHE // columns)
    starts = range(0, rows, slice_rows)
    triangles = [qr_triangle(matrix[start : start + slice_rows]) for start in starts]
    if len(triangles) == 1:
        return triangles[0]
    return qr_triangle(np.vstack(triangles))


class SparseReducer:
    """Takes sparse blocks of rows, and adds up their MᵀM, which costs next to nothing per level.

    The first column has to be the constant 1.
    """

    def __init__(self) -> None:
        self._gram: Floats | None = None
        self._origin: Floats | None = None  # (columns,): what is taken off every row
        self._unsquared = DenseReducer()  # for the rare block that squaring would spoil

    def add(self, matrix: "csr_matrix", root_weights: Floats | None) -> None:
        """Take in a block, with the square root of each row's weight."""
        check_size("The data", matrix.data)
        rows, columns = matrix.shape
        entry_counts = np.bincount(matrix.indices, minlength=columns)
        if self._gram is None or self._origin is None:
            self._gram = np.zeros((columns, columns))
            self._origin = _origin_of(matrix, is_full=entry_counts == rows)
        if _has_nearly_level_column(matrix[:, self._origin == 0]):
            self._add_unsquared(matrix, root_weights)
            return

        # Taking its origin off a column fills it, however few entries it had.
        is_dense = (entry_counts >= _CROWDED * rows) | (self._origin != 0)
        dense = matrix[:, is_dense].toarray() - self._origin[is_dense]
        sparse = matrix[:, ~is_dense]
        if root_weights is not None:
            dense *= root_weights[:, np.newaxis]
            sparse = sparse.multiply(root_weights[:, np.newaxis]).tocsr()
        _add_products(self._gram, dense, sparse, is_dense)

    def _add_unsquared(self, matrix: "csr_matrix", root_weights: Floats | None) -> None:
        """Take in a block as dense slices, which is slow but loses no digits."""
        rows, columns = matrix.shape
        slice_rows = max(1, _DENSE_SLICE_CELLS // columns)
        for start in range(0, rows, slice_rows):
            own = slice(start, start + slice_rows)
            own_weights = None if root_weights is None else root_weights[own]
            self._unsquared.add(matrix[own].toarray(), own_weights)
            self._unsquared.compact()

    def reduced_rows(self) -> list[Floats]:
        """Matrices that, stacked, stand for all the rows so far."""
        if self._gram is None or self._origin is None:  # no block was added
            return []
        if not self._gram.any():
            return self._unsquared.reduced_rows()
        shifted = _square_root(self._gram)
        # Add the origin back. The first column stands for the constant 1, and so says how much of
        # the origin each reduced row lacks.
        constant_column = shifted[:, 0]
        return [shifted + np.outer(constant_column, self._origin), *self._unsquared.reduced_rows()]


def _has_nearly_level_column(matrix: "csr_matrix") -> bool:
    """Whether a column's entries differ, but only slightly for their size.

    A column of region:date is like that. It is nearly a multiple of the region's own column, and
    squaring would round the difference away. It has no entry in other regions' rows, so it cannot
    be measured from an origin.
    """
    by_column = matrix.tocsc()
    has_entries = np.diff(by_column.indptr) > 0
    first_entries = by_column.indptr[:-1][has_entries]
    highest = np.maximum.reduceat(by_column.data, first_entries)
    lowest = np.minimum.reduceat(by_column.data, first_entries)
    ranges = highest - lowest
    is_nearly_level = (ranges > 0) & (ranges < _NEARLY_LEVEL * abs(highest))
    return bool(is_nearly_level.any())


def _add_products(gram: Floats, dense: Floats, sparse: "csr_matrix", is_dense: Bools) -> None:
    """Add MᵀM to `gram`, for a matrix M whose columns are split in two as `is_dense` says.

    On columns that are full, a dense product is many times faster than a sparse one.
    """
    dense_columns = np.flatnonzero(is_dense)
    sparse_columns = np.flatnonzero(~is_dense)
    gram[np.ix_(dense_columns, dense_columns)] += dense.T @ dense
    across = sparse.T @ dense
    gram[np.ix_(sparse_columns, dense_columns)] += across
    gram[np.ix_(dense_columns, sparse_columns)] += across.T
    within = (sparse.T @ sparse).tocoo()
    gram[sparse_columns[within.row], sparse_columns[within.col]] += within.data


def _origin_of(matrix: "csr_matrix", is_full: Bools) -> Floats:
    """(columns,): a value to take off each column before it is squared.

    Squaring a column such as 1e9 ± 1 would round its variation away. So a column with an entry in
    every row is measured from its first value. Any other gets 0, to keep it sparse.
    """
    first_row = matrix[0].toarray()[0]
    origin = np.where(is_full, first_row, 0.0)
    origin[0] = 0  # the constant stays 1, since the origin is added back through it
    return origin


def _square_root(gram: Floats) -> Floats:
    """A (rank, columns) matrix R with RᵀR = `gram`."""
    from scipy.linalg.lapack import dpstrf

    norms = np.sqrt(np.diag(gram))
    # Scale the columns to norm 1, so that one tolerance suits them all.
    divisors = np.where(norms > 0, norms, 1)
    # With pivots, Cholesky's method stops at the rank, and is many times faster than eigh.
    upper, pivots, rank, _status = dpstrf(gram / np.outer(divisors, divisors), tol=_RANK_TOLERANCE)
    original_order = np.argsort(pivots)
    return np.triu(upper[:rank])[:, original_order] * norms
