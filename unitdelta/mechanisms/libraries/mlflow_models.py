"""MLflow models, through the library that they came from wherever there is one."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np

from unitdelta.errors import UnitdeltaError, optional
from unitdelta.mechanisms import libraries
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.output import Output, one_of

_FLAVOURS = ("sklearn", "xgboost", "lightgbm", "catboost", "statsmodels", "onnx")


class Pyfunc(Estimator):
    """A model with no other flavour, which can only be called."""

    link = None
    may_edit_input = runs_users_code = True

    def __init__(self, model: Any) -> None:
        self.model = model
        self.inputs, outputs = model.metadata.get_input_schema(), model.metadata.get_output_schema()
        if self.inputs and self.inputs.has_input_names():
            self.names, self.width = (
                tuple(self.inputs.input_names()),
                len(self.inputs.input_names()),
            )
        if outputs and outputs.has_input_names() and len(outputs.input_names()) > 1:
            self.outputs = outputs.input_names()

    def predict(self, X: Any, output: Output) -> Any:
        if self.names:  # MLflow refuses any cast that could lose digits, such as int64 to double
            kinds = zip(self.names, self.inputs.numpy_types(), strict=True)
            X = X.astype({name: kind for name, kind in kinds if np.dtype(kind).kind == "f"})
        scores = self.model.predict(X)
        scores = scores if output.part is None else one_of(scores, str(output.part))
        if (
            np.asarray(scores).dtype.kind in "iubU"
            or np.asarray(scores).dtype == object
            and isinstance(np.ravel(scores)[0], str)
            and np.size(scores) == len(X)
        ):
            raise UnitdeltaError(
                "The MLflow model predicts whole numbers or text, which look like labels and no "
                "score.",
                "Log it with its own library's flavour, or have it return probabilities or floats.",
            )
        return scores

    def margin(self, output: Output) -> Any:
        raise Opaque("is an MLflow pyfunc")


def load(path: Path) -> Any:
    flavours = optional("mlflow.models", "mlflow").Model.load(str(path)).flavors
    flavour = next((own for own in _FLAVOURS if own in flavours), "pyfunc")
    return importlib.import_module(f"mlflow.{flavour}").load_model(str(path))


def adapt(model: Any) -> Estimator | None:
    native = any(flavour in model.metadata.flavors for flavour in _FLAVOURS[:-1])
    return libraries.adapt(model.get_raw_model()) if native else Pyfunc(model)
