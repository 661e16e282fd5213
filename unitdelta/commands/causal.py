"""causal: attribute the observed change to the nodes of a causal graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from unitdelta.commands.attribute import Attribute
from unitdelta.errors import UnitdeltaError, listing, suggestion
from unitdelta.games.base import Models
from unitdelta.games.causal import CausalGame
from unitdelta.games.players import Players
from unitdelta.games.routes import choose_route
from unitdelta.games.routes.base import Problem
from unitdelta.mechanisms.base import is_labels
from unitdelta.mechanisms.fitting.base import Fitter, Resample, Training
from unitdelta.mechanisms.fitting.design import Column, Design
from unitdelta.mechanisms.fitting.linear import LinearFitter
from unitdelta.mechanisms.lineup import Lineup, bind_all
from unitdelta.mechanisms.loading import load_models
from unitdelta.mechanisms.roles import Roles, by_columns, declared_labels, time_column, with_extras
from unitdelta.mechanisms.target import Target
from unitdelta.mechanisms.tryout import tried_out
from unitdelta.notes import Notes
from unitdelta.results.run import Record
from unitdelta.snapshots.checks import check_filled, check_labels
from unitdelta.snapshots.graph import parents_in_order, read_edges
from unitdelta.snapshots.ids import choose_ids
from unitdelta.snapshots.names import find
from unitdelta.snapshots.partitions import Partitions
from unitdelta.snapshots.roles import require
from unitdelta.snapshots.snapshot import Request
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.survey import Survey
from unitdelta.solving.bootstrap import Replicate
from unitdelta.solving.plan import Plan

Parents = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class NodeLineups:
    """A lineup for each ancestor of the target that has parents, and for the target, last."""

    graph: Parents
    nodes: Mapping[str, Lineup]
    fitter = None  # each node has its own

    @property
    def reports(self) -> list[Record]:
        return [{"node": node, **r} for node, own in self.nodes.items() for r in own.reports]

    def description(self) -> Record:
        return {"output": list(self.nodes)[-1], "scale": "value", "graph": self.graph}


class Causal(Attribute):
    """The graph names the columns, and each node has mechanisms of its own."""

    graph: Parents

    def roles(self, sources: Sequence[Source]) -> Roles:
        options, edges = self.options, read_edges(self.options.mechanism.graph)
        self.graph = parents_in_order(
            [tuple(require(n, sources, "the graph") for n in e) for e in edges]
        )
        target = _target(self.graph, options.data.target, self.notes)
        taken = [*self.graph, *time_column(options, sources)]
        ids = choose_ids(options.data.id, sources, taken, self.notes)
        by, declared = by_columns(options, sources), declared_labels(options, sources)
        nodes = tuple(_ancestry(self.graph, target))
        outputs = [node for node in nodes if self.graph[node]]
        request = Request(ids, nodes, frozenset(), (), by, declared, as_numbers=outputs)
        return Roles(with_extras(request, options, sources), declared, target)

    def line_up(self, roles: Roles, data: Partitions) -> NodeLineups:
        check_labels(data.frames, data.sources, roles.declared | roles.extras, self.notes)
        check_filled(data.frames, data.sources, roles.request.inputs, self.notes)
        nodes = [node for node in roles.request.inputs if self.graph[node]]
        for node in nodes:
            _check_noise(node, data.frames, self.notes)
        given = self._given(nodes, roles, data)
        if self.options.method.bootstrap and len(given) == len(nodes):
            raise UnitdeltaError(
                "--bootstrap refits the nodes, but all of their functions are given."
            )
        self.notes.progress("Fitting", 0, 0)
        return NodeLineups(
            self.graph,
            {n: given.get(n) or self._fitted(n, data, roles.request.weight) for n in nodes},
        )

    def plans(self, roles: Roles, lineup: Any, data: Partitions, seen: Survey) -> list[Plan]:
        method, (step,) = self.options.method, seen.units
        nodes = {
            node: Models.examined(own.mechanisms, data, step, seen.sample(step), self.notes)
            for node, own in lineup.nodes.items()
        }
        roots = tuple(node for node in roles.request.inputs if node not in nodes)
        game = CausalGame(Players.of_nodes(list(self.graph), method), roots, nodes)
        why = "each node is computed from its parents"
        route = choose_route(Problem(method, why, linear_graph=game.is_linear))
        return [Plan(step, game, route, weight=roles.request.weight)]

    def refit(
        self, lineup: Any, plans: Sequence[Plan], data: Partitions, resample: Resample
    ) -> list[Replicate]:
        game = plans[0].game
        assert isinstance(game, CausalGame)
        nodes = {
            node: game.nodes[node].refitted(own.refitted(data, resample), game.players)
            for node, own in lineup.nodes.items()
        }
        return [Replicate(replace(plans[0], game=replace(game, nodes=nodes)))]

    def resolved(self, roles: Roles, lineup: Any, data: Partitions) -> Record:
        return {"target": roles.target, "fit": self.options.mechanism.fit or "ols"}

    def _fitted(self, node: str, data: Partitions, weight: str | None) -> Lineup:
        target, parents = Target(node, Column(node)), self.graph[node]
        fitter: Fitter = LinearFitter(Design.main_effects(parents, data.frames, True))
        if self.options.mechanism.fit == "gbm":
            from unitdelta.mechanisms.fitting.boosted import BoostedFitter

            fitter = BoostedFitter(parents, False, False, self.options.method.seed)
        trainings = [
            Training(name, (n,), target.values, weight) for n, name in enumerate(data.names)
        ]
        if self.options.mechanism.pooled:
            trainings = [Training("both snapshots", (0, 1), target.values, weight)]
        return Lineup.fitted(fitter, target, trainings, data, self.notes)

    def _given(self, nodes: Sequence[str], roles: Roles, data: Partitions) -> dict[str, Lineup]:
        """A node's function is any model that `attribute` takes, or a pair of them."""
        functions, given = [*self.arguments, None][2] or {}, {}
        if not isinstance(functions, Mapping):
            raise UnitdeltaError("functions is a mapping from each node to its function.")
        for name, function in functions.items():
            specs = list(function) if isinstance(function, list | tuple) else [function] * 2
            if (node := find(name, nodes)) is None or len(specs) != 2:
                raise UnitdeltaError(
                    f"functions cannot be used for {name}.",
                    "It maps the target, or an ancestor with parents, "
                    "to a function or a pair of them.",
                )
            parents, models = (
                self.graph[node],
                load_models(specs, self.options.mechanism, self.notes),
            )
            reads: list[Any] = [
                m.names and tuple(find(n, parents) for n in m.names) for m in models
            ]
            for model, own in zip(models, reads, strict=True):
                if None in own if own else model.estimator.width not in (None, len(parents)):
                    raise UnitdeltaError(
                        f"The model for {node} must read its parents: {listing(parents)}."
                    )
            reads = [parents if own is None else own for own in reads]
            models = tried_out(
                models, reads, parents, data, roles.declared, self.options.mechanism, self.notes
            )
            given[node] = Lineup(bind_all(roles, models, reads, (0, 1), parents, data, self.notes))
        return given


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
