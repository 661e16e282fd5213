"""Turn a model's inputs into the matrix of numbers that its library computes on."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.libraries.type_aliases import Matrix, Rows
from unitdelta.snapshots.columns import as_numbers

# From a column's position and its values to their level codes, or to None for a plain number.
LevelCoder = Callable[[int, pd.Series], Floats | None]


def is_sparse(X: Rows) -> bool:
    return hasattr(X, "tocsr")


def dense(X: Matrix, absent: float = 0.0) -> Floats:
    """The matrix as a NumPy array, with `absent` for the entries that a sparse one leaves out."""
    if not is_sparse(X):
        return np.asarray(X)
    entries = X.tocoo()
    matrix = np.full(X.shape, absent)
    matrix[entries.row, entries.col] = entries.data
    return matrix


def stored_values(matrix: Matrix) -> Floats:
    """The entries that a matrix stores, to be edited in place. A sparse one leaves some out."""
    return matrix.data if is_sparse(matrix) else matrix


def numeric_matrix(X: Rows, coder: LevelCoder | None = None, dtype: type = np.float64) -> Matrix:
    """A copy of the rows as a (rows, inputs) matrix, which is sparse if they were.

    `coder` takes a column's position and its values. It returns the codes of their levels, or None
    for a column of plain numbers.
    """
    if is_sparse(X):
        return X.tocsr().astype(dtype)
    if not isinstance(X, pd.DataFrame):
        return np.array(X, dtype=dtype)
    if coder is None and all(map(_is_numpy_number, X.dtypes)):
        return X.to_numpy(dtype, copy=True)
    matrix: Floats = np.empty(X.shape, dtype, order="F")
    for position, (_, column) in enumerate(X.items()):
        codes = coder(position, column) if coder else None
        matrix[:, position] = _plain_numbers(column) if codes is None else codes
    return matrix


def _is_numpy_number(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "ifb"


def _plain_numbers(column: pd.Series) -> Floats:
    """The numbers in a column for which the model has no levels. Labels are refused."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        raise UnitdeltaError(
            f"The model takes numbers in {column.name}, and has no record of levels for it, "
            f"but the column holds text such as '{column.cat.categories[0]}'.",
            "Encode it as it was for training, or give the whole pipeline.",
        )
    return as_numbers(column)
