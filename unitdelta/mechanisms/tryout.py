"""Try a model on the run's rows, where its file alone does not say what its outputs mean."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.binding import bind, columns_read
from unitdelta.mechanisms.loading import LoadedModel, ModelColumns, Reads, from_estimator
from unitdelta.mechanisms.trained import Trained
from unitdelta.notes import Notes
from unitdelta.options import ScoreOptions
from unitdelta.snapshots.partitions import Partitions
from unitdelta.snapshots.survey import rows_to_check

_ROWS_PER_SNAPSHOT = 250


def tried_out(
    models: Sequence[LoadedModel],
    reads: Sequence[Reads],
    inputs: Sequence[str],
    data: Partitions,
    declared: Collection[str],
    options: ScoreOptions,
    notes: Notes,
) -> list[LoadedModel]:
    """The same models, each with its output chosen. A model given twice is tried only once.

    `reads` has each model's columns, and one that names none is tried on `inputs`. `declared` are
    the columns that the user said are labels.
    """
    ready: dict[int, LoadedModel] = {}  # by the id of the model as it was given
    for model, named_columns in zip(models, reads, strict=True):
        if model.estimator.needs_rows and id(model) not in ready:
            columns = columns_read(named_columns, inputs, data.frames[-1])
            _show_rows(model, columns, data, declared)
            chosen = from_estimator(model.name, model.estimator, options, notes)
            ready[id(model)] = replace(chosen, sha256=model.sha256, code=model.code)
    return [ready.get(id(model), model) for model in models]


def _show_rows(
    model: LoadedModel, columns: ModelColumns, data: Partitions, declared: Collection[str]
) -> None:
    """Let the model's estimator learn what its outputs are, from rows of every snapshot."""
    # Its warnings are dropped here, since the binding that the run uses gives them again.
    mechanism = bind(model, columns, data, declared, Notes())
    assert isinstance(mechanism, Trained)
    names = list(mechanism.inputs)
    frames = [frame[names] for frame in data.frames if set(names) <= set(frame)]
    rows = pd.concat(map(_trial_rows, frames), ignore_index=True)
    try:
        model.estimator.learn_from(mechanism.feed(rows))
    except UnitdeltaError as error:
        raise UnitdeltaError(f"The model {model.name} cannot be used. {error}") from error


def _trial_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows from all over the snapshot, and for each column the first row in which it is missing."""
    spread_rows = rows_to_check(frame, _ROWS_PER_SNAPSHOT)
    # For a column with no gap, argmax gives row 0, which is then tried as well.
    first_gaps = [column.isna().argmax() for _, column in frame.items()]
    return frame.iloc[np.union1d(spread_rows, first_gaps)]
