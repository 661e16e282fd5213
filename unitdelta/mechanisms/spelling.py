"""Ask a model which spelling of a column it knows, where a file leaves that open."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Mechanism, is_labels
from unitdelta.mechanisms.guard import GuardedModel
from unitdelta.notes import Notes
from unitdelta.snapshots.originals import FEW_VALUES, Restorer, as_objects
from unitdelta.snapshots.pairing import take

Chosen = dict[str, Restorer | None]

_ROWS = 12  # in which a column's values are tried; its effect may be nil in some


def choose_spellings(
    bind: Callable[[Chosen], Mechanism],
    forms: dict[str, list[Restorer | None]],
    sample: pd.DataFrame,
    notes: Notes,
) -> Chosen:
    """A model tells the values apart in the spelling that it knows, and lumps them in others."""
    chosen = {name: own[0] for name, own in forms.items()}
    complete = sample.dropna() if len(sample.dropna()) else sample
    rows = take(complete, np.unique(np.linspace(0, len(complete) - 1, _ROWS).astype(int)))
    known = bind(chosen).levels
    # Dates go first, since in the wrong form they make every call fail.
    for name in sorted(forms, key=lambda name: sample[name].dtype.kind != "M"):
        values = sample[name].dropna().drop_duplicates().head(FEW_VALUES).reset_index(drop=True)
        texts = [tuple(map(repr, _as_given(form, values))) for form in forms[name]]
        options = [form for n, form in enumerate(forms[name]) if texts[n] not in texts[:n]]
        if name in known or len(options) < 2:
            continue
        outputs = [_outputs(bind(chosen | {name: options[0]}), rows, values)]
        if not is_labels(values) and _told_apart(outputs[0]) == len(values):
            continue
        outputs += [_outputs(bind(chosen | {name: form}), rows, values) for form in options[1:]]
        counts = list(map(_told_apart, outputs))
        best = int(np.argmax(counts))
        chosen[name], model = options[best], bind(chosen).name
        given = _as_given(options[best], values)
        rivals = [
            n
            for n, count in enumerate(counts)
            if count == counts[best] and not np.allclose(outputs[n], outputs[best], equal_nan=True)
        ]
        if rivals and is_labels(values):
            mine, other = _first_difference(given, _as_given(options[rivals[0]], values))
            notes.warn(
                f"The spelling of {name} that {model} was trained on cannot be known: it gets "
                f"{mine}, and would score {other} differently. Parquet keeps the spelling."
            )
        elif best and values.dtype.kind != "M":
            mine, other = _first_difference(given, _as_given(options[0], values))
            notes.assume(f"{model} gets {name} spelled as it knows it, {mine} and not {other}")
    return chosen


def _as_given(form: Restorer | None, values: pd.Series) -> list[object]:
    return (form(values) if form else as_objects(values) if is_labels(values) else values).tolist()


def _first_difference(mine: Sequence[object], other: Sequence[object]) -> tuple[str, str]:
    pairs = zip(map(repr, mine), map(repr, other), strict=True)
    return next(pair for pair in pairs if pair[0] != pair[1])


def _outputs(mechanism: Mechanism, rows: pd.DataFrame, values: pd.Series) -> Floats:
    """(values, rows), with NaN for a value that the model refuses."""
    probe = take(rows, np.tile(np.arange(len(rows)), len(values)))
    probe[values.name] = values.array.repeat(len(rows))
    try:
        return GuardedModel(mechanism).predict(probe).reshape(len(values), -1)
    except UnitdeltaError:
        if len(values) == 1 or not is_labels(values):
            return np.full((len(values), len(rows)), np.nan)
        halves = values[: len(values) // 2], values[len(values) // 2 :]
        return np.vstack([_outputs(mechanism, rows, half) for half in halves])


def _told_apart(outputs: Floats) -> int:
    scored = outputs[np.isfinite(outputs).any(axis=1)]
    return len(np.unique(np.nan_to_num(scored).astype(np.float32), axis=0))


def depends_on_order(bind: Callable[[tuple[str, ...]], Mechanism], sample: pd.DataFrame) -> bool:
    """Whether a model that does not name its inputs reads them by position.

    True unless a trial shows otherwise, since a trial that fails proves nothing.
    """
    names = tuple(sample.columns)
    swapped: dict[str, str] = {}
    for labels in (False, True):  # a label in a number's place would only fail
        alike = [name for name in names if is_labels(sample[name]) == labels]
        swapped |= dict(zip(alike, alike[1:] + alike[:1], strict=True))
    other_order = tuple(swapped[name] for name in names)
    if other_order == names:
        return False
    usual = _row_by_row(bind(names), sample)
    if not np.isfinite(usual).any():
        return True
    reordered = _row_by_row(bind(other_order), sample)
    if np.isfinite(reordered).any():
        return not _alike(usual, reordered)
    # It checks the names, or it met values that it cannot take. Only names change in this trial.
    renamed = _row_by_row(bind(other_order), sample.rename(columns=swapped))
    return _alike(usual, renamed)


def _alike(outputs: Floats, others: Floats) -> bool:
    return np.allclose(outputs, others, rtol=1e-5, atol=1e-9, equal_nan=True)


def _row_by_row(mechanism: Mechanism, rows: pd.DataFrame) -> Floats:
    """Each row's output, with NaN for a row that the model refuses."""
    try:
        return GuardedModel(mechanism).predict(rows)
    except UnitdeltaError:
        if len(rows) == 1:
            return np.array([np.nan])
        singles = (take(rows, np.array([row])) for row in range(len(rows)))
        return np.concatenate([_row_by_row(mechanism, single) for single in singles])
