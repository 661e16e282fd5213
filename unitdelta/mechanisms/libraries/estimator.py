"""What an adapter says about its library's model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.levels import are_text
from unitdelta.mechanisms.libraries.anatomy import Anatomy, Linear, Reading, Trees
from unitdelta.mechanisms.output import Output, choose_class, position_of, score_choices
from unitdelta.mechanisms.placing import Slot
from unitdelta.options import MechanismOptions
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.labels import label_of
from unitdelta.solvers.heads import (
    INVERSE_LINKS,
    OPPOSITE,
    Curve,
    Softmax,
)

UNCHECKED_CODES = (
    "holds an XGBoost model that kept no levels of its categories, only their codes. Check that "
    "the steps before it set the very categories of training."
)
SINGLE_PRECISION = 2e-5  # of a long float32 sum, relative to the largest output


class Estimator:
    """Inputs go by position. `X` is a DataFrame, or whatever an earlier pipeline step returned."""

    names: tuple[str, ...] | None = None  # None if it was fitted on a bare array
    logged_names: tuple[str, ...] | None = None  # that array's columns, if a signature has them
    width: int | None = None
    classes: Sequence[Any] | None = None
    link: str | None = "identity"  # None if there is no margin to read
    levels: Mapping[int, tuple[Any, ...]] = {}  # the training levels, where they are known
    missing_as: Mapping[int, Any] = {}  # what stood for missing in training, if not NaN
    categories: frozenset[int] = frozenset()  # inputs that were pandas Categoricals in training
    unlisted: frozenset[int] = frozenset()  # the same, where it has kept only their codes
    level_lists: Sequence[tuple[Any, ...]] = ()  # levels that it kept without their columns
    slots: Sequence[Slot] = ()  # the inputs that could have been those columns
    defaults: Mapping[int, float] = {}  # inputs that the files need not have
    outputs: Sequence[str] = ()  # their names, if it is known to have several
    methods: Sequence[str] = ()  # other scores that it gives
    gives_labels = False  # its usual prediction is no score
    gives_margin = False  # its usual prediction comes before the link
    fitted_with: str | None = None  # "offset" or "exposure"
    cautions: Sequence[str] = ()  # warnings, worded to follow its name
    choices: Sequence[str] = ()  # defaults that were applied, worded likewise
    codes_levels = False  # it takes a Categorical with any levels, and recodes that itself
    one_margin = True  # if it has two classes, they share a margin
    may_edit_input = False
    runs_users_code = False
    lost_missing_marker = False  # it may have had a number for missing, which its file dropped
    knows_all_its_text = False  # every input but those in `text` was a number
    needs_rows = False  # its output can be chosen only after `learn_from`
    response: str | None = None  # the left-hand side of its formula, if it has one

    @property
    def reads(self) -> Sequence[int]:
        return range(self.width or 0)

    @property
    def text(self) -> frozenset[int]:
        return frozenset(place for place, levels in self.levels.items() if are_text(levels))

    @property
    def numeric(self) -> frozenset[int]:
        """The inputs that it is known to have been given as numbers."""
        places = self.reads if self.knows_all_its_text else self.levels
        return frozenset(places) - self.text - self.unlisted

    @property
    def inverse(self) -> Curve | None:
        """From the margin to the prediction, where the margin is one number."""
        return INVERSE_LINKS.get(self.link or "")

    def learn_from(self, X: pd.DataFrame) -> None:
        """Settles what only a trial on some of the run's rows can show."""

    def choose(self, name: str, options: MechanismOptions) -> Output:
        score, wanted = options.score, options.target_class
        margin = options.scale == "margin" or self.gives_margin
        if self.classes is not None and score in ("predict_proba", "decision_function"):
            margin, score = margin or score == "decision_function", None
        if score in self.methods and not margin:
            return Output(method=score, title=f"the {score}", link=None)
        if margin and self.link is None:
            raise UnitdeltaError(
                f"The model {name} has no margin that unitdelta knows.",
                "Drop --scale margin, or give a function that returns the margin.",
            )
        outputs, part = self.several(margin), None
        if outputs and score is None and wanted in outputs:
            score, wanted = wanted, None
        if score is None and (outputs or self.gives_labels):
            fault = "has several outputs" if outputs else "predicts a label, which is no score"
            choices = [*outputs, *self.methods]
            fix = score_choices(choices) if choices else "Give a function that returns a score."
            raise UnitdeltaError(f"The model {name} {fault}.", fix)
        if score is not None:
            if outputs or self.gives_labels:
                part = position_of(score, outputs, self.methods)
            elif self.classes is not None and wanted is None:
                labels = list(map(label_of, self.classes))
                wanted = labels[position_of(score, labels, self.methods)]
            elif self.classes is None and score.isdecimal():
                part = int(score)  # many models show how many outputs they have only when called
            elif score != "predict" or self.classes is not None:
                position_of(score, (), self.methods)
        classes = self.classes_of(part, margin)
        column = choose_class(name, classes, wanted)
        label = None if classes is None or column is None else classes[column]
        title = None if part is None else f"output {outputs[part] if outputs else part}"
        return Output(column, label, margin, self.link, part, None, title)

    def several(self, margin: bool) -> Sequence[str]:
        return self.outputs

    def classes_of(self, part: int | None, margin: bool) -> Sequence[Any] | None:
        return self.classes

    def predict(self, X: Any, output: Output) -> Any:
        raise NotImplementedError

    def anatomy(self, output: Output) -> Anatomy:
        """Raises Opaque."""
        if not output.linked or self.link is None:  # a forest adds up on the scale of its output
            return Anatomy([self.reading(output)])
        classes = len(self.classes or ())
        if self.link == "softmax" and output.column is not None:
            each = (replace(output, column=column, margin=True) for column in range(classes))
            readings = [replace(self.reading(own), margin=n) for n, own in enumerate(each)]
            return Anatomy(readings, Softmax(output.column), "softmax")
        opposite = output.column == 0 and classes == 2 and self.one_margin
        reading = self.reading(
            replace(output, margin=True, column=1 if opposite else output.column)
        )
        if self.inverse is None:
            raise Opaque(
                "adds up only before a link that is not known, so --scale margin would be exact"
            )
        anatomy = Anatomy([reading], self.inverse, self.link or "other")
        return anatomy.then(OPPOSITE) if opposite else anatomy

    def reading(self, output: Output) -> Reading:
        return Reading(self.margin(output), self.features, self.lineage())

    def margin(self, output: Output) -> Linear | Trees:
        """The model as it stands after `features`, before any link. Raises Opaque."""
        raise NotImplementedError

    def features(self, X: Any) -> Any:
        """The numeric matrix, dense or sparse, that `margin` reads."""
        return numeric_matrix(X)

    def lineage(self) -> list[frozenset[int]] | None:
        """Per feature, the inputs that it is made from. None if they are the inputs themselves."""
        return None


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def numeric_matrix(
    X: Any, code: Callable[[int, pd.Series], Floats | None] | None = None, dtype: type = np.float64
) -> Any:
    """A copy. `code` gives a column's level codes, or None if it is a plain number."""
    if is_sparse(X):
        return X.tocsr().astype(dtype)
    if not isinstance(X, pd.DataFrame):
        return np.array(X, dtype=dtype)
    if code is None and all(isinstance(own, np.dtype) and own.kind in "ifb" for own in X.dtypes):
        return X.to_numpy(dtype, copy=True)
    matrix: Any = np.empty(X.shape, dtype, order="F")
    for place, (name, column) in enumerate(X.items()):
        codes = code(place, column) if code else None
        if codes is None and isinstance(column.dtype, pd.CategoricalDtype):
            raise UnitdeltaError(
                f"The model takes numbers in {name}, and has no record of levels for it, "
                f"but the column holds text such as '{column.cat.categories[0]}'.",
                "Encode it as it was for training, or give the whole pipeline.",
            )
        matrix[:, place] = as_numbers(column) if codes is None else codes
    return matrix


def dense(X: Any, absent: float = 0.0) -> Floats:
    if not is_sparse(X):
        return np.asarray(X)
    entries = X.tocoo()
    matrix = np.full(X.shape, absent)
    matrix[entries.row, entries.col] = entries.data
    return matrix


def real_names(names: Any, placeholder: str) -> tuple[str, ...] | None:
    """None if the library made the names up, as `placeholder` with the position filled in."""
    if names is None or all(n == placeholder.format(place) for place, n in enumerate(names)):
        return None
    return tuple(map(str, names))


def numbered(count: int) -> tuple[str, ...]:
    """Names for outputs that have none; no names for a single one."""
    return tuple(map(str, range(count))) if count > 1 else ()
