"""causal: attribute the observed change to the nodes of a causal graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, listing, suggestion
from unitdelta.games.causal import CausalRules
from unitdelta.games.players import Players
from unitdelta.games.rules import Models
from unitdelta.mechanisms.base import Mechanism, as_numbers, is_labels
from unitdelta.mechanisms.fitting.base import Fits, Fitter, Training
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.mechanisms.fitting.linear import LinearFitter
from unitdelta.mechanisms.loading import load_models
from unitdelta.mechanisms.scorer import examine
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.results.run import Run
from unitdelta.snapshots import roles
from unitdelta.snapshots.graph import parents_in_order, read_edges
from unitdelta.snapshots.ids import choose_ids
from unitdelta.snapshots.names import find
from unitdelta.snapshots.snapshot import Request
from unitdelta.snapshots.source import Source
from unitdelta.workflows import solving
from unitdelta.workflows.binding import bind
from unitdelta.workflows.casting import by_columns, declared_labels, time_column
from unitdelta.workflows.reading import check_filled, check_labels, read_snapshots, two_sources
from unitdelta.workflows.route import black_box_route, sample_of
from unitdelta.workflows.session import Session
from unitdelta.workflows.task import Task, value_types

Parents = Mapping[str, tuple[str, ...]]
NodeFit = Callable[[Sequence[Floats] | None, Notes | None], Fits]


def causal(
    session: Session, bg: Any, fg: Any = None, functions: Mapping[str, Any] | None = None
) -> Run:
    options, notes = session.options, session.notes
    if not isinstance(functions, Mapping | None):
        raise UnitdeltaError("functions is a mapping from each node to its function.")
    edges = read_edges(options.mechanism.graph)
    route = black_box_route(options.method, "each node is computed from its parents")
    sources = two_sources(bg, fg, options, notes)
    graph = parents_in_order(
        [tuple(roles.require(n, sources, "the graph") for n in e) for e in edges]
    )
    target = _target(graph, options.data.target, notes)
    parents = _ancestry(graph, target)
    players = Players.of_nodes(list(graph), options.method)

    session.open(sources)
    ids = choose_ids(options.data.id, sources, [*graph, *time_column(options, sources)], notes)
    by, as_text = by_columns(options, sources), declared_labels(options, sources)
    request = Request(ids, tuple(parents), frozenset(), (), by, as_text)
    layout = replace(session.layout(players.names, request, False), errors=route.can_sample)
    snapshots = read_snapshots(request, sources, notes)
    frames, names = [snapshot.frame for snapshot in snapshots], [source.name for source in sources]
    check_labels(frames, sources, as_text, notes)
    check_filled(frames, sources, parents, notes)
    pairing = solving.paired(snapshots[0], snapshots[1], session)

    session.caller.progress("Fitting", 0, 0)
    given = _given_functions(functions or {}, parents, sources, frames, session)
    fitters = {
        node: _node_fit(node, causes, given.get(node), names, frames, options, notes)
        for node, causes in parents.items()
        if causes
    }
    fits = {node: fit(None, notes) for node, fit in fitters.items()}
    sample = sample_of(pairing)
    gappy = {name for name in parents if any(frame[name].hasnans for frame in frames)}
    nodes = {
        node: _models(fit.mechanisms, (sample.bg, sample.fg), gappy, notes)
        for node, fit in fits.items()
    }
    rules = CausalRules(players, tuple(node for node in parents if node not in nodes), nodes)

    def refit(draws: Sequence[Floats]) -> list[CausalRules]:
        refitted = {
            n: nodes[n].refitted(fit(draws, None).mechanisms, players) for n, fit in fitters.items()
        }
        return [replace(rules, nodes=refitted)]

    if options.method.bootstrap and set(fitters) <= set(given):
        raise UnitdeltaError("--bootstrap refits the nodes, but all of their functions are given.")
    replicates = solving.bootstrap(session, lambda: solving.unit_hashes(snapshots, True), refit)
    values = value_types(frames, () if options.output.no_values else list(parents))
    task = Task(
        rules, route, layout, options.output.top, values, replicates=[r for (r,) in replicates]
    )
    task, movers = solving.prepared(task, pairing, options.method.seed)
    findings = session.summarise(task, solving.solve(session, task, pairing, movers))
    kind = options.mechanism.fit or "ols"
    reports = [{"node": node, **report} for node, fit in fits.items() for report in fit.reports]
    description = {
        "output": target,
        "scale": "value",
        "graph": graph,
        "fit": {"kind": kind, "models": reports} if reports else None,
    }
    return session.finish(task, description | findings, {"target": target, "fit": kind})


def _target(graph: Parents, given: str | None, notes: Notes) -> str:
    causes = {cause for parents in graph.values() for cause in parents}
    sinks = [node for node, parents in graph.items() if parents and node not in causes]
    if given is None:
        target = sinks[0] if len(sinks) == 1 else find("target", graph) or find("y", graph)
        if target is None:
            raise UnitdeltaError(
                f"The graph ends in {listing(sinks)}.", "Choose one with --target."
            )
        notes.assume(f"target: {target}", f"--target {target}")
    elif (target := find(given, graph)) is None:
        raise UnitdeltaError(
            f"The target {given} is no node of the graph.", suggestion(given, graph)
        )
    if not graph[target]:
        raise UnitdeltaError(
            f"The target {target} has no causes in the graph.", "Check the arrows."
        )
    return target


def _ancestry(graph: Parents, target: str) -> Parents:
    """The target and its ancestors, still in order."""
    needed = {target}
    for node in reversed(list(graph)):
        needed.update(graph[node] if node in needed else ())
    return {node: parents for node, parents in graph.items() if node in needed}


def _given_functions(
    functions: Mapping[str, Any],
    graph: Parents,
    sources: Sequence[Source],
    frames: Sequence[pd.DataFrame],
    session: Session,
) -> dict[str, list[Mechanism]]:
    """A node's function is any model that `attribute` takes, or a pair of them."""
    given, declared = {}, declared_labels(session.options, sources)
    for name, function in functions.items():
        node = find(name, [node for node in graph if graph[node]])
        specs = list(function) if isinstance(function, list | tuple) else [function] * 2
        if node is None or len(specs) != 2:
            raise UnitdeltaError(
                f"functions cannot be used for {name}.",
                "It maps the target, or an ancestor with parents, to a function or a pair of them.",
            )
        models = load_models(specs, session.options.mechanism, session.notes)
        bound = {}
        for model in models:
            reads = (
                tuple(find(n, graph[node]) or "" for n in model.names)
                if model.names is not None
                else graph[node]
            )
            if "" in reads or model.width not in (None, len(reads)) and model.names is None:
                raise UnitdeltaError(
                    f"The model for {node} must read its parents: {listing(graph[node])}."
                )
            bound[id(model)] = bind(model, reads, sources, frames, declared, session.notes)
        given[node] = [bound[id(model)] for model in models]
    return given


def _node_fit(
    node: str,
    parents: tuple[str, ...],
    given: list[Mechanism] | None,
    names: Sequence[str],
    frames: Sequence[pd.DataFrame],
    options: Options,
    notes: Notes,
) -> NodeFit:
    _check_noise(node, frames, notes)
    if given is not None:
        return lambda *_: Fits(given, [])
    fitter: Fitter = LinearFitter(Design.main_effects(parents, frames, True))
    if options.mechanism.fit == "gbm":
        from unitdelta.mechanisms.fitting.boosted import BoostedFitter

        fitter = BoostedFitter(parents, False, False, options.method.seed)
    pooled = options.mechanism.pooled
    if pooled:
        names, frames = (
            ["both snapshots"],
            [pd.concat([f[[*parents, node]] for f in frames], ignore_index=True)],
        )

    def fit(draws: Sequence[Floats] | None, notes: Notes | None) -> Fits:
        counts = [None, None] if draws is None else [np.concatenate(draws)] if pooled else draws
        trainings = [
            Training(name, frame, as_numbers(frame[node]), count)
            for name, frame, count in zip(names, frames, counts, strict=False)
        ]
        fits = fitter.fit(trainings, notes)
        return Fits(fits.mechanisms * (2 if pooled else 1), fits.reports)

    return fit


def _check_noise(node: str, frames: Sequence[pd.DataFrame], notes: Notes) -> None:
    column = frames[0][node]
    if is_labels(column) or column.dtype.kind in "bM":
        raise UnitdeltaError(
            f"The noise of node {node} cannot be recovered: it has parents, "
            "but it is not a number.",
            "Only roots may be labels, flags or dates. Remove the edges into it, "
            "or code it as a number.",
        )
    if all(frame[node].dropna().isin([0, 1]).all() for frame in frames):
        notes.warn(f"Node {node} is only ever 0 or 1, but the model lets it take any value.")


def _models(
    mechanisms: Sequence[Mechanism], samples: Sequence[pd.DataFrame], gappy: set[str], notes: Notes
) -> Models:
    bg, fg = (
        examine(m, sample, gappy, notes) for m, sample in zip(mechanisms, samples, strict=True)
    )
    return Models((bg, fg), {})
