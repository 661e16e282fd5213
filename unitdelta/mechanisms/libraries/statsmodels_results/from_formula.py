"""The adapter for statsmodels results that were fitted with a formula, by patsy or formulaic."""

from __future__ import annotations

import importlib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.fitting.formula import factor_columns, plain_column
from unitdelta.mechanisms.levels import level_codes
from unitdelta.mechanisms.libraries.statsmodels_results.base import StatsmodelsResults
from unitdelta.mechanisms.libraries.type_aliases import Level, Levels, Lineage, Matrix, Rows
from unitdelta.mechanisms.output import Output

if TYPE_CHECKING:
    from formulaic import ModelSpec
    from patsy import DesignInfo
    from statsmodels.base.model import Results

_LEVEL_COLUMN = r".+?\[(?:T\.)?(?P<level>.*)\]"  # a level's column is called y[yes] or y[T.yes]
_FLAGS = {"False": False, "True": True}
_REBUILT_ROWS = 500  # of the training data, to check the formula on
_COMPARED_ROWS = 5  # of the stored design, which are looked for among those


class FormulaResults(StatsmodelsResults):
    """Results whose inputs are the columns that the right-hand side of their formula reads."""

    names: tuple[str, ...]

    def __init__(self, results: Results, spec: DesignInfo | ModelSpec) -> None:
        super().__init__(results)
        data = results.model.data
        columns = list(data.frame.keys())
        self.response = str(data.formula).partition("~")[0]
        self.uses_patsy = hasattr(spec, "factor_infos")
        self._read_terms(spec, columns)
        self._check_design()
        if self.classes == [0, 1]:
            self._read_response_levels()
        self.levels = self._input_levels(spec, columns)

    def _read_terms(self, spec: DesignInfo | ModelSpec, columns: list[str]) -> None:
        """Find the inputs among the training data's columns, and each design column's sources."""
        self.sources: list[list[str]] = []
        names = []
        for term, span in spec.term_slices.items():
            term_inputs: list[str] = []
            for factor in term.factors:
                code = factor.name() if self.uses_patsy else factor.expr
                term_inputs += factor_columns(code, columns)
            names += term_inputs
            self.sources += [term_inputs] * (span.stop - span.start)
        self.names = tuple(dict.fromkeys(names))
        self.width = len(self.names)

    def _check_design(self) -> None:
        """Raise if the formula, on the training data, does not give the design that was fitted.

        A name that is no column is looked up wherever the formula happens to be evaluated.
        """
        data = self.results.model.data
        if data.exog is None or not isinstance(data.frame, pd.DataFrame):
            return
        try:
            rows = data.frame[list(self.names)].head(_REBUILT_ROWS).dropna()
            rebuilt = self.features(rows)
        except Exception:
            # This proves nothing: a row that the fit dropped may have a level that it never saw.
            # A real fault will show when the model predicts.
            return
        lost_rows = len(rebuilt) != min(_REBUILT_ROWS, len(data.frame))
        if lost_rows:  # the stored rows may be among those lost, so a mismatch would prove nothing
            return
        stored = data.exog[:_COMPARED_ROWS]
        rows_match = np.isclose(rebuilt[:, None], stored).all(axis=2)  # (rebuilt, stored)
        if not rows_match.any():
            raise UnitdeltaError(
                "has a formula that no longer gives the values that it was fitted on.",
                "It names something that is no column. Write that value into the formula, or "
                "make it a column, and fit again.",
            )

    def _read_response_levels(self) -> None:
        """Name a binary model's classes, if its response was a flag or text.

        Such a response becomes a column per level, and a binomial counts the first as success.
        """
        levels = []
        for name in np.ravel(self._response_columns()):
            match = re.fullmatch(_LEVEL_COLUMN, name)
            if match:
                level = match["level"]  # the yes of a column called y[yes] or y[T.yes]
                levels.append(_FLAGS.get(level, level))
        if len(levels) == 2:
            self.classes = levels
            self.predicts_first_class = True

    def _response_columns(self) -> str | list[str]:
        """The name of each column that the formula makes of its left-hand side."""
        model = self.results.model
        if model.endog_names is not None:
            return model.endog_names
        # The names were lost to remove_data(), so the columns are built again.
        formula = f"{self.response} - 1"  # with no intercept, so that each level has a column
        if self.uses_patsy:
            matrix = importlib.import_module("patsy").dmatrix(formula, model.data.frame)
            return matrix.design_info.column_names
        matrix = importlib.import_module("formulaic").model_matrix(formula, model.data.frame)
        return matrix.model_spec.column_names

    def _input_levels(self, spec: DesignInfo | ModelSpec, columns: list[str]) -> dict[int, Levels]:
        """The levels of each categorical input, by its position among the inputs.

        Only a factor that is a bare column or C(column) counts. The levels of C(x > 0) are not
        those of x.
        """
        input_levels = {}
        for code, levels in self._factor_levels(spec).items():
            if levels is None:
                continue
            name = plain_column(code, columns)
            if name is not None:
                input_levels[self.names.index(name)] = tuple(levels)
        return input_levels

    def _factor_levels(self, spec: DesignInfo | ModelSpec) -> dict[str, Sequence[Level] | None]:
        """By each factor's code, its levels, or None if it is a number."""
        if self.uses_patsy:
            return {factor.name(): info.categories for factor, info in spec.factor_infos.items()}
        return {code: state.get("categories") for code, (_, state) in spec.encoder_state.items()}

    def predict(self, X: Rows, output: Output) -> Floats:
        """The chosen output. Raises on an unseen level, which formulaic would score as the base."""
        for position, levels in self.levels.items():
            is_known = level_codes(X.iloc[:, position], levels) >= 0
            if not is_known.all():
                raise ValueError(f"{X.columns[position]} has a missing value or an unseen level")
        return self._call(X, output)

    def features(self, X: Rows) -> Matrix:
        """The design matrix that the formula makes of these rows, as (rows, coefficients)."""
        design = self.results._transform_predict_exog(X)[0]
        return np.asarray(design, dtype=np.float64)

    def lineage(self) -> Lineage:
        return [frozenset(map(self.names.index, names)) for names in self.sources]
