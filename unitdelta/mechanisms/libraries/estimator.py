"""What an adapter says about its library's model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Opaque, as_numbers
from unitdelta.mechanisms.levels import are_text
from unitdelta.solvers.forest import Forest

SINGLE_PRECISION = 2e-5  # of a long float32 sum, relative to the largest output


@dataclass(frozen=True)
class Output:
    """Which of a model's outputs is explained."""

    column: int | None  # the class's position, for a classifier
    label: Any
    margin: bool
    link: str | None

    @property
    def linked(self) -> bool:
        return not self.margin and self.link != "identity"

    def pick(self, scores: Any) -> Floats:
        """The class's score. A binary model may give the second class's alone."""
        scores = np.asarray(scores, dtype=np.float64)
        if self.column is None:
            return scores
        if scores.ndim == 2 and scores.shape[1] > 1:
            return scores[:, self.column]
        return scores if self.column else -scores if self.margin else 1 - scores

    def group(self, groups: int) -> tuple[int, float]:
        """Which of the model's margins to read, and with what sign."""
        if groups == 1:
            return 0, -1.0 if self.column == 0 else 1.0
        if self.column is None:
            raise Opaque("has several outputs")
        return self.column, 1.0


@dataclass(frozen=True)
class Linear:
    coefficients: Floats
    intercept: float
    linked: bool
    precision: float = 1e-9


@dataclass(frozen=True)
class Trees:
    forest: Forest
    linked: bool
    compares_in: type = np.float64
    absent: float = 0.0  # what an entry that a sparse matrix leaves out stands for
    precision: float = 1e-9


class Estimator:
    """Inputs go by position. `X` is a DataFrame, or whatever an earlier pipeline step returned."""

    names: tuple[str, ...] | None = None  # None if it was fitted on a bare array
    width: int | None = None
    classes: Sequence[Any] | None = None
    link: str | None = "identity"  # None if there is no margin to read
    levels: Mapping[int, tuple[Any, ...]] = {}  # the training levels, where they are known
    missing_as: Mapping[int, Any] = {}  # what stood for missing in training, if not NaN
    categories: frozenset[int] = frozenset()  # inputs that were pandas Categoricals in training
    unlisted: frozenset[int] = frozenset()  # the same, where it has kept only their codes
    codes_levels = False  # it takes a Categorical with any levels, and recodes that itself
    may_edit_input = False
    response: str | None = None  # the left-hand side of its formula, if it has one

    @property
    def reads(self) -> Sequence[int]:
        return range(self.width or 0)

    @property
    def text(self) -> frozenset[int]:
        return frozenset(place for place, levels in self.levels.items() if are_text(levels))

    def predict(self, X: Any, output: Output) -> Any:
        raise NotImplementedError

    def head(self, output: Output) -> Linear | Trees:
        """The model as it stands after `features`, before any link. Raises Opaque."""
        raise NotImplementedError

    def features(self, X: Any) -> Any:
        """The numeric matrix, dense or sparse, that `head` reads."""
        return numeric_matrix(X)

    def lineage(self) -> list[frozenset[int]] | None:
        """Per feature, the inputs that it is made from. None if they are the inputs themselves."""
        return None


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def numeric_matrix(
    X: Any, code: Callable[[int, pd.Series], Floats | None] | None = None, dtype: type = np.float64
) -> Any:
    """A copy. `code` gives a column's level codes, or None if it is a plain number."""
    if is_sparse(X):
        return X.tocsr().astype(dtype)
    if not isinstance(X, pd.DataFrame):
        return np.array(X, dtype=dtype)
    if code is None and all(isinstance(own, np.dtype) and own.kind in "ifb" for own in X.dtypes):
        return X.to_numpy(dtype, copy=True)
    matrix: Any = np.empty(X.shape, dtype, order="F")
    for place, (name, column) in enumerate(X.items()):
        codes = code(place, column) if code else None
        if codes is None and isinstance(column.dtype, pd.CategoricalDtype):
            raise UnitdeltaError(
                f"The model takes numbers in {name}, and has no record of levels for it, "
                f"but the column holds text such as '{column.cat.categories[0]}'.",
                "Encode it as it was for training, or give the whole pipeline.",
            )
        matrix[:, place] = as_numbers(column) if codes is None else codes
    return matrix


def dense(X: Any, absent: float = 0.0) -> Floats:
    if not is_sparse(X):
        return np.asarray(X)
    entries = X.tocoo()
    matrix = np.full(X.shape, absent)
    matrix[entries.row, entries.col] = entries.data
    return matrix


def real_names(names: Any, placeholder: str) -> tuple[str, ...] | None:
    """None if the library made the names up, as `placeholder` with the position filled in."""
    if names is None or all(n == placeholder.format(place) for place, n in enumerate(names)):
        return None
    return tuple(map(str, names))
