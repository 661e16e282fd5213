"""Call a model safely, and know in advance which rows it cannot score.

`GuardedModel` turns whatever a model raises or returns into an error that names the fix, or into
one float per row. `examine` learns by trial which gaps and levels the model refuses.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias, TypeVar

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.errors import UnitdeltaError, describe, listing
from unitdelta.mechanisms.base import Level, Levels, Mechanism, RawScores, is_labels
from unitdelta.mechanisms.levels import UNSEEN, level_codes
from unitdelta.mechanisms.output import score_choices
from unitdelta.notes import Notes
from unitdelta.snapshots.pairing import take

# Each is a reason, and the rows that it keeps from being scored.
Obstacles: TypeAlias = list[tuple[str, Bools]]

_Result = TypeVar("_Result")

_ROWS_PER_CALL = 2**16
_ANCHOR_TRIES = 50
_RISK_OF_A_GAP = 1e6  # outweighs any number of rare levels
_UNLIKELY_LEVEL = 2**24
_BATCH_TRIAL_ROWS = 64
# float32 output varies a little with the batch: by these shares of its range and of its size.
_BATCH_NOISE_OF_RANGE = 1e-4
_BATCH_NOISE_OF_SIZE = 1e-5

_CHECK_FIT = (
    "Check that the model and the files belong together, that --input names every column it "
    "needs, and that the installed library versions are those that trained it."
)


@dataclass(frozen=True)
class GuardedModel:
    """A mechanism whose answers are checked, and what is known of the rows that it refuses."""

    mechanism: Mechanism
    needs_value: frozenset[str] = frozenset()  # the inputs that may not be missing
    # For the inputs of which it refuses some levels, the levels that it takes.
    accepts: Mapping[str, Levels] = field(default_factory=dict)

    def predict(self, frame: pd.DataFrame) -> Floats:
        """Call the model once, and return one float per row, in the order of the rows."""
        scores = self.attempt(self.mechanism.predict, frame)
        values = self._as_floats(scores, len(frame))
        has_index = isinstance(scores, pd.Series | pd.DataFrame)
        if has_index and not scores.index.equals(frame.index):
            # The function sorted or regrouped its rows. The index that it was given ascends, so
            # sorting by the one that it returned puts the values back in order.
            if not scores.index.sort_values().equals(frame.index):
                raise self._misshapen("rows under another index than it was given")
            values = values[np.argsort(scores.index.to_numpy())]
        return values.reshape(len(frame))

    def score(self, frame: pd.DataFrame) -> Floats:
        """Predict any number of rows, with NaN for those that the model cannot score."""
        values = np.full(len(frame), np.nan)
        is_usable = unobstructed(self.obstacles(frame), len(frame))
        usable_rows = np.flatnonzero(is_usable)
        inputs = list(self.mechanism.inputs)
        for start in range(0, len(usable_rows), _ROWS_PER_CALL):
            rows = usable_rows[start : start + _ROWS_PER_CALL]
            values[rows] = self.predict(take(frame[inputs], rows))
        return np.where(np.isfinite(values), values, np.nan)

    def attempt(self, call: Callable[[pd.DataFrame], _Result], frame: pd.DataFrame) -> _Result:
        """Run some of the model's code on the rows, and report any failure as the model's."""
        try:
            with np.errstate(all="ignore"):
                return call(frame)
        except UnitdeltaError:
            raise
        except (Exception, SystemExit) as error:
            raise UnitdeltaError(
                f"The model {self.mechanism.name} failed: {describe(error)}", _CHECK_FIT
            ) from error

    def obstacles(self, frame: pd.DataFrame) -> Obstacles:
        """The reasons for which the model refuses rows, each with the rows that it applies to."""
        obstacles: Obstacles = []
        for name in self.mechanism.inputs:
            if name in self.needs_value:
                is_missing = self.gaps(name, frame[name])
                obstacles.append((f"missing {name}", is_missing))
        for name, levels in self.accepts.items():
            is_unseen = level_codes(frame[name], levels) == UNSEEN
            obstacles.append((f"unseen level of {name}", is_unseen))
        return obstacles

    def gaps(self, name: str, column: pd.Series) -> Bools:
        """The rows in which the input `name` is missing, as the model sees it.

        To a model that lists its levels, a label such as NA that is not among them is a gap.
        """
        trained_levels = self.mechanism.levels.get(name)
        if trained_levels is None or not is_labels(column):
            return column.isna().to_numpy()
        return np.isnan(level_codes(column, trained_levels))

    def _as_floats(self, scores: RawScores, rows: int) -> Floats:
        """What the model returned, which has to be floats of shape (rows,) or (rows, 1)."""
        output_names = _names_of_several_outputs(scores, rows)
        if output_names:
            raise UnitdeltaError(
                f"The model {self.mechanism.name} has several outputs, not one number per row.",
                score_choices(output_names),
            )
        try:
            values = np.asarray(scores, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise self._misshapen(f"values that are not numbers ({describe(error)})") from error
        if values.shape not in ((rows,), (rows, 1)):
            raise self._misshapen(f"shape {values.shape} for {rows:,} rows")
        return values

    def _misshapen(self, returned: str) -> UnitdeltaError:
        return UnitdeltaError(
            f"The model {self.mechanism.name} returned {returned}.",
            "It has to return one number per row, in the order of the rows.",
        )


def _names_of_several_outputs(scores: RawScores, rows: int) -> list[object]:
    """The outputs' names or numbers if the model returned a dict or a wide table, else none."""
    if isinstance(scores, dict):
        return list(scores)
    shape: tuple[int, ...] = getattr(scores, "shape", ())
    is_wide_table = len(shape) == 2 and shape[0] == rows and shape[1] > 1
    if not is_wide_table:
        return []
    return list(getattr(scores, "columns", range(shape[1])))


def unobstructed(obstacles: Obstacles, rows: int) -> Bools:
    """Which of so many rows no obstacle applies to."""
    is_free = np.ones(rows, dtype=bool)
    for _reason, is_blocked in obstacles:
        is_free &= ~is_blocked
    return is_free


def unsteady_error(name: str) -> UnitdeltaError:
    """The error for a model whose value for a row depends on more than that row."""
    return UnitdeltaError(
        f"The model {name} gives the same row different values from one call to the next.",
        "It must not be random, or use other rows (as a mean, a rank or a shift does).",
    )


def examine(
    mechanism: Mechanism, sample: pd.DataFrame, gappy: Collection[str], notes: Notes
) -> GuardedModel:
    """Learn what the model refuses, by changing one value at a time in a row that it scores.

    `gappy` are the columns that have a gap, which is a missing value, in some row. Only gaps and
    levels are tried, so any other failure stays an error. Returns the model with what was learnt.
    """
    model = GuardedModel(mechanism)
    sample = sample[list(mechanism.inputs)]
    probe = _Probe(model, _find_anchor(model, sample))

    with_gaps = set(gappy)
    accepts: dict[str, Levels] = {}
    for name in mechanism.inputs:
        trained_levels = mechanism.levels.get(name)
        if trained_levels is None:  # the model lists no levels, so only trying each can tell
            usable_levels = _levels_if_any_is_refused(probe, name, sample[name])
            if usable_levels is not None:
                accepts[name] = usable_levels
            continue
        novelties = _Novelties.of(sample[name], trained_levels)
        if novelties.has_label_for_gap:
            with_gaps.add(name)
        if _refuses_unseen_levels(probe, name, novelties, notes):
            accepts[name] = trained_levels

    gappy_inputs = [name for name in mechanism.inputs if name in with_gaps]
    needs_value = frozenset(name for name in gappy_inputs if probe.refused(name, [None]))
    model = replace(model, needs_value=needs_value, accepts=accepts)
    _require_independent_rows(model, sample)
    return model


@dataclass(frozen=True)
class _Probe:
    """Tries values on a model, by putting each into a copy of a row that it scores."""

    model: GuardedModel
    anchor: pd.DataFrame  # its first row is the one that the model is known to score

    def refused(self, name: str, values: list[Level]) -> list[Level]:
        """The values of the input `name` for which the model fails, or gives no finite score."""
        rows = take(self.anchor, np.zeros(len(values), dtype=int))
        rows[name] = pd.Series(values, dtype=self.anchor[name].dtype)
        try:
            is_scored = np.isfinite(self.model.predict(rows))
        except UnitdeltaError:
            if len(values) == 1:
                return values
            # One bad value fails the whole call, so halve the values until it stands alone.
            middle = len(values) // 2
            return self.refused(name, values[:middle]) + self.refused(name, values[middle:])
        return [value for value, scored in zip(values, is_scored, strict=True) if not scored]


@dataclass(frozen=True)
class _Novelties:
    """What a column holds besides the levels that a model was trained on."""

    unseen_levels: list[Level]
    has_label_for_gap: bool  # such as NA, which the model takes as missing
    is_numeric: bool  # if so, the rows outside the sample may hold other unseen levels

    @classmethod
    def of(cls, column: pd.Series, trained_levels: Levels) -> "_Novelties":
        """Compare the sample's column with the levels of training."""
        labels = _labels_of(column)
        if labels:
            values = pd.Series(labels)
        else:
            values = pd.Series(column.dropna().unique())
        codes = level_codes(values, trained_levels)
        return cls(
            unseen_levels=values[codes == UNSEEN].tolist(),
            has_label_for_gap=bool(labels and np.isnan(codes).any()),
            is_numeric=not labels and values.dtype.kind in "if",
        )


def _labels_of(column: pd.Series) -> list[Level]:
    """All the labels that the column can hold. A column of any other type has none."""
    return column.cat.categories.tolist() if is_labels(column) else []


def _levels_if_any_is_refused(probe: _Probe, name: str, column: pd.Series) -> Levels | None:
    """Try each of the column's labels, and return those that work. None if all of them do."""
    labels = _labels_of(column)
    if not labels:
        return None
    refused = set(probe.refused(name, labels))
    if not refused:
        return None
    return tuple(label for label in labels if label not in refused)


def _refuses_unseen_levels(probe: _Probe, name: str, novelties: _Novelties, notes: Notes) -> bool:
    """Whether the model refuses a level of the input `name` that it was not trained on.

    Warns if the sample has such levels and the model scores them all the same.
    """
    unseen_levels = novelties.unseen_levels
    if not unseen_levels:
        # Rows outside the sample may hold other numbers, so try one that is surely no level.
        return novelties.is_numeric and bool(probe.refused(name, [_UNLIKELY_LEVEL]))
    if probe.refused(name, unseen_levels[:1]):
        return True
    notes.warn(
        f"The model {probe.model.mechanism.name} never saw {listing(unseen_levels)} in {name}, "
        "and scores that as it does any unknown level."
    )
    return False


def _find_anchor(model: GuardedModel, sample: pd.DataFrame) -> pd.DataFrame:
    """A frame with two copies of a row of the sample that the model scores.

    The rows that it is least likely to refuse are tried first. If it scores none, the error that is
    raised is the one for the first row that was tried.
    """
    safest_first = np.argsort(_risk_of_refusal(sample), kind="stable")
    stride = max(1, len(safest_first) // _ANCHOR_TRIES)
    failure = UnitdeltaError(
        f"The model {model.mechanism.name} gives no finite value for these rows.",
        "Look for an input that is always missing, a logarithm of 0 or less, or a division by 0.",
    )
    for row in safest_first[::stride]:
        anchor = take(sample, np.array([row, row]))
        try:
            if np.isfinite(model.predict(anchor)).all():
                return anchor
        except UnitdeltaError as error:
            if row == safest_first[0]:
                failure = error
    raise failure


def _risk_of_refusal(sample: pd.DataFrame) -> Floats:
    """Per row, a number that is higher the likelier a model is to refuse that row.

    A rare level adds up to 1, and a missing value adds so much that it outweighs all rare levels.
    """
    gap_counts = sample.isna().sum(axis=1).to_numpy()
    risk = gap_counts * _RISK_OF_A_GAP
    for _name, column in sample.items():
        if is_labels(column):
            # A missing value has the code -1, and bincount takes nothing below 0.
            codes = column.cat.codes.to_numpy().astype(np.int64) + 1
            rows_with_same_level = np.bincount(codes)[codes]
            risk += 1 / rows_with_same_level
    return risk


def _require_independent_rows(model: GuardedModel, sample: pd.DataFrame) -> None:
    """Raise if a row's value depends on the rows that are scored with it.

    Counterfactual rows are scored in arbitrary batches, so a row's batch must not matter.
    """
    rows = np.arange(min(len(sample), _BATCH_TRIAL_ROWS))
    together = model.score(take(sample, rows))
    scored_rows = rows[~np.isnan(together)]
    if len(scored_rows) == 0:
        return
    scores = together[scored_rows]
    # A model that computes in float32 rounds a little differently from one batch to another.
    tolerance = _BATCH_NOISE_OF_RANGE * np.ptp(scores) + _BATCH_NOISE_OF_SIZE * abs(scores).max()
    lowest_first = scored_rows[scores.argsort()]
    for batch in _other_batches(rows, lowest_first):
        apart = model.score(take(sample, batch))
        differences = abs(apart - together[batch])
        if (differences > tolerance).any():
            raise unsteady_error(model.mechanism.name)


def _other_batches(rows: Ints, lowest_first: Ints) -> list[Ints]:
    """Batches of row numbers, in which rows are scored beside other rows than at first.

    `rows` were first scored as one batch. `lowest_first` are those of them that got a score, in
    ascending order of it.
    """
    first_half = rows[: (len(rows) + 1) // 2]
    batches = [first_half[::-1]]
    # A model that uses, say, its batch's minimum may find the same one in half of the rows. So
    # the rows with the lowest, middle and highest score are each also scored with only a copy.
    middle = len(lowest_first) // 2
    for row in lowest_first[[0, middle, -1]]:
        batches.append(np.array([row, row]))
    return batches
