"""Which of a model's outputs is explained. It is a score, never a label, and never a guess."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.levels import level_codes
from unitdelta.snapshots.labels import label_of


@dataclass(frozen=True)
class Output:
    """One score of a model: a class or a value, before or after the link."""

    column: int | None = None  # the class's position, for a classifier
    label: Any = None
    margin: bool = False
    link: str | None = "identity"
    part: int | None = None  # the position among several targets, components or pairs
    method: str | None = None  # what to call in place of the usual prediction
    title: str | None = None  # what the summary calls it, if --score chose it
    offset: bool = False  # an offset will be added to the margin

    @property
    def linked(self) -> bool:
        return not self.margin and self.link != "identity"

    def pick(self, scores: Any) -> Floats:
        """The chosen score. A binary model may give the second class's alone."""
        if self.part is not None:
            scores = one_of(scores, str(self.part))
        scores = np.asarray(scores, dtype=np.float64)
        if self.column is None:
            return scores
        if scores.ndim == 2 and scores.shape[1] > 1:
            return scores[:, self.column]
        return scores if self.column else -scores if self.margin else 1 - scores

    def group(self, groups: int) -> tuple[int, float]:
        """Which of the model's margins to read, and with what sign."""
        if groups == 1 or self.part is not None:
            return self.part or 0, -1.0 if self.column == 0 else 1.0
        if self.column is None:
            raise Opaque("has several outputs")
        return self.column, 1.0


def tabulated(predict: Callable[[pd.DataFrame], Any], rows: pd.DataFrame) -> Any:
    """What `predict` gives, with a dict, or a list of lists or dicts, made into a table."""
    scores = predict(rows)
    if isinstance(scores, dict) and all(np.ndim(values) == 1 for values in scores.values()):
        return pd.DataFrame(scores)
    if not isinstance(scores, list | tuple) or not len(scores):
        return scores
    if isinstance(scores[0], dict):
        return pd.DataFrame(list(scores))
    if not np.ndim(scores[0]):
        return scores
    table = np.array([np.ravel(entry) for entry in scores])
    per_row = len(table) == len(rows)
    if per_row and table.shape[1] == len(rows) > 1:
        # As many outputs as rows: one row more shows whether it lists rows or outputs.
        per_row = len(predict(pd.concat([rows, rows[:1]], ignore_index=True))) > len(rows)
    return table if per_row else table.T


def one_of(scores: Any, score: str) -> Any:
    """From a table of outputs, or a list with an array per output, the one that --score names."""
    if isinstance(scores, dict):
        scores = pd.DataFrame(scores)
    if isinstance(scores, pd.DataFrame):
        return scores.iloc[:, position_of(score, list(map(str, scores.columns)))]
    if not (isinstance(scores, list | tuple) and np.ndim(scores[0])):
        scores = np.asarray(scores).reshape(len(scores), -1).T
    return scores[position_of(score, list(map(str, range(len(scores)))))]


def position_of(score: str, names: Sequence[str], methods: Sequence[str] = ()) -> int:
    if score in names:
        return names.index(score)
    if score.isdecimal() and int(score) < len(names):
        return int(score)
    raise UnitdeltaError(f"The model has no output {score}.", score_choices([*names, *methods]))


def score_choices(names: Sequence[object]) -> str:
    return f"Choose with --score: {listing(names, 12)}." if len(names) else "Drop --score."


def choose_class(name: str, classes: Sequence[Any] | None, wanted: str | None) -> int | None:
    if classes is None:
        if wanted is not None:
            raise UnitdeltaError(f"The model {name} is no classifier.", "Drop --target-class.")
        return None
    choices = f"Choose with --target-class: {listing(map(label_of, classes), 12)}."
    if wanted is None:
        if len(classes) != 2:
            raise UnitdeltaError(f"The model {name} has {len(classes)} classes.", choices)
        return 1
    code = level_codes(pd.Series([wanted.removesuffix(".0")]), classes)[0]
    if not code >= 0:
        raise UnitdeltaError(f"The model {name} has no class {wanted}.", choices)
    return int(code)
