"""causal: attribute the observed change to the nodes of a causal graph.

The graph names the columns. Each node that has parents gets a mechanism for each snapshot.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from unitdelta.commands.base import Command, Job, OpenedSnapshots, Study
from unitdelta.commands.shared.concluding import conclude_one_step
from unitdelta.commands.shared.extra_columns import reserved_columns, with_extras
from unitdelta.commands.shared.opening import is_one_file, needs_two_snapshots, open_two
from unitdelta.commands.shared.unit_solving import UnitPlans, study_units
from unitdelta.engine.bootstrap import Replicate
from unitdelta.engine.plan import Plan
from unitdelta.errors import UnitdeltaError, listing, suggestion
from unitdelta.games.base import Models
from unitdelta.games.causal_game import CausalGame
from unitdelta.games.players import Players
from unitdelta.games.routes import choose_route
from unitdelta.games.routes.base import Problem
from unitdelta.mechanisms.base import is_labels
from unitdelta.mechanisms.fitting.base import Fitter, Resample, Training
from unitdelta.mechanisms.fitting.design import Column, Design
from unitdelta.mechanisms.fitting.linear import LinearFitter
from unitdelta.mechanisms.loading import LoadedModel, load_models
from unitdelta.mechanisms.provenance import provenance
from unitdelta.mechanisms.roles import Roles, declared_labels
from unitdelta.mechanisms.snapshot_models import SnapshotModels, bind_all
from unitdelta.mechanisms.target import Target
from unitdelta.mechanisms.tryout import tried_out
from unitdelta.notes import Notes
from unitdelta.records import Record
from unitdelta.snapshots.checks import check_filled, check_labels
from unitdelta.snapshots.column_choice import require
from unitdelta.snapshots.graph import parents_in_order, read_edges
from unitdelta.snapshots.ids import choose_ids
from unitdelta.snapshots.names import find
from unitdelta.snapshots.partitions import Partitions
from unitdelta.snapshots.snapshot import Request
from unitdelta.snapshots.survey import Survey

Graph = Mapping[str, tuple[str, ...]]  # each node's parents; a node comes after all of them


def _open(job: Job) -> OpenedSnapshots:
    """Open the two snapshots. One file will not do, since a node has no second model."""
    if is_one_file(job):
        raise needs_two_snapshots(job)
    return open_two(job)


def _study(job: Job, snapshots: OpenedSnapshots) -> Study:
    """Read the graph, and ask for the columns of the target and its ancestors."""
    options = job.options
    sources = snapshots.sources
    edges = []
    for edge in read_edges(options.models.graph):  # a node that stands alone is an edge of one
        edges.append(tuple(require(node, sources, "the graph") for node in edge))
    graph = parents_in_order(edges)
    target = _target(graph, options.columns.target, job.notes)

    # A node, the weight or the time is not to be guessed as the id.
    taken = [*graph, *reserved_columns(options, sources)]
    ids = choose_ids(options.columns.id, sources, taken, job.notes)
    declared = declared_labels(options.columns.categorical, sources)
    nodes = _target_and_ancestors(graph, target)
    request = Request(
        ids=ids,
        inputs=nodes,
        optional=frozenset(),
        targets=(),
        by=(),
        as_text=declared,
        categorical=options.columns.categorical,
        as_numbers=[node for node in nodes if graph[node]],  # the nodes that have parents
    )
    roles = with_extras(Roles(request, declared, target), options, sources)
    return study_units(job, snapshots, roles.request, partial(_prepare, job, graph, roles))


def _target(graph: Graph, given: str | None, notes: Notes) -> str:
    """The node whose change is explained."""
    if given is None:
        target = _default_target(graph)
        notes.assume(f"target: {target}", f"--target {target}")
    else:
        named = find(given, graph)
        if named is None:
            raise UnitdeltaError(
                f"The target {given} is no node of the graph.", suggestion(given, graph)
            )
        target = named
    if not graph[target]:
        raise UnitdeltaError(
            f"The target {target} has no causes in the graph.", "Check the arrows."
        )
    return target


def _default_target(graph: Graph) -> str:
    """The only node that causes nothing, or else one that is called like a target."""
    causes = {parent for parents in graph.values() for parent in parents}
    sinks = [node for node, parents in graph.items() if parents and node not in causes]
    if len(sinks) == 1:
        return sinks[0]
    target = find("target", graph) or find("y", graph)
    if target is None:
        raise UnitdeltaError(f"The graph ends in {listing(sinks)}.", "Choose one with --target.")
    return target


def _target_and_ancestors(graph: Graph, target: str) -> tuple[str, ...]:
    """The target and every node from which arrows lead to it, in the graph's order."""
    needed = {target}
    # The graph lists each node after its parents, so one pass backwards finds all ancestors.
    for node in reversed(list(graph)):
        if node in needed:
            needed.update(graph[node])
    return tuple(node for node in graph if node in needed)


def _prepare(job: Job, graph: Graph, roles: Roles, data: Partitions, survey: Survey) -> UnitPlans:
    """Give each node its mechanisms, and plan the one step.

    `graph` maps each node to its parents. A root has none, and so has no mechanism.
    """
    method = job.options.method
    by_node = _NodeModels(job, graph, roles, data).of_all_nodes()
    (step,) = survey.units
    nodes = {
        node: Models.examined(models.mechanisms, data, step, survey.sample(step), job.notes)
        for node, models in by_node.items()
    }
    roots = tuple(node for node in roles.request.inputs if node not in nodes)
    game = CausalGame(Players.of_nodes(list(graph), method), roots, nodes)
    why = "each node is computed from its parents"
    route = choose_route(Problem(method, why, linear_graph=game.is_linear))

    fit_kind = job.options.models.fit or "ols"
    record = {
        "fit": _fits_record(fit_kind, by_node),
        **provenance(models=[]),  # only the libraries: the nodes' models are no files
        "output": roles.target,
        "scale": "value",
        "graph": graph,
    }
    return UnitPlans(
        plans=[Plan(step, game, route)],
        refit=partial(_refit, by_node, data),
        record=record,
        resolved={"target": roles.target, "fit": fit_kind},
    )


def _fits_record(fit_kind: str, by_node: Mapping[str, SnapshotModels]) -> Record | None:
    """What run.json says of the fits, each with its node. None if every function was given."""
    reports = []
    for node, models in by_node.items():
        reports += [{"node": node, **report} for report in models.reports]
    return {"kind": fit_kind, "models": reports} if reports else None


def _refit(
    by_node: Mapping[str, SnapshotModels],
    data: Partitions,
    plans: Sequence[Plan],
    resample: Resample,
) -> list[Replicate]:
    """The plan with every fitted node fitted to one resample."""
    (plan,) = plans
    game = plan.game
    assert isinstance(game, CausalGame)
    nodes = {}
    for node, models in by_node.items():
        nodes[node] = game.nodes[node].refitted(models.refitted(data, resample), game.players)
    return [Replicate(replace(plan, game=replace(game, nodes=nodes)))]


@dataclass(frozen=True)
class _NodeModels:
    """Makes each node's two mechanisms: from the user's functions, or else by fitting."""

    job: Job
    graph: Graph
    roles: Roles
    data: Partitions

    def of_all_nodes(self) -> dict[str, SnapshotModels]:
        """For each node that has parents, in the graph's order."""
        data = self.data
        notes = self.job.notes
        check_labels(data.frames, data.sources, self.roles.declared | self.roles.extras, notes)
        check_filled(data.frames, data.sources, self.roles.request.inputs, notes)
        nodes = [node for node in self.roles.request.inputs if self.graph[node]]
        for node in nodes:
            _check_noise(node, data.frames, notes)

        given = self._from_functions(nodes)
        if self.job.options.intervals.bootstrap and len(given) == len(nodes):
            raise UnitdeltaError(
                "--bootstrap refits the nodes, but all of their functions are given."
            )
        notes.progress("Fitting", 0, 0)
        return {node: given.get(node) or self._fitted(node) for node in nodes}

    def _fitted(self, node: str) -> SnapshotModels:
        """Fit a node to its parents: in each snapshot, or with --pooled once in both."""
        options = self.job.options
        parents = self.graph[node]
        target = Target(node, Column(node))
        fitter: Fitter
        if options.models.fit == "gbm":
            from unitdelta.mechanisms.fitting.boosted import BoostedFitter  # slow to import

            fitter = BoostedFitter(
                parents, classifier=False, margin=False, seed=options.method.seed
            )
        else:
            fitter = LinearFitter(Design.main_effects(parents, self.data.frames, intercept=True))

        weight = self.roles.request.weight
        if options.models.pooled:
            both_positions = (0, 1)  # of the background and the foreground
            trainings = [Training("both snapshots", both_positions, target.values, weight)]
        else:
            trainings = [
                Training(name, (position,), target.values, weight)
                for position, name in enumerate(self.data.names)
            ]
        return SnapshotModels.fitted(fitter, target, trainings, self.data, self.job.notes)

    def _from_functions(self, nodes: Sequence[str]) -> dict[str, SnapshotModels]:
        """The nodes that Python's `functions` gives a model, or a pair of models."""
        functions = self.job.functions
        if not functions:
            return {}
        if not isinstance(functions, Mapping):
            raise UnitdeltaError("functions is a mapping from each node to its function.")
        given = {}
        for name, function in functions.items():
            node = find(name, nodes)
            # A pair is the background's and the foreground's. A single function serves both.
            specs = list(function) if isinstance(function, list | tuple) else [function, function]
            if node is None or len(specs) != 2:
                raise UnitdeltaError(
                    f"functions cannot be used for {name}.",
                    "It maps the target, or an ancestor with parents, "
                    "to a function or a pair of them.",
                )
            given[node] = self._loaded(node, specs)
        return given

    def _loaded(self, node: str, specs: Sequence[object]) -> SnapshotModels:
        """Load a node's two models, and bind them to its parents' columns."""
        score = self.job.options.score
        notes = self.job.notes
        parents = self.graph[node]
        models = load_models(specs, score, notes)
        reads = [_parents_read(model, node, parents) for model in models]
        models = tried_out(models, reads, parents, self.data, self.roles.declared, score, notes)
        snapshot_of_each_model = (0, 1)  # the background, and the foreground
        return SnapshotModels(
            bind_all(self.roles, models, reads, snapshot_of_each_model, parents, self.data, notes)
        )


def _parents_read(
    model: LoadedModel, node: str, parents: tuple[str, ...]
) -> tuple[str | None, ...]:
    """The parents that a node's model reads, in its own order. One without names reads them all."""
    reads: tuple[str | None, ...]
    if model.names is None:
        reads = parents
        fits_the_graph = model.estimator.width in (None, len(parents))
    else:
        reads = tuple(find(name, parents) for name in model.names)
        fits_the_graph = None not in reads
    if not fits_the_graph:
        raise UnitdeltaError(f"The model for {node} must read its parents: {listing(parents)}.")
    return reads


def _check_noise(node: str, frames: Sequence[pd.DataFrame], notes: Notes) -> None:
    """Refuse a node with parents that is not a number, and warn if it is only ever 0 or 1.

    A node's noise is its value less what its function gives, which takes a number.
    """
    column = frames[0][node]
    is_flag_or_date = column.dtype.kind in "bM"
    if is_labels(column) or is_flag_or_date:
        raise UnitdeltaError(
            f"The noise of node {node} cannot be recovered: it has parents, "
            "but it is not a number.",
            "Only roots may be labels, flags or dates. Remove the edges into it, "
            "or code it as a number.",
        )
    if all(frame[node].dropna().isin([0, 1]).all() for frame in frames):
        notes.warn(f"Node {node} is only ever 0 or 1, but the model lets it take any value.")


COMMAND = Command(open=_open, study=_study, conclude=conclude_one_step)
