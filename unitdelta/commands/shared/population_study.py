"""The study of compare: which columns it reads, and where its values and models come from."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from unitdelta.causes import Causes
from unitdelta.commands.base import Job, OpenedSnapshots, Preparation, Study
from unitdelta.commands.shared.extra_columns import reserved_columns, with_extras
from unitdelta.commands.shared.first_pass import first_pass
from unitdelta.commands.shared.judging import task_of, within_limit
from unitdelta.commands.shared.population_solving import PopulationSolver
from unitdelta.commands.shared.two_models import InputsInPlay, models_record
from unitdelta.comparing.default_inputs import columns_to_leave_out
from unitdelta.errors import UnitdeltaError
from unitdelta.figures import figure_of
from unitdelta.figures.of_population import PopulationFigure
from unitdelta.findings.shared.schema import Schema
from unitdelta.games.players import Players
from unitdelta.mechanisms.base import is_labels
from unitdelta.mechanisms.expression import parse_definition
from unitdelta.mechanisms.roles import Roles, assign_roles
from unitdelta.mechanisms.snapshot_models import SnapshotModels, fit_or_load
from unitdelta.mechanisms.target import Target, choose_target
from unitdelta.metrics.performance import refuse_if_unsuited
from unitdelta.metrics.performance.base import PerformanceMetric
from unitdelta.metrics.performance.task import Task
from unitdelta.notes import Notes
from unitdelta.options import ColumnOptions, Options
from unitdelta.snapshots.checks import check_labels
from unitdelta.snapshots.column_choice import leave_out, require
from unitdelta.snapshots.ids import named_ids
from unitdelta.snapshots.names import find
from unitdelta.snapshots.partitions import Partitions, Step
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.survey import Survey


def study_populations(job: Job, snapshots: OpenedSnapshots) -> Study:
    """Load the models, if any are given, and give each column its role. No column is an id."""
    options = job.options
    sources = snapshots.sources
    figure = PopulationFigure.of(options)
    reserved = reserved_columns(options, sources)
    if options.columns.id:  # all that --id does here is to keep its columns out of the inputs
        reserved += named_ids(options.columns.id, sources) or ()
    roles = assign_roles(
        sources,
        _with_amount_as_target(options.columns, figure, sources),
        options.models,
        options.score,
        reserved,
        job.notes,
        paired=False,
        one_file=False,
        with_ids=False,
    )
    for name in options.findings.by:  # a segment is compared with its own past
        require(name, sources, "--by")
    roles = with_extras(roles, options, sources)
    roles = _without_inputs(roles, _parts_of_target(roles, options, job.notes))
    # The fits other than bins cannot learn from a negative weight.
    takes_returns = figure.takes_returns and options.models.fit in (None, "bins")
    request = replace(
        roles.request,
        all_segments=True,
        signed_weights=takes_returns,
        keeps_weightless=figure.amount is not None,
        rows_may_be_cells=figure.weight is not None,
    )
    return Study(request, partial(_prepare, job, replace(roles, request=request), snapshots.steps))


def _with_amount_as_target(
    columns: ColumnOptions, figure: PopulationFigure, sources: Sequence[Source]
) -> ColumnOptions:
    if figure.amount is None:
        return columns
    return replace(columns, target=require(figure.amount, sources, "--amount"))


def _parts_of_target(roles: Roles, options: Options, notes: Notes) -> list[str]:
    """The default inputs from which --define computes the target. They would explain it away."""
    if roles.loaded or roles.target is None:
        return []
    parts = [roles.target]
    for definition in map(parse_definition, reversed(options.derived.define)):
        if find(definition.name, parts):
            parts += definition.reads
    left_out = [name for name in roles.request.inputs if find(name, parts)]
    left_out = [name for name in left_out if name in roles.request.optional]
    for name in left_out:
        leave_out(name, f"{roles.target} is computed from it", notes)
    return left_out


def _without_inputs(roles: Roles, names: Sequence[str]) -> Roles:
    inputs = tuple(name for name in roles.request.inputs if name not in names)
    return replace(roles, request=replace(roles.request, inputs=inputs))


def _prepare(job: Job, roles: Roles, steps: Sequence[Step], data: Partitions) -> Preparation:
    """Settle the inputs, and bind the loaded models or choose the target."""
    options = job.options
    notes = job.notes
    surveyed = first_pass(job, data, roles.request.inputs, steps, with_units=False)
    no_inputs = columns_to_leave_out(
        data,
        roles.request.optional,
        notes,
        for_a_model=bool(roles.loaded),
        is_weighted=roles.request.weight is not None,
    )
    columns_read = {name for frame in data.frames for name in frame}
    unread = [name for name in roles.request.inputs if name not in columns_read]
    roles = _without_inputs(roles, [*no_inputs, *unread])

    if roles.loaded:
        models = fit_or_load(
            roles, data, options.models, options.score, options.method, notes, shared=False
        )
        inputs = InputsInPlay.of(roles, models, data, steps).playing
        record = models_record(roles, models, fit_kind=None)
    else:
        check_labels(data.frames, data.sources, roles.declared | roles.extras, notes)
        target = _target(roles, data, options)
        models = SnapshotModels(mechanisms=(), target=target)
        inputs = list(roles.request.inputs)
        record = models_record(roles, models, fit_kind=None) | _described(target, data)

    task = _task(job, roles, models, data, surveyed)
    all_columns = {name for source in data.sources for name in source.header}
    players = Players.of_inputs(inputs, all_columns, options.method)
    causes = Causes.of(players.causes, parts=(), has_target=True)
    if PopulationFigure.of(options).metric.needs_targets:
        causes = causes.with_outcome()
    schema = Schema.without_units(causes, figure_of(options), roles.request.by, data, task)
    schema.reserve(beside_by=("step", "value", *steps[0].times))
    solver = PopulationSolver(job, roles, data, surveyed, steps, models, players, schema)
    resolved = {"input": roles.request.inputs, "weight": roles.request.weight}
    resolved["amount" if options.figure.amount else "target"] = roles.target
    return Preparation(schema, solver.solve, record, resolved)


def _task(
    job: Job, roles: Roles, models: SnapshotModels, data: Partitions, surveyed: Survey
) -> Task | None:
    """What loaded models are judged by, if anything. Raises if --metric does not suit that."""
    if job.options.figure.amount:  # which stands in the target's place, and is no outcome
        return None
    metric = PopulationFigure.of(job.options).metric
    task = task_of(roles, models, data, surveyed.samples, job.notes)
    task = within_limit(task, data, job.notes, needed=metric.needs_targets)
    if isinstance(metric, PerformanceMetric):
        assert task is not None
        refuse_if_unsuited(metric, task)
    return task


def _target(roles: Roles, data: Partitions, options: Options) -> Target:
    """The target as a number or, if it holds labels or a class is named, as 1 for one class."""
    assert roles.target is not None
    column = data.frames[0][roles.target]
    target_class = options.score.target_class
    has_classes = (is_labels(column) or target_class is not None) and not options.figure.amount
    if has_classes and options.figure.metric.lower() != "mean":
        raise UnitdeltaError(
            f"The target {roles.target} holds classes, which have no --metric "
            f"{options.figure.metric}.",
            "Drop --metric to explain one class's share, or name a column of numbers.",
        )
    # Boosted trees are the one released fit that takes both classes and numbers.
    target = choose_target(roles, data, "gbm" if has_classes else "ols", target_class)
    assert target is not None
    return target


def _described(target: Target, data: Partitions) -> dict[str, str]:
    """What run.json calls an observed output, and its scale. A flag's mean is a probability."""
    if target.label is not None:
        return {"output": target.subject, "scale": "probability"}
    values = target.values(data.frames[0])
    is_flag = np.isin(values[~np.isnan(values)], (0, 1)).all()
    return {"output": target.subject, "scale": "probability" if is_flag else "value"}
