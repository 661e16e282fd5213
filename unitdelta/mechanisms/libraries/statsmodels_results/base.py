"""What statsmodels results with and without a formula share: the link, classes and coefficients."""

from __future__ import annotations

import inspect
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.anatomy import Linear
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.libraries.type_aliases import Rows
from unitdelta.mechanisms.output import Output
from unitdelta.options import ScoreOptions
from unitdelta.solvers.heads import Curve

if TYPE_CHECKING:
    from statsmodels.base.model import Results

# By the model's class, for those that have no family to name their link.
_LINKS = {
    "OLS": "identity",
    "WLS": "identity",
    "GLS": "identity",
    "GLSAR": "identity",
    "RLM": "identity",
    "QuantReg": "identity",
    "MixedLM": "identity",
    "Poisson": "log",
    "NegativeBinomial": "log",
    "NegativeBinomialP": "log",
    "GeneralizedPoisson": "log",
    "Logit": "logit",
    "Probit": "probit",
    "MNLogit": "softmax",
}
_FIXED_EFFECTS_ONLY = (
    "is a MixedLM, which predicts from its fixed effects alone. The groups' random "
    "effects are in no prediction, and so in no cause."
)


class StatsmodelsResults(Estimator):
    """A fitted model. A subclass says how its inputs become the columns of its design."""

    predicts_first_class = False  # of two, where most models give the second's probability

    def __init__(self, results: Results) -> None:
        self.results = results
        model = results.model
        self.class_name = type(model).__name__
        family = getattr(model, "family", None)
        if family:
            self.link = type(family.link).__name__.lower()
        else:
            self.link = _LINKS.get(self.class_name)
        if self.class_name in ("Logit", "Probit") or type(family).__name__ == "Binomial":
            self.classes = [0, 1]
        elif self.class_name == "MNLogit":
            self.classes = list(model._ynames_map.values())
        if self.class_name == "MixedLM":
            self.cautions = [_FIXED_EFFECTS_ONLY]
        for argument in ("offset", "exposure"):
            if getattr(model, f"_has_{argument}", False) or np.any(getattr(model, argument, None)):
                self.fitted_with = argument

    @property
    def inverse_link(self) -> Curve | None:
        """The curve from the margin to the prediction: ours if there is one, or else its own."""
        named_inverse = super().inverse_link
        if named_inverse is not None:
            return named_inverse
        model = self.results.model
        if hasattr(model, "family"):
            return Curve(model.family.link.inverse)
        if self.class_name == "Probit":
            return Curve(model.cdf)
        return None

    def choose(self, name: str, options: ScoreOptions) -> Output:
        """The output that the options ask for, given which class's probability it predicts."""
        output = super().choose(name, options)
        if not self.predicts_first_class:
            return output
        assert output.class_position is not None  # it has two classes, so one was chosen
        # An Output takes a lone score to be that of the second class. This model's is that of the
        # first, so the two positions are swapped.
        return replace(output, class_position=1 - output.class_position)

    def _call(self, X: Rows, output: Output) -> Floats:
        """The chosen output, from rows in the form that the results' own predict takes."""
        if not output.margin or self.link == "identity":
            return output.pick(self.results.predict(X))
        # Models and versions differ in how they are asked for the margin.
        if "which" in inspect.signature(self.results.model.predict).parameters:
            return output.pick(self.results.predict(X, which="linear"))
        return output.pick(self.results.predict(X, linear=True))

    def margin(self, output: Output) -> Linear:
        """The coefficients of the design's columns. The intercept is one of them."""
        if self.link is None:
            raise Opaque(f"is a statsmodels {self.class_name}")
        # Some models keep a dispersion or variance after the coefficients.
        feature_count = len(self.lineage() or ())
        parameters = np.asarray(self.results.params)[:feature_count]
        # MNLogit has (features, classes - 1). Its first class is the base, whose coefficients of 0
        # are added here.
        if parameters.ndim == 2:
            per_class = np.pad(parameters, ((0, 0), (1, 0)))
            return Linear(per_class[:, output.class_position], 0.0)
        _, sign = output.margin_and_sign(1)
        return Linear(sign * parameters, 0.0)
