"""One module per model library, imported only when a user's model comes from it."""

import importlib
from typing import Any

from unitdelta.mechanisms.libraries.estimator import Estimator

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


_NAME_LISTS = ("feature_names_in_", "feature_names_")


def adapt(model: Any) -> Estimator | None:
    """None for an object that belongs to no library and does not follow scikit-learn's style."""
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    own = type(model).__module__.partition(".")[0]
    if type(model).__module__ == f"{__name__}.mlflow_models":
        own = "mlflow"
    if own not in _ADAPTERS and hasattr(model, "predict"):
        # A user's subclass may predict in its own way, so it is only ever called.
        styled = packages & set(_ADAPTERS) or any(hasattr(model, name) for name in _NAME_LISTS)
        own = "sklearn" if styled or hasattr(model, "predict_proba") else own
    if own not in _ADAPTERS:
        return None
    return importlib.import_module(f"{__name__}.{_ADAPTERS[own]}").adapt(model)
