"""Read scikit-learn's votes, bags and target transforms, as heads on their members' margins."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.anatomy import Anatomy, one_to_one, weighted_sum
from unitdelta.mechanisms.libraries.sklearn_models.calibrators import read_calibrated
from unitdelta.mechanisms.libraries.sklearn_models.ensemble_members import (
    adapt_member,
    member_anatomy,
)
from unitdelta.mechanisms.libraries.type_aliases import Rows, UserModel
from unitdelta.mechanisms.output import Output
from unitdelta.solvers.heads import Curve

if TYPE_CHECKING:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.ensemble import (
        BaggingClassifier,
        BaggingRegressor,
        VotingClassifier,
        VotingRegressor,
    )


def _read_voting(model: VotingClassifier | VotingRegressor, output: Output) -> Anatomy:
    """The weighted mean of the members' outputs."""
    if getattr(model, "voting", "soft") != "soft":
        raise Opaque("counts its members' labels")
    weights = np.array(model._weights_not_none or [1.0] * len(model.estimators_))
    members = map(adapt_member, model.estimators_)
    anatomies = [member_anatomy(member, output.class_position) for member in members]
    return weighted_sum(anatomies, weights / weights.sum())


def _read_bagging(model: BaggingClassifier | BaggingRegressor, output: Output) -> Anatomy:
    """The mean of the members' outputs. Each member reads its own selection of the inputs."""
    class_count = len(getattr(model, "classes_", ()))
    is_class_score = output.class_position is not None
    on_margin = is_class_score and output.margin
    is_probability = is_class_score and not output.margin
    anatomies = []
    for fitted, positions in zip(model.estimators_, model.estimators_features_, strict=True):
        member = adapt_member(fitted)
        if len(member.classes or ()) != class_count:
            raise Opaque("has a member that saw only some of the classes")
        if is_probability and not hasattr(fitted, "predict_proba"):
            raise Opaque("counts its members' labels")
        anatomy = member_anatomy(member, output.class_position, on_margin=on_margin)
        select = partial(_select_columns, positions)
        anatomies.append(anatomy.after(select, one_to_one(positions.tolist())))
    equal_weights = [1 / len(anatomies)] * len(anatomies)
    return weighted_sum(anatomies, equal_weights)


def _select_columns(positions: Ints, X: Rows) -> Rows:
    matrix = X.to_numpy() if isinstance(X, pd.DataFrame) else X
    return matrix[:, positions]


def _read_transformed_target(model: TransformedTargetRegressor, output: Output) -> Anatomy:
    """The regressor's output, and then the inverse of the transform that its target was given."""
    regressor = member_anatomy(adapt_member(model.regressor_), None)
    anatomy = regressor.then(Curve(partial(_untransformed, model)))
    if regressor.head is not None:  # the margin is on the scale of the regressor's own link
        return anatomy
    transform_name = getattr(model.func, "__name__", type(model.transformer_).__name__)
    return replace(anatomy, scale=transform_name)


def _untransformed(model: TransformedTargetRegressor, margin: Floats) -> Floats:
    """These values on the target's own scale, in the same shape. NaN where one is not finite."""
    # Some transformers refuse a whole batch for one value that is not finite.
    is_finite = np.isfinite(margin)
    column = np.where(is_finite, margin, 0).reshape(-1, 1)
    values = np.asarray(model.transformer_.inverse_transform(column))
    return np.where(is_finite, values.reshape(margin.shape), np.nan)


# By the name of the model's class.
READERS: dict[str, Callable[[UserModel, Output], Anatomy]] = {
    "VotingClassifier": _read_voting,
    "VotingRegressor": _read_voting,
    "BaggingClassifier": _read_bagging,
    "BaggingRegressor": _read_bagging,
    "TransformedTargetRegressor": _read_transformed_target,
    "CalibratedClassifierCV": read_calibrated,
}
