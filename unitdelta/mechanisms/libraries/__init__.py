"""One adapter per model library, imported only when a user's model comes from that library."""

import importlib

from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.libraries.type_aliases import UserModel

# The package that defines a model's class, and the module here whose `adapt` reads it.
_ADAPTERS = {
    "xgboost": "xgboost_models",
    "lightgbm": "lightgbm_models",
    "catboost": "catboost_models",
    "statsmodels": "statsmodels_results",
    "glum": "glum_models",
    "interpret": "ebm_models",
    "imblearn": "imblearn_models",
    "optbinning": "optbinning_models",
    "mlflow": "mlflow_models",
    "onnx": "onnx_models",
    "onnxruntime": "onnx_models",
    "sklearn": "sklearn_models",
}
_SIGNS_OF_SKLEARN_STYLE = ("feature_names_in_", "feature_names_", "predict_proba")


def adapt(model: UserModel) -> Estimator | None:
    """Wrap a model in its library's adapter.

    Returns None for an object that belongs to no library and does not follow scikit-learn's style.
    """
    library = _library_of(model)
    if library is None:
        return None
    adapter = importlib.import_module(f"{__name__}.{_ADAPTERS[library]}")
    return adapter.adapt(model)


def package_of(model_class: type) -> str:
    """The top-level package that defines a class."""
    return model_class.__module__.partition(".")[0]


def _library_of(model: UserModel) -> str | None:
    """The key in `_ADAPTERS` of the adapter that reads this model, if there is one."""
    # `mlflow_models.load` wraps a library's model in a class of its own, with its signature.
    if type(model).__module__ == f"{__name__}.mlflow_models":
        return "mlflow"
    package = package_of(type(model))
    if package in _ADAPTERS:
        return package
    # A user's subclass may predict in its own way. scikit-learn's adapter only ever calls it.
    if _follows_sklearn_style(model):
        return "sklearn"
    return None


def _follows_sklearn_style(model: UserModel) -> bool:
    """Whether it can predict, and inherits from a library's class or resembles an estimator."""
    if not hasattr(model, "predict"):
        return False
    if any(package_of(ancestor) in _ADAPTERS for ancestor in type(model).__mro__):
        return True
    return any(hasattr(model, attribute) for attribute in _SIGNS_OF_SKLEARN_STYLE)
