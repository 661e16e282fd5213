"""The base class of all adapters: what one says about its library's model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.levels import are_text
from unitdelta.mechanisms.libraries.anatomy import Anatomy, Linear, Reading, Trees
from unitdelta.mechanisms.libraries.matrices import numeric_matrix
from unitdelta.mechanisms.libraries.type_aliases import Level, Levels, Lineage, Matrix, Rows, Scores
from unitdelta.mechanisms.output import Output, choose_class, position_of, score_choices
from unitdelta.mechanisms.placing import Slot
from unitdelta.options import ScoreOptions
from unitdelta.snapshots.labels import label_of
from unitdelta.solvers.heads import INVERSE_LINKS, OPPOSITE, Curve, Softmax

UNCHECKED_CODES = (
    "holds an XGBoost model that kept no levels of its categories, only their codes. Check that "
    "the steps before it set the very categories of training."
)


class _Selection(NamedTuple):
    """What --score and --target-class ask of a model, once it is clear which names what."""

    output_position: int | None  # among several outputs
    target_class: str | None


class Estimator:
    """A library's model, behind the interface that the rest of the program uses.

    An adapter implements `predict`, and sets those attributes that apply to its model. That makes
    a black box. If it also implements `margin`, the model is explained from its structure.

    Inputs are known by their positions, from 0 up to `width`. A margin is a raw score, such as
    the log-odds, and the link names the curve between it and the prediction. The features are the
    numbers that a margin is computed from, once the inputs are encoded.
    """

    # Its inputs.
    names: tuple[str, ...] | None = None  # None if it was fitted on a bare array
    logged_names: tuple[str, ...] | None = None  # that array's columns, if a signature has them
    defaults: Mapping[int, float] = {}  # the values of inputs that the files need not have

    # What it knows of its inputs' levels and gaps.
    levels: Mapping[int, Levels] = {}  # the training levels, where they are known
    missing_as: Mapping[int, Level] = {}  # what stood for missing in training, if not NaN
    categories: frozenset[int] = frozenset()  # inputs that were pandas Categoricals in training
    categories_without_levels: frozenset[int] = frozenset()  # the same, if it kept only codes
    level_lists: Sequence[Levels] = ()  # its Categoricals' levels, if it forgot whose they were
    slots: Sequence[Slot] = ()  # the inputs that could have been those Categoricals
    recodes_levels_itself = False  # it takes a Categorical with any levels, and recodes that itself
    knows_all_its_text = False  # every input but the `text_inputs` was a number
    lost_missing_marker = False  # it may have had a number for missing, which its file dropped

    # Its outputs.
    classes: Sequence[Level] | None = None  # None if it is no classifier
    link: str | None = "identity"  # None if there is no margin to read
    outputs: Sequence[str] = ()  # their names, if it is known to have several
    methods: Sequence[str] = ()  # its methods that give other scores than the usual prediction
    gives_labels = False  # its usual prediction is no score
    gives_margin = False  # its usual prediction comes before the link
    classes_share_margin = True  # if it has two classes, one margin serves both
    needs_rows = False  # its output can be chosen only after `learn_from`

    # How it was fitted, and how it behaves when it is called.
    fitted_with: str | None = None  # "offset" or "exposure"
    response: str | None = None  # the left-hand side of its formula, if it has one
    may_edit_input = False
    runs_users_code = False

    # What the user is told.
    cautions: Sequence[str] = ()  # warnings, worded to follow its name
    assumptions: Sequence[str] = ()  # defaults that were applied, worded likewise

    @cached_property
    def width(self) -> int | None:
        """The number of inputs, if it is known. An adapter sets it where `names` may be None."""
        return None if self.names is None else len(self.names)

    @property
    def needed_inputs(self) -> Sequence[int]:
        """The positions of the inputs that it needs, which are all of them unless it drops some.

        Empty if its `width` is not known.
        """
        return range(self.width or 0)

    @property
    def text_inputs(self) -> frozenset[int]:
        """The inputs that it is known to have been given as text."""
        return frozenset(position for position, levels in self.levels.items() if are_text(levels))

    @property
    def numeric_inputs(self) -> frozenset[int]:
        """The inputs that it is known to have been given as numbers."""
        of_known_type = self.needed_inputs if self.knows_all_its_text else self.levels
        return frozenset(of_known_type) - self.text_inputs - self.categories_without_levels

    @property
    def inverse_link(self) -> Curve | None:
        """The curve from the margin to the prediction, where the margin is one number."""
        return INVERSE_LINKS.get(self.link or "")

    def learn_from(self, X: pd.DataFrame) -> None:
        """Settle what only a trial on some of the run's rows can show."""

    def choose(self, name: str, options: ScoreOptions) -> Output:
        """The output that --score, --target-class and --scale ask for. `name` is for errors."""
        score = options.score
        on_margin = options.scale == "margin" or self.gives_margin
        if self.classes is not None and score in ("predict_proba", "decision_function"):
            # To a classifier, these two names say only which scale is meant.
            on_margin = on_margin or score == "decision_function"
            score = None
        if score in self.methods and not on_margin:
            return Output(method=score, title=f"the {score}", link=None)
        if on_margin and self.link is None:
            raise UnitdeltaError(
                f"The model {name} has no margin that unitdelta knows.",
                "Drop --scale margin, or give a function that returns the margin.",
            )

        outputs = self.output_names(on_margin=on_margin)
        if outputs or self.gives_labels:
            selection = self._select_by_name(name, outputs, score, options.target_class)
        else:
            selection = self._select_usual(score, options.target_class)
        position = selection.output_position

        classes = self.classes_of(position)
        column = choose_class(name, classes, selection.target_class)
        label = None if classes is None or column is None else classes[column]
        title = _title_of(position, outputs)
        return Output(
            column, label, margin=on_margin, link=self.link, output_position=position, title=title
        )

    def _select_by_name(
        self, name: str, outputs: Sequence[str], score: str | None, target_class: str | None
    ) -> _Selection:
        """Read the options for a model that has no usual score, so that they have to name one.

        `name` is the model's, for errors. `outputs` are the names to choose from, `score` is
        --score, and `target_class` is --target-class.
        """
        # Where each class has an output of its own, --target-class may name that output.
        if score is None and target_class in outputs:
            score = target_class
            target_class = None
        if score is not None:
            return _Selection(position_of(score, outputs, self.methods), target_class)
        fault = "has several outputs" if outputs else "predicts a label, which is no score"
        choices = [*outputs, *self.methods]
        fix = score_choices(choices) if choices else "Give a function that returns a score."
        raise UnitdeltaError(f"The model {name} {fault}.", fix)

    def _select_usual(self, score: str | None, target_class: str | None) -> _Selection:
        """Read the options for a model that is not known to have more than its usual score.

        `score` is --score, and `target_class` is --target-class.
        """
        if score is None:
            return _Selection(None, target_class)
        if self.classes is None:
            if score == "predict":
                return _Selection(None, target_class)
            if score.isdecimal():  # many models show how many outputs they have only when called
                return _Selection(int(score), target_class)
        elif target_class is None:  # --score may name the class
            labels = list(map(label_of, self.classes))
            return _Selection(None, labels[position_of(score, labels, self.methods)])
        # With no outputs to choose from, this raises the error that lists the methods.
        return _Selection(position_of(score, (), self.methods), target_class)

    def output_names(self, *, on_margin: bool) -> Sequence[str]:
        """The names of its outputs on this scale, or none if it has only one."""
        return self.outputs

    def classes_of(self, output_position: int | None) -> Sequence[Level] | None:
        """The classes of one of its outputs, or None if that output has none."""
        return self.classes

    def predict(self, X: Rows, output: Output) -> Scores:
        """The chosen output, as one number per row."""
        raise NotImplementedError

    def anatomy(self, output: Output) -> Anatomy:
        """The chosen output, taken apart into margins and the function (the head) that joins them.

        Raises Opaque if it has no such form.
        """
        # No link has to be undone if the margin itself is explained, or if the model adds up on
        # the scale of its output, as a random forest's probability does.
        if not output.linked or self.link is None:
            return Anatomy([self.reading(output)])
        if self.link == "softmax" and output.class_position is not None:
            return Anatomy(
                self._reading_per_class(output), Softmax(output.class_position), "softmax"
            )

        # Where two classes share a margin, it is the second's, and the first gets what is left.
        is_binary = len(self.classes or ()) == 2
        is_opposite = output.class_position == 0 and is_binary and self.classes_share_margin
        column = 1 if is_opposite else output.class_position
        reading = self.reading(replace(output, margin=True, class_position=column))
        if self.inverse_link is None:
            raise Opaque(
                "adds up only before a link that is not known, so --scale margin would be exact"
            )
        anatomy = Anatomy([reading], self.inverse_link, self.link)
        return anatomy.then(OPPOSITE) if is_opposite else anatomy

    def _reading_per_class(self, output: Output) -> list[Reading]:
        """Every class's margin, each numbered as its class is."""
        readings = []
        for column in range(len(self.classes or ())):
            reading = self.reading(replace(output, class_position=column, margin=True))
            readings.append(replace(reading, margin=column))
        return readings

    def reading(self, output: Output) -> Reading:
        """One margin, with the way to its features. Raises Opaque."""
        return Reading(self.margin(output), self.features, self.lineage())

    def margin(self, output: Output) -> Linear | Trees:
        """The model as it stands after `features` and before any link.

        Raises Opaque, with the reason, if that is neither linear nor a sum of trees.
        """
        raise Opaque("can only be called")

    def features(self, X: Rows) -> Matrix:
        """The (rows, features) matrix of numbers that `margin` reads."""
        return numeric_matrix(X)

    def lineage(self) -> Lineage | None:
        """Per feature, the inputs that it is made from. None if they are the inputs themselves."""
        return None


def _title_of(output_position: int | None, outputs: Sequence[str]) -> str | None:
    """What the summary calls one of several outputs: by its name, or else by its number."""
    if output_position is None:
        return None
    if outputs:
        return f"output {outputs[output_position]}"
    return f"output {output_position}"


def real_names(names: Sequence[object] | None, placeholder: str) -> tuple[str, ...] | None:
    """The inputs' names, or None if the library made them up.

    `placeholder` is the pattern of made-up names, such as "Column_{}" for Column_0 and Column_1.
    """
    if names is None:
        return None
    if all(name == placeholder.format(position) for position, name in enumerate(names)):
        return None
    return tuple(map(str, names))


def numbered_outputs(count: int) -> tuple[str, ...]:
    """Names for outputs that have none: their positions. A single output needs no name."""
    return tuple(map(str, range(count))) if count > 1 else ()


def not_fitted() -> UnitdeltaError:
    """The error for an estimator that was saved before its fit, worded to follow its name."""
    return UnitdeltaError("is not fitted.", "Call fit() before you save it.")
