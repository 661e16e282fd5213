"""ONNX models, run by onnxruntime."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import optional
from unitdelta.mechanisms.base import Opaque
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.libraries.onnx_models.graph import Graph
from unitdelta.mechanisms.libraries.onnx_models.label_check import (
    ClassScores,
    Label,
    checked_scores,
)
from unitdelta.mechanisms.libraries.onnx_models.session import Session
from unitdelta.mechanisms.libraries.onnx_models.text_levels import text_levels
from unitdelta.mechanisms.output import Output
from unitdelta.options import MechanismOptions


class Onnx(Estimator):
    """A graph that takes one array of all the inputs, or a named input per column."""

    link = None
    knows_all_its_text = True

    def __init__(self, model: Any) -> None:
        self.session = Session(model.SerializeToString())
        self.names = self.session.column_names
        self.width = self.session.width
        self._read_outputs(Graph(model))
        self._read_levels(model)
        self.class_scores: ClassScores | None = None
        self.needs_rows = bool(self.classes or self.session.batch_size or self.doubtful_nones)

    def _read_outputs(self, graph: Graph) -> None:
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

    def _read_levels(self, model: Any) -> None:
        known = text_levels(model, self.session)
        self.levels = {place: column.levels for place, column in known.items()}
        self.missing_as = {
            place: column.missing for place, column in known.items() if column.is_certain
        }
        self.doubtful_nones = [place for place, column in known.items() if not column.is_certain]

    @property
    def text(self) -> frozenset[int]:
        return self.session.text_places

    def learn_from(self, X: pd.DataFrame) -> None:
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
        """A level None is taken for the gaps, unless the rows also have it as a label."""
        for place in self.doubtful_nones:
            column = X.iloc[:, place]
            if not column.hasnans:
                continue
            is_real = (column == "None").any()
            self.missing_as = {**self.missing_as, place: "" if is_real else "None"}
            reading = "an unknown level" if is_real else "that level"
            self._caution(
                f"has a level None in {column.name}, which may or may not have stood for a gap in "
                f"training. A gap is sent as {reading}."
            )

    def _caution(self, text: str) -> None:
        self.cautions = [*self.cautions, text]

    def choose(self, name: str, options: MechanismOptions) -> Output:
        if self.scores == [options.score]:  # it names the only score that there is
            options = replace(options, score=None)
        return super().choose(name, options)

    def predict(self, X: Any, output: Output) -> Floats:
        rows = pd.DataFrame(X)
        if self.class_scores is not None:
            return self.class_scores.on(self.session, rows)[:, output.column]
        if self.outputs:
            return self.session.scores(rows, [self.outputs[output.part or 0]])
        scores = self.session.scores(rows, self.scores)
        if self.classes is not None:  # until the classes are checked, any score shows a response
            return scores[:, -1]
        return output.pick(scores)

    def margin(self, output: Output) -> NoReturn:
        raise Opaque("is an ONNX graph")


def load(path: Path) -> Any:
    optional("onnxruntime", "onnx")
    return optional("onnx", "onnx").load(path, format="protobuf")  # or else the suffix decides


def adapt(model: Any) -> Estimator:
    if hasattr(model, "get_inputs"):  # a session, which remembers what it was made from
        if model._model_path:
            return Onnx(load(Path(model._model_path)))
        return Onnx(optional("onnx", "onnx").load_from_string(model._model_bytes))
    return Onnx(model)
