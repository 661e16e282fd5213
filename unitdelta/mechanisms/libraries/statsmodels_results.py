"""Fitted statsmodels results, with or without a formula."""

import inspect
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.fitting.formula import factor_columns, plain_column
from unitdelta.mechanisms.levels import level_codes
from unitdelta.mechanisms.libraries.estimator import Estimator, Linear, Output, numeric_matrix

_LINKS = {
    **dict.fromkeys(("OLS", "WLS", "GLS", "GLSAR", "RLM", "QuantReg", "MixedLM"), "identity"),
    **dict.fromkeys(
        ("Poisson", "NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson"), "log"
    ),
    "Logit": "logit",
    "Probit": "probit",
    "MNLogit": "softmax",
}


class _Results(Estimator):
    def __init__(self, results: Any) -> None:
        self.results = results
        model = results.model
        self.kind = type(model).__name__
        family = getattr(model, "family", None)
        self.link = type(family.link).__name__.lower() if family else _LINKS.get(self.kind)
        if self.kind in ("Logit", "Probit") or type(family).__name__ == "Binomial":
            self.classes = [0, 1]
        elif self.kind == "MNLogit":
            self.classes = list(model._ynames_map.values())

    def _predict(self, X: Any, output: Output) -> Floats:
        if not output.margin or self.link == "identity":
            return output.pick(self.results.predict(X))
        newer = "which" in inspect.signature(self.results.model.predict).parameters
        margins = self.results.predict(X, **({"which": "linear"} if newer else {"linear": True}))
        return output.pick(margins)

    def head(self, output: Output) -> Linear:
        if self.link is None:
            raise Opaque(f"is a statsmodels {self.kind}")
        # Some models keep a dispersion or variance after the coefficients.
        parameters = np.asarray(self.results.params)[: len(self.lineage() or ())]
        if parameters.ndim == 2:  # MNLogit, whose first class is the base
            coefficients = np.pad(parameters, ((0, 0), (1, 0)))[:, output.column]
        else:
            coefficients = output.group(1)[1] * parameters
        return Linear(coefficients, 0.0, output.linked)


class _ByPosition(_Results):
    def __init__(self, results: Any) -> None:
        super().__init__(results)
        data = results.model.data
        names = list(results.model.exog_names)
        del names[len(names) - getattr(results.model, "k_extra", 0) :]
        self.constant = data.const_idx
        if self.constant is not None:
            self.constant = int(self.constant)
            self.constant_value = 1.0 if data.exog is None else data.exog[0, self.constant]
            del names[self.constant]
        self.width = len(names)
        made_up = all(name == f"x{place + 1}" for place, name in enumerate(names))
        named = isinstance(data.orig_exog, pd.DataFrame | pd.Series) or not made_up
        self.names = tuple(names) if named and all(isinstance(n, str) for n in names) else None

    def predict(self, X: Any, output: Output) -> Floats:
        return self._predict(self.features(X), output)

    def features(self, X: Any) -> Any:
        matrix = numeric_matrix(X)
        if self.constant is None:
            return matrix
        return np.insert(matrix, self.constant, self.constant_value, axis=1)

    def lineage(self) -> list[frozenset[int]]:
        lineage = [frozenset([place]) for place in self.reads]
        if self.constant is not None:
            lineage.insert(self.constant, frozenset())
        return lineage


class _ByFormula(_Results):
    def __init__(self, results: Any, spec: Any) -> None:
        super().__init__(results)
        columns = list(results.model.data.frame.keys())
        self.response = str(results.model.data.formula).partition("~")[0]
        by_patsy = hasattr(spec, "factor_infos")
        self.sources: list[list[str]] = []
        for term, span in spec.term_slices.items():
            codes = [factor.name() if by_patsy else factor.expr for factor in term.factors]
            read = [name for code in codes for name in factor_columns(code, columns)]
            self.sources += [read] * (span.stop - span.start)
        self.names = tuple(dict.fromkeys(name for read in self.sources for name in read))
        self.width = len(self.names)
        if by_patsy:
            known = {factor.name(): info.categories for factor, info in spec.factor_infos.items()}
        else:
            known = {
                code: state.get("categories") for code, (_, state) in spec.encoder_state.items()
            }
        self.levels = {
            self.names.index(name): tuple(levels)
            for code, levels in known.items()
            if levels is not None and (name := plain_column(code, columns)) is not None
        }

    def predict(self, X: Any, output: Output) -> Floats:
        for place, levels in self.levels.items():
            # formulaic would score an unseen level as the base level.
            if not (level_codes(X.iloc[:, place], levels) >= 0).all():
                raise ValueError(f"{X.columns[place]} has a missing value or an unseen level")
        return self._predict(X, output)

    def features(self, X: Any) -> Any:
        return np.asarray(self.results._transform_predict_exog(X)[0], dtype=np.float64)

    def lineage(self) -> list[frozenset[int]]:
        assert self.names is not None
        return [frozenset(map(self.names.index, read)) for read in self.sources]


def adapt(results: Any) -> Estimator:
    if not hasattr(results, "params") or not hasattr(results, "model"):
        raise UnitdeltaError("is not fitted.", "Save what fit() returns.")
    data = results.model.data
    spec = getattr(data, "model_spec", None) or getattr(data, "design_info", None)
    return _ByPosition(results) if spec is None else _ByFormula(results, spec)
