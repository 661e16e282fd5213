"""Read a causal graph from DOT, from `a -> b` lines, or from Python objects."""

import contextlib
import io
import re
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise, product
from pathlib import Path
from typing import Any, TypeAlias

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.snapshots.formats.text_files import read_utf8
from unitdelta.snapshots.names import tidy

Edge: TypeAlias = tuple[str, ...]  # a cause and its effect, or a node on its own
_UsersGraph: TypeAlias = Any  # whatever was given in Python, which only trying it can check
_DotObject: TypeAlias = Mapping[str, Any]  # pydot's nested dicts for a graph, edge or attributes

_HOW_TO_WRITE = "Write one `cause -> effect` a line, or a DOT digraph."
_DOT_OPENING = r"(?i)\b(di)?graph\b[^{>]*\{"
_COMMENT = r"(^|\s)(#|//).*"
_DOT_DEFAULTS = ("node", "edge", "graph")  # pydot lists `node [shape=box]` as if it were a node


def read_edges(graph: object) -> list[Edge]:
    """List a graph's edges, along with any nodes that it names on their own.

    `graph` is a path, a graph's text, (cause, effect) pairs, {effect: causes} or a DiGraph.
    """
    if not isinstance(graph, str):
        edges = _from_python(graph)
    elif "->" in graph:
        edges = _parse(graph, name="The graph")
    else:
        edges = _parse(_read_file(graph), name=graph)
    # An entry is a (cause, effect) pair, or else a single node.
    if all(len(edge) < 2 for edge in edges):
        raise UnitdeltaError("The graph has no edges.", _HOW_TO_WRITE)
    return edges


def parents_in_order(edges: list[Edge]) -> dict[str, tuple[str, ...]]:
    """Map each node to its parents, with every node after its parents. A cycle is an error.

    `edges` has (cause, effect) pairs, and tuples of one for nodes that are named on their own.
    """
    parents: dict[str, list[str]] = {node: [] for node in chain.from_iterable(edges)}
    distinct_arrows = dict.fromkeys(edge for edge in edges if len(edge) == 2)
    for cause, effect in distinct_arrows:
        parents[effect].append(cause)
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise UnitdeltaError(
            f"The graph has a cycle: {cycle}.", "Remove one of those edges."
        ) from error
    return {node: tuple(parents[node]) for node in order}


def _from_python(graph: _UsersGraph) -> list[Edge]:
    """List the edges of {effect: causes}, of (cause, effect) pairs or of a DiGraph."""
    try:
        if isinstance(graph, Mapping):
            return _from_causes_by_effect(graph)
        return _from_pairs(getattr(graph, "edges", graph))
    except (TypeError, ValueError) as error:
        raise UnitdeltaError(
            f"The graph cannot be read ({describe(error)}).",
            "Give a path, a graph's text, (cause, effect) pairs, {effect: causes} or a DiGraph.",
        ) from error


def _from_causes_by_effect(graph: _UsersGraph) -> list[Edge]:
    """List the edges of {effect: causes}, in which a single cause needs no list."""
    edges: list[Edge] = []
    for effect, causes in graph.items():
        if isinstance(causes, str):
            causes = [causes]
        edges += [(str(cause), str(effect)) for cause in causes]
    return edges


def _from_pairs(pairs: _UsersGraph) -> list[Edge]:
    """List the edges of (cause, effect) pairs. Any other entry raises TypeError or ValueError."""
    # Unwrapped, the text "ab" would pass for the pair of a and b.
    entries = [[pair] if isinstance(pair, str) else pair for pair in pairs]
    return [(str(cause), str(effect)) for cause, effect in entries]


def _read_file(path: str) -> str:
    try:
        return read_utf8(Path(path), path, encoding=None).decode()
    except OSError as error:
        raise UnitdeltaError(f"The graph {path} cannot be read ({describe(error)}).") from error


def _parse(text: str, name: str) -> list[Edge]:
    """List the edges in a graph's text. `name` is what messages call the graph."""
    if re.search(_DOT_OPENING, text):
        return _parse_dot(text, name)
    edges: list[Edge] = []
    for number, line in enumerate(text.splitlines(), 1):
        statements = re.sub(_COMMENT, "", line).split(";")
        for statement in filter(str.strip, statements):
            chain_edges = _parse_chain(statement)
            if not chain_edges:
                fault = f"{name}, line {number}: '{line.strip()}' is no edge."
                raise UnitdeltaError(fault, _HOW_TO_WRITE)
            edges += chain_edges
    return edges


def _parse_chain(statement: str) -> list[Edge]:
    """List the edges of a statement such as `a, b -> c -> d`. A malformed one has none."""
    groups = []
    for group in statement.split("->"):
        nodes = [_unquoted(node) for node in group.split(",")]
        if not all(nodes):
            return []
        groups.append(nodes)
    edges: list[Edge] = []
    for causes, effects in pairwise(groups):
        edges += product(causes, effects)
    return edges


def _unquoted(text: str) -> str:
    return tidy(text.strip().strip('"'))


def _parse_dot(text: str, name: str) -> list[Edge]:
    """List the nodes and edges of every graph in a DOT text."""
    import pydot

    with contextlib.redirect_stdout(io.StringIO()) as printed:  # pydot prints its errors
        graphs = pydot.graph_from_dot_data(text)
    if not graphs:
        last_line = printed.getvalue().strip().rsplit("\n", 1)[-1]
        raise UnitdeltaError(f"{name} is not valid DOT: {last_line}", _HOW_TO_WRITE)
    if graphs[0].get_type() != "digraph":
        raise UnitdeltaError(
            f"{name} is undirected, so it does not say what causes what.", _HOW_TO_WRITE
        )
    edges: list[Edge] = []
    for graph in graphs:
        edges += _dot_graph_contents(graph.obj_dict, name)
    return edges


def _dot_graph_contents(graph: _DotObject, name: str) -> Iterator[Edge]:
    """Yield the nodes and edges of a pydot graph, with those of its subgraphs.

    A node is a tuple of one name, and an edge is (cause, effect). `name` is what messages call the
    graph.
    """
    # pydot lists a statement of defaults, such as `edge [dir=back]`, as if it were a node.
    for default in graph["nodes"].get("edge", ()):
        _check_drawing(default["attributes"], "the default edge", name)
    for node in graph["nodes"]:
        if node not in _DOT_DEFAULTS:
            yield (_without_port(node),)
    for subgraph in chain.from_iterable(graph["subgraphs"].values()):
        yield from _dot_graph_contents(subgraph, name)
    for edge in chain.from_iterable(graph["edges"].values()):
        yield from _dot_edge_contents(edge, name)


def _dot_edge_contents(edge: _DotObject, name: str) -> Iterator[Edge]:
    """Yield what both ends of a pydot edge hold, then an edge from each cause to each effect.

    An end is one node, or a whole subgraph as in `{a b} -> y`, whose nodes are then all causes.
    """
    cause_end, effect_end = (_dot_end_contents(end, name) for end in edge["points"])
    yield from cause_end
    yield from effect_end
    causes = dict.fromkeys(chain.from_iterable(cause_end))
    effects = dict.fromkeys(chain.from_iterable(effect_end))
    for cause, effect in product(causes, effects):
        _check_drawing(edge["attributes"], f"{cause} -> {effect}", name)
        yield cause, effect


def _dot_end_contents(end: str | _DotObject, name: str) -> list[Edge]:
    """List what one end of an edge holds: a node, or a whole graph as in `{a b} -> y`."""
    if isinstance(end, str):
        return [(_without_port(end),)]
    return list(_dot_graph_contents(end, name))


def _without_port(node: str) -> str:
    """The node's name without its port, which says where to draw the arrow: a, for `a:n`."""
    name_and_port = r'^(?P<name>".*?"|[^":]*):.*'  # a colon within quotes belongs to the name
    return _unquoted(re.sub(name_and_port, r"\g<name>", node))


def _check_drawing(attributes: _DotObject, edge: str, name: str) -> None:
    """Refuse an edge that is drawn invisible, or with other arrowheads than it is written with."""
    direction = _unquoted(str(attributes.get("dir") or ""))
    style = _unquoted(str(attributes.get("style") or ""))
    if direction not in ("", "forward") or "invis" in style:
        raise UnitdeltaError(
            f"{name}: {edge} is not drawn as it is written, so its meaning is unclear.",
            "Write each edge as cause -> effect, without dir or style=invis.",
        )
