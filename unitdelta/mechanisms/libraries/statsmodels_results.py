"""Fitted statsmodels results, with or without a formula."""

import importlib
import inspect
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.fitting.formula import factor_columns, plain_column
from unitdelta.mechanisms.levels import level_codes
from unitdelta.mechanisms.libraries.anatomy import Linear
from unitdelta.mechanisms.libraries.estimator import Estimator, numeric_matrix
from unitdelta.mechanisms.output import Output
from unitdelta.options import MechanismOptions
from unitdelta.solvers.heads import Curve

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
    """What results with and without a formula share."""

    first_class = False  # the model gives the first class's probability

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
        if self.kind == "MixedLM":
            self.cautions = [
                "is a MixedLM, which predicts from its fixed effects alone. The groups' random "
                "effects are in no prediction, and so in no cause."
            ]
        for kind in ("offset", "exposure"):
            if getattr(model, f"_has_{kind}", False) or np.any(getattr(model, kind, None)):
                self.fitted_with = kind

    @property
    def inverse(self) -> Curve | None:
        model = self.results.model
        link = model.family.link if hasattr(model, "family") else None
        mean = link.inverse if link else model.cdf if self.kind == "Probit" else None
        return super().inverse or (mean and Curve(mean))

    def choose(self, name: str, options: MechanismOptions) -> Output:
        output = super().choose(name, options)
        return replace(output, column=1 - (output.column or 0)) if self.first_class else output

    def _predict(self, X: Any, output: Output) -> Floats:
        if not output.margin or self.link == "identity":
            return output.pick(self.results.predict(X))
        newer = "which" in inspect.signature(self.results.model.predict).parameters
        margins = self.results.predict(X, **({"which": "linear"} if newer else {"linear": True}))
        return output.pick(margins)

    def margin(self, output: Output) -> Linear:
        if self.link is None:
            raise Opaque(f"is a statsmodels {self.kind}")
        # Some models keep a dispersion or variance after the coefficients.
        parameters = np.asarray(self.results.params)[: len(self.lineage() or ())]
        if parameters.ndim == 2:  # MNLogit, whose first class is the base
            coefficients = np.pad(parameters, ((0, 0), (1, 0)))[:, output.column]
        else:
            coefficients = output.group(1)[1] * parameters
        return Linear(coefficients, 0.0)


class _ByPosition(_Results):
    """Fitted on a ready-made matrix, whose column of ones the files need not have."""

    knows_all_its_text = True

    def __init__(self, results: Any) -> None:
        super().__init__(results)
        data = results.model.data
        extra = getattr(results.model, "k_extra", 0)
        # remove_data() takes the names along, unless something asked for them before.
        names = results.model.exog_names or [f"x{n + 1}" for n in range(len(results.params))]
        names = list(names[: len(names) - extra])
        self.constant = None if data.const_idx is None else int(data.const_idx)
        lost = results.model.exog_names is None
        named = isinstance(data.orig_exog, pd.DataFrame | pd.Series)
        if self.constant is not None:
            level = 1.0 if data.exog is None else float(data.exog[0, self.constant])
            if level == 1 and (lost or names[self.constant] == "const"):
                del names[self.constant]
            else:  # an input that happened not to vary, or an intercept under another name
                self.defaults = {self.constant: level} if level == 1 else {}
                self.constant = None
        self.width = len(names)
        made_up = not named and all(re.fullmatch(r"x\d+|const", str(name)) for name in names)
        if not made_up and all(isinstance(name, str) for name in names):
            self.names = tuple(names)

    def predict(self, X: Any, output: Output) -> Floats:
        return self._predict(self.features(X), output)

    def features(self, X: Any) -> Any:
        matrix = numeric_matrix(X)
        if self.constant is None:
            return matrix
        return np.insert(matrix, self.constant, 1.0, axis=1)

    def lineage(self) -> list[frozenset[int]]:
        lineage = [frozenset([place]) for place in self.reads]
        if self.constant is not None:
            lineage.insert(self.constant, frozenset())
        return lineage


class _ByFormula(_Results):
    """Fitted through patsy or formulaic."""

    def __init__(self, results: Any, spec: Any) -> None:
        super().__init__(results)
        columns = list(results.model.data.frame.keys())
        self.response = str(results.model.data.formula).partition("~")[0]
        by_patsy = hasattr(spec, "factor_infos")
        self.sources: list[list[str]] = []
        names: list[str] = []
        for term, span in spec.term_slices.items():
            codes = [factor.name() if by_patsy else factor.expr for factor in term.factors]
            read = [name for code in codes for name in factor_columns(code, columns)]
            names += read
            self.sources += [read] * (span.stop - span.start)
        self.names = tuple(dict.fromkeys(names))
        self.width = len(self.names)
        self._check_design()
        if self.classes == [0, 1] and (levels := self._response_levels(by_patsy)):
            self.classes, self.first_class = levels, True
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

    def _response_levels(self, by_patsy: bool) -> list[Any]:
        """A flag or text becomes a column per level, and a binomial counts the first as success."""
        model = self.results.model
        names = model.endog_names
        if names is None:  # lost to remove_data()
            engine = importlib.import_module("patsy" if by_patsy else "formulaic")
            build = engine.dmatrix if by_patsy else engine.model_matrix
            matrix = build(f"{self.response} - 1", model.data.frame)
            names = (matrix.design_info if by_patsy else matrix.model_spec).column_names
        found = [re.fullmatch(r".+?\[(?:T\.)?(.*)\]", name) for name in np.ravel(names)]
        levels = [match[1] for match in found if match]
        return [{"False": False, "True": True}.get(v, v) for v in levels] * (len(levels) == 2)

    def _check_design(self) -> None:
        """A name that is no column is looked up wherever the formula happens to be evaluated."""
        data = self.results.model.data
        if data.exog is None or not isinstance(data.frame, pd.DataFrame):
            return
        try:
            rebuilt = self.features(data.frame[list(self.names or ())].head(500).dropna())
        except Exception:  # as on a level that only dropped rows had; predict will tell
            return
        complete = len(rebuilt) == min(500, len(data.frame))
        if complete and not np.isclose(rebuilt[:, None], data.exog[:5]).all(axis=2).any():
            raise UnitdeltaError(
                "has a formula that no longer gives the values that it was fitted on.",
                "It names something that is no column. Write that value into the formula, or "
                "make it a column, and fit again.",
            )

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
