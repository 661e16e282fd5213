"""Which of a model's outputs is explained. It is a score, never a label, and never a guess."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.mechanisms.base import Level, Opaque, RawScores
from unitdelta.mechanisms.levels import level_codes
from unitdelta.snapshots.labels import label_of

CLASSIFYING_FITS = ("logit", "gbm")  # the choices of --fit whose target may hold classes

_MOST_CHOICES_SHOWN = 12


class SignedMargin(NamedTuple):
    """Where an output is among a model's margins."""

    position: int
    sign: float  # -1 for a binary model's first class, whose margin is minus the second's


@dataclass(frozen=True)
class Output:
    """One score of a model: a class or a value, before or after the link."""

    class_position: int | None = None  # among a classifier's classes
    label: Level = None  # that class itself
    margin: bool = False  # the score is taken before the link
    link: str | None = "identity"  # None if the model has no margin to read
    output_position: int | None = None  # among several targets, components or pairs
    method: str | None = None  # what to call in place of the usual prediction
    title: str | None = None  # what the summary calls it, if --score chose it
    offset: bool = False  # an offset will be added to the margin

    @property
    def linked(self) -> bool:
        """Whether a link stands between the margin and this score."""
        return not self.margin and self.link != "identity"

    def pick(self, scores: RawScores) -> Floats:
        """Take this score, one per row, out of all that the model returned.

        `scores` may have a column per output or per class, or be a single score for each row.
        """
        if self.output_position is not None:
            scores = named_output(scores, str(self.output_position))
        scores = np.asarray(scores, dtype=np.float64)
        if self.class_position is None:
            return scores
        has_column_per_class = scores.ndim == 2 and scores.shape[1] > 1
        if has_column_per_class:
            return scores[:, self.class_position]
        # A binary model may give the second class's score alone.
        if self.class_position != 0:
            return scores
        if self.margin:
            return -scores
        return 1 - scores

    def margin_and_sign(self, margin_count: int) -> SignedMargin:
        """Which of the model's `margin_count` margins gives this score, and with which sign.

        Raises Opaque if there are several, and neither a class nor an output was chosen.
        """
        # Here an output has one margin. If it has two classes, that margin is the second one's.
        if margin_count == 1 or self.output_position is not None:
            sign = -1.0 if self.class_position == 0 else 1.0
            return SignedMargin(self.output_position or 0, sign)
        if self.class_position is None:
            raise Opaque("has several outputs")
        return SignedMargin(self.class_position, 1.0)


def tabulated(predict: Callable[[pd.DataFrame], RawScores], rows: pd.DataFrame) -> RawScores:
    """Call `predict`, and make a dict, or a list of lists or dicts, into a (rows, outputs) table.

    Anything else is returned as it came.
    """
    scores = predict(rows)
    if isinstance(scores, dict) and all(np.ndim(values) == 1 for values in scores.values()):
        return pd.DataFrame(scores)
    if not isinstance(scores, list | tuple) or len(scores) == 0:
        return scores
    if isinstance(scores[0], dict):
        return pd.DataFrame(list(scores))
    if np.ndim(scores[0]) == 0:  # a plain list, with one number per row
        return scores
    table = np.array([np.ravel(entry) for entry in scores])
    if _has_entry_per_row(table, predict, rows):
        return table
    return table.T


def _has_entry_per_row(
    table: np.ndarray, predict: Callable[[pd.DataFrame], RawScores], rows: pd.DataFrame
) -> bool:
    """Whether the list that `predict` gave, stacked as `table`, lists rows and not outputs."""
    if len(table) != len(rows):
        return False
    is_ambiguous = len(rows) > 1 and table.shape[1] == len(rows)
    if not is_ambiguous:
        return True
    # There are as many outputs as rows. With one row more, only a list of rows grows.
    one_row_more = pd.concat([rows, rows[:1]], ignore_index=True)
    return len(predict(one_row_more)) > len(rows)


def named_output(scores: RawScores, score: str) -> RawScores:
    """The output that --score names, from a table of outputs or a list with an array for each."""
    if isinstance(scores, dict):
        scores = pd.DataFrame(scores)
    if isinstance(scores, pd.DataFrame):
        names = [str(name) for name in scores.columns]
        return scores.iloc[:, position_of(score, names)]
    is_list_of_outputs = isinstance(scores, list | tuple) and np.ndim(scores[0]) > 0
    if is_list_of_outputs:
        outputs = scores
    else:
        outputs = np.asarray(scores).reshape(len(scores), -1).T
    numbers = [str(position) for position in range(len(outputs))]
    return outputs[position_of(score, numbers)]


def position_of(score: str, names: Sequence[str], methods: Sequence[str] = ()) -> int:
    """The position among `names` that --score gives, by name or by number.

    `methods` are the model's other scores, which the error offers too.
    """
    if score in names:
        return names.index(score)
    if score.isdecimal() and int(score) < len(names):
        return int(score)
    raise UnitdeltaError(f"The model has no output {score}.", score_choices([*names, *methods]))


def score_choices(names: Sequence[object]) -> str:
    """The sentence that tells the user what --score can be."""
    if len(names) == 0:
        return "Drop --score."
    return f"Choose with --score: {listing(names, _MOST_CHOICES_SHOWN)}."


def choose_class(name: str, classes: Sequence[Level] | None, wanted: str | None) -> int | None:
    """The position of the class to explain, or None if the model `name` has no classes.

    `wanted` is --target-class. Without it, a binary model's second class is explained.
    """
    if classes is None:
        if wanted is not None:
            raise UnitdeltaError(f"The model {name} is no classifier.", "Drop --target-class.")
        return None
    labels = map(label_of, classes)
    fix = f"Choose with --target-class: {listing(labels, _MOST_CHOICES_SHOWN)}."
    if wanted is None:
        if len(classes) != 2:
            raise UnitdeltaError(f"The model {name} has {len(classes)} classes.", fix)
        return 1
    spelling = wanted.removesuffix(".0")  # --target-class 1.0 means the class 1
    (code,) = level_codes(pd.Series([spelling]), classes)
    if np.isnan(code) or code < 0:
        raise UnitdeltaError(f"The model {name} has no class {wanted}.", fix)
    return int(code)
