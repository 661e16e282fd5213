"""glum's generalised linear models, with or without a formula."""

from typing import Any

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.libraries.anatomy import Linear
from unitdelta.mechanisms.libraries.estimator import Estimator, real_names
from unitdelta.mechanisms.output import Output
from unitdelta.solvers.heads import Curve


class Glum(Estimator):
    """Its feature_names_ are the design's columns; the inputs are what those are made from."""

    def __init__(self, model: Any) -> None:
        self.model = model
        link = type(model.link_instance).__name__.removesuffix("Link").lower()
        self.link = link if link in ("identity", "log", "logit") else "other"
        terms = getattr(model, "term_names_", None) or [
            f"_col_{n}" for n in range(len(model.coef_))
        ]
        if spec := getattr(model, "X_model_spec_", None):
            read = {
                str(t): sorted(v & spec.required_variables) for t, v in spec.term_variables.items()
            }
            self.sources = [list(map(str, read[term])) for term in terms]
        else:
            self.sources = [[term] for term in terms]
        inputs = list(dict.fromkeys(name for own in self.sources for name in own))
        self.inputs, self.width = inputs, len(inputs)
        self.names = real_names(inputs, "_col_{}")
        known = getattr(model, "categorical_levels_", None) or {}
        self.levels = {inputs.index(n): tuple(known[n]) for n in known if n in inputs}
        self.categories = frozenset(self.levels)

    @property
    def inverse(self) -> Curve | None:
        return super().inverse or Curve(self._mean)

    def predict(self, X: Any, output: Output) -> Floats:
        X = X if self.names else np.asarray(X, dtype=np.float64)
        return self.model.linear_predictor(X) if output.margin else self.model.predict(X)

    def margin(self, output: Output) -> Linear:
        return Linear(self.model.coef_, float(self.model.intercept_))

    def features(self, X: Any) -> Any:
        return self.model._convert_from_df(X).toarray() if self.names else super().features(X)

    def lineage(self) -> list[frozenset[int]]:
        return [frozenset(map(self.inputs.index, own)) for own in self.sources]

    def _mean(self, margin: Floats) -> Floats:
        return self.model.link_instance.inverse(margin.ravel()).reshape(margin.shape)


def adapt(model: Any) -> Estimator:
    if not hasattr(model, "coef_"):
        raise UnitdeltaError("is not fitted.", "Call fit() before you save it.")
    return Glum(model)
