"""glum's generalised linear models, with or without a formula."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING

import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.mechanisms.fitting.formula import plain_column
from unitdelta.mechanisms.libraries.anatomy import Linear
from unitdelta.mechanisms.libraries.estimator import Estimator, not_fitted, real_names
from unitdelta.mechanisms.libraries.matrices import numeric_matrix
from unitdelta.mechanisms.libraries.spelled_levels import levels_of, spelled
from unitdelta.mechanisms.libraries.type_aliases import Levels, Lineage, Matrix, Rows
from unitdelta.mechanisms.output import Output
from unitdelta.solvers.heads import Curve

if TYPE_CHECKING:
    from formulaic import ModelSpec
    from glum import GeneralizedLinearRegressor

_PLACEHOLDER = "_col_{}"  # glum's name for a column of a bare array


class Glum(Estimator):
    """A generalised linear model.

    Its `feature_names_` are the design's columns. The inputs are what those are made from.
    """

    def __init__(self, model: GeneralizedLinearRegressor) -> None:
        self.model = model
        link = type(model.link_instance).__name__.removesuffix("Link").lower()
        self.link = link if link in ("identity", "log", "logit") else "other"
        spec = getattr(model, "X_model_spec_", None)  # only a model with a formula has one
        self.sources = _inputs_per_coefficient(model, spec)
        self.inputs = _distinct_names(self.sources)
        self.width = len(self.inputs)
        self.names = real_names(self.inputs, _PLACEHOLDER)

        levels = self._categorical_levels()
        self.categories = frozenset(levels)
        self.spellings = _formula_spellings(spec) if spec else {}
        for name, spellings in self.spellings.items():
            levels[self.inputs.index(name)] = levels_of(spellings)
        self.levels = levels

    def _categorical_levels(self) -> dict[int, Levels]:
        """The levels of the inputs that were pandas Categoricals in training, by position."""
        by_name = getattr(self.model, "categorical_levels_", None) or {}
        return {
            self.inputs.index(name): tuple(levels)
            for name, levels in by_name.items()
            if name in self.inputs
        }

    @property
    def inverse_link(self) -> Curve | None:
        return super().inverse_link or Curve(self._prediction_at)

    def predict(self, X: Rows, output: Output) -> Floats:
        X = self._spelled(X) if self.names else numeric_matrix(X)
        return self.model.linear_predictor(X) if output.margin else self.model.predict(X)

    def margin(self, output: Output) -> Linear:
        return Linear(self.model.coef_, float(self.model.intercept_))

    def features(self, X: Rows) -> Matrix:
        if self.names is None:
            return super().features(X)
        return self.model._convert_from_df(self._spelled(X)).toarray()

    def lineage(self) -> Lineage:
        return [frozenset(map(self.inputs.index, names)) for names in self.sources]

    def _spelled(self, X: pd.DataFrame) -> pd.DataFrame:
        """The rows, with levels as the text under which the formula knows them."""
        columns = {name: spelled(X[name], known) for name, known in self.spellings.items()}
        return X.assign(**columns)

    def _prediction_at(self, margin: Floats) -> Floats:
        """glum's own inverse of the link, for margins of any shape."""
        return self.model.link_instance.inverse(margin.ravel()).reshape(margin.shape)


def adapt(model: GeneralizedLinearRegressor) -> Estimator:
    if not hasattr(model, "coef_"):
        raise not_fitted()
    return Glum(model)


def _inputs_per_coefficient(
    model: GeneralizedLinearRegressor, spec: ModelSpec | None
) -> list[list[str]]:
    """For each column of the design, the names of the inputs that it is made from.

    `spec` describes the model's formula, and is None if it has none. Each term is then an input.
    """
    terms = getattr(model, "term_names_", None)
    if not terms:
        terms = [_PLACEHOLDER.format(position) for position in range(len(model.coef_))]
    if not spec:
        return [[term] for term in terms]
    inputs_of_term = {}
    for term, variables in spec.term_variables.items():
        columns = sorted(variables & spec.required_variables)
        inputs_of_term[str(term)] = list(map(str, columns))
    return [inputs_of_term[term] for term in terms]


def _distinct_names(name_lists: list[list[str]]) -> list[str]:
    """Each name once, in order of first appearance."""
    return list(dict.fromkeys(chain.from_iterable(name_lists)))


def _formula_spellings(spec: ModelSpec) -> dict[str, list[str]]:
    """By column, the levels of each column that the formula uses only as a category.

    The formula keeps levels as text. A column is left out if any factor computes with it, as log(x)
    does, since that factor needs the values themselves.
    """
    spellings = {}
    for name in map(str, spec.required_variables):
        factors = [str(factor) for factor, read in spec.factor_variables.items() if name in read]
        if not factors or not all(plain_column(factor, [name]) for factor in factors):
            continue
        level_lists = [_text_levels_of(spec, factor) for factor in factors]
        first_levels = level_lists[0]
        if first_levels is not None and None not in level_lists:
            spellings[name] = first_levels
    return spellings


def _text_levels_of(spec: ModelSpec, factor: str) -> list[str] | None:
    """The levels of one of a formula's factors, or None unless it has them all as text."""
    _, state = spec.encoder_state.get(factor, (None, {}))
    levels = state.get("categories")
    if levels is None or not all(isinstance(level, str) for level in levels):
        return None
    return list(levels)
