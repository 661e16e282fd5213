"""Introduce a loaded model to the snapshots' columns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.errors import UnitdeltaError, listing
from unitdelta.mechanisms.base import Mechanism, is_labels
from unitdelta.mechanisms.expression import Expression
from unitdelta.mechanisms.expression_types import ranked_against_text
from unitdelta.mechanisms.loading import Loaded, Reads
from unitdelta.mechanisms.offset import Offsets, Shifted
from unitdelta.mechanisms.placing import place_lists
from unitdelta.mechanisms.spelling import Chosen, choose_spellings, depends_on_order
from unitdelta.mechanisms.trained import Trained
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.originals import lost_spelling, restorers
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.value_labels import refuse_alphabetical_order

_USUAL_MARKERS = frozenset([-99, -999, -9999, -99999, -999999])


def columns_read(
    named: Reads, inputs: Sequence[str], frame: pd.DataFrame
) -> tuple[str | None, ...]:
    """The columns that a model names or, if it names none, all inputs that the snapshot has."""
    return tuple(name for name in inputs if name in frame) if named is None else named


def bind(
    model: Loaded,
    columns: tuple[str | None, ...],
    sources: Sequence[Source],
    frames: Sequence[pd.DataFrame],
    declared: Collection[str],
    notes: Notes,
    order_guessed: bool = False,
) -> Mechanism:
    estimator, names = model.estimator, list(filter(None, columns))
    having = {name: [s for s in sources if name in s.positions] for name in names}
    settled = {name: [frame[name] for frame in frames if name in frame] for name in names}
    if model.is_expression:
        expression = model.bind(columns, {})
        assert isinstance(expression, Expression)
        expression.check(frames)
        ranked = [expression.columns[name] for name in ranked_against_text(expression.tree)]
        refuse_alphabetical_order(sources, ranked)
        return expression
    if estimator.lost_missing_marker:
        _warn_of_markers(model, settled, notes)
    for name in model.among(columns, estimator.unlisted):
        _check_codes(model, name, having[name], frames, notes)
    extra = {}
    if estimator.level_lists:
        places = [slot.place for slot in estimator.slots]
        distinct = {p: _distinct(settled[model.among(columns, [p])[0]]) for p in places}
        extra["placed"] = place_lists(estimator.level_lists, estimator.slots, distinct)

    def bound(chosen: Chosen, order: tuple[str | None, ...] = columns) -> Mechanism:
        return model.bind(order, {name: form for name, form in chosen.items() if form}, **extra)

    text = {*declared, *model.among(columns, estimator.text)}
    # A library's model that takes numbers has no use for their spelling.
    by_hand = model.output is None or estimator.runs_users_code
    forms = {
        name: restorers(name, settled[name], having[name], name in text, by_hand) for name in names
    }
    sample = _sample(settled)
    chosen = choose_spellings(bound, forms, sample, notes)
    if order_guessed and depends_on_order(lambda order: bound(chosen, order), sample):
        notes.warn(
            f"The model {model.name} reads its inputs by position, and gets them in the file's "
            f"order: {listing(names, 12)}. Repeat --input in the order used for training."
        )
    mechanism = bound(chosen)
    for name in names:
        known = mechanism.levels.get(name)
        # A model's own list of levels undoes the tidying, unless that makes two of them one.
        unsure = known is None or len(set(map(label_of, known))) < len(known)
        if is_labels(sample[name]) and unsure and lost_spelling(name, having[name]):
            notes.warn(
                f"Spaces around the labels in {name} are dropped before {model.name} sees them. "
                "Check that it was not trained on them."
            )
        zones = {getattr(s.type_of(name), "tz", None) for s in having[name] if s.stores_type(name)}
        if len(zones) > 1 and sample[name].dtype.kind == "M":
            notes.warn(
                f"The snapshots store {name} in different time zones, and {model.name} gets all "
                "of its times in the first one's."
            )
    return mechanism


def _warn_of_markers(
    model: Loaded, settled: Mapping[str, Sequence[pd.Series]], notes: Notes
) -> None:
    """A column whose lowest value is such as -999 suggests that the model was told to skip it."""
    for name, columns in settled.items():
        lowest = [column.min() for column in columns if column.dtype.kind in "if"]
        if markers := _USUAL_MARKERS.intersection(lowest):
            notes.warn(
                f"The model {model.name} takes {min(markers):g} in {name} as a number. If it was "
                "trained with that as its missing= marker, which its file does not keep, leave "
                "those cells blank or give the model as a pickle."
            )


def _distinct(columns: Sequence[pd.Series]) -> pd.Series:
    heads = (c.drop_duplicates() if is_labels(c) else c.head(100_000) for c in columns)
    return pd.concat(heads).drop_duplicates().head(1000)


def _sample(settled: Mapping[str, Sequence[pd.Series]]) -> pd.DataFrame:
    """Made-up rows in which each column shows its distinct values."""

    def shown(columns: Sequence[pd.Series]) -> Any:
        if is_labels(columns[0]):
            values: Any = pd.Categorical(columns[0].cat.categories, dtype=columns[0].dtype)
        else:
            values = pd.unique(np.concatenate([column.to_numpy()[:2000] for column in columns]))
        return values[np.arange(64) % len(values)]

    return pd.DataFrame({name: shown(columns) for name, columns in settled.items()})


def with_offsets(
    model: Loaded, offsets: Offsets, bind: Callable[[Loaded], Mechanism], notes: Notes
) -> Mechanism:
    estimator, output = model.estimator, model.output
    if not offsets.columns:
        if kind := estimator.fitted_with:
            notes.warn(
                f"The model {model.name} was fitted with an {kind}, and its predictions are made "
                f"without one. Name that column with --{kind}."
            )
        return bind(model)
    if (
        output is None
        or output.link in (None, "softmax")
        or not (output.margin or estimator.inverse)
    ):
        raise UnitdeltaError(
            f"The model {model.name} has no single margin to add an offset or exposure to.",
            "Drop that option, and give a function that applies the column itself.",
        )
    if offsets.logged and output.link != "log":
        raise UnitdeltaError(
            f"--exposure needs a log link, which the model {model.name} does not have.",
            "Use --offset.",
        )
    opposite = output.column == 0
    margin = replace(output, margin=True, offset=True, column=1 if opposite else output.column)
    inner = bind(replace(model, bind=partial(Trained, model.name, estimator, margin)))
    return Shifted(
        inner, offsets, estimator.inverse if output.linked else None, output.link or "", opposite
    )


def _check_codes(
    model: Loaded,
    name: str,
    sources: Sequence[Source],
    frames: Sequence[pd.DataFrame],
    notes: Notes,
) -> None:
    """XGBoost before 3.1 knows a category only by its position among the training levels."""
    fault = f"The model {model.name} was trained on {name} as a category, but kept no levels"
    first, *others = (source.dtype_in_pandas(name) for source in sources)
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
        explained = dict.fromkeys(
            f"class {label_of(model.output.label)} of {model.name}"
            for model in models
            if model.output and model.output.label is not None
        )
        notes.warn(
            f"The models name their classes differently, so they may be compared on opposite "
            f"classes: {listing(list(explained))}. The results use the first name for all. If "
            "those are not the same outcome, give one model as file.py:name, a function that "
            "returns the other class's probability: model.predict_proba(rows)[:, 0]."
        )
    if len({output.linked for output in outputs if output.link != "identity"}) > 1:
        raise UnitdeltaError("Only one of the models gives a probability.", "Use --scale margin.")
    if options.mechanism.scale == "margin":
        if not outputs:
            raise UnitdeltaError(
                f"{models[0].name} has no margin that unitdelta knows.",
                "Drop --scale margin. The function or expression can return the margin itself.",
            )
        if len({output.link for output in outputs}) > 1:
            notes.warn("The models have different link functions, so their margins' scales differ.")
        for model in models:
            if model.output is None:
                notes.warn(f"{model.name} has no link function, so it is taken to give a margin.")
    if options.mechanism.target_class is not None and not outputs:
        raise UnitdeltaError("A function or expression has no classes.", "Drop --target-class.")
