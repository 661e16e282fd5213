"""MLflow models, through the library that they came from wherever there is one."""

import importlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.errors import UnitdeltaError, optional
from unitdelta.mechanisms import libraries
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.casting import cast_without_loss
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.output import Output, one_of, tabulated
from unitdelta.options import MechanismOptions

_FLAVOURS = ("sklearn", "xgboost", "lightgbm", "catboost", "statsmodels", "onnx")
_NO_MARKER = "only a blank is missing, since MLflow does not keep XGBoost's missing= marker"
_LARGEST_LABEL = 20
_TELLING_ROWS = 8  # fewer probabilities could all be 0 or 1 by chance


@dataclass(frozen=True)
class WithSignature:
    """A native flavour's model, with the signature that was logged beside it."""

    model: Any
    inputs: Any
    flavour: str


class Pyfunc(Estimator):
    """A model with no other flavour, which can only be called."""

    link = None
    may_edit_input = runs_users_code = True

    def __init__(self, model: Any) -> None:
        self.model, self.gave_scores = model, False
        self.inputs, outputs = model.metadata.get_input_schema(), model.metadata.get_output_schema()
        self.names = _columns(self.inputs)
        self.kinds = list(self.inputs.numpy_types()) if self.inputs else []
        self.takes_array = bool(self.inputs) and self.inputs.is_tensor_spec()
        self.width = len(self.kinds) or None
        if self.takes_array:
            shape = self.inputs.inputs[0].shape
            if self.kinds[1:] or shape[2:]:
                raise UnitdeltaError("takes several arrays.", "Give a function that calls it.")
            self.width = shape[1] if shape[1:] and shape[1] > 0 else None
        if outputs and outputs.has_input_names() and len(outputs.input_names()) > 1:
            self.outputs = list(map(str, outputs.input_names()))

    @property
    def text(self) -> frozenset[int]:
        kinds = () if self.takes_array else self.kinds
        return frozenset(place for place, kind in enumerate(kinds) if np.dtype(kind).kind == "U")

    def choose(self, name: str, options: MechanismOptions) -> Output:
        output = super().choose(name, options if self.outputs else replace(options, score=None))
        if self.outputs or options.score is None:
            return output
        # With no signature, its outputs' names are known only once it is called.
        return replace(output, method=options.score, title=f"output {options.score}")

    def predict(self, X: Any, output: Output) -> Any:
        scores = tabulated(self._call, X)
        if output.part is not None:  # an array has the signature's outputs, without their names
            is_named = isinstance(scores, pd.DataFrame)
            return one_of(scores, self.outputs[output.part] if is_named else str(output.part))
        if output.method:
            return one_of(scores, output.method)
        if np.size(scores) == len(X):
            self._refuse_labels(_as_column(scores), X)
        return scores

    def _call(self, X: pd.DataFrame) -> Any:
        return self.model.predict(self._typed(X.copy()))

    def _typed(self, X: pd.DataFrame) -> Any:
        """MLflow refuses any cast that could lose digits, such as int64 to double or to int32."""
        if self.takes_array:
            array = cast_without_loss(X, self.kinds[0])
            return array if self.inputs.inputs[0].shape[1:] else array.ravel()
        for place, kind in enumerate(map(np.dtype, self.kinds)):
            column = X.iloc[:, place]
            is_number = kind.kind in "fib" and column.dtype.kind in "fiub"
            # Whether a gap is allowed among whole numbers is for MLflow to say.
            if is_number and (kind.kind == "f" or not column.hasnans):
                X.isetitem(place, cast_without_loss(X.iloc[:, [place]], kind).ravel())
        return X

    def _refuse_labels(self, scores: pd.Series, X: pd.DataFrame) -> None:
        """A classifier that was trained on 0.0 and 1.0 gives its labels as floats."""
        labels = scores.dtype.kind != "f"
        if not labels and not self.gave_scores:
            varied = scores.count() >= _TELLING_ROWS and scores.nunique() > 1
            self.gave_scores = _are_scores(scores) or (varied and self._follows_fractions(X))
            labels = varied and not self.gave_scores
        if labels:
            raise UnitdeltaError(
                "The MLflow model predicts whole numbers or text, which look like labels.",
                "Log it with its own library's flavour, or have it return probabilities. "
                "If these numbers are what you want explained, add --score 0.",
            )

    def _follows_fractions(self, X: pd.DataFrame) -> bool:
        """Whether the outputs were whole only because the inputs were."""
        nudged = X.apply(lambda column: column + 0.37 if column.dtype.kind in "if" else column)
        try:
            return _are_scores(_as_column(tabulated(self._call, nudged)))
        except Exception:  # it takes no fractions, so the doubt stands and the run is refused
            return False

    def margin(self, output: Output) -> Any:
        raise Opaque("is an MLflow pyfunc")


def _as_column(scores: Any) -> pd.Series:
    """Floats with a None among them, and Decimals, come as objects."""
    column = pd.Series(np.ravel(scores)).infer_objects()
    is_fractional = pd.api.types.infer_dtype(column) in ("floating", "decimal", "empty")
    return column.astype(np.float64) if is_fractional else column


def _are_scores(values: pd.Series) -> bool:
    """Whether some value is a fraction, or too large to be a class's number."""
    values = values.dropna()
    return bool(((values % 1 != 0) | (abs(values) > _LARGEST_LABEL)).any())


def _columns(inputs: Any) -> tuple[str, ...] | None:
    named = inputs and inputs.has_input_names() and not inputs.is_tensor_spec()
    return tuple(map(str, inputs.input_names())) if named else None


def _flavour_of(metadata: Any) -> str:
    return next((flavour for flavour in _FLAVOURS if flavour in metadata.flavors), "pyfunc")


def code_folders(path: Path) -> list[Path]:
    """The folders into which MLflow copied the model's `code_paths`."""
    flavours = optional("mlflow.models", "mlflow").Model.load(str(path)).flavors
    return [path / settings["code"] for settings in flavours.values() if settings.get("code")]


def load(path: Path) -> Any:
    metadata = optional("mlflow.models", "mlflow").Model.load(str(path))
    flavour = _flavour_of(metadata)
    if flavour == "onnx":
        optional("onnx", "onnx")
        optional("onnxruntime", "onnx")
    model = importlib.import_module(f"mlflow.{flavour}").load_model(str(path))
    return (
        model if flavour == "pyfunc" else WithSignature(model, metadata.get_input_schema(), flavour)
    )


def adapt(model: Any) -> Estimator | None:
    if not isinstance(model, WithSignature):
        flavour = _flavour_of(model.metadata)
        if flavour == "pyfunc":
            return Pyfunc(model)
        model = WithSignature(model.get_raw_model(), model.metadata.get_input_schema(), flavour)
    estimator = libraries.adapt(model.model)
    if estimator is None:  # a user's own class, logged as if it were scikit-learn's
        estimator = importlib.import_module(f"{__package__}.sklearn_models").adapt(model.model)
    if model.flavour == "xgboost":
        estimator.lost_missing_marker = True
        estimator.choices = [*estimator.choices, _NO_MARKER]
    names = _columns(model.inputs)
    if estimator.names is None and names and estimator.width in (None, len(names)):
        estimator.logged_names, estimator.width = names, len(names)
    return estimator
