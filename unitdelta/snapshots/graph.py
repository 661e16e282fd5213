"""A causal graph, from DOT, from `a -> b` lines, or from Python."""

import contextlib
import io
import re
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise, product
from pathlib import Path
from typing import Any

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.snapshots.formats.delimited import read_utf8
from unitdelta.snapshots.names import tidy

Edge = tuple[str, ...]  # a cause and its effect, or a node on its own
_ARROWS = "Write one `cause -> effect` a line, or a DOT digraph."


def read_edges(graph: Any) -> list[Edge]:
    """`graph` is a path, a graph's text, (cause, effect) pairs, {effect: causes} or a DiGraph."""
    if isinstance(graph, str):
        edges: list[Edge] = (
            _parse(graph, "The graph") if "->" in graph else _parse(_read(graph), graph)
        )
    else:
        edges = _from_python(graph)
    if all(len(edge) < 2 for edge in edges):
        raise UnitdeltaError("The graph has no edges.", _ARROWS)
    return edges


def parents_in_order(edges: list[Edge]) -> dict[str, tuple[str, ...]]:
    """Each node's parents, with every node after its parents."""
    parents: dict[str, list[str]] = {node: [] for edge in edges for node in edge}
    for cause, effect in dict.fromkeys(edge for edge in edges if len(edge) == 2):
        parents[effect].append(cause)
    try:
        return {node: tuple(parents[node]) for node in TopologicalSorter(parents).static_order()}
    except CycleError as error:
        raise UnitdeltaError(
            f"The graph has a cycle: {' -> '.join(error.args[1])}.", "Remove one of those edges."
        ) from error


def _from_python(graph: Any) -> list[Edge]:
    try:
        if isinstance(graph, Mapping):
            return [
                (str(cause), str(node))
                for node, causes in graph.items()
                for cause in ([causes] if isinstance(causes, str) else causes)
            ]
        pairs = [
            [edge] if isinstance(edge, str) else edge for edge in getattr(graph, "edges", graph)
        ]
        return [(str(cause), str(effect)) for cause, effect in pairs]
    except (TypeError, ValueError) as error:
        raise UnitdeltaError(
            f"The graph cannot be read ({describe(error)}).",
            "Give a path, a graph's text, (cause, effect) pairs, {effect: causes} or a DiGraph.",
        ) from error


def _read(name: str) -> str:
    try:
        return read_utf8(Path(name), name, None).decode()
    except OSError as error:
        raise UnitdeltaError(f"The graph {name} cannot be read ({describe(error)}).") from error


def _parse(text: str, name: str) -> list[Edge]:
    if re.search(r"(?i)\b(di)?graph\b[^{>]*\{", text):
        return list(_parse_dot(text, name))
    edges: list[Edge] = []
    for number, line in enumerate(text.splitlines(), 1):
        for statement in filter(str.strip, re.sub(r"(^|\s)(#|//).*", "", line).split(";")):
            steps = [[_name(node) for node in step.split(",")] for step in statement.split("->")]
            if len(steps) < 2 or not all(map(all, steps)):
                raise UnitdeltaError(
                    f"{name}, line {number}: '{line.strip()}' is no edge.", _ARROWS
                )
            edges += [edge for pair in pairwise(steps) for edge in product(*pair)]
    return edges


def _name(node: str) -> str:
    return tidy(node.strip().strip('"'))


def _parse_dot(text: str, name: str) -> Iterator[Edge]:
    import pydot

    with contextlib.redirect_stdout(io.StringIO()) as complaint:  # pydot prints its errors
        graphs = pydot.graph_from_dot_data(text)
    if not graphs:
        detail = complaint.getvalue().strip().rsplit("\n", 1)[-1]
        raise UnitdeltaError(f"{name} is not valid DOT: {detail}", _ARROWS)
    if graphs[0].get_type() != "digraph":
        raise UnitdeltaError(f"{name} is undirected, so it does not say what causes what.", _ARROWS)
    for graph in graphs:
        yield from _statements(graph.obj_dict, name)


def _statements(graph: Mapping[str, Any], name: str) -> Iterator[Edge]:
    """The nodes and edges of a pydot graph. An edge's end may be a graph too: `{a b} -> y`."""
    for default in graph["nodes"].get("edge", ()):
        _check_drawing(default["attributes"], "the default edge", name)
    yield from ((_node(n),) for n in graph["nodes"] if n not in ("node", "edge", "graph"))
    for subgraph in chain.from_iterable(graph["subgraphs"].values()):
        yield from _statements(subgraph, name)
    for edge in chain.from_iterable(graph["edges"].values()):
        ends = [
            [(_node(end),)] if isinstance(end, str) else list(_statements(end, name))
            for end in edge["points"]
        ]
        yield from chain.from_iterable(ends)
        for pair in product(*(dict.fromkeys(chain.from_iterable(end)) for end in ends)):
            _check_drawing(edge["attributes"], " -> ".join(pair), name)
            yield pair


def _node(text: str) -> str:
    """Without the port of `a:n`."""
    return _name(re.sub(r'^(".*?"|[^":]*):.*', r"\1", text))


def _check_drawing(attributes: Mapping[str, Any], edge: str, name: str) -> None:
    direction, style = (_name(str(attributes.get(key) or "")) for key in ("dir", "style"))
    if direction not in ("", "forward") or "invis" in style:
        raise UnitdeltaError(
            f"{name}: {edge} is not drawn as it is written, so its meaning is unclear.",
            "Write each edge as cause -> effect, without dir or style=invis.",
        )
