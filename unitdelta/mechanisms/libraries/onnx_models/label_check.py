"""Check which score belongs to which class, against the labels that the graph itself predicts.

Exporters do not agree on the sign of a margin, and call margins "probabilities" too. So nothing
about a classifier's scores is believed until it has been seen on the run's rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.mechanisms.levels import level_codes
from unitdelta.mechanisms.libraries.onnx_models.session import Session

_ROUNDING = 1e-4
_STRETCHES = (1, -1, 3, -3)
_LEAST_AGREEMENT = 0.8  # an SVM breaks a tie among its votes in another way than its margins do
_FIX = "Give the model that it was exported from, or a function that returns the score to explain."


@dataclass(frozen=True)
class Label:
    """The output that holds each row's predicted class."""

    output: str
    is_position: bool  # it counts the classes from 0, whatever they are called
    may_disagree: bool  # it comes from another fit than the probabilities do


@dataclass(frozen=True)
class ClassScores:
    """How to get a score for each class from a graph's outputs."""

    outputs: Sequence[str]
    classes: Sequence[Any]
    are_probabilities: bool  # if not, they are margins
    sign: float = 1.0
    disagrees: bool = False  # the labels contradict these scores, as an SVC's may

    def on(self, session: Session, rows: pd.DataFrame) -> Floats:
        """An array of (rows, classes)."""
        return self.per_class(session.scores(rows, self.outputs))

    def per_class(self, scores: Floats) -> Floats:
        """A graph with two classes may give the second one's score alone."""
        if scores.shape[1] == 1:
            first = 1 - scores if self.are_probabilities else -scores
            scores = np.hstack([first, scores])
        return self.sign * scores


def checked_scores(
    session: Session,
    rows: pd.DataFrame,
    label: Label | None,
    outputs: Sequence[str],
    classes: Sequence[Any] | None,
) -> ClassScores:
    """The reading of the scores that the graph's labels bear out. Raises if there is none.

    Without `classes`, they are numbered from 0.
    """
    rows = pd.concat([rows, session.rows_that_run(_stretched(rows))], ignore_index=True)
    scores = session.scores(rows, outputs)
    scored = np.isfinite(scores).all(axis=1)
    if not scored.any():
        raise UnitdeltaError("It gives no finite score for any row that was tried.", _FIX)
    scores = scores[scored]
    class_count = max(2, scores.shape[1])
    classes = classes or list(range(class_count))
    if class_count != len(classes):
        fault = f"It gives {counted(scores.shape[1], 'score')} for its {len(classes)} classes."
        raise UnitdeltaError(fault, _FIX)
    in_range = scores.min() >= -_ROUNDING and scores.max() <= 1 + _ROUNDING
    reading = ClassScores(outputs, classes, are_probabilities=bool(in_range))
    if label is None:
        return reading
    (labels,) = session.run(rows[scored], [label.output])
    if label.is_position:
        labels = np.array(classes)[labels.astype(np.int64)]
    return _borne_out(reading, scores, pd.Series(labels[:, 0]), label.may_disagree)


def _stretched(rows: pd.DataFrame) -> pd.DataFrame:
    """Made-up rows around and beyond these, since the run's own may all be of one class."""
    random = np.random.default_rng(0)
    picks = random.integers(len(rows), size=(rows.shape[1], 200))
    columns = {}
    for (name, column), places in zip(rows.items(), picks, strict=True):
        values = column.iloc[places].reset_index(drop=True)
        if values.dtype.kind in "if":
            values = values * random.choice(_STRETCHES, len(values))
        columns[name] = values
    return pd.DataFrame(columns)


def _borne_out(
    reading: ClassScores, scores: Floats, labels: pd.Series, may_disagree: bool
) -> ClassScores:
    seen = sorted(labels.unique().tolist())
    if not (level_codes(labels, reading.classes) >= 0).all():
        if len(seen) != len(reading.classes):
            raise UnitdeltaError(
                f"It predicts {listing(seen)}, where its classes seem to be "
                f"{listing(reading.classes)}.",
                _FIX,
            )
        reading = replace(reading, classes=seen)
    predicted = level_codes(labels, reading.classes).astype(np.int64)
    candidates = [reading]
    # A calibrator can truly run against the label, so a probability is never turned round.
    if len(reading.classes) == 2 and not reading.are_probabilities:
        candidates.append(replace(reading, sign=-1.0))
    for candidate in candidates:
        if _agrees(candidate, candidate.per_class(scores), predicted):
            return candidate
    if may_disagree and reading.are_probabilities:
        return replace(reading, disagrees=True)
    raise UnitdeltaError(
        "Its scores disagree with the labels that it predicts, "
        "so it is unclear which score belongs to which class.",
        _FIX,
    )


def _agrees(reading: ClassScores, scores: Floats, predicted: Ints) -> bool:
    """Whether each class's score speaks for that class, on the rows that are labelled with it."""
    own_scores = scores[np.arange(len(scores)), predicted]
    is_highest = own_scores >= scores.max(axis=1) - _ROUNDING
    if len(reading.classes) > 2 and not reading.are_probabilities:
        return bool(is_highest.mean() >= _LEAST_AGREEMENT)
    for column in np.unique(predicted):
        labelled = predicted == column
        # With a tuned threshold the score need not be the highest, only higher than elsewhere.
        elsewhere = np.inf if labelled.all() else scores[~labelled, column].mean()
        stands_out = scores[labelled, column].mean() > elsewhere
        if is_highest[labelled].mean() <= 0.5 and not stands_out:
            return False
    return True
