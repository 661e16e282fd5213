"""The levels that a graph's encoders know for each text column, and how they spell a gap."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from unitdelta.errors import optional
from unitdelta.mechanisms.libraries.onnx_models.node_graph import Graph
from unitdelta.mechanisms.libraries.onnx_models.session import Session

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

_LEVEL_LISTS = ("cats_strings", "keys_strings")  # of a OneHotEncoder, and of a LabelEncoder


@dataclass(frozen=True)
class TextColumn:
    """What a graph knows of one text column."""

    levels: tuple[str, ...]
    missing: str  # what to send for a gap
    is_certain: bool = True  # if not, the level None may be a real one

    @classmethod
    def of(cls, level_lists: list[list[str]]) -> TextColumn:
        """Describe a column from the levels of each encoder that it reaches.

        A tensor of text cannot hold a missing value, so the exporter names that level nan or None.
        """
        known = list(dict.fromkeys(level for levels in level_lists for level in levels))
        # scikit-learn sorts the real levels, and puts the missing one last.
        last_levels = [levels[-1] for levels in level_lists]
        missing = next((name for name in ("nan", "None") if name in last_levels), "")
        in_order = all(levels == sorted(levels) for levels in level_lists)
        may_be_real = missing == "None" and in_order  # a real None would be last as well
        return cls(tuple(known), missing, is_certain=not may_be_real)


def text_levels(model: ModelProto, session: Session) -> dict[int, TextColumn]:
    """The levels that the graph's encoders know for each text column, by the column's position.

    Columns are joined and split on their way to the encoders. So each is given a marker, and the
    part of the graph that comes before the encoders is run to see where each marker arrives.
    """
    encoders = [node for node in model.graph.node if _levels_of(node)]
    if not encoders or not session.text_positions:
        return {}
    markers = {position: f"(column {position})" for position in session.text_positions}
    row = [markers.get(position, 0) for position in range(session.width or 0)]
    tensors = list(dict.fromkeys(encoder.input[0] for encoder in encoders))
    front = _front_of(model, tensors)
    arrived = dict(zip(tensors, front.run(pd.DataFrame([row]), tensors), strict=True))
    columns = {}
    for position, marker in markers.items():
        reached = [encoder for encoder in encoders if marker in arrived[encoder.input[0]]]
        if reached:
            columns[position] = TextColumn.of(list(map(_levels_of, reached)))
    return columns


def _front_of(model: ModelProto, tensors: list[str]) -> Session:
    """The graph, cut off at these tensors of text."""
    onnx = optional("onnx", "onnx")
    outputs = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.STRING, None) for name in tensors
    ]
    nodes = Graph(model).ancestors(tensors)
    graph = onnx.helper.make_graph(
        nodes, "front", model.graph.input, outputs, model.graph.initializer
    )
    front = onnx.helper.make_model(
        graph, ir_version=model.ir_version, opset_imports=model.opset_import
    )
    return Session(front.SerializeToString())


def _levels_of(node: NodeProto) -> list[str]:
    """The text levels that an encoder node lists. Empty for any other node."""
    lists = [attribute for attribute in node.attribute if attribute.name in _LEVEL_LISTS]
    return [level.decode() for attribute in lists for level in attribute.strings]
