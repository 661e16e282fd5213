"""Call a model safely, and know in advance which rows it cannot score."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats
from unitdelta.errors import UnitdeltaError, describe, listing
from unitdelta.mechanisms.base import Mechanism, is_labels
from unitdelta.mechanisms.levels import level_codes
from unitdelta.mechanisms.output import score_choices
from unitdelta.notes import Notes
from unitdelta.snapshots.pairing import take

Obstacles = list[tuple[str, Bools]]  # each a reason, and the rows that it keeps from being scored

_ANCHOR_TRIES = 50
_ROWS_PER_CALL = 2**16
_CHECK_FIT = (
    "Check that the model and the files belong together, that --input names every column it "
    "needs, and that the installed library versions are those that trained it."
)


@dataclass(frozen=True)
class GuardedModel:
    """A mechanism, and the rows that it refuses."""

    mechanism: Mechanism
    needs_value: frozenset[str] = frozenset()  # inputs that may not be missing
    accepts: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # their only usable levels

    def predict(self, frame: pd.DataFrame) -> Floats:
        output = self.attempt(self.mechanism.predict, frame)
        if names := _several(output, len(frame)):
            raise UnitdeltaError(
                f"The model {self.mechanism.name} has several outputs, not one number per row.",
                score_choices(names),
            )
        try:
            values = np.asarray(output, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise self._misshapen(f"values that are not numbers ({describe(error)})") from error
        if values.shape not in ((len(frame),), (len(frame), 1)):
            raise self._misshapen(f"shape {values.shape} for {len(frame):,} rows")
        if isinstance(output, pd.Series | pd.DataFrame) and not output.index.equals(frame.index):
            # The function sorted or regrouped its rows; the index still says which is which.
            if not output.index.sort_values().equals(frame.index):
                raise self._misshapen("rows under another index than it was given")
            values = values[np.argsort(output.index.to_numpy())]
        return values.reshape(len(frame))

    def attempt(self, call: Callable[[pd.DataFrame], Any], frame: pd.DataFrame) -> Any:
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
        needed = (name for name in self.mechanism.inputs if name in self.needs_value)
        return [(f"missing {name}", self.gaps(name, frame[name])) for name in needed] + [
            (f"unseen level of {name}", level_codes(frame[name], levels) == -1)
            for name, levels in self.accepts.items()
        ]

    def gaps(self, name: str, column: pd.Series) -> Bools:
        """To a model that lists its levels, a label such as NA that is not among them is a gap."""
        known = self.mechanism.levels.get(name)
        if known is None or not is_labels(column):
            return column.isna().to_numpy()
        return np.isnan(level_codes(column, known))

    def score(self, frame: pd.DataFrame) -> Floats:
        """Like predict, for any number of rows, with NaN for those that it cannot score."""
        values = np.full(len(frame), np.nan)
        usable = np.flatnonzero(unobstructed(self.obstacles(frame), len(frame)))
        for first in range(0, len(usable), _ROWS_PER_CALL):
            rows = usable[first : first + _ROWS_PER_CALL]
            values[rows] = self.predict(take(frame[list(self.mechanism.inputs)], rows))
        return np.where(np.isfinite(values), values, np.nan)

    def _misshapen(self, what: str) -> UnitdeltaError:
        return UnitdeltaError(
            f"The model {self.mechanism.name} returned {what}.",
            "It has to return one number per row, in the order of the rows.",
        )


def _several(output: Any, rows: int) -> list[Any]:
    if isinstance(output, dict):
        return list(output)
    shape: Any = getattr(output, "shape", ())
    wide = len(shape) == 2 and shape[0] == rows and shape[1] > 1
    return list(getattr(output, "columns", range(shape[1]))) if wide else []


def unobstructed(obstacles: Obstacles, rows: int) -> Bools:
    free = np.ones(rows, dtype=bool)
    for _, blocked in obstacles:
        free &= ~blocked
    return free


def examine(
    mechanism: Mechanism, sample: pd.DataFrame, gappy: Collection[str], notes: Notes
) -> GuardedModel:
    """Learn what the model refuses, by changing one value at a time in a row that it scores.

    `gappy` are the columns that are missing somewhere. Any other failure stays an error.
    """
    model = GuardedModel(mechanism)
    sample = sample[list(mechanism.inputs)]
    anchor = _anchor(model, sample)

    def refused(name: str, values: list[Any]) -> list[Any]:
        probe = take(anchor, np.zeros(len(values), dtype=int))
        probe[name] = pd.Series(values, dtype=anchor[name].dtype)
        try:
            return [
                v for v, ok in zip(values, np.isfinite(model.predict(probe)), strict=True) if not ok
            ]
        except UnitdeltaError:
            if len(values) == 1:
                return values
            middle = len(values) // 2
            return refused(name, values[:middle]) + refused(name, values[middle:])

    accepts: dict[str, tuple[Any, ...]] = {}
    for name in mechanism.inputs:
        known = mechanism.levels.get(name)
        present = sample[name].cat.categories.tolist() if is_labels(sample[name]) else None
        if known is None:
            if present and (bad := set(refused(name, present))):
                accepts[name] = tuple(level for level in present if level not in bad)
            continue
        values = pd.Series(present or sample[name].dropna().unique())
        codes = level_codes(values, known)
        unseen = values[codes == -1].tolist()
        if present and np.isnan(codes).any():
            gappy = {*gappy, name}
        # The sample may lack a numeric column's unseen levels, so try one that surely is.
        stranger = [] if present or values.dtype.kind not in "if" else [2**24]
        if (unseen or stranger) and refused(name, (unseen or stranger)[:1]):
            accepts[name] = known
        elif unseen:
            notes.warn(
                f"The model {mechanism.name} never saw {listing(unseen)} in {name}, "
                "and scores that as it does any unknown level."
            )
    needs_value = frozenset(n for n in mechanism.inputs if n in gappy and refused(n, [None]))
    model = replace(model, needs_value=needs_value, accepts=accepts)
    _require_independent_rows(model, sample)
    return model


def _anchor(model: GuardedModel, sample: pd.DataFrame) -> pd.DataFrame:
    """A row that the model scores. Complete rows with common levels are the likeliest."""
    oddness = sample.isna().sum(axis=1).to_numpy() * 1e6
    for _, column in sample.items():
        if is_labels(column):
            codes = column.cat.codes.to_numpy().astype(np.int64) + 1
            oddness += 1 / np.bincount(codes)[codes]
    order = np.argsort(oddness, kind="stable")
    failure = UnitdeltaError(
        f"The model {model.mechanism.name} gives no finite value for these rows.",
        "Look for an input that is always missing, a logarithm of 0 or less, or a division by 0.",
    )
    for row in order[:: max(1, len(order) // _ANCHOR_TRIES)]:
        anchor = take(sample, np.array([row, row]))
        try:
            if np.isfinite(model.predict(anchor)).all():
                return anchor
        except UnitdeltaError as error:
            failure = error if row == order[0] else failure
    raise failure


def _require_independent_rows(model: GuardedModel, sample: pd.DataFrame) -> None:
    """Counterfactual rows are scored in arbitrary batches, so a row's batch must not matter."""
    rows = np.arange(min(len(sample), 64))
    together = model.score(take(sample, rows))
    scored = rows[~np.isnan(together)]
    if not len(scored):
        return
    # float32 output varies a little with the batch.
    allowed = 1e-4 * np.ptp(together[scored]) + 1e-5 * abs(together[scored]).max()
    extremes = scored[together[scored].argsort()[[0, len(scored) // 2, -1]]]
    # A row with only its own copy for company shows up a minimum that half of the rows share.
    for some in (rows[: (len(rows) + 1) // 2][::-1], *np.repeat(extremes[:, None], 2, axis=1)):
        if (abs(model.score(take(sample, some)) - together[some]) > allowed).any():
            raise unsteady(model.mechanism.name)


def unsteady(name: str) -> UnitdeltaError:
    return UnitdeltaError(
        f"The model {name} gives the same row different values from one call to the next.",
        "It must not be random, or use other rows (as a mean, a rank or a shift does).",
    )
