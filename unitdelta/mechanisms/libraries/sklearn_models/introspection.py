"""Find out what an object in scikit-learn's style is, and what it was fitted on."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd

from unitdelta.mechanisms.libraries.type_aliases import Levels, Rows, UserModel

_Result = TypeVar("_Result")

_NAME_ATTRIBUTES = ("feature_names_in_", "feature_names_", "variable_names")
# imbalanced-learn's ensembles differ from these only in what each member is trained on.
_RESAMPLING_ENSEMBLES = {
    "BalancedRandomForestClassifier": "RandomForestClassifier",
    "BalancedBaggingClassifier": "BaggingClassifier",
}


def sklearn_class(model: UserModel) -> str | None:
    """The name of the model's class, if scikit-learn defines it.

    A subclass from elsewhere gives None, since it may behave in any way.
    """
    model_class = type(model)
    if model_class.__module__.startswith("imblearn."):
        return _RESAMPLING_ENSEMBLES.get(model_class.__name__)
    if model_class.__module__.startswith("sklearn."):
        return model_class.__name__
    return None


def estimator_type(model: UserModel) -> str | None:
    """What the model calls itself, such as "classifier" or "clusterer"."""
    try:
        return model.__sklearn_tags__().estimator_type
    except AttributeError:
        return getattr(model, "_estimator_type", None)


def input_names(model: UserModel) -> tuple[str, ...] | None:
    """The names of the columns that it was fitted on, if it kept them."""
    for attribute in _NAME_ATTRIBUTES:
        if hasattr(model, attribute):
            names = getattr(model, attribute)
            return None if names is None else tuple(map(str, names))
    return None


def input_count(model: UserModel) -> int | None:
    """The number of columns that it was fitted on, if it kept that."""
    names = input_names(model)
    return len(names) if names else getattr(model, "n_features_in_", None)


def without_missing(categories: np.ndarray) -> Levels:
    """One column's levels, from an encoder's `categories_`, where a gap is listed among them."""
    return tuple(categories[~pd.isna(categories)].tolist())


def steps_without_samplers(pipeline: UserModel) -> list[UserModel]:
    """An imbalanced-learn pipeline's steps, less its samplers, which act only in training."""
    named_steps = getattr(pipeline, "steps", ())
    return [step for _, step in named_steps if not hasattr(step, "fit_resample")]


def call_on_frame_or_array(call: Callable[[Rows], _Result], X: pd.DataFrame) -> _Result:
    """Call a model on a DataFrame and, if that fails, on an array.

    A user's own class keeps no record of which of the two it was fitted on. If both fail, the
    error is the DataFrame's.
    """
    try:
        return call(X.copy())
    except Exception as frame_error:
        try:
            return call(X.to_numpy())
        except Exception:
            raise frame_error from None
