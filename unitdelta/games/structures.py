"""Read the models' structures, and check them against the models' own predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import describe
from unitdelta.games.base import Models
from unitdelta.games.feature_owners import OwnedStructure
from unitdelta.games.players import Players
from unitdelta.mechanisms.base import Opaque, Summand
from unitdelta.mechanisms.guard import GuardedModel
from unitdelta.notes import Notes
from unitdelta.snapshots.pairing import take
from unitdelta.solvers.heads import IDENTITY, Head
from unitdelta.solvers.structured import ONLY_MODEL

_LEAST_OUTPUT_SIZE = 1e-2  # smaller outputs are allowed the rounding of one of this size

# For the check that each feature follows its own columns.
_MIXED_ROWS = 200
_RELATIVE_TOLERANCE = 1e-5
_TOLERANCE_OF_LARGEST = 1e-6  # as a share of the feature's largest value


class ModelReading(NamedTuple):
    """What came of trying to read the models."""

    models: Models  # with their checked structures, or as they were if that failed
    why: str  # the models' shape, or what kept them from being read


def read_models(
    models: Models, players: Players, samples: Sequence[pd.DataFrame], notes: Notes
) -> ModelReading:
    """Read the models' structures, and keep them if they reproduce the predictions on `samples`."""
    try:
        structured = models.with_structures(players)
        for model, owned in zip(models.distinct, structured.structures, strict=True):
            _verify(owned, model, samples, len(players))
    except Opaque as reason:
        return ModelReading(models, f"the model {reason}")
    except Exception as error:  # an unforeseen kind of model still has its own predict
        failure = f"could not be read exactly ({describe(error)})"
        notes.warn(f"A model {failure}, so it is treated as a black box.")
        return ModelReading(models, f"a model {failure}")
    return ModelReading(structured, _describe_shape(structured))


def _describe_shape(models: Models) -> str:
    """What kind of models these are, as run.json's reason for not taking a cheaper route."""
    if models.heads:
        return "a link or calibrator follows the margins"
    if models.additive:
        return "no model has trees"
    return "a tree ensemble is not additive"


def _verify(
    owned: OwnedStructure, model: GuardedModel, samples: Sequence[pd.DataFrame], player_count: int
) -> None:
    """Raise ValueError unless the margins and the head together give the model's predictions.

    The margins are the structure's raw scores, and the head is the link or calibrator after them.
    """
    summands = owned.structure.summands
    precision = max(summand.precision or 0 for summand in summands)
    if not precision:  # the model predicts with this very structure, so they cannot differ
        return
    for sample in samples:
        predictions = model.score(sample)
        scored = ~np.isnan(predictions)
        if not scored.any():
            continue
        rows = take(sample, scored)
        margins = _margins(owned, model, rows, player_count)
        _check_sources(summands[0], model, rows[:_MIXED_ROWS])
        _check_outputs(owned.structure.head, margins, predictions[scored], precision, model)


def _margins(
    owned: OwnedStructure, model: GuardedModel, rows: pd.DataFrame, player_count: int
) -> Floats:
    """(margins, rows): the model's margins, computed by the dividers that the run will use."""
    margins = np.zeros((owned.margin_count, len(rows)))
    for summand, divider in zip(owned.structure.summands, owned.dividers, strict=True):
        features = model.attempt(summand.encode, rows)
        # A divider can only divide a change. Given none, it still reports its output at the end.
        standstill = divider.divide(features, features, ONLY_MODEL, player_count)
        margins[summand.margin] += standstill.end
    return margins


def _check_outputs(
    head: Head | None, margins: Floats, predictions: Floats, precision: float, model: GuardedModel
) -> None:
    """Raise ValueError unless the head of the margins gives the predictions, but for rounding.

    `margins` is (margins, rows). `precision` is the relative error allowed for the model's
    arithmetic, such as 1e-9. Every row may be off by that share of the largest prediction and,
    behind a head, also by what the head makes of the margins' rounding.
    """
    outputs = (head or IDENTITY)(margins)
    output_size = max(abs(predictions).max(), _LEAST_OUTPUT_SIZE)
    allowed = np.full(len(predictions), precision * output_size)
    if head:
        allowed += _magnified_rounding(head, margins, precision)
    gaps = abs(outputs - predictions)
    if not (gaps <= allowed).all():
        name = model.mechanism.name
        raise ValueError(f"the structure and predictions of {name} differ by {gaps.max():.3g}")


def _magnified_rounding(head: Head, margins: Floats, precision: float) -> Floats:
    """Per row, how far the margins' rounding can move the output. A steep head magnifies it.

    `margins` is (margins, rows), and `precision` is the relative error allowed for the model's
    arithmetic. One amount of rounding serves for every margin and row: that share of the largest
    absolute value in all of `margins`.

    Each margin in turn is nudged up and down by that amount, while the others stay. The result
    (rows,) is the distance between the two outputs, summed over the margins.
    """
    rounding = precision * abs(margins).max()
    magnified = np.zeros(margins.shape[1])
    for one_margin in np.eye(len(margins)):
        nudge = one_margin[:, None] * rounding  # (margins, 1), with 0 for the other margins
        magnified += abs(head(margins + nudge) - head(margins - nudge))
    return magnified


def _check_sources(summand: Summand, model: GuardedModel, rows: pd.DataFrame) -> None:
    """Raise ValueError unless each feature follows the columns that it claims to be made from.

    Half of the inputs (the first, the third and so on) are shifted down by a row. A feature of
    those inputs has to shift with them, and a feature of the others has to stay.
    """
    inputs = model.mechanism.inputs
    shifted_inputs = set(inputs[::2])
    shifted_rows = take(rows, np.roll(np.arange(len(rows)), 1))
    mixed_rows = pd.DataFrame(
        {name: shifted_rows[name] if name in shifted_inputs else rows[name] for name in inputs}
    )
    features = model.attempt(summand.encode, rows)
    mixed_features = model.attempt(summand.encode, mixed_rows)

    for columns, before, after in zip(summand.sources, features, mixed_features, strict=True):
        if columns.isdisjoint(shifted_inputs):
            expected = before
        elif columns <= shifted_inputs:
            expected = np.roll(before, 1)
        else:
            continue  # made from both kinds of input, it may be anything
        tolerance = _TOLERANCE_OF_LARGEST * np.nanmax(abs(before), initial=0)
        if not np.allclose(after, expected, _RELATIVE_TOLERANCE, tolerance, equal_nan=True):
            raise ValueError(
                f"a feature of {model.mechanism.name} depends on other inputs than it seems to"
            )
