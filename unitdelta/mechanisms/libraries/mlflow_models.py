"""Load MLflow models, through the library that they came from wherever there is one."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from unitdelta.errors import optional
from unitdelta.mechanisms import libraries
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.libraries.mlflow_pyfunc import Pyfunc, PyFuncModel, Schema, column_names
from unitdelta.mechanisms.libraries.type_aliases import UserModel

Metadata: TypeAlias = Any  # mlflow.models.Model: the contents of an MLmodel file

_LIBRARY_FLAVOURS = ("sklearn", "xgboost", "lightgbm", "catboost", "statsmodels", "onnx")
_NO_MARKER = "only a blank is missing, since MLflow does not keep XGBoost's missing= marker"


@dataclass(frozen=True)
class WithSignature:
    """A library's own model, with the signature that was logged beside it."""

    model: UserModel
    input_schema: Schema
    flavour: str


def code_folders(path: Path) -> list[Path]:
    """The folders into which MLflow copied the model's `code_paths`."""
    flavours = _read_metadata(path).flavors
    return [path / settings["code"] for settings in flavours.values() if settings.get("code")]


def load(path: Path) -> WithSignature | PyFuncModel:
    """Load the model in an MLflow folder, as its library's own object if it has that flavour."""
    metadata = _read_metadata(path)
    flavour = _flavour_of(metadata)
    if flavour == "onnx":  # if either is missing, these say which extra to install
        optional("onnx", "onnx")
        optional("onnxruntime", "onnx")
    model = importlib.import_module(f"mlflow.{flavour}").load_model(str(path))
    if flavour == "pyfunc":
        return model
    return WithSignature(model, metadata.get_input_schema(), flavour)


def adapt(model: WithSignature | PyFuncModel) -> Estimator | None:
    """Wrap what `load` gave, or a model that a user loaded with mlflow.pyfunc, in its adapter."""
    if isinstance(model, WithSignature):
        return _adapt_library_model(model)
    flavour = _flavour_of(model.metadata)
    if flavour == "pyfunc":
        return Pyfunc(model)
    unwrapped = WithSignature(model.get_raw_model(), model.metadata.get_input_schema(), flavour)
    return _adapt_library_model(unwrapped)


def _adapt_library_model(logged: WithSignature) -> Estimator | None:
    """The library's own adapter, told what MLflow adds to the model and what it drops."""
    estimator = libraries.adapt(logged.model)
    if estimator is None:  # a user's own class, logged as if it were scikit-learn's
        estimator = importlib.import_module(f"{__package__}.sklearn_models").adapt(logged.model)
    if logged.flavour == "xgboost":
        estimator.lost_missing_marker = True
        estimator.assumptions = [*estimator.assumptions, _NO_MARKER]
    names = column_names(logged.input_schema)
    # A model that was fitted on a bare array gets its inputs' names from the signature.
    if estimator.names is None and names and estimator.width in (None, len(names)):
        estimator.logged_names = names
        estimator.width = len(names)
    return estimator


def _read_metadata(path: Path) -> Metadata:
    return optional("mlflow.models", "mlflow").Model.load(str(path))


def _flavour_of(metadata: Metadata) -> str:
    """The first of the model's flavours that has an adapter here, or else "pyfunc"."""
    return next((flavour for flavour in _LIBRARY_FLAVOURS if flavour in metadata.flavors), "pyfunc")
