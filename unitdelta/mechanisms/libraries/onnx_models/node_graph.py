"""What an ONNX graph's structure says about its outputs: which is the label, and the classes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from unitdelta.errors import optional
from unitdelta.mechanisms.libraries.type_aliases import Level

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

_KEEPS_VALUES = ("Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten")
_LOOKS_UP = ("ArrayFeatureExtractor", "Gather")


class Graph:
    """A graph that can be followed backwards, from a tensor to the node that makes it."""

    def __init__(self, model: ModelProto) -> None:
        self.nodes = list(model.graph.node)
        self.outputs = [output.name for output in model.graph.output]
        self.makers = {tensor: node for node in self.nodes for tensor in node.output}
        self.constants = {constant.name: constant for constant in model.graph.initializer}

    @property
    def has_calibrated_svm(self) -> bool:
        """Whether an SVM gives probabilities, which are fitted apart from its votes."""
        svms = (node for node in self.nodes if node.op_type == "SVMClassifier")
        attributes = (attribute for node in svms for attribute in node.attribute)
        # prob_a holds the coefficients of the sigmoids that turn margins into probabilities.
        return any(attribute.name == "prob_a" and attribute.floats for attribute in attributes)

    def label_output(self, float_outputs: Sequence[str]) -> str | None:
        """The output that holds each row's predicted class, which may be stored as a float."""
        # An export with output_class_labels also gives the list of all classes.
        others = [name for name in self.outputs if name not in (*float_outputs, "class_labels")]
        if others:
            return others[0]
        # All outputs are floats. A lone one is the score, but one of several may be the label.
        if len(float_outputs) > 1:
            return next(filter(self._is_label, float_outputs), None)
        return None

    def classes(self, label: str | None, scores: Sequence[str]) -> list[Level] | None:
        """The classes in the order of the scores, or None if this is no classifier."""
        if classes := self.named_classes(label, scores):
            return classes
        # Fall back on the last node that lists any classes. That is a guess, since an ensemble's
        # members number the classes anew. `checked_scores` tests it against the predicted labels.
        for node in reversed(self.nodes):
            if classes := _class_labels(node):
                return classes
        return None

    def named_classes(self, label: str | None, scores: Sequence[str]) -> list[Level]:
        """The classes that the outputs themselves carry; empty if they carry none."""
        for node in map(self._origin, scores):
            if node and node.op_type == "ZipMap":
                return sorted(_class_labels(node))  # as a Session gives them
        return self._classes_behind(label) if label else []

    def is_position(self, tensor: str) -> bool:
        """Whether this tensor is the position of the highest score, and so no class's name."""
        origin = self._origin(tensor)
        return origin is not None and origin.op_type == "ArgMax"

    def ancestors(self, tensors: Sequence[str]) -> list[NodeProto]:
        """The nodes that it takes to compute these tensors, in the graph's order."""
        needed = set(tensors)
        nodes = []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        return nodes[::-1]

    def _is_label(self, tensor: str) -> bool:
        """Whether this tensor holds each row's predicted class, by position or by name."""
        return self.is_position(tensor) or bool(self._classes_behind(tensor))

    def _classes_behind(self, label: str) -> list[Level]:
        """The list of classes from which the tensor `label` is picked, or [] if there is none."""
        *_, tensor = self._copied_from(label)
        node = self.makers.get(tensor)
        if node is None:
            return []
        # A lookup node takes a table and then indices. The table is the list of classes if those
        # indices are the positions of the highest scores.
        if node.op_type in _LOOKS_UP and node.input[0] in self.constants:
            table = optional("onnx", "onnx").numpy_helper.to_array(self.constants[node.input[0]])
            return table.ravel().tolist() if self.is_position(node.input[1]) else []
        # A classifier node lists its classes, and its first output is the label.
        return _class_labels(node) if node.output[0] == tensor else []

    def _origin(self, tensor: str) -> NodeProto | None:
        """The node that computes this tensor's values, looking past mere casts and reshapes."""
        *_, first = self._copied_from(tensor)
        return self.makers.get(first)

    def _copied_from(self, tensor: str) -> Iterator[str]:
        """This tensor, and those before it that hold the same values in another type or shape."""
        yield tensor
        while tensor in self.makers and self.makers[tensor].op_type in _KEEPS_VALUES:
            tensor = self.makers[tensor].input[0]
            yield tensor


def _class_labels(node: NodeProto) -> list[Level]:
    """The classes that a node's attributes list, as text or integers. Empty if it has none."""
    for attribute in node.attribute:
        if attribute.name.startswith("classlabels"):
            return [label.decode() for label in attribute.strings] or list(attribute.ints)
    return []
