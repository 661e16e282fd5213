"""Run an ONNX graph on a DataFrame, whatever shapes and types its inputs ask for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, describe, optional
from unitdelta.mechanisms.libraries.casting import cast_without_loss
from unitdelta.mechanisms.libraries.type_aliases import Scores

if TYPE_CHECKING:
    from onnxruntime import InferenceSession, NodeArg

_NUMPY_NAMES = {"float": "float32", "double": "float64"}


@dataclass(frozen=True)
class Session:
    """A graph that is ready to run. Only its bytes are pickled."""

    content: bytes

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Session, (self.content,)

    @cached_property
    def runtime(self) -> InferenceSession:
        onnxruntime = optional("onnxruntime", "onnx")
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        settings.log_severity_level = 4  # only fatal errors
        return onnxruntime.InferenceSession(self.content, settings, ["CPUExecutionProvider"])

    @cached_property
    def column_names(self) -> tuple[str, ...] | None:
        """The inputs' names if each is one column, or None if the graph takes one array."""
        inputs = self.runtime.get_inputs()
        if len(inputs) == 1:
            return None
        if any(_width_of(tensor) != 1 for tensor in inputs):
            raise UnitdeltaError(
                "takes several arrays.", "Export it with one array, or an input per column."
            )
        return tuple(tensor.name for tensor in inputs)

    @property
    def width(self) -> int | None:
        """The number of columns that it takes, unless the graph leaves that open."""
        if self.column_names:
            return len(self.column_names)
        return _width_of(self.runtime.get_inputs()[0])

    @property
    def text_positions(self) -> frozenset[int]:
        """The positions of the columns that it takes as text."""
        inputs = self.runtime.get_inputs()
        # A graph that takes one array has the same type for all its columns.
        per_column = inputs if self.column_names else inputs * (self.width or 0)
        element_types = enumerate(map(_element_type, per_column))
        return frozenset(
            position for position, element_type in element_types if element_type == "string"
        )

    @property
    def float_outputs(self) -> list[str]:
        """The names of the outputs that hold floating-point numbers."""
        outputs = self.runtime.get_outputs()
        return [out.name for out in outputs if "float" in out.type or "double" in out.type]

    @cached_property
    def batch_size(self) -> int | None:
        """The number of rows that it takes at once, if the export fixed that."""
        sizes = [tensor.shape[0] for tensor in self.runtime.get_inputs() if tensor.shape]
        return next((size for size in sizes if isinstance(size, int) and size > 0), None)

    def feed(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """The rows as the graph's input tensors."""
        tensors = {}
        for position, tensor in enumerate(self.runtime.get_inputs()):
            columns = rows.iloc[:, [position]] if self.column_names else rows
            element_type = _element_type(tensor)
            if element_type == "string":
                values = columns.astype(object).fillna("").map(str).to_numpy(object)
            else:
                values = cast_without_loss(columns, _NUMPY_NAMES.get(element_type, element_type))
            tensors[tensor.name] = values.reshape(_shape_for(tensor, values))
        return tensors

    def run(self, rows: pd.DataFrame, outputs: Sequence[str]) -> list[np.ndarray]:
        """Each of these outputs as an array of (rows, values)."""
        tensors = self.feed(rows)
        size = self.batch_size or len(rows)
        batches = []
        for first in range(0, len(rows), size):
            batch = tensors
            if self.batch_size:  # copies of the last row fill the last batch
                batch_rows = np.minimum(np.arange(first, first + size), len(rows) - 1)
                batch = {name: values[batch_rows] for name, values in tensors.items()}
            results = self.runtime.run(list(outputs), batch)
            batches.append([_as_table(result, size) for result in results])
        tables_by_output = zip(*batches, strict=True)
        padded_outputs = [np.vstack(tables) for tables in tables_by_output]
        return [padded[: len(rows)] for padded in padded_outputs]

    def scores(self, rows: pd.DataFrame, outputs: Sequence[str]) -> Floats:
        """These outputs, side by side."""
        return np.hstack(self.run(rows, outputs)).astype(np.float64)

    def failure_on(self, rows: pd.DataFrame) -> Exception | None:
        """The error that the graph raises on these rows, or None if it scores them."""
        try:
            self.scores(rows, self.float_outputs)
        except Exception as error:  # onnxruntime's errors share no base class
            return error
        return None

    def rows_that_run(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows without those that it refuses, as for a level that it does not know."""
        if self.failure_on(rows) is None:
            return rows
        return self._rows_that_run_alone(rows)

    def usable_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows without those that it refuses. It is an error if it refuses them all."""
        failure = self.failure_on(rows)
        if failure is None:
            return rows
        usable = self._rows_that_run_alone(rows)
        if len(usable):
            return usable
        if isinstance(failure, UnitdeltaError):  # it already names its cause and its fix
            raise failure
        raise UnitdeltaError(
            f"It fails on every row that was tried ({describe(failure)}).",
            "Check that the model and the files belong together.",
        )

    def _rows_that_run_alone(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows that it scores one at a time, where no bad row can fail the others."""
        runs = [self.failure_on(rows.iloc[[row]]) is None for row in range(len(rows))]
        return rows[runs]

    def with_any_batch_size(self, rows: pd.DataFrame) -> Session:
        """A faster copy of a graph with a fixed batch size, which takes any number of rows at once.

        If the copy fails on these rows, or scores them differently, this session is returned.
        """
        if self.batch_size is None:
            return self
        model = optional("onnx", "onnx").load_from_string(self.content)
        constants = {constant.name for constant in model.graph.initializer}
        for tensor in model.graph.input:
            if tensor.name not in constants:
                tensor.type.tensor_type.shape.dim[0].dim_param = "rows"
        del model.graph.value_info[:]  # the inner tensors' shapes, which still have the fixed size
        twin = Session(model.SerializeToString())
        # Double the rows, since a single row would prove nothing where the fixed size is 1.
        rows = pd.concat([rows, rows])
        if twin.failure_on(rows):  # the fixed size is built into the graph's nodes too
            return self
        expected = self.scores(rows, self.float_outputs)
        twin_scores = twin.scores(rows, self.float_outputs)
        allowed = 1e-5 * np.nanmax(abs(expected))
        if twin_scores.shape != expected.shape:
            return self
        alike = np.allclose(twin_scores, expected, rtol=0, atol=allowed, equal_nan=True)
        return twin if alike else self


def _width_of(tensor: NodeArg) -> int | None:
    """The number of columns in an input tensor, or None if the graph leaves that open."""
    width = tensor.shape[-1] if len(tensor.shape) > 1 else 1
    return width if isinstance(width, int) else None


def _shape_for(tensor: NodeArg, values: np.ndarray) -> tuple[int, ...]:
    """The shape in which this input tensor takes `values`, which are (rows, columns).

    The rows come first and the columns last, with any axes of length 1 between them.
    """
    if len(tensor.shape) < 2:
        return (len(values),)
    return (len(values), *[1] * (len(tensor.shape) - 2), -1)


def _element_type(tensor: NodeArg) -> str:
    """The type of a tensor's elements, such as "float" for a tensor(float)."""
    return tensor.type.removeprefix("tensor(").removesuffix(")")


def _as_table(result: Scores, rows: int) -> np.ndarray:
    """One output of the graph as an array of (rows, values).

    A ZipMap node gives a dict per row, from class to score. Its columns come in sorted order.
    """
    if isinstance(result, list):
        result = [[scores[label] for label in sorted(scores)] for scores in result]
    return np.asarray(result).reshape(rows, -1)
