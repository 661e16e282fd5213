"""Find out by trial whether a model that does not name its inputs reads them by position."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Mechanism, is_labels
from unitdelta.mechanisms.guard import GuardedModel
from unitdelta.snapshots.pairing import take


def depends_on_order(bind: Callable[[tuple[str, ...]], Mechanism], sample: pd.DataFrame) -> bool:
    """Whether the order of the columns matters to the model, which `bind` gives for any order.

    True unless a trial shows otherwise, since a trial that fails proves nothing.
    """
    usual_order = tuple(sample.columns)
    next_column = _rotation(sample)
    other_order = tuple(next_column[name] for name in usual_order)
    if other_order == usual_order:  # no two columns are of one type, so none could be mixed up
        return False
    usual = _outputs_by_row(bind(usual_order), sample)
    if not np.isfinite(usual).any():
        return True
    reordered = _outputs_by_row(bind(other_order), sample)
    if np.isfinite(reordered).any():
        return not _are_alike(usual, reordered)
    # It refused every row in the other order. Either it checks the columns' names, or it reads by
    # position and met values that it cannot take. To tell which, give it the other order of names
    # over the usual order of values. Only a model that reads by position then scores as usual.
    renamed = _outputs_by_row(bind(other_order), sample.rename(columns=next_column))
    return _are_alike(usual, renamed)


def _rotation(sample: pd.DataFrame) -> dict[str, str]:
    """Map each column to the next of its own type, and the last of them to the first."""
    # Labels rotate among themselves, since a label in a number's place would only fail.
    labels = [name for name in sample.columns if is_labels(sample[name])]
    numbers = [name for name in sample.columns if not is_labels(sample[name])]
    next_column: dict[str, str] = {}
    for names in (numbers, labels):
        rotated = names[1:] + names[:1]
        next_column.update(zip(names, rotated, strict=True))
    return next_column


def _outputs_by_row(mechanism: Mechanism, rows: pd.DataFrame) -> Floats:
    """Each row's output, with NaN for a row that the model refuses."""
    try:
        return GuardedModel(mechanism).predict(rows)
    except UnitdeltaError:
        if len(rows) == 1:
            return np.array([np.nan])
        # One bad row fails the whole call, so score each row alone.
        single_rows = (take(rows, np.array([row])) for row in range(len(rows)))
        return np.concatenate([_outputs_by_row(mechanism, row) for row in single_rows])


def _are_alike(outputs: Floats, others: Floats) -> bool:
    return np.allclose(outputs, others, rtol=1e-5, atol=1e-9, equal_nan=True)
