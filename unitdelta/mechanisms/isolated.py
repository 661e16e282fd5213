"""A model that ships Python code, run so that it only ever meets its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.execution.own_code import OwnCode
from unitdelta.mechanisms.base import Mechanism, Structure
from unitdelta.mechanisms.guard import GuardedModel

_TEST_ROWS = 32
_ROUNDING = 1e-4  # of the largest output; float32 results vary a little between machines


@dataclass(eq=False)
class Isolated:
    """A mechanism whose every call runs with its own modules in place."""

    mechanism: Mechanism
    code: OwnCode
    test_rows: pd.DataFrame | None = None  # some that it has scored, for a worker to score again

    @property
    def name(self) -> str:
        return self.mechanism.name

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.mechanism.inputs

    @property
    def levels(self) -> Mapping[str, tuple[Any, ...]]:
        return self.mechanism.levels

    def predict(self, frame: pd.DataFrame) -> Any:
        scores = _call(self.code, self.mechanism.predict, frame)
        self._keep_test_rows(frame)
        return scores

    def structure(self) -> Structure:
        with self.code.active():
            structure = self.mechanism.structure()
        summands = tuple(
            replace(summand, encode=partial(_call, self.code, summand.encode))
            for summand in structure.summands
        )
        head = structure.head and partial(_call, self.code, structure.head)
        return replace(structure, summands=summands, head=head)

    def _keep_test_rows(self, frame: pd.DataFrame) -> None:
        """Keeps the first rows that it scores, until a call brings a full set."""
        if self.test_rows is None or len(self.test_rows) < _TEST_ROWS <= len(frame):
            self.test_rows = frame.head(_TEST_ROWS).copy()

    def __reduce__(self) -> tuple[Callable[..., "Isolated"], tuple[Any, ...]]:
        """It travels to a worker with the scores that it has to give there too."""
        scores = None if self.test_rows is None else GuardedModel(self).predict(self.test_rows)
        return _arrived, (self.mechanism, self.code, self.test_rows, scores)


def _call(code: OwnCode, function: Callable[[Any], Any], argument: Any) -> Any:
    with code.active():
        return function(argument)


def _arrived(
    mechanism: Mechanism, code: OwnCode, test_rows: pd.DataFrame | None, expected: Floats | None
) -> Isolated:
    """The model in a worker, once it has shown that it found the same code there."""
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
