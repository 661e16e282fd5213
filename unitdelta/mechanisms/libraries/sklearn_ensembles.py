"""scikit-learn's calibrators, votes, bags and target transforms, as heads on their members."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.mechanisms import libraries
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.anatomy import Anatomy, mixed
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.output import Output
from unitdelta.solvers.heads import OPPOSITE, Curve, Head, exp, sigmoid


def _member(model: Any) -> Estimator:
    if (member := libraries.adapt(model)) is None:
        raise Opaque(f"holds a {type(model).__name__}, which can only be called")
    return member


def _read(member: Estimator, column: int | None, margin: bool = False) -> Anatomy:
    return member.anatomy(Output(column, None, margin or member.gives_margin, member.link))


def _voting(model: Any, output: Output) -> Anatomy:
    if getattr(model, "voting", "soft") != "soft":
        raise Opaque("counts its members' labels")
    weights = np.array(model._weights_not_none or [1.0] * len(model.estimators_))
    members = [_read(_member(own), output.column) for own in model.estimators_]
    return mixed(members, weights / weights.sum())


def _bagging(model: Any, output: Output) -> Anatomy:
    members = []
    for own, places in zip(model.estimators_, model.estimators_features_, strict=True):
        member, counted = _member(own), output.column is not None and not output.margin
        if len(member.classes or ()) != len(getattr(model, "classes_", ())):
            raise Opaque("has a member that saw only some of the classes")
        if counted and not hasattr(own, "predict_proba"):
            raise Opaque("counts its members' labels")
        anatomy = _read(member, output.column, output.margin and output.column is not None)
        sources = [frozenset([int(place)]) for place in places]
        members.append(anatomy.after(partial(_columns, places), sources))
    return mixed(members, [1 / len(members)] * len(members))


def _columns(places: Any, X: Any) -> Any:
    return (X.to_numpy() if isinstance(X, pd.DataFrame) else X)[:, places]


def _transformed_target(model: Any, output: Output) -> Anatomy:
    def inverse(margin: Floats) -> Floats:
        # Some transformers refuse a whole batch for one value that is not finite.
        finite = np.isfinite(margin)
        values = model.transformer_.inverse_transform(np.where(finite, margin, 0).reshape(-1, 1))
        return np.where(finite, np.reshape(np.asarray(values), margin.shape), np.nan)

    inner = _read(_member(model.regressor_), None)
    scale = getattr(model.func, "__name__", type(model.transformer_).__name__)
    return replace(inner.then(Curve(inverse)), scale=scale if inner.head is None else inner.scale)


def _calibrated(model: Any, output: Output) -> Anatomy:
    folds = [_fold(fold, output.column or 0) for fold in model.calibrated_classifiers_]
    return mixed(folds, [1 / len(folds)] * len(folds))


def _fold(fold: Any, column: int) -> Anatomy:
    """A calibrator reads the decision function if there is one, and otherwise the probability."""
    member, decides = _member(fold.estimator), hasattr(fold.estimator, "decision_function")
    classes, method = len(fold.classes), fold.method
    if len(member.classes or ()) != classes:
        raise Opaque("has a fold that saw only some of the classes")
    curves = [_curve(own, method, decides) for own in fold.calibrators]
    scale = member.link if member.link else "output"
    if classes == 2:
        anatomy = replace(_read(member, 1, decides).then(curves[0]), scale=scale)
        return anatomy if column else anatomy.then(OPPOSITE)
    softmax = member.link == "softmax" and not decides
    each = [_read(member, own, decides or softmax) for own in range(classes)]
    if any(own.head for own in each):
        raise Opaque("calibrates several classes whose scores have heads of their own")
    readings = [
        replace(reading, margin=n) for n, own in enumerate(each) for reading in own.readings
    ]
    if method == "temperature":
        beta = float(fold.calibrators[0].beta_)
        curves = [Curve(exp, beta) if decides else Curve(partial(_powered, beta))] * classes
    return Anatomy(readings, _Normalised(curves, softmax, column), scale)


def _curve(calibrator: Any, method: str, decides: bool) -> Head:
    if method == "sigmoid":
        return Curve(sigmoid, -float(calibrator.a_), -float(calibrator.b_))
    if method == "isotonic":
        return Curve(partial(_interpolated, calibrator.X_thresholds_, calibrator.y_thresholds_))
    beta = float(calibrator.beta_)
    return Curve(sigmoid, 2 * beta) if decides else Curve(partial(_tempered, beta))


def _interpolated(knots: Floats, values: Floats, score: Floats) -> Floats:
    return np.interp(score, knots, values)


def _powered(beta: float, chance: Floats) -> Floats:
    return (np.maximum(chance, 0) + 1e-12) ** beta


def _tempered(beta: float, chance: Floats) -> Floats:
    return 1 / (1 + _powered(beta, 1 - chance) / _powered(beta, chance))


@dataclass(frozen=True)
class _Normalised:
    """Each class's score through its own curve, as a share of them all."""

    curves: Sequence[Head]
    softmax: bool  # the scores are the margins' softmax
    column: int

    def __call__(self, margins: Floats) -> Floats:
        if self.softmax:
            margins = exp(margins - margins.max(axis=0))
            margins = margins / margins.sum(axis=0)
        chances = [curve(own[None]) for curve, own in zip(self.curves, margins, strict=True)]
        total = np.sum(chances, axis=0)
        return np.where(total == 0, 1 / len(chances), chances[self.column] / total)


READERS: dict[str | None, Callable[[Any, Output], Anatomy]] = {
    **dict.fromkeys(("VotingClassifier", "VotingRegressor"), _voting),
    **dict.fromkeys(("BaggingClassifier", "BaggingRegressor"), _bagging),
    "TransformedTargetRegressor": _transformed_target,
    "CalibratedClassifierCV": _calibrated,
}
