"""ONNX models, run by onnxruntime."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, optional
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.output import Output

_TYPES = {"float": np.float32, "double": np.float64, "string": object}


class Onnx(Estimator):
    """Takes one array of all the inputs, or a named input per column."""

    link = None

    def __init__(self, model: Any) -> None:
        self.content = model.SerializeToString()
        inputs = self._session.get_inputs()
        widths = [own.shape[-1] if len(own.shape) > 1 else 1 for own in inputs]
        if widths[1:] and set(widths) != {1}:
            raise UnitdeltaError(
                "takes several arrays.", "Export it with one array, or an input per column."
            )
        self.names = tuple(own.name for own in inputs) if widths[1:] else None
        self.width = (
            len(inputs) if self.names else widths[0] if isinstance(widths[0], int) else None
        )
        self.scores = [
            own.name
            for own in self._session.get_outputs()
            if "float" in own.type or "double" in own.type
        ]
        self.gives_labels = not self.scores
        for attribute in (own for node in model.graph.node for own in node.attribute):
            if attribute.name.startswith("classlabels"):
                self.classes = [label.decode() for label in attribute.strings] or list(
                    attribute.ints
                )
        # An export with zipmap="columns" has an output per class.
        self.by_class = len(self.scores) == len(self.classes or ())
        self.outputs = self.scores if self.scores[1:] and not self.by_class else ()
        self.classes = None if self.outputs else self.classes
        if self.classes and self.scores and not self._gives_probabilities():
            self.gives_margin, self.link = True, "other"

    def _gives_probabilities(self) -> bool:
        """An SVM's decision function is exported under the same name as probabilities are."""
        probe = pd.DataFrame(np.arange(4)[:, None] * np.full(self.width or 1, 10))
        try:
            scores = [self.predict(probe, Output(n)) for n in range(len(self.classes or ()))]
        except Exception:  # such as an encoder that knows no level 0
            return True
        return not (np.min(scores) < -1e-4 or np.max(scores) > 1 + 1e-4)

    @property
    def text(self) -> frozenset[int]:
        inputs = self._session.get_inputs() * (1 if self.names else self.width or 0)
        return frozenset(place for place, own in enumerate(inputs) if "string" in own.type)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_session"}

    @cached_property
    def _session(self) -> Any:
        runtime = optional("onnxruntime", "onnx")
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = 1, 4
        return runtime.InferenceSession(self.content, settings, ["CPUExecutionProvider"])

    def predict(self, X: Any, output: Output) -> Floats:
        X, feed = pd.DataFrame(X), {}
        for place, own in enumerate(self._session.get_inputs()):
            kind, values = (
                own.type.removeprefix("tensor(").removesuffix(")"),
                X.iloc[:, [place]] if self.names else X,
            )
            values = values.fillna("").map(str) if kind == "string" else values
            if "int" in kind and not (values % 1 == 0).all(axis=None):
                raise ValueError(f"{own.name} takes whole numbers")
            feed[own.name] = values.to_numpy(_TYPES.get(kind, kind)).reshape(
                len(X), *[-1] * (len(own.shape) > 1)
            )
        chosen = output.column if self.by_class else output.part if self.outputs else 0
        (scores,) = self._session.run([self.scores[chosen or 0]], feed)
        if isinstance(scores, list):  # a ZipMap: per row, from each class to its probability
            scores = [[row[label] for label in self.classes or row] for row in scores]
        return np.asarray(scores) if self.outputs or self.by_class else output.pick(scores)

    def margin(self, output: Output) -> Any:
        raise Opaque("is an ONNX graph")


def load(path: Path) -> Any:
    optional("onnxruntime", "onnx")
    return optional("onnx", "onnx").load(path, format="protobuf")  # or else the suffix decides


def adapt(model: Any) -> Estimator:
    if hasattr(model, "get_inputs"):  # a session, which remembers what it was made from
        if model._model_path:
            return Onnx(load(Path(model._model_path)))
        return Onnx(optional("onnx", "onnx").load_from_string(model._model_bytes))
    return Onnx(model)
