"""The adapter for statsmodels results that were fitted on a ready-made matrix."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.mechanisms.libraries.anatomy import one_to_one
from unitdelta.mechanisms.libraries.matrices import numeric_matrix
from unitdelta.mechanisms.libraries.statsmodels_results.base import StatsmodelsResults
from unitdelta.mechanisms.libraries.type_aliases import Lineage, Matrix, Rows
from unitdelta.mechanisms.output import Output

if TYPE_CHECKING:
    from statsmodels.base.model import Model, Results

_PLACEHOLDER = r"x\d+|const"  # statsmodels' names for the columns of a bare array


class MatrixResults(StatsmodelsResults):
    """Results whose design is the inputs, and perhaps a column of ones that no file need have."""

    knows_all_its_text = True

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self.ones_position: int | None = None  # in the design, if that column is no input
        names = _design_names(results)
        self._read_constant(results.model, names)
        if self.ones_position is not None:
            del names[self.ones_position]
        self.width = len(names)
        self.names = _real_names(results.model, names)

    def _read_constant(self, model: Model, design_names: list[Hashable]) -> None:
        """Settle whether a column of ones in the design is always added, or is an input."""
        data = model.data
        if data.const_idx is None:  # no column of the design is constant
            return
        position = int(data.const_idx)
        # After remove_data() the design is gone, and its constant is taken to be the usual 1.
        value = 1.0 if data.exog is None else float(data.exog[0, position])
        if value != 1:  # no intercept, only an input that did not vary
            return
        lost_its_names = model.exog_names is None
        if lost_its_names or design_names[position] == "const":
            self.ones_position = position
        else:  # an input that happened not to vary, or an intercept under another name
            self.defaults = {position: value}

    def predict(self, X: Rows, output: Output) -> Floats:
        return self._call(self.features(X), output)

    def features(self, X: Rows) -> Matrix:
        matrix = numeric_matrix(X)
        if self.ones_position is None:
            return matrix
        return np.insert(matrix, self.ones_position, 1.0, axis=1)

    def lineage(self) -> Lineage:
        """Per column of the design, the input that it holds. The column of ones holds none."""
        lineage = one_to_one(self.needed_inputs)
        if self.ones_position is not None:
            lineage.insert(self.ones_position, frozenset())
        return lineage


def _design_names(results: Results) -> list[Hashable]:
    """The names of the design's columns, without those of parameters such as a dispersion."""
    names = results.model.exog_names
    if not names:  # remove_data() takes the names along, unless something asked for them before
        names = [f"x{position + 1}" for position in range(len(results.params))]
    extra_parameters = getattr(results.model, "k_extra", 0)
    return list(names[: len(names) - extra_parameters])


def _real_names(model: Model, names: list[Hashable]) -> tuple[str, ...] | None:
    """The inputs' names, or None if statsmodels made them up or they are not text."""
    if not all(isinstance(name, str) for name in names):
        return None
    texts = tuple(map(str, names))
    fitted_on_pandas = isinstance(model.data.orig_exog, pd.DataFrame | pd.Series)
    if not fitted_on_pandas and all(re.fullmatch(_PLACEHOLDER, name) for name in texts):
        return None
    return texts
