"""scikit-learn estimators, pipelines and wrappers, and any model that follows their style."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import joblib
import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms import libraries
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries import sklearn_ensembles, sklearn_trees
from unitdelta.mechanisms.libraries.anatomy import Anatomy, Linear, Trees
from unitdelta.mechanisms.libraries.estimator import (
    SINGLE_PRECISION,
    UNCHECKED_CODES,
    Estimator,
    numbered,
)
from unitdelta.mechanisms.libraries.sklearn_steps import Tracer, own_class, used_columns
from unitdelta.mechanisms.output import Output
from unitdelta.options import MechanismOptions
from unitdelta.snapshots.labels import label_of
from unitdelta.solvers.heads import Curve, sigmoid

_LINKS = {"IdentityLink": "identity", "LogLink": "log", "LogitLink": "logit"}
_LINKS |= {"MultinomialLogit": "softmax", "HalfLogitLink": "other"}
# Wrappers whose scores are those of the fitted model that they hold, under this attribute.
_TRANSPARENT = {
    **dict.fromkeys(("GridSearchCV", "RandomizedSearchCV"), "best_estimator_"),
    **dict.fromkeys(("HalvingGridSearchCV", "HalvingRandomSearchCV"), "best_estimator_"),
    **dict.fromkeys(("FixedThresholdClassifier", "TunedThresholdClassifierCV"), "estimator_"),
    "FrozenEstimator": "estimator",
}


_NAME_LISTS = ("feature_names_in_", "feature_names_", "variable_names")
_METHODS = ("decision_function", "score_samples")


def _names(model: Any) -> tuple[str, ...] | None:
    names = next((getattr(model, own) for own in _NAME_LISTS if hasattr(model, own)), None)
    return None if names is None else tuple(map(str, names))


def _kind_of_estimator(model: Any) -> str | None:
    try:
        return model.__sklearn_tags__().estimator_type
    except AttributeError:
        return getattr(model, "_estimator_type", None)


class _Plain(Estimator):
    """A single estimator, or an ensemble that is called as a whole."""

    def __init__(self, model: Any) -> None:
        self.model, self.kind = model, own_class(model)
        self.may_edit_input = self.runs_users_code = self.kind is None
        self.names = _names(model)
        self.width = len(self.names) if self.names else getattr(model, "n_features_in_", None)
        if self.kind and self.width is None:
            raise UnitdeltaError("is not fitted.", "Call fit() before you save it.")
        self.members = list(filter(None, map(libraries.adapt, _members(model))))
        self.knows_all_its_text = self.kind is not None and not _wraps_a_model(model)
        self._find_outputs()
        self.link = self._link()
        self.levels = sklearn_trees.own_levels(model)
        for inner in self.members:
            self.cautions = [*self.cautions, *inner.cautions]
            if inner.width == self.width and inner.names in (self.names, None):
                self.levels = {**inner.levels, **self.levels}
                self.missing_as = {**inner.missing_as, **self.missing_as}
                self.categories |= inner.categories
                self.unlisted |= inner.unlisted
                if inner.level_lists:
                    self.level_lists, self.slots = inner.level_lists, inner.slots
            elif inner.unlisted:
                self.cautions = [*self.cautions, UNCHECKED_CODES]

    @property
    def text(self) -> frozenset[int]:
        alike = (inner.text for inner in self.members if inner.width == self.width)
        return super().text.union(*alike)

    def _find_outputs(self) -> None:
        model, kind = self.model, _kind_of_estimator(self.model)
        classes = getattr(model, "classes_", None)
        binarizer = getattr(model, "_label_binarizer", getattr(model, "label_binarizer_", None))
        self.methods = [name for name in _METHODS if hasattr(model, name)]
        self.call = "predict"
        if kind in ("clusterer", "outlier_detector", "density_estimator", "DensityEstimator"):
            self.gives_labels, self.call = True, "predict_proba"
            if hasattr(model, "predict_proba"):
                self.outputs = numbered(getattr(model, "n_components", 0))
            elif hasattr(model, "cluster_centers_") and hasattr(model, "transform"):
                self.outputs, self.call = numbered(len(model.cluster_centers_)), "transform"
        elif classes is not None and len(classes) and np.ndim(classes[0]):
            self.outputs, self.classes = numbered(len(classes)), list(classes[0])
        elif classes is not None and getattr(binarizer, "y_type_", "").startswith("multilabel"):
            self.outputs, self.classes = numbered(len(classes)), [0, 1]
        elif classes is not None or hasattr(model, "predict_proba"):
            self.classes = [0, 1] if classes is None else list(classes)
        else:
            self.gives_labels = not hasattr(model, "predict")

    @property
    def _by_pairs(self) -> bool:
        many = self.classes is not None and len(self.classes) > 2
        return many and getattr(self.model, "decision_function_shape", "") == "ovo"

    def several(self, margin: bool) -> Sequence[str]:
        if margin and self._by_pairs:
            return [
                f"{label_of(a)} vs {label_of(b)}" for a, b in combinations(self.classes or (), 2)
            ]
        return self.outputs

    def classes_of(self, part: int | None, margin: bool) -> Sequence[Any] | None:
        if part is None or self.classes is None:
            return self.classes
        if self._by_pairs:
            return None
        return list(own) if np.ndim(own := self.model.classes_[part]) else self.classes

    def _link(self) -> str | None:
        model = self.model
        link = getattr(
            getattr(model, "_loss", None) or getattr(model, "_base_loss", None), "link", None
        )
        if link is not None:
            return _LINKS.get(type(link).__name__, "other")
        if self.classes is None:
            if getattr(model, "out_activation_", None) == "exp":
                return "log"
            plain = all(inner.link == "identity" for inner in self.members)
            known = self.kind not in (None, "TransformedTargetRegressor") and not self.gives_labels
            return "identity" if plain and known else None
        if not hasattr(model, "decision_function"):
            return None
        by_sgd = (
            self.kind == "SGDClassifier" and model.loss == "log_loss" and len(self.classes) == 2
        )
        if by_sgd or self.kind in ("LogisticRegression", "LogisticRegressionCV"):
            return "logit" if len(self.classes) == 2 else "softmax"
        return "other"

    def predict(self, X: Any, output: Output) -> Floats:
        if self.names is None and isinstance(X, pd.DataFrame):
            return as_frame_or_array(partial(self._predict, output=output), X, bool(self.kind))
        return self._predict(X, output)

    def _predict(self, X: Any, output: Output) -> Floats:
        model = self.model
        # A forest that sums its trees on several threads rounds differently from run to run.
        with joblib.parallel_config(backend="sequential"):
            if output.method or self.classes is None:
                values = getattr(model, output.method or self.call)(X)
                values = values if output.part is None else output.pick(values)
                return np.log(values) if output.margin and self.link == "log" else values
            if not output.margin and not hasattr(model, "predict_proba"):
                raise UnitdeltaError(
                    f"{type(model).__name__} gives no probabilities.", "Use --scale margin."
                )
            scores = model.decision_function(X) if output.margin else model.predict_proba(X)
        if output.part is None and np.shape(scores)[1:] not in ((), (1,), (len(self.classes),)):
            raise UnitdeltaError(
                f"{type(model).__name__} gives {np.shape(scores)[-1]} scores, "
                "and has no classes_ to say what they are.",
                "Give a function that returns the one to explain.",
            )
        return output.pick(scores)

    @property
    def inverse(self) -> Curve | None:
        exponential = getattr(self.model, "loss", None) == "exponential" and self.classes
        return Curve(sigmoid, 2.0) if exponential else super().inverse

    def anatomy(self, output: Output) -> Anatomy:
        if self.kind in sklearn_ensembles.READERS:
            return sklearn_ensembles.READERS[self.kind](self.model, output)
        return super().anatomy(output)

    def margin(self, output: Output) -> Linear | Trees:
        model = self.model
        if output.method or self.gives_labels:
            raise Opaque(f"is explained by {output.method or self.call}, which is only called")
        if hasattr(model, "decision_function_shape") and len(self.classes or ()) > 2:
            raise Opaque("takes a vote among pairs of classes")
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
        return Linear(sign * weights[group], sign * intercept, precision)

    def features(self, X: Any) -> Any:
        return super().features(sklearn_trees.preprocessed(self.model, X))

    def lineage(self) -> list[frozenset[int]] | None:
        return sklearn_trees.column_order(self.model)


class _Pipeline(Estimator):
    """Transformers, then an estimator of any library."""

    may_edit_input = True

    def __init__(self, steps: list[Any], final: Estimator) -> None:
        self.steps, self.final = steps, final
        self.classes, self.link, self.gives_margin = final.classes, final.link, final.gives_margin
        self.cautions, self.fitted_with = final.cautions, final.fitted_with
        self.names = _names(steps[0])
        self.width = len(self.names) if self.names else getattr(steps[0], "n_features_in_", None)
        tracer = Tracer()
        self.traced = tracer.through(steps, tracer.start(self.width), final.width)
        self.runs_users_code = tracer.met_users_code
        raw = {n: feature.raw for n, feature in enumerate(self.traced) if feature.raw is not None}
        known = {raw[n]: levels for n, levels in final.levels.items() if n in raw}
        self.levels, self.missing_as = tracer.known_levels(known), tracer.missing_as
        self.categories = frozenset(raw[n] for n in final.categories if n in raw)
        self.unlisted = frozenset(raw[n] for n in final.unlisted if n in raw)
        if not final.unlisted <= set(raw):
            self.cautions = [*self.cautions, UNCHECKED_CODES]
        slots = [replace(slot, place=raw[slot.place]) for slot in final.slots if slot.place in raw]
        if len(slots) >= len(final.level_lists):  # or else a step makes the Categoricals
            self.level_lists, self.slots = final.level_lists, slots

    @property
    def inverse(self) -> Curve | None:
        return self.final.inverse

    def choose(self, name: str, options: MechanismOptions) -> Output:
        output = self.final.choose(name, options)
        self.choices = self.final.choices
        return output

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

    def anatomy(self, output: Output) -> Anatomy:
        anatomy = self.final.anatomy(output)
        if self.width is None:
            raise Opaque("starts with a step that does not say which columns it reads")
        return anatomy.after(self._transform, [feature.inputs for feature in self.traced])

    def _transform(self, X: Any) -> Any:
        if self.names is not None or not isinstance(X, pd.DataFrame):
            return self._through(X)
        on_arrays = bool(own_class(self.steps[0])) and self.width is not None
        return as_frame_or_array(self._through, X, on_arrays)

    def _through(self, X: Any) -> Any:
        with joblib.parallel_config(backend="sequential"):
            for step in self.steps:
                X = step.transform(_in_order(X, _names(step) if own_class(step) else None))
        return _in_order(X, self.final.names)


def as_frame_or_array(call: Callable[[Any], Any], X: pd.DataFrame, on_arrays: bool) -> Any:
    """A user's own class keeps no record of which of the two it was fitted on."""
    if on_arrays:
        return call(X.to_numpy())
    try:
        return call(X.copy())
    except Exception as error:
        try:
            return call(X.to_numpy())
        except Exception:
            raise error from None


def _in_order(X: Any, names: Sequence[str] | None) -> Any:
    """A user's step may pass columns on in the file's order, and with others among them."""
    if names is None or not isinstance(X, pd.DataFrame) or tuple(X.columns) == names:
        return X
    spelled = {str(name).replace(" ", "_"): name for name in X.columns}  # as LightGBM has them
    found = [name if name in X else spelled.get(name) for name in names]
    return X if None in found else X[found]


def chained(steps: Sequence[Any]) -> Estimator | None:
    """None if the last step belongs to no library."""
    *first, last = (step for step in steps if step not in (None, "passthrough"))
    final = libraries.adapt(last)
    return _Pipeline(first, final) if first and final else final


def adapt(model: Any) -> Estimator | None:
    kind = own_class(model)
    if kind in _TRANSPARENT:
        if not hasattr(model, _TRANSPARENT[kind]):
            raise UnitdeltaError("holds no fitted estimator.", "Fit it, with refit=True.")
        return libraries.adapt(getattr(model, _TRANSPARENT[kind]))
    if kind == "Pipeline" and (pipeline := chained([step for _, step in model.steps])):
        return pipeline
    if not any(hasattr(model, name) for name in ("predict", *_METHODS)):
        raise UnitdeltaError(
            "cannot predict.", "Give the whole pipeline, with its final estimator."
        )
    return _Plain(model)


def _members(model: Any) -> Iterator[Any]:
    """Fitted models inside an ensemble or wrapper, which know the levels that it was trained on."""
    held = getattr(model, "estimators_", []) if own_class(model) else []
    mixed = (own_class(model) or "").startswith(("Voting", "Stacking"))
    yield from (member for member in held[: None if mixed else 1] if hasattr(member, "predict"))
    yield from (entry.estimator for entry in getattr(model, "calibrated_classifiers_", [])[:1])
    yield from [model.regressor_] if hasattr(model, "regressor_") else []


def _wraps_a_model(model: Any) -> bool:
    """Whether it was given another model, which could be a pipeline that encodes text."""
    return any(hasattr(setting, "fit") for setting in model.get_params(deep=True).values())
