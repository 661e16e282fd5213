"""The target: the observed output, put on the models' scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.mechanisms.base import Level, is_labels
from unitdelta.mechanisms.codes import label_of_one
from unitdelta.mechanisms.fitting.design import Column, Levels, Numeric
from unitdelta.mechanisms.fitting.formula import Formula
from unitdelta.mechanisms.levels import UNSEEN, level_codes
from unitdelta.mechanisms.loading import LoadedModel
from unitdelta.mechanisms.output import CLASSIFYING_FITS, choose_class
from unitdelta.mechanisms.roles import Roles
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.names import find
from unitdelta.snapshots.partitions import Partitions


@dataclass(frozen=True)
class Target:
    """The column or formula term that holds the observed output."""

    name: str
    factor: Numeric  # computes it from a snapshot's rows
    label: Level = None  # the class whose probability is explained, if it is one
    classes: tuple[Level, ...] = ()  # all those that a loaded model knows

    @property
    def subject(self) -> str:
        """The words for what is observed, such as "price" or "churn = yes"."""
        return self.name if self.label is None else f"{self.name} = {label_of(self.label)}"

    def values(self, frame: pd.DataFrame) -> Floats:
        """The observed output of each row, or NaN. For a class, it is 1 or 0."""
        # A factor gives (columns, rows), and a target's has just one column.
        if self.label is None:
            return _without_infinities(self.factor.values(frame)[0])
        if isinstance(self.factor, Column):
            classes = frame[self.name]
        else:
            classes = pd.Series(self.factor.values(frame)[0])
        # The class has the code 0 and any other -1, so adding 1 gives 1 and 0. NaN stays NaN.
        return 1 + level_codes(classes, [self.label])

    def outcomes(self, frame: pd.DataFrame) -> Floats:
        """The values to judge a model by. One of no known class, such as "pending", is NaN."""
        values = self.values(frame)
        if not self.classes:
            return values
        return np.where(self.is_unknown(frame), np.nan, values)

    def is_unknown(self, frame: pd.DataFrame) -> Bools:
        """Which rows have a label that is none of the loaded model's `classes`."""
        return level_codes(frame[self.name], self.classes) == UNSEEN


def _without_infinities(values: Floats) -> Floats:
    """The values with NaN for an infinity. They are copied only if they have one."""
    is_infinite = np.isinf(values)
    if not is_infinite.any():
        return values
    return np.where(is_infinite, np.nan, values)


def choose_target(
    roles: Roles, data: Partitions, fit: str | None, target_class: str | None
) -> Target | None:
    """Settle how the target column becomes a number: as it is, by a formula, or as one class.

    `fit` and `target_class` are the options of those names. None if the run has no target.
    """
    column = roles.target
    if column is None:
        return None
    if fit in CLASSIFYING_FITS and target_class is None:
        target_class = label_of_one(column, data.sources[0])
    factor = _target_factor(column, roles, data.frames)
    is_plain_column = isinstance(factor, Column)
    name = column if is_plain_column else factor.labels[0]

    if roles.loaded:
        label = _class_of_models(roles.loaded)
    else:
        weighted = bool(roles.request.weight)
        classes = _classes_to_fit(name, factor, data.frames, fit, target_class, weighted=weighted)
        label = _class_to_fit(name, classes, target_class)

    if is_plain_column and label is None:
        _require_numbers(name, data.frames[0][name], is_fitted=not roles.loaded)
    elif is_plain_column and roles.loaded:
        _require_class(name, data.frames, label)
        return Target(name, factor, label, _classes_known_to(roles.loaded))
    return Target(name, factor, label)


def _target_factor(column: str, roles: Roles, frames: Sequence[pd.DataFrame]) -> Numeric:
    """The target column, or the function of it that --formula or the loaded models predict."""
    response = _transformed_response(roles.loaded)
    if response is None:
        return _left_hand_side(roles.formula, roles.spelling, column, frames)
    # A model of log(y) is compared with the logarithm of the target y.
    formula = Formula.parse(f"{response} ~ 1")
    spelling = {name: column for name in formula.target_names if find(name, [column])}
    reads_only_the_target = len(spelling) == len(formula.target_names)
    if not reads_only_the_target:
        return Column(column)
    return _left_hand_side(formula, spelling, column, frames)


def _transformed_response(models: Sequence[LoadedModel]) -> str | None:
    """The left-hand side of the models' own formulas, if all share one that calls a function."""
    responses = {(model.estimator.response or "").strip() for model in models}
    if len(responses) != 1:
        return None
    (response,) = responses
    return response if "(" in response else None


def _left_hand_side(
    formula: Formula | None,
    spelling: Mapping[str, str],
    column: str,
    frames: Sequence[pd.DataFrame],
) -> Numeric:
    """What stands on the left of the formula, or else the target `column` itself.

    `spelling` maps the names in the formula to the snapshots' columns.
    """
    if formula is None or formula.target is None:
        return Column(column)
    factor = formula.factor(formula.target, spelling, frames)
    if isinstance(factor, Levels):  # a target of classes stays one column, and gets no dummies
        return Column(factor.name)
    if len(factor.labels) > 1:
        raise UnitdeltaError("The left-hand side of --formula is more than one column.")
    return factor


def _class_of_models(models: Sequence[LoadedModel]) -> Level | None:
    """The class that is explained, as the first model from a library names it."""
    for model in models:
        if model.output is not None:
            return model.output.label
    return None


def _classes_known_to(models: Sequence[LoadedModel]) -> tuple[Level, ...]:
    """Every class of any of the models."""
    classes: list[Level] = []
    for model in models:
        if model.output is not None:
            classes.extend(model.estimator.classes_of(model.output.output_position) or ())
    return tuple(dict.fromkeys(classes))


def _classes_to_fit(
    name: str,
    factor: Numeric,
    frames: Sequence[pd.DataFrame],
    fit: str | None,
    target_class: str | None,
    *,
    weighted: bool,
) -> list[Level] | None:
    """The target's classes, or None if the fit takes the target as a number.

    `factor` computes the target `name` from a snapshot. `fit` and `target_class` are the options of
    those names, and `weighted` says that the run has a --weight.
    """
    if fit not in CLASSIFYING_FITS:
        return None
    if isinstance(factor, Column) and is_labels(frames[0][name]):
        return frames[0][name].cat.categories.tolist()
    per_snapshot = [factor.values(frame)[0] for frame in frames]
    distinct = np.unique(np.concatenate(per_snapshot))
    numbers = distinct[~np.isnan(distinct)].tolist()
    if set(numbers) <= {0, 1}:
        return [0, 1]
    if target_class is not None:
        return numbers
    # Boosted trees regress on any other numbers. A logit can do so only on rates from 0 to 1,
    # whose weights then count the trials behind each rate.
    are_rates = weighted and numbers[0] >= 0 and numbers[-1] <= 1
    if fit == "gbm" or are_rates:
        return None
    return numbers


def _class_to_fit(
    name: str, classes: Sequence[Level] | None, target_class: str | None
) -> Level | None:
    """The one of the target's classes whose probability is fitted. None if it has no classes."""
    if classes is not None and len(classes) > 2 and target_class is None:
        raise UnitdeltaError(
            f"The target {name} has {len(classes)} classes.",
            f"Choose with --target-class: {listing(map(label_of, classes), 12)}.",
        )
    model_name = f"of {name}"  # so that an error reads "The model of churn has no class 3."
    position = choose_class(model_name, classes, target_class)
    if classes is None or position is None:
        return None
    return classes[position]


def _require_numbers(name: str, column: pd.Series, *, is_fitted: bool) -> None:
    """Raise if a target that is taken as a number holds labels or dates."""
    if not is_labels(column) and column.dtype.kind != "M":
        return
    values = column.dropna().unique()
    fix = "Name the output with --target or, for classes, use --fit logit or --fit gbm."
    if not is_fitted:
        fix = f"The model names no classes. To judge it by one, {_flag_advice(name)}."
    raise UnitdeltaError(f"The target {name} is not numeric: it holds {listing(values, 3)}.", fix)


def _flag_advice(name: str) -> str:
    """How to turn a column of labels into a target of 1 and 0, as the end of a sentence."""
    return f"make a flag with --define \"flag={name}=='LABEL'\" --target flag"


def _require_class(name: str, frames: Sequence[pd.DataFrame], label: Level) -> None:
    """Raise if the target has several values, and the models' class is none of them.

    A target that spells its classes another way would read as never being the class.
    """
    per_snapshot = [frame[name].drop_duplicates() for frame in frames]
    values = pd.Series(pd.concat(per_snapshot).dropna().unique())
    is_the_class = level_codes(values, [label]) == 0
    if len(values) > 1 and not is_the_class.any():
        raise UnitdeltaError(
            f"The target {name} holds {listing(values, 4)}, "
            f"but never the model's class {label_of(label)}.",
            f"Spell the classes as the model does, or {_flag_advice(name)}.",
        )
