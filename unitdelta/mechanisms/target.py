"""The observed output, on the models' scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.mechanisms.base import is_labels
from unitdelta.mechanisms.fitting.design import Column, Levels, Numeric
from unitdelta.mechanisms.fitting.formula import Formula
from unitdelta.mechanisms.levels import level_codes
from unitdelta.mechanisms.output import choose_class
from unitdelta.mechanisms.roles import Roles
from unitdelta.options import MechanismOptions
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.names import find


@dataclass(frozen=True)
class Target:
    """The column or formula term that holds the observed output."""

    name: str
    factor: Numeric
    label: Any = None  # the class whose probability is explained, if it is one

    def values(self, frame: pd.DataFrame) -> Floats:
        if self.label is None:
            values = self.factor.values(frame)[0]
            return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values
        plain = isinstance(self.factor, Column)
        column = frame[self.name] if plain else pd.Series(self.factor.values(frame)[0])
        return 1 + level_codes(column, [self.label])


def choose_target(
    roles: Roles, frames: Sequence[pd.DataFrame], options: MechanismOptions
) -> Target | None:
    if roles.target is None:
        return None
    name, factor = roles.target, _factor(roles, frames)
    if not isinstance(factor, Column):
        name = factor.labels[0]
    if roles.loaded:
        outputs = [model.output for model in roles.loaded if model.output]
        label = outputs[0].label if outputs else None
        if label is not None and isinstance(factor, Column):
            _check_classes(name, frames, label)
    else:
        label = _fitted_class(name, factor, frames, options, bool(roles.request.weight))
    column = frames[0][roles.target]
    if (
        label is None
        and isinstance(factor, Column)
        and (is_labels(column) or column.dtype.kind == "M")
    ):
        raise UnitdeltaError(
            f"The target {name} is not numeric: it holds {listing(column.dropna().unique(), 3)}.",
            "Name the output with --target or, for classes, use --fit logit or --fit gbm.",
        )
    return Target(name, factor, label)


def _factor(roles: Roles, frames: Sequence[pd.DataFrame]) -> Numeric:
    assert roles.target is not None
    formula, spelling = roles.formula, roles.spelling
    responses = {(model.estimator.response or "").strip() for model in roles.loaded}
    if len(responses) == 1 and (response := responses.pop()) and "(" in response:
        # A model of log(y) is compared with the logarithm of the target y.
        formula = Formula.parse(f"{response} ~ 1")
        spelling = {
            name: roles.target for name in formula.target_names if find(name, [roles.target])
        }
        formula = formula if len(spelling) == len(formula.target_names) else None
    if formula is None or formula.target is None:
        return Column(roles.target)
    factor = formula.factor(formula.target, spelling, frames)
    if isinstance(factor, Levels):
        return Column(factor.name)
    if len(factor.labels) > 1:
        raise UnitdeltaError("The left-hand side of --formula is more than one column.")
    return factor


def _fitted_class(
    name: str,
    factor: Numeric,
    frames: Sequence[pd.DataFrame],
    options: MechanismOptions,
    weighted: bool,
) -> Any:
    """The class that a logit, or a gbm on labels or flags, is fitted to."""
    classes = None
    if options.fit in ("logit", "gbm"):
        if isinstance(factor, Column) and is_labels(frames[0][name]):
            classes = frames[0][name].cat.categories.tolist()
        else:
            values = np.unique(np.concatenate([factor.values(frame)[0] for frame in frames]))
            classes = values[~np.isnan(values)].tolist()
            if set(classes) <= {0, 1}:
                classes = [0, 1]
            elif options.target_class is None:
                rates = weighted and classes[0] >= 0 and classes[-1] <= 1  # of so many trials
                classes = None if options.fit == "gbm" or rates else classes
    column = choose_class(f"of {name}", classes, options.target_class)
    return None if classes is None or column is None else classes[column]


def _check_classes(name: str, frames: Sequence[pd.DataFrame], label: Any) -> None:
    """A target that spells its classes another way would read as never being the class."""
    values = pd.Series(
        pd.concat([frame[name].drop_duplicates() for frame in frames]).dropna().unique()
    )
    if len(values) > 1 and not (level_codes(values, [label]) == 0).any():
        raise UnitdeltaError(
            f"The target {name} holds {listing(values, 4)}, "
            f"but never the model's class {label_of(label)}.",
            "Spell the classes as the model does, or drop --target.",
        )
