"""The adapter for an MLflow model that has no library's flavour, and so can only be called."""

from dataclasses import replace
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pandas as pd

from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.casting import cast_without_loss
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.libraries.type_aliases import Rows, Scores
from unitdelta.mechanisms.output import Output, named_output, tabulated
from unitdelta.options import ScoreOptions

# Importing these classes, even for annotations, would have mypy read all of MLflow.
PyFuncModel: TypeAlias = Any  # mlflow.pyfunc.PyFuncModel
Schema: TypeAlias = Any  # mlflow.types.Schema, or None if no signature was logged

_LARGEST_LABEL = 20  # a larger whole number is taken for a score
_TELLING_ROWS = 8  # fewer probabilities could all be 0 or 1 by chance
_NUDGE = 0.37  # added to whole inputs, to make fractions of them


class Pyfunc(Estimator):
    """A model of which nothing is known but its signature, if it has one."""

    link = None
    may_edit_input = True
    runs_users_code = True

    def __init__(self, model: PyFuncModel) -> None:
        self.model = model
        self.gave_scores = False  # some call has shown that its outputs are no labels
        schema = model.metadata.get_input_schema()
        self.input_schema = schema
        self.names = column_names(schema)
        self.dtypes = list(schema.numpy_types()) if schema else []
        self.takes_array = bool(schema) and schema.is_tensor_spec()
        if self.takes_array:
            self.width = self._width_of_array()
        else:
            self.width = len(self.dtypes) or None
        outputs = model.metadata.get_output_schema()
        if outputs and outputs.has_input_names() and len(outputs.input_names()) > 1:
            self.outputs = list(map(str, outputs.input_names()))

    @property
    def _array_shape(self) -> tuple[int, ...]:
        """The shape of the array that it takes, with -1 for an axis of any length."""
        return self.input_schema.inputs[0].shape

    def _width_of_array(self) -> int | None:
        """The number of columns in the one array that it takes, if the signature fixes that."""
        shape = self._array_shape
        if len(self.dtypes) > 1 or len(shape) > 2:
            raise UnitdeltaError("takes several arrays.", "Give a function that calls it.")
        return shape[1] if len(shape) == 2 and shape[1] > 0 else None

    @property
    def text_inputs(self) -> frozenset[int]:
        if self.takes_array:
            return frozenset()
        dtypes = enumerate(map(np.dtype, self.dtypes))
        return frozenset(position for position, dtype in dtypes if dtype.kind == "U")

    def choose(self, name: str, options: ScoreOptions) -> Output:
        """The output that --score names, which is checked here only if the signature lists them."""
        if self.outputs or options.score is None:
            return super().choose(name, options)
        # With no signature, its outputs' names are known only once it is called. So the name is
        # kept in `method`, and `predict` looks it up in what the model returns.
        output = super().choose(name, replace(options, score=None))
        return replace(output, method=options.score, title=f"output {options.score}")

    def predict(self, X: Rows, output: Output) -> Scores:
        """The chosen output. One that looks like labels is refused, unless --score chose it."""
        scores = tabulated(self._call, X)
        if output.output_position is not None:
            if isinstance(scores, pd.DataFrame):
                return named_output(scores, self.outputs[output.output_position])
            # An array has the signature's outputs, without their names.
            return named_output(scores, str(output.output_position))
        if output.method:
            return named_output(scores, output.method)
        if np.size(scores) == len(X) and self._look_like_labels(_as_column(scores), X):
            raise UnitdeltaError(
                "The MLflow model predicts whole numbers or text, which look like labels.",
                "Log it with its own library's flavour, or have it return probabilities. "
                "If these numbers are what you want explained, add --score 0.",
            )
        return scores

    def margin(self, output: Output) -> NoReturn:
        raise Opaque("is an MLflow pyfunc")

    def _call(self, X: pd.DataFrame) -> Scores:
        return self.model.predict(self._cast_to_signature(X.copy()))

    def _cast_to_signature(self, X: pd.DataFrame) -> Rows:
        """The rows in the types of the signature. A DataFrame is edited in place.

        MLflow itself refuses any cast that could lose digits, such as int64 to double or to int32.
        """
        if self.takes_array:
            array = cast_without_loss(X, self.dtypes[0])
            return array if len(self._array_shape) > 1 else array.ravel()
        for position, dtype in enumerate(map(np.dtype, self.dtypes)):
            column = X.iloc[:, position]
            are_numbers = dtype.kind in "fib" and column.dtype.kind in "fiub"
            # Whether a gap is allowed among whole numbers is for MLflow to say.
            if are_numbers and (dtype.kind == "f" or not column.hasnans):
                cast = cast_without_loss(X.iloc[:, [position]], dtype)
                X.isetitem(position, cast.ravel())
        return X

    def _look_like_labels(self, scores: pd.Series, X: pd.DataFrame) -> bool:
        """Whether the outputs for these rows seem to be classes. Notes it if they prove not to be.

        Floats are suspect too, since a classifier that was trained on 0.0 and 1.0 predicts those.
        """
        # Integers, flags and text are always taken for labels.
        if scores.dtype.kind != "f":
            return True
        if self.gave_scores:
            return False
        if _are_scores(scores):
            self.gave_scores = True
            return False
        # A few probabilities, or equal ones, could be whole numbers by chance.
        can_tell = scores.count() >= _TELLING_ROWS and scores.nunique() > 1
        if not can_tell:
            return False
        self.gave_scores = self._follows_fractions(X)
        return not self.gave_scores

    def _follows_fractions(self, X: pd.DataFrame) -> bool:
        """Whether the outputs were whole only because the inputs were.

        It adds a fraction to each numeric input, and sees whether the outputs then look like
        scores.
        """
        nudged = X.apply(_nudged)
        try:
            return _are_scores(_as_column(tabulated(self._call, nudged)))
        except Exception:  # it takes no fractions, so the doubt stands and the run is refused
            return False


def column_names(schema: Schema) -> tuple[str, ...] | None:
    """The names of the inputs in a signature, unless it has none or describes an array."""
    if not schema or not schema.has_input_names() or schema.is_tensor_spec():
        return None
    return tuple(map(str, schema.input_names()))


def _nudged(column: pd.Series) -> pd.Series:
    """A numeric column plus a fixed fraction, so that whole numbers stop being whole."""
    return column + _NUDGE if column.dtype.kind in "if" else column


def _as_column(scores: Scores) -> pd.Series:
    """One output per row as a Series, of floats if they are fractions in any form."""
    column = pd.Series(np.ravel(scores)).infer_objects()
    # Floats with a None among them, and Decimals, come as objects.
    is_fractional = pd.api.types.infer_dtype(column) in ("floating", "decimal", "empty")
    return column.astype(np.float64) if is_fractional else column


def _are_scores(values: pd.Series) -> bool:
    """Whether some value is a fraction, or too large to be a class's number."""
    values = values.dropna()
    is_fraction = values % 1 != 0
    is_large = abs(values) > _LARGEST_LABEL
    return bool((is_fraction | is_large).any())
