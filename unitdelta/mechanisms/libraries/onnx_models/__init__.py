"""ONNX models, run by onnxruntime."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import optional
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.libraries.onnx_models.label_check import (
    ClassScores,
    Label,
    checked_scores,
)
from unitdelta.mechanisms.libraries.onnx_models.node_graph import Graph
from unitdelta.mechanisms.libraries.onnx_models.session import Session
from unitdelta.mechanisms.libraries.onnx_models.text_levels import text_levels
from unitdelta.mechanisms.libraries.type_aliases import Rows, UserModel
from unitdelta.mechanisms.output import Output
from unitdelta.options import ScoreOptions

if TYPE_CHECKING:
    from onnx import ModelProto


class Onnx(Estimator):
    """A graph that takes one array of all the inputs, or a named input per column."""

    link = None
    knows_all_its_text = True

    def __init__(self, model: ModelProto) -> None:
        self.session = Session(model.SerializeToString())
        self.names = self.session.column_names
        self.width = self.session.width
        self._read_outputs(Graph(model))
        self._read_levels(model)
        self.class_scores: ClassScores | None = None
        # These three are what `learn_from` has to settle on real rows.
        self.needs_rows = bool(
            self.classes or self.session.batch_size or self.inputs_with_doubtful_none
        )

    def _read_outputs(self, graph: Graph) -> None:
        """Find which output is the label, which are scores, and the classes if it has any."""
        label = graph.label_output(self.session.float_outputs)
        self.label: Label | None = None
        if label is not None:
            self.label = Label(label, graph.is_position(label), graph.has_calibrated_svm)
        self.scores = [name for name in self.session.float_outputs if name != label]
        self.gives_labels = not self.scores
        classes = graph.classes(label, self.scores)
        by_position = self.label is not None and self.label.is_position
        self.lost_class_names = by_position and not graph.named_classes(label, self.scores)
        # An export with zipmap="columns" has an output per class.
        if len(self.scores) == 1 or (classes and len(self.scores) == len(classes)):
            self.classes = classes
        else:
            self.outputs = self.scores

    def _read_levels(self, model: ModelProto) -> None:
        """Find each text input's levels, and the text that stands for a missing value in it.

        An exporter may name the missing level "None", which could also be a real level. The inputs
        where that is in doubt are left to `_settle_nones`.
        """
        known = text_levels(model, self.session)
        self.levels = {position: column.levels for position, column in known.items()}
        self.missing_as = {
            position: column.missing for position, column in known.items() if column.is_certain
        }
        self.inputs_with_doubtful_none = [
            position for position, column in known.items() if not column.is_certain
        ]

    @property
    def text_inputs(self) -> frozenset[int]:
        return self.session.text_positions

    def learn_from(self, X: pd.DataFrame) -> None:
        """Try the graph on these rows, to settle its gaps, its batch size and its classes."""
        self._settle_nones(X)
        rows = self.session.usable_rows(X)
        self.session = self.session.with_any_batch_size(rows)
        if self.classes is None:
            return
        named = None if self.lost_class_names else self.classes
        self.class_scores = checked_scores(self.session, rows, self.label, self.scores, named)
        self.classes = self.class_scores.classes
        if self.lost_class_names:
            self._caution("does not name its classes, so they are numbered in order from 0.")
        if self.class_scores.disagrees:
            self._caution(
                "predicts labels that disagree with its probabilities, as a weak SVC can."
            )
        if not self.class_scores.are_probabilities:
            self.gives_margin = True
            self.link = "other"

    def _settle_nones(self, X: pd.DataFrame) -> None:
        """Decide what to send for a missing value, in each input that has a doubtful level "None".

        That level is taken to stand for missing, unless these rows also hold "None" as a label.
        Then a missing value is sent as empty text, which the graph treats as an unknown level.
        """
        for position in self.inputs_with_doubtful_none:
            column = X.iloc[:, position]
            if not column.hasnans:
                continue
            is_real = (column == "None").any()
            self.missing_as = {**self.missing_as, position: "" if is_real else "None"}
            reading = "an unknown level" if is_real else "that level"
            self._caution(
                f"has a level None in {column.name}, which may or may not have stood for a gap in "
                f"training. A gap is sent as {reading}."
            )

    def _caution(self, text: str) -> None:
        self.cautions = [*self.cautions, text]

    def choose(self, name: str, options: ScoreOptions) -> Output:
        if self.scores == [options.score]:  # it names the only score that there is
            options = replace(options, score=None)
        return super().choose(name, options)

    def predict(self, X: Rows, output: Output) -> Floats:
        """The chosen class's score, or the chosen output of a graph that has no classes."""
        rows = pd.DataFrame(X)
        if self.class_scores is not None:
            return self.class_scores.on(self.session, rows)[:, output.class_position]
        if self.outputs:
            # While the graph is being tried out no output is chosen yet, and the first will do.
            output_name = self.outputs[output.output_position or 0]
            return self.session.scores(rows, [output_name])
        scores = self.session.scores(rows, self.scores)
        # Before `learn_from` has matched scores to classes, a classifier is called only to see
        # whether it responds to its inputs. Any one of its scores will do for that.
        if self.classes is not None:
            return scores[:, -1]
        return output.pick(scores)

    def margin(self, output: Output) -> NoReturn:
        raise Opaque("is an ONNX graph")


def load(path: Path) -> ModelProto:
    optional("onnxruntime", "onnx")
    return optional("onnx", "onnx").load(path, format="protobuf")  # or else the suffix decides


def adapt(model: UserModel) -> Estimator:
    """Wrap an ONNX model, or the one behind an onnxruntime session, in its adapter."""
    if hasattr(model, "get_inputs"):  # a session, which remembers what it was made from
        if model._model_path:
            return Onnx(load(Path(model._model_path)))
        return Onnx(optional("onnx", "onnx").load_from_string(model._model_bytes))
    return Onnx(model)
