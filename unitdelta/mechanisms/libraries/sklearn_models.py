"""scikit-learn estimators, pipelines and wrappers, and any model that follows their style."""

from collections.abc import Iterator, Sequence
from typing import Any

import joblib
import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms import libraries
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries import sklearn_trees
from unitdelta.mechanisms.libraries.estimator import (
    SINGLE_PRECISION,
    Estimator,
    Linear,
    Output,
    Trees,
)
from unitdelta.mechanisms.libraries.sklearn_steps import Tracer, own_class, used_columns

_LINKS = {"IdentityLink": "identity", "LogLink": "log", "LogitLink": "logit"}
_LINKS |= {"MultinomialLogit": "softmax", "HalfLogitLink": "other"}
# Wrappers whose scores are those of the fitted model that they hold, under this attribute.
_TRANSPARENT = {
    **dict.fromkeys(("GridSearchCV", "RandomizedSearchCV"), "best_estimator_"),
    **dict.fromkeys(("HalvingGridSearchCV", "HalvingRandomSearchCV"), "best_estimator_"),
    **dict.fromkeys(("FixedThresholdClassifier", "TunedThresholdClassifierCV"), "estimator_"),
    "FrozenEstimator": "estimator",
}


def _names(model: Any) -> tuple[str, ...] | None:
    names = getattr(model, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


class _Plain(Estimator):
    def __init__(self, model: Any) -> None:
        self.model, self.kind = model, own_class(model)
        self.may_edit_input = self.kind is None
        self.names = _names(model)
        self.width = len(self.names) if self.names else getattr(model, "n_features_in_", None)
        if self.kind and self.width is None:
            raise UnitdeltaError("is not fitted.", "Call fit() before you save it.")
        if hasattr(model, "classes_") or hasattr(model, "predict_proba"):
            self.classes = list(getattr(model, "classes_", [0, 1]))
        self.link = self._link()
        self.levels = sklearn_trees.own_levels(model)
        for inner in filter(None, map(libraries.adapt, _members(model))):
            if (inner.names, inner.width) == (self.names, self.width):
                self.levels = {**inner.levels, **self.levels}
                self.categories |= inner.categories
                self.unlisted |= inner.unlisted

    def _link(self) -> str | None:
        model = self.model
        link = getattr(
            getattr(model, "_loss", None) or getattr(model, "_base_loss", None), "link", None
        )
        if link is not None:
            return _LINKS.get(type(link).__name__, "other")
        if self.classes is None:
            return "log" if getattr(model, "out_activation_", None) == "exp" else "identity"
        if not hasattr(model, "decision_function"):
            return None
        if self.kind in ("LogisticRegression", "LogisticRegressionCV"):
            return "logit" if len(self.classes) == 2 else "softmax"
        return "other"

    def predict(self, X: Any, output: Output) -> Floats:
        model = self.model
        if self.names is None and isinstance(X, pd.DataFrame) and X.columns.dtype.kind == "i":
            X = X.to_numpy()
        # A forest that sums its trees on several threads rounds differently from run to run.
        with joblib.parallel_config(backend="sequential"):
            if self.classes is None:
                values = model.predict(X)
                return np.log(values) if output.margin and self.link == "log" else values
            if output.margin:
                return output.pick(model.decision_function(X))
            if not hasattr(model, "predict_proba"):
                raise UnitdeltaError(
                    f"{type(model).__name__} gives no probabilities.", "Use --scale margin."
                )
            return output.pick(model.predict_proba(X))

    def head(self, output: Output) -> Linear | Trees:
        model = self.model
        if self.kind in sklearn_trees.READERS:
            return sklearn_trees.READERS[self.kind](model, output)
        if self.kind is None or not hasattr(model, "coef_") or not hasattr(model, "intercept_"):
            raise Opaque(f"is neither additive nor a tree ensemble ({type(model).__name__})")
        weights = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
        weights = np.reshape(weights, (-1, self.width or 0))
        group, sign = output.group(len(weights))
        intercept = float(np.broadcast_to(model.intercept_, len(weights))[group])
        intercept -= float(
            np.sum(weights[group] * getattr(model, "_x_mean", 0))
        )  # PLS centres first
        precision = SINGLE_PRECISION if weights.dtype == np.float32 else 1e-9
        return Linear(sign * weights[group], sign * intercept, output.linked, precision)

    def features(self, X: Any) -> Any:
        return super().features(sklearn_trees.preprocessed(self.model, X))

    def lineage(self) -> list[frozenset[int]] | None:
        return sklearn_trees.column_order(self.model)


class _Pipeline(Estimator):
    may_edit_input = True

    def __init__(self, steps: list[Any], final: Estimator) -> None:
        self.steps, self.final = steps, final
        self.classes, self.link = final.classes, final.link
        self.names = _names(steps[0])
        self.width = len(self.names) if self.names else getattr(steps[0], "n_features_in_", None)
        tracer = Tracer()
        self.traced = tracer.through(steps, tracer.start(self.width), final.width)
        for place, feature in enumerate(self.traced):
            if feature.raw is not None and place in final.levels:
                tracer.levels[feature.raw] = final.levels[place]
                self.categories |= {feature.raw} if place in final.categories else set()
            if feature.raw is not None and place in final.unlisted:
                self.unlisted |= {feature.raw}
        self.levels, self.missing_as = tracer.levels, tracer.missing_as

    @property
    def reads(self) -> Sequence[int]:
        used = used_columns(self.steps[0]) if self.names else None
        return super().reads if used is None else used

    @property
    def text(self) -> frozenset[int]:
        passed = [f.raw for n, f in enumerate(self.traced) if n in self.final.text]
        return super().text | {raw for raw in passed if raw is not None}

    def predict(self, X: Any, output: Output) -> Any:
        return self.final.predict(self._transform(X), output)

    def head(self, output: Output) -> Linear | Trees:
        return self.final.head(output)

    def features(self, X: Any) -> Any:
        return self.final.features(self._transform(X))

    def lineage(self) -> list[frozenset[int]]:
        if self.width is None:
            raise Opaque("starts with a step that does not say which columns it reads")
        places = self.final.lineage() or [frozenset([n]) for n in range(len(self.traced))]
        return [frozenset().union(*(self.traced[n].inputs for n in group)) for group in places]

    def _transform(self, X: Any) -> Any:
        if self.names is None and self.width is not None:
            X = X.to_numpy() if isinstance(X, pd.DataFrame) else X
        with joblib.parallel_config(backend="sequential"):
            for step in self.steps:
                X = step.transform(X)
        return X


def adapt(model: Any) -> Estimator | None:
    kind = own_class(model)
    if kind in _TRANSPARENT:
        if not hasattr(model, _TRANSPARENT[kind]):
            raise UnitdeltaError("holds no fitted estimator.", "Fit it, with refit=True.")
        return libraries.adapt(getattr(model, _TRANSPARENT[kind]))
    if kind == "Pipeline":
        *steps, last = (step for _, step in model.steps if step not in (None, "passthrough"))
        final = libraries.adapt(last)
        if final is not None:
            return _Pipeline(steps, final) if steps else final
    if not hasattr(model, "predict"):
        raise UnitdeltaError(
            "cannot predict.", "Give the whole pipeline, with its final estimator."
        )
    return _Plain(model)


def _members(model: Any) -> Iterator[Any]:
    """Fitted models inside an ensemble or wrapper, which know the levels that it was trained on."""
    if own_class(model) in (
        "VotingClassifier",
        "VotingRegressor",
        "StackingClassifier",
        "StackingRegressor",
    ):
        yield from model.estimators_
    yield from (entry.estimator for entry in getattr(model, "calibrated_classifiers_", [])[:1])
    yield from [model.regressor_] if hasattr(model, "regressor_") else []
