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
        self.outputs = self.scores if self.scores[1:] else ()
        for attribute in (own for node in model.graph.node for own in node.attribute):
            if attribute.name.startswith("classlabels") and not self.outputs:
                self.classes = [label.decode() for label in attribute.strings] or list(
                    attribute.ints
                )

    @property
    def text(self) -> frozenset[int]:
        inputs = self._session.get_inputs() if self.names else ()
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
        (scores,) = self._session.run([self.scores[output.part or 0 if self.outputs else 0]], feed)
        if isinstance(scores, list):  # a ZipMap: per row, from each class to its probability
            scores = [[row[label] for label in self.classes or row] for row in scores]
        return np.asarray(scores) if self.outputs else output.pick(scores)

    def margin(self, output: Output) -> Any:
        raise Opaque("is an ONNX graph")


def load(path: Path) -> Any:
    return optional("onnx", "onnx").load(path)


def adapt(model: Any) -> Estimator:
    if hasattr(model, "get_inputs"):
        raise UnitdeltaError("is a session.", "Give its .onnx file, or the onnx.ModelProto.")
    return Onnx(model)
