"""Run a model that ships Python code so that it only ever meets its own modules.

Two models may each bring a module of the same name, such as an old and a new features.py.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.execution.own_code import OwnCode
from unitdelta.mechanisms.base import Levels, Mechanism, RawScores, Structure
from unitdelta.mechanisms.guard import GuardedModel

_Argument = TypeVar("_Argument")
_Result = TypeVar("_Result")

_TEST_ROWS = 32
_ROUNDING = 1e-4  # of the largest output; float32 results vary a little between machines


@dataclass(eq=False)
class Isolated:
    """A mechanism whose every call runs with its own modules in place."""

    mechanism: Mechanism
    code: OwnCode
    test_rows: pd.DataFrame | None = None  # rows that it has scored, for a worker to score again

    @property
    def name(self) -> str:
        return self.mechanism.name

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.mechanism.inputs

    @property
    def levels(self) -> Mapping[str, Levels]:
        return self.mechanism.levels

    def predict(self, frame: pd.DataFrame) -> RawScores:
        scores = _call_with_code(self.code, self.mechanism.predict, frame)
        self._keep_test_rows(frame)
        return scores

    def structure(self) -> Structure:
        """The model's structure, whose encoders and head also run with its modules in place."""
        with self.code.active():
            structure = self.mechanism.structure()
        summands = []
        for summand in structure.summands:
            encode = partial(_call_with_code, self.code, summand.encode)
            summands.append(replace(summand, encode=encode))
        head = structure.head
        if head is not None:
            head = partial(_call_with_code, self.code, head)
        return replace(structure, summands=tuple(summands), head=head)

    def _keep_test_rows(self, frame: pd.DataFrame) -> None:
        """Keep some rows that the model has scored, for a worker process to check it on.

        The first call's rows are kept. If they are fewer than _TEST_ROWS, the first call that has
        so many replaces them.
        """
        has_too_few = self.test_rows is not None and len(self.test_rows) < _TEST_ROWS
        if self.test_rows is None or (has_too_few and len(frame) >= _TEST_ROWS):
            self.test_rows = frame.head(_TEST_ROWS).copy()

    def __reduce__(self) -> tuple[Callable[..., "Isolated"], tuple[object, ...]]:
        """Pickle the model with the scores that it has to give in a worker too."""
        expected = None
        if self.test_rows is not None:
            expected = GuardedModel(self).predict(self.test_rows)
        return _rebuild_in_worker, (self.mechanism, self.code, self.test_rows, expected)


def _call_with_code(
    code: OwnCode, function: Callable[[_Argument], _Result], argument: _Argument
) -> _Result:
    with code.active():
        return function(argument)


def _rebuild_in_worker(
    mechanism: Mechanism, code: OwnCode, test_rows: pd.DataFrame | None, expected: Floats | None
) -> Isolated:
    """Unpickle the model, and check by its scores that it found the same code in the worker.

    `expected` are the scores that the main process got for `test_rows`. Both are None if the model
    had scored nothing yet.
    """
    model = Isolated(mechanism, code, test_rows)
    if test_rows is None or expected is None:
        return model
    scores = GuardedModel(model).predict(test_rows)
    largest = np.max(abs(expected), where=np.isfinite(expected), initial=0)
    if not np.allclose(scores, expected, rtol=0, atol=_ROUNDING * largest, equal_nan=True):
        raise UnitdeltaError(
            f"The model {model.name} gives other values in a worker process than it does here.",
            "Each worker needs the model's own modules and files under the same paths. "
            "Or run it with --jobs 1, and without --cluster.",
        )
    return model
