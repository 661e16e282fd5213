"""Introduce a loaded model to the snapshots' columns."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from unitdelta.errors import UnitdeltaError, listing
from unitdelta.mechanisms.base import Mechanism
from unitdelta.mechanisms.loading import Loaded
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.originals import lost_spelling, restorer
from unitdelta.snapshots.source import Source


def bind(
    model: Loaded,
    columns: tuple[str, ...],
    sources: Sequence[Source],
    frames: Sequence[pd.DataFrame],
    declared: Collection[str],
    notes: Notes,
) -> Mechanism:
    dtypes = {name: dtype for frame in frames for name, dtype in frame.dtypes.items()}
    having = {name: [source for source in sources if name in source.positions] for name in columns}
    for name in (columns[place] for place in sorted(model.unlisted)):
        _check_codes(model, name, having[name], frames, notes)
    text = {*declared, *(columns[place] for place in model.text)}
    found = {name: restorer(name, dtypes[name], having[name], name in text) for name in columns}
    mechanism = model.bind(columns, {name: restore for name, restore in found.items() if restore})
    for name in columns:
        labels = isinstance(dtypes[name], pd.CategoricalDtype)
        known = mechanism.levels.get(name)
        # A model's own list of levels undoes the tidying, unless that makes two of them one.
        unsure = known is None or len(set(map(label_of, known))) < len(known)
        if labels and unsure and not model.is_expression and lost_spelling(name, having[name]):
            notes.warn(
                f"Spaces around the labels in {name} are dropped before {model.name} sees them. "
                "Check that it was not trained on them."
            )
    return mechanism


def _check_codes(
    model: Loaded,
    name: str,
    sources: Sequence[Source],
    frames: Sequence[pd.DataFrame],
    notes: Notes,
) -> None:
    """XGBoost before 3.1 knows a category only by its position among the training levels."""
    fault = f"The model {model.name} was trained on {name} as a category, but kept no levels"
    first, *others = (source.categorical.get(source.positions[name]) for source in sources)
    if first is not None and all(
        other is not None and first.categories.equals(other.categories) for other in others
    ):
        notes.warn(f"{fault}. Check that the DataFrames list them as training did.")
        return
    values = pd.concat([frame[name].drop_duplicates() for frame in frames if name in frame])
    if values.dtype.kind not in "ifb" or values.min() != 0:
        raise UnitdeltaError(
            f"{fault}.",
            "Retrain it with XGBoost 3.1 or later, or wrap it in a file.py:name that sets the "
            "training categories.",
        )
    if values.max() >= values.nunique():
        notes.warn(f"{fault}. Check that they were 0, 1, 2 and so on, without gaps.")


def check_outputs(models: Sequence[Loaded], options: Options, notes: Notes) -> None:
    outputs = [model.output for model in models if model.output]
    labels = {label_of(np.asarray(o.label).item()).lower() for o in outputs if o.label is not None}
    if len(labels - {"true", "1"}) + bool(labels & {"true", "1"}) > 1:
        notes.warn(f"The models name the explained class differently: {listing(sorted(labels))}.")
    if options.mechanism.scale == "margin":
        if len({output.link for output in outputs}) > 1:
            notes.warn("The models have different link functions, so their margins' scales differ.")
        for model in models:
            if model.output is None:
                notes.warn(
                    f"{model.name} has no link function, so --scale margin leaves it as it is."
                )
    if options.mechanism.target_class is not None and not outputs:
        raise UnitdeltaError("A function or expression has no classes.", "Drop --target-class.")
