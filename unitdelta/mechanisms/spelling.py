"""Ask a model which spelling of a column it knows, where a file leaves that open.

A CSV does not say whether 007 was trained on as text or as the number 7. A model tells a column's
values apart in the spelling that it knows, and lumps them together or fails in the others.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Mechanism, is_labels
from unitdelta.mechanisms.guard import GuardedModel
from unitdelta.notes import Notes
from unitdelta.snapshots.originals import FEW_VALUES, Restorer, as_objects
from unitdelta.snapshots.pairing import take

Spelling: TypeAlias = Restorer | None  # how a column is handed to a model; None leaves it as it is
Spellings: TypeAlias = dict[str, Spelling]  # by column

_TRIAL_ROWS = 12  # in which a column's values are tried; its effect may be nil in some


@dataclass(frozen=True, eq=False)
class _Trial:
    """A model's outputs when a column's values are handed to it in one form, such as 7 or '007'.

    Each of the column's values was put into each of a few trial rows.
    """

    spelling: Spelling
    outputs: Floats  # (values, rows), with NaN for a value that the model refuses

    @property
    def values_told_apart(self) -> int:
        """How many distinct sets of outputs the values have, among those that were scored."""
        is_scored = np.isfinite(self.outputs).any(axis=1)
        rounded = np.nan_to_num(self.outputs[is_scored]).astype(np.float32)
        return len(np.unique(rounded, axis=0))

    def rivals(self, other: "_Trial") -> bool:
        """Whether this spelling does as well as the other, and yet gives other outputs."""
        if self.values_told_apart != other.values_told_apart:
            return False
        return not np.allclose(self.outputs, other.outputs, equal_nan=True)


def choose_spellings(
    bind: Callable[[Spellings], Mechanism],
    candidates: Mapping[str, Sequence[Spelling]],
    sample: pd.DataFrame,
    notes: Notes,
) -> Spellings:
    """Choose for each column the spelling in which the model tells the most values apart.

    A spelling is the form in which a column is handed over, such as the text 007 or the number 7.
    In one that it does not know, a model fails or scores all values alike.

    `bind` gives the model under a choice of spellings. `candidates` has each column's possible
    spellings, of which the first is the likeliest and wins a tie.
    """
    chosen = {name: spellings[0] for name, spellings in candidates.items()}
    rows = _trial_rows(sample)
    model = bind(chosen)
    trained_levels = model.levels
    # Dates go first, since in the wrong form they make every call fail.
    dates_first = sorted(candidates, key=lambda name: sample[name].dtype.kind != "M")
    for name in dates_first:
        values = _first_distinct_values(sample[name])
        spellings = _distinct_spellings(candidates[name], values)
        # A model that lists its levels gets those very levels, so it needs no trial.
        if name in trained_levels or len(spellings) < 2:
            continue
        trials = []
        for spelling in spellings:
            respelled = bind(chosen | {name: spelling})
            trials.append(_Trial(spelling, _outputs_by_value(respelled, rows, values)))
            if _settles_the_choice(trials[0], values):
                break
        best = max(trials, key=lambda trial: trial.values_told_apart)
        chosen[name] = best.spelling
        _report_choice(model.name, values, best, trials, notes)
    return chosen


def _trial_rows(sample: pd.DataFrame) -> pd.DataFrame:
    """A few rows from all over the sample: complete ones, if it has any."""
    usable = sample.dropna()
    if len(usable) == 0:
        usable = sample
    evenly_spaced = np.linspace(0, len(usable) - 1, _TRIAL_ROWS).astype(int)
    return take(usable, np.unique(evenly_spaced))


def _first_distinct_values(column: pd.Series) -> pd.Series:
    distinct = column.dropna().drop_duplicates()
    return distinct.head(FEW_VALUES).reset_index(drop=True)


def _distinct_spellings(spellings: Sequence[Spelling], values: pd.Series) -> list[Spelling]:
    """The forms in which a column can be handed over, less those that repeat an earlier one.

    Two are the same if they turn `values` into the same Python objects.
    """
    first_by_reprs: dict[tuple[str, ...], Spelling] = {}
    for spelling in spellings:
        first_by_reprs.setdefault(_reprs(spelling, values), spelling)
    return list(first_by_reprs.values())


def _reprs(spelling: Spelling, values: pd.Series) -> tuple[str, ...]:
    """The values as the model gets them in this spelling, written so that 7 and '7' differ."""
    if spelling is not None:
        values = spelling(values)
    elif is_labels(values):
        values = as_objects(values)
    return tuple(repr(value) for value in values.tolist())


def _outputs_by_value(mechanism: Mechanism, rows: pd.DataFrame, values: pd.Series) -> Floats:
    """Score each row with each of the values in the column that `values` is named for.

    The shape is (values, rows), with NaN for a value that the model refuses.
    """
    rows_for_each_value = np.tile(np.arange(len(rows)), len(values))
    probe = take(rows, rows_for_each_value)
    probe[values.name] = values.array.repeat(len(rows))
    try:
        return GuardedModel(mechanism).predict(probe).reshape(len(values), -1)
    except UnitdeltaError:
        if len(values) == 1 or not is_labels(values):
            return np.full((len(values), len(rows)), np.nan)
        # One unknown label fails the whole call, so halve the labels until it stands alone.
        middle = len(values) // 2
        halves = [values.iloc[:middle], values.iloc[middle:]]
        return np.vstack([_outputs_by_value(mechanism, rows, half) for half in halves])


def _settles_the_choice(likeliest: _Trial, values: pd.Series) -> bool:
    """Whether the trial of the likeliest spelling makes it needless to try the others.

    It does if the model told all the values apart. For labels it never does, since another spelling
    may do as well and give other scores, which calls for a warning.
    """
    return not is_labels(values) and likeliest.values_told_apart == len(values)


def _report_choice(
    model_name: str, values: pd.Series, best: _Trial, trials: Sequence[_Trial], notes: Notes
) -> None:
    """Warn if the trials leave the spelling open, or note it if the likeliest one lost.

    `trials` has one for each form in which the column's `values` were tried, the likeliest first.
    `best` is the one that was chosen.
    """
    likeliest = trials[0]
    rivals = [trial for trial in trials if trial.rivals(best)]
    are_dates = values.dtype.kind == "M"
    if rivals and is_labels(values):
        given, other = _first_difference(values, best.spelling, rivals[0].spelling)
        notes.warn(
            f"The spelling of {values.name} that {model_name} was trained on cannot be known: it "
            f"gets {given}, and would score {other} differently. Parquet keeps the spelling."
        )
    elif best is not likeliest and not are_dates:
        given, other = _first_difference(values, best.spelling, likeliest.spelling)
        notes.assume(
            f"{model_name} gets {values.name} spelled as it knows it, {given} and not {other}"
        )


def _first_difference(values: pd.Series, one: Spelling, other: Spelling) -> tuple[str, str]:
    """The first of the values that two spellings hand over differently, such as 7 and '007'."""
    pairs = zip(_reprs(one, values), _reprs(other, values), strict=True)
    return next((left, right) for left, right in pairs if left != right)
