"""Models that are Python functions from a DataFrame to values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from unitdelta.mechanisms.base import Levels, Opaque, RawScores, Structure, restored
from unitdelta.mechanisms.output import named_output, tabulated
from unitdelta.snapshots.originals import Restorer


@dataclass(frozen=True)
class Function:
    """A user's function as a mechanism, bound to the snapshots' columns."""

    name: str
    call: Callable[[pd.DataFrame], RawScores]
    score: str | None  # which of its outputs --score chose
    inputs: tuple[str, ...]
    originals: Mapping[str, Restorer]  # per column, the way back to the form that it expects
    levels: Mapping[str, Levels] = field(default_factory=dict)

    def predict(self, frame: pd.DataFrame) -> RawScores:
        """What the function returns for these rows, or the one output of it that --score chose."""
        scores = tabulated(self._call_on_stored_forms, frame)
        if self.score is None:
            return scores
        return named_output(scores, self.score)

    def structure(self) -> Structure:
        raise Opaque("is a Python function")

    def _call_on_stored_forms(self, frame: pd.DataFrame) -> RawScores:
        """Call the function on its inputs, each in the form in which it was stored."""
        rows = frame[list(self.inputs)].copy()  # the function may edit them
        for name, dtype in rows.dtypes.items():
            if name in self.originals or isinstance(dtype, pd.CategoricalDtype):
                rows[name] = restored(rows[name], self.originals)
        return self.call(rows)
