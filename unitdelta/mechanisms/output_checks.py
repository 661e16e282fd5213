"""Check that the loaded models' outputs can be compared with each other, and suit the options."""

from collections.abc import Sequence

import numpy as np

from unitdelta.errors import UnitdeltaError, listing
from unitdelta.mechanisms.base import Level
from unitdelta.mechanisms.loading import LoadedModel
from unitdelta.mechanisms.output import Output
from unitdelta.notes import Notes
from unitdelta.options import ScoreOptions
from unitdelta.snapshots.labels import label_of


def check_outputs(models: Sequence[LoadedModel], options: ScoreOptions, notes: Notes) -> None:
    """Raise or warn if the models would be compared on different classes or scales."""
    outputs = [model.output for model in models if model.output]  # a function has none
    _warn_of_different_classes(models, notes)
    # Among the models that have a link, one may give its score before it and another after it.
    are_linked = {output.linked for output in outputs if output.link != "identity"}
    if len(are_linked) > 1:
        raise UnitdeltaError("Only one of the models gives a probability.", "Use --scale margin.")
    if options.scale == "margin":
        _check_margins(models, outputs, notes)
    if options.target_class is not None and not outputs:
        raise UnitdeltaError("A function or expression has no classes.", "Drop --target-class.")


def _warn_of_different_classes(models: Sequence[LoadedModel], notes: Notes) -> None:
    """Warn unless the class that is explained has the same name in every classifier."""
    class_names = set()
    descriptions = []
    for model in models:
        if model.output is None or model.output.label is None:
            continue
        class_names.add(_comparable_name(model.output.label))
        description = f"class {label_of(model.output.label)} of {model.name}"
        if description not in descriptions:
            descriptions.append(description)
    if len(class_names) > 1:
        notes.warn(
            "The models name their classes differently, so they may be compared on opposite "
            f"classes: {listing(descriptions)}. The results use the first name for all. If "
            "those are not the same outcome, give one model as file.py:name, a function that "
            "returns the other class's probability: model.predict_proba(rows)[:, 0]."
        )


def _comparable_name(label: Level) -> str:
    """A class's name in lower case, with True the same as 1."""
    plain_value = np.asarray(label).item()
    name = label_of(plain_value).lower()
    return "1" if name == "true" else name


def _check_margins(models: Sequence[LoadedModel], outputs: Sequence[Output], notes: Notes) -> None:
    """Check that --scale margin applies to some model, and means the same for all.

    `outputs` are those of the models that come from a library. A function or expression has none.
    """
    if not outputs:
        raise UnitdeltaError(
            f"{models[0].name} has no margin that unitdelta knows.",
            "Drop --scale margin. The function or expression can return the margin itself.",
        )
    links = {output.link for output in outputs}
    if len(links) > 1:
        notes.warn("The models have different link functions, so their margins' scales differ.")
    for model in models:
        if model.output is None:
            notes.warn(f"{model.name} has no link function, so it is taken to give a margin.")
