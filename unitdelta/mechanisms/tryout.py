"""Try a model on the run's rows, where its file alone does not say what its outputs mean."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.binding import bind, columns_read
from unitdelta.mechanisms.loading import Loaded, Reads, from_estimator
from unitdelta.mechanisms.trained import Trained
from unitdelta.notes import Notes
from unitdelta.options import MechanismOptions
from unitdelta.snapshots.partitions import Partitions
from unitdelta.snapshots.survey import check_rows

_ROWS = 250  # from each snapshot


def tried_out(
    models: Sequence[Loaded],
    reads: Sequence[Reads],
    inputs: Sequence[str],
    data: Partitions,
    declared: Collection[str],
    options: MechanismOptions,
    notes: Notes,
) -> list[Loaded]:
    """The same models, each with its output chosen. A model given twice is tried only once."""
    ready: dict[int, Loaded] = {}
    for model, named in zip(models, reads, strict=True):
        if model.estimator.needs_rows and id(model) not in ready:
            _show_rows(model, columns_read(named, inputs, data.frames[-1]), data, declared)
            chosen = from_estimator(model.name, model.estimator, options, notes)
            ready[id(model)] = replace(chosen, sha256=model.sha256, code=model.code)
    return [ready.get(id(model), model) for model in models]


def _show_rows(
    model: Loaded, columns: tuple[str | None, ...], data: Partitions, declared: Collection[str]
) -> None:
    # Its warnings are dropped here, since the binding that the run uses gives them again.
    mechanism = bind(model, columns, data.sources, data.frames, declared, Notes())
    assert isinstance(mechanism, Trained)
    names = list(mechanism.inputs)
    having = [frame[names] for frame in data.frames if set(names) <= set(frame)]
    rows = pd.concat(map(_some_rows, having), ignore_index=True)
    try:
        model.estimator.learn_from(mechanism.feed(rows))
    except UnitdeltaError as error:
        raise UnitdeltaError(f"The model {model.name} cannot be used. {error}") from error


def _some_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows from all over the snapshot, and each column's first gap however many columns it has."""
    first_gaps = [column.isna().argmax() for _, column in frame.items()]
    return frame.iloc[np.union1d(check_rows(frame, _ROWS), first_gaps)]
