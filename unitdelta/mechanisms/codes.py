"""Which of Stata's labelled columns a run computes with, and so reads by their codes."""

from collections.abc import Iterator, Sequence

from unitdelta.mechanisms.expression import parse_expression
from unitdelta.mechanisms.expression_types import compared_with_text
from unitdelta.mechanisms.levels import are_text
from unitdelta.mechanisms.loading import LoadedModel, ModelColumns, Reads
from unitdelta.mechanisms.output import CLASSIFYING_FITS
from unitdelta.snapshots.source import Source


def inputs_as_numbers(models: Sequence[LoadedModel], reads: Sequence[Reads]) -> set[str]:
    """The columns that some model takes as numbers, and no expression compares with a label.

    `reads` has each model's columns, or None for a model that names none and so tells us nothing.
    """
    numbers: set[str | None] = set()
    labels: set[str | None] = set()
    for model, columns in zip(models, reads, strict=True):
        if not columns:
            continue
        if model.is_expression:
            numbers.update(columns)
            labels.update(_compared_with_labels(model, columns))
        else:
            numbers.update(model.columns_at(columns, model.estimator.numeric_inputs))
    return {name for name in numbers - labels if name}


def _compared_with_labels(model: LoadedModel, columns: ModelColumns) -> Iterator[str | None]:
    """The columns that an `expr:` model compares with quoted text, or equates with a column."""
    tree = parse_expression(model.name.removeprefix("expr:"))
    compared = compared_with_text(tree)
    for name, column in zip(model.names or (), columns, strict=True):
        if name in compared:
            yield column


def is_numeric_target(
    target: str,
    source: Source,
    models: Sequence[LoadedModel],
    fit: str | None,
    target_class: str | None,
) -> bool:
    """Whether a target with Stata's value labels is read by its codes, and not by its labels.

    It is read by its labels where they name the classes: if a loaded model's classes are text, if
    `target_class` (--target-class) is one of the labels, or else if `fit` (--fit) can fit a
    classifier.
    """
    if models:
        class_lists = [model.estimator.classes for model in models]
        return not any(classes is not None and are_text(classes) for classes in class_lists)
    if target_class is not None:
        return target_class not in source.labels_of(target).values()
    return fit not in CLASSIFYING_FITS


def label_of_one(target: str, source: Source) -> str | None:
    """Stata's value label for the code 1, if the target holds only the codes 0 and 1. Else None.

    That is the class to explain by default, even where its label comes first in the alphabet.
    """
    labels = source.labels_of(target)
    if 1 not in labels:
        return None
    coded = source.with_codes(target).column(target)
    codes = set(coded.drop_null().unique().to_pylist())
    return labels[1] if codes <= {0, 1} else None
