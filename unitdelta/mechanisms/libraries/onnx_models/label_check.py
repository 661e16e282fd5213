"""Check which score belongs to which class, against the labels that the graph itself predicts.

Exporters do not agree on the sign of a margin, and call margins "probabilities" too. So nothing
about a classifier's scores is believed until it has been seen on the run's rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.mechanisms.levels import level_codes
from unitdelta.mechanisms.libraries.onnx_models.session import Session
from unitdelta.mechanisms.libraries.type_aliases import Level

_ROUNDING = 1e-4
_STRETCHES = (1, -1, 3, -3)
_MADE_UP_ROWS = 200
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
    classes: Sequence[Level]
    are_probabilities: bool  # if not, they are margins
    sign: float = 1.0  # -1 if the graph's margins are the negatives of the classes' own
    disagrees: bool = False  # the labels contradict these scores, as an SVC's may

    def on(self, session: Session, rows: pd.DataFrame) -> Floats:
        """Run the graph on these rows, and return each class's score as (rows, classes)."""
        return self.per_class(session.scores(rows, self.outputs))

    def per_class(self, scores: Floats) -> Floats:
        """Turn the graph's scores, (rows, scores), into (rows, classes) with the right sign.

        A graph with two classes may give the second one's score alone.
        """
        if scores.shape[1] == 1:
            first = 1 - scores if self.are_probabilities else -scores
            scores = np.hstack([first, scores])
        return self.sign * scores


def checked_scores(
    session: Session,
    rows: pd.DataFrame,
    label: Label | None,
    outputs: Sequence[str],
    classes: Sequence[Level] | None,
) -> ClassScores:
    """Work out which score belongs to which class, by running the graph on these rows.

    `outputs` name the graph's scores. They are checked against the classes that it predicts in its
    output `label`, if it has one, and it is an error if the two cannot be reconciled. Without
    `classes`, the classes are numbered from 0.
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
    class_scores = ClassScores(outputs, classes, are_probabilities=bool(in_range))
    if label is None:
        return class_scores
    (labels,) = session.run(rows[scored], [label.output])
    if label.is_position:
        labels = np.array(classes)[labels.astype(np.int64)]
    return _borne_out(class_scores, scores, pd.Series(labels[:, 0]), label.may_disagree)


def _stretched(rows: pd.DataFrame) -> pd.DataFrame:
    """Made-up rows around and beyond these, since the run's own may all be of one class.

    Each column is drawn from its own values, independently of the others. Numbers are then
    multiplied by a random factor, which may be negative.
    """
    random = np.random.default_rng(0)
    picks = random.integers(len(rows), size=(len(rows.columns), _MADE_UP_ROWS))
    columns = {}
    for (name, column), picked_rows in zip(rows.items(), picks, strict=True):
        values = column.iloc[picked_rows].reset_index(drop=True)
        if values.dtype.kind in "if":
            values = values * random.choice(_STRETCHES, len(values))
        columns[name] = values
    return pd.DataFrame(columns)


def _borne_out(
    class_scores: ClassScores, scores: Floats, labels: pd.Series, may_disagree: bool
) -> ClassScores:
    """Correct the classes and the sign in `class_scores` to agree with the predicted `labels`.

    `scores` is what the graph gave for the same rows, as (rows, scores). It is an error if nothing
    agrees, unless the scores are probabilities that `may_disagree`, as an SVC's may.
    """
    distinct_labels = sorted(labels.unique().tolist())
    labels_are_known = (level_codes(labels, class_scores.classes) >= 0).all()
    if not labels_are_known:
        # The classes were guessed wrongly. The labels replace them, if there is one for each.
        if len(distinct_labels) != len(class_scores.classes):
            raise UnitdeltaError(
                f"It predicts {listing(distinct_labels)}, where its classes seem to be "
                f"{listing(class_scores.classes)}.",
                _FIX,
            )
        class_scores = replace(class_scores, classes=distinct_labels)
    predicted = level_codes(labels, class_scores.classes).astype(np.int64)
    candidates = [class_scores]
    # A calibrator can truly run against the label, so a probability is never turned round.
    if len(class_scores.classes) == 2 and not class_scores.are_probabilities:
        candidates.append(replace(class_scores, sign=-1.0))
    for candidate in candidates:
        if _agrees(candidate, candidate.per_class(scores), predicted):
            return candidate
    if may_disagree and class_scores.are_probabilities:
        return replace(class_scores, disagrees=True)
    raise UnitdeltaError(
        "Its scores disagree with the labels that it predicts, "
        "so it is unclear which score belongs to which class.",
        _FIX,
    )


def _agrees(class_scores: ClassScores, scores: Floats, predicted: Ints) -> bool:
    """Whether the scores, (rows, classes), support the class `predicted` for each row.

    `predicted` holds positions among the classes. Each class must have the highest score in most of
    the rows that are labelled with it, or a higher mean score there than in the other rows. The
    margins of three or more classes are judged over all rows at once, by _LEAST_AGREEMENT.
    """
    score_of_label = scores[np.arange(len(scores)), predicted]
    is_highest = score_of_label >= scores.max(axis=1) - _ROUNDING
    # An SVM breaks a tie among its votes in another way than its margins do, so a few may differ.
    if len(class_scores.classes) > 2 and not class_scores.are_probabilities:
        return bool(is_highest.mean() >= _LEAST_AGREEMENT)
    for class_position in np.unique(predicted):
        labelled = predicted == class_position
        is_mostly_highest = is_highest[labelled].mean() > 0.5
        # With a tuned threshold the score need not be the highest, only higher than elsewhere.
        here = scores[labelled, class_position]
        elsewhere = scores[~labelled, class_position]
        stands_out = len(elsewhere) > 0 and here.mean() > elsewhere.mean()
        if not is_mostly_highest and not stands_out:
            return False
    return True
