"""Models that are Python functions from a DataFrame to values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from unitdelta.mechanisms.base import Opaque, Structure, restored
from unitdelta.mechanisms.output import one_of, tabulated
from unitdelta.snapshots.originals import Restorer


@dataclass(frozen=True)
class Function:
    """A function, bound to the snapshots' columns."""

    name: str
    call: Callable[[pd.DataFrame], Any]
    score: str | None  # which of its outputs
    inputs: tuple[str, ...]
    originals: Mapping[str, Restorer]
    levels: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)

    def predict(self, frame: pd.DataFrame) -> Any:
        scores = tabulated(self._call, frame)
        return scores if self.score is None else one_of(scores, self.score)

    def _call(self, frame: pd.DataFrame) -> Any:
        given = frame[list(self.inputs)].copy()  # it may edit them
        for name, dtype in given.dtypes.items():
            if name in self.originals or isinstance(dtype, pd.CategoricalDtype):
                given[name] = restored(given[name], self.originals)
        return self.call(given)

    def structure(self) -> Structure:
        raise Opaque("is a Python function")
