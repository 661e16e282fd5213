"""Which of Stata's labelled columns a run computes with, and so reads by their codes."""

from collections.abc import Iterator, Sequence

from unitdelta.mechanisms.expression import parse_expression
from unitdelta.mechanisms.expression_types import compared_with_text
from unitdelta.mechanisms.levels import are_text
from unitdelta.mechanisms.loading import Loaded, Reads
from unitdelta.options import MechanismOptions
from unitdelta.snapshots.source import Source


def inputs_as_numbers(models: Sequence[Loaded], reads: Sequence[Reads]) -> set[str]:
    """The columns that some model takes as numbers, and no expression compares with a label."""
    numbers: set[str | None] = set()
    labels: set[str | None] = set()
    for model, columns in zip(models, reads, strict=True):
        if not columns:
            continue
        if model.is_expression:
            numbers.update(columns)
            labels.update(_compared_with_labels(model, columns))
        else:
            numbers.update(model.among(columns, model.estimator.numeric))
    return {name for name in numbers - labels if name}


def _compared_with_labels(model: Loaded, columns: Sequence[str | None]) -> Iterator[str | None]:
    compared = compared_with_text(parse_expression(model.name.removeprefix("expr:")))
    for name, column in zip(model.names or (), columns, strict=True):
        if name in compared:
            yield column


def is_numeric_target(
    target: str, source: Source, models: Sequence[Loaded], options: MechanismOptions
) -> bool:
    """False if the run looks for one of the target's labels as a class."""
    if models:
        classes = [model.estimator.classes for model in models]
        return not any(own is not None and are_text(own) for own in classes)
    if options.target_class is not None:
        return options.target_class not in source.labels_of(target).values()
    return options.fit not in ("logit", "gbm")


def label_of_one(target: str, source: Source) -> str | None:
    """The label of the code 1 where the target is coded 0 and 1, whatever the alphabet says."""
    labels = source.labels_of(target)
    if 1 not in labels:
        return None
    codes = set(source.with_codes(target).column(target).drop_null().unique().to_pylist())
    return labels[1] if codes <= {0, 1} else None
