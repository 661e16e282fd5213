"""Read a CalibratedClassifierCV as heads on the margins of its classifiers.

It is the mean of its folds, each a classifier and its calibrators. A calibrator reads the
classifier's decision function if there is one, and otherwise its probability.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.anatomy import Anatomy, weighted_sum
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.libraries.sklearn_models.ensemble_members import (
    adapt_member,
    member_anatomy,
)
from unitdelta.mechanisms.output import Output
from unitdelta.solvers.heads import OPPOSITE, Curve, Head, exp, sigmoid

if TYPE_CHECKING:
    from sklearn.calibration import (
        CalibratedClassifierCV,
        _CalibratedClassifier,
        _SigmoidCalibration,
        _TemperatureScaling,
    )
    from sklearn.isotonic import IsotonicRegression

    Fold: TypeAlias = _CalibratedClassifier
    Calibrator: TypeAlias = _SigmoidCalibration | IsotonicRegression | _TemperatureScaling

_EPSILON = 1e-12  # scikit-learn adds this to a probability before it takes the logarithm


def read_calibrated(model: CalibratedClassifierCV, output: Output) -> Anatomy:
    """The anatomy of the chosen class's calibrated probability."""
    folds = [_read_fold(fold, output.class_position or 0) for fold in model.calibrated_classifiers_]
    equal_weights = [1 / len(folds)] * len(folds)
    return weighted_sum(folds, equal_weights)


def _read_fold(fold: Fold, class_position: int) -> Anatomy:
    """One fold's calibrated probability of the class at `class_position`.

    A fold is a classifier and its calibrators. Those read its margin (its decision function) if it
    has one, and otherwise its probability.
    """
    classifier = adapt_member(fold.estimator)
    if len(classifier.classes or ()) != len(fold.classes):
        raise Opaque("has a fold that saw only some of the classes")
    reads_margin = hasattr(fold.estimator, "decision_function")
    if len(fold.classes) == 2:
        anatomy = _read_binary_fold(fold, classifier, class_position, reads_margin=reads_margin)
    else:
        anatomy = _read_multiclass_fold(fold, classifier, class_position, reads_margin=reads_margin)
    return replace(anatomy, scale=classifier.link or "output")


def _read_binary_fold(
    fold: Fold, classifier: Estimator, class_position: int, *, reads_margin: bool
) -> Anatomy:
    """The calibrated probability of the class at `class_position`, of two.

    Only the second class's score is calibrated, and the first class gets what is left.
    `reads_margin` says that this score is the classifier's margin, and not its probability.
    """
    curve = _curve_of(fold.calibrators[0], fold.method, reads_margin=reads_margin)
    second_class = member_anatomy(classifier, 1, on_margin=reads_margin).then(curve)
    return second_class.then(OPPOSITE) if class_position == 0 else second_class


def _read_multiclass_fold(
    fold: Fold, classifier: Estimator, class_position: int, *, reads_margin: bool
) -> Anatomy:
    """The calibrated probability of the class at `class_position`, of three or more.

    Each class gets a margin, and one function of them all (the head) calibrates each and makes them
    sum to 1. `reads_margin` says that the calibrators read the classifier's margins, and not its
    probabilities.
    """
    class_count = len(fold.classes)
    # Probabilities that come from a softmax are read as margins, and the head applies it.
    takes_softmax = classifier.link == "softmax" and not reads_margin
    on_margin = reads_margin or takes_softmax
    per_class = [
        member_anatomy(classifier, position, on_margin=on_margin) for position in range(class_count)
    ]
    if any(anatomy.head for anatomy in per_class):
        raise Opaque("calibrates several classes whose scores have heads of their own")
    readings = []
    for position, anatomy in enumerate(per_class):
        readings += [replace(reading, margin=position) for reading in anatomy.readings]
    curves = _curve_per_class(fold, reads_margin=reads_margin)
    head = _NormalisedHead(curves, takes_softmax=takes_softmax, class_position=class_position)
    return Anatomy(readings, head)


def _curve_per_class(fold: Fold, *, reads_margin: bool) -> list[Head]:
    """For three classes or more, the curves from their scores to weights yet to be normalised.

    `reads_margin` says that the scores are margins, and not probabilities.
    """
    if fold.method != "temperature":
        return [
            _curve_of(calibrator, fold.method, reads_margin=reads_margin)
            for calibrator in fold.calibrators
        ]
    beta = float(fold.calibrators[0].beta_)  # the inverse temperature, which all classes share
    curve = Curve(exp, beta) if reads_margin else Curve(partial(_powered, beta))
    return [curve] * len(fold.classes)


def _curve_of(calibrator: Calibrator, method: str, *, reads_margin: bool) -> Head:
    """The curve from one class's score to its probability against the rest.

    `method` is "sigmoid", "isotonic" or "temperature". `reads_margin` says that the score is a
    margin, and not a probability.
    """
    if method == "sigmoid":
        slope = -float(calibrator.a_)
        shift = -float(calibrator.b_)
        return Curve(sigmoid, slope, shift)
    if method == "isotonic":
        return Curve(partial(_interpolated, calibrator.X_thresholds_, calibrator.y_thresholds_))
    beta = float(calibrator.beta_)  # the inverse temperature
    if reads_margin:
        return Curve(sigmoid, 2 * beta)  # the softmax of beta times (-margin, margin)
    return Curve(partial(_tempered, beta))


def _interpolated(knots: Floats, values: Floats, score: Floats) -> Floats:
    return np.interp(score, knots, values)


def _powered(beta: float, probability: Floats) -> Floats:
    """A class's weight under temperature scaling: exp(beta × log(probability))."""
    return (np.maximum(probability, 0) + _EPSILON) ** beta


def _tempered(beta: float, probability: Floats) -> Floats:
    """The probability of one of two classes after scaling by the inverse temperature `beta`."""
    odds_against = _powered(beta, 1 - probability) / _powered(beta, probability)
    return 1 / (1 + odds_against)


@dataclass(frozen=True)
class _NormalisedHead:
    """A head that puts each class's score through its own curve, and gives one class's share."""

    curves: Sequence[Head]
    takes_softmax: bool  # the scores are the margins' softmax, and not the margins themselves
    class_position: int  # the class whose share it gives

    def __call__(self, margins: Floats) -> Floats:
        """The chosen class's probability, as (rows,), from the margins as (classes, rows).

        If every curve gives 0, the classes share equally.
        """
        scores = margins
        if self.takes_softmax:
            scores = exp(margins - margins.max(axis=0))
            scores = scores / scores.sum(axis=0)
        # A curve takes (margins, rows), so each class's scores get a leading axis.
        weights = [curve(score[None]) for curve, score in zip(self.curves, scores, strict=True)]
        total = np.sum(weights, axis=0)
        return np.where(total == 0, 1 / len(weights), weights[self.class_position] / total)
