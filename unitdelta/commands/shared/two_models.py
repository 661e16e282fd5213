"""The study of attribute, series and explain: a model for each snapshot, and inputs that move.

The commands differ only in the game that a step's two models play, which is their `Contest`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from unitdelta.commands.base import Job, OpenedSnapshots, Study
from unitdelta.commands.shared.extra_columns import reserved_columns, with_extras
from unitdelta.commands.shared.judging import task_of, within_limit
from unitdelta.commands.shared.rates import recorded_as_given, with_rate_options
from unitdelta.commands.shared.unit_solving import UnitPlans, study_units
from unitdelta.engine.bootstrap import Replicate
from unitdelta.engine.plan import NoisePlan, Plan
from unitdelta.games.base import Game, Models, held_columns
from unitdelta.games.change_game import ChangeGame
from unitdelta.games.players import Players
from unitdelta.games.structures import read_models
from unitdelta.mechanisms.base import Mechanism
from unitdelta.mechanisms.fitting.base import Resample
from unitdelta.mechanisms.fitting.linear import LinearFitter
from unitdelta.mechanisms.fitting.stability import mechanism_p_value
from unitdelta.mechanisms.provenance import provenance
from unitdelta.mechanisms.roles import Roles, assign_roles
from unitdelta.mechanisms.snapshot_models import SnapshotModels, fit_or_load
from unitdelta.mechanisms.target import Target
from unitdelta.metrics.performance.task import Task
from unitdelta.notes import Notes
from unitdelta.options import MethodOptions
from unitdelta.records import Record
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.partitions import Partitions, Step
from unitdelta.snapshots.survey import Survey


@dataclass(frozen=True)
class Setting:
    """What all of a run's games have in common."""

    data: Partitions
    players: Players
    target: Target | None  # None too if it is on another scale than the output
    outcome: Target | None  # the target, on whatever scale
    task: Task | None  # if loaded models are to be judged by that outcome
    weight: str | None
    method: MethodOptions
    keeps_values: bool  # the run folder may hold inputs' values
    notes: Notes


class Contest(Protocol):
    """Two models, set up to play one step's game. It is what the commands differ in."""

    @property
    def plan(self) -> Plan: ...

    @property
    def resolved(self) -> Record:
        """The options that it filled in."""

    def replicate(self, plan: Plan, fits: Sequence[Mechanism], resample: Resample) -> Replicate:
        """Its final `plan` again, with the step's two models as they were fitted to a resample."""


class MakeContest(Protocol):
    """`sample` holds rows of both snapshots to try the models on."""

    def __call__(self, setting: Setting, step: Step, models: Models, sample: Pair) -> Contest: ...


def study_models(make_contest: MakeContest, job: Job, snapshots: OpenedSnapshots) -> Study:
    """The study of a job, in which --amount stands for a column of rates."""
    if snapshots.rates is None:
        return _study(make_contest, job, snapshots)
    study = _study(make_contest, with_rate_options(job, snapshots.rates), snapshots)
    return recorded_as_given(study, job.options, snapshots.rates)


def _study(make_contest: MakeContest, job: Job, snapshots: OpenedSnapshots) -> Study:
    """Load the models, if any are given, and give each column its role."""
    options = job.options
    roles = assign_roles(
        snapshots.sources,
        options.columns,
        options.models,
        options.score,
        reserved=reserved_columns(options, snapshots.sources),
        paired=options.pairs_units,
        one_file=snapshots.one_file,
        notes=job.notes,
    )
    roles = with_extras(roles, options, snapshots.sources)
    make_plans = partial(_prepare, make_contest, job, roles, snapshots.one_file)
    return study_units(job, snapshots, roles.request, make_plans)


def replayed(
    plan: Plan, game: Game, fits: Sequence[Mechanism], setting: Setting, resample: Resample | None
) -> Plan:
    """The plan with another `game`, whose two models are the refitted ones in `fits`.

    If the plan splits the mechanism (--detail), that is set up again for those models. `resample`
    is given only where the background's rows are resampled too.
    """
    if plan.detail is None:
        return replace(plan, game=game)
    detail = plan.detail.refitted(fits, setting.data, setting.method, resample)
    return replace(plan, game=game, detail=detail)


def _prepare(
    make_contest: MakeContest,
    job: Job,
    roles: Roles,
    one_file: bool,
    data: Partitions,
    survey: Survey,
) -> UnitPlans:
    """Fit or bind the models, and plan each step."""
    options = job.options
    models = fit_or_load(
        roles, data, options.models, options.score, options.method, job.notes, shared=one_file
    )
    inputs = InputsInPlay.of(roles, models, data, list(survey.units))
    task = None
    if options.pairs_units and not options.figure.amount:  # a rate is no outcome to judge them by
        task = task_of(roles, models, data, survey.samples, job.notes)
        task = within_limit(task, data, job.notes, needed=options.command == "review")
    setting = Setting(
        data=data,
        players=Players.of_inputs(inputs.playing, inputs.all_columns, options.method),
        target=models.observed,
        outcome=models.target,
        task=task,
        weight=roles.request.weight,
        method=options.method,
        keeps_values=not options.results.no_values,
        notes=job.notes,
    )
    # --order says which causes are switched first. It does not apply to the mechanism's parts.
    unordered = replace(options.method, order=())
    planner = _Planner(
        setting,
        make_contest,
        models,
        detail_players=Players.of_inputs(inputs.read, inputs.all_columns, unordered),
        same_rows=one_file and options.pairs_units,
    )
    planned = [planner.plan_step(step, survey.sample(step)) for step in survey.units]

    plans = [step.plan for step in planned]
    contests = [step.contest for step in planned]

    fit_kind = (options.models.fit or "ols") if models.fitter else None
    inputs_read = [name for name in roles.request.inputs if _in_any(name, data)]
    resolved = {"target": roles.target, "input": inputs_read, "fit": fit_kind}
    return UnitPlans(
        plans=plans,
        refit=partial(_refit, models, contests, data),
        record=models_record(roles, models, fit_kind),
        resolved=resolved | contests[0].resolved,
        fitter=models.fitter,
        p_value=_test_of_the_fits(models, data, options.method.seed),
        task=task,
    )


def models_record(roles: Roles, models: SnapshotModels, fit_kind: str | None) -> Record:
    """What run.json says of the models: the fits, the files' hashes, and the output's name."""
    fits = {"kind": fit_kind, "models": models.reports} if models.reports else None
    return {"fit": fits, **provenance([*roles.loaded, *roles.noise]), **models.description()}


def _in_any(column: str, data: Partitions) -> bool:
    return any(column in frame for frame in data.frames)


@dataclass(frozen=True)
class InputsInPlay:
    """Which of the inputs take part in a run, in their given order."""

    read: list[str]  # by any model
    playing: list[str]  # without the new and retired features, which belong to the mechanism
    all_columns: set[str]  # of the snapshots

    @classmethod
    def of(
        cls, roles: Roles, models: SnapshotModels, data: Partitions, steps: Sequence[Step]
    ) -> "InputsInPlay":
        """Collect the inputs that any step's models read, and those that are causes in any step."""
        read: set[str] = set()
        playing: set[str] = set()
        for step in steps:
            frames = (data.frames[step.bg], data.frames[step.fg])
            bg_model, fg_model = _of_step(models.mechanisms, step)
            read_here = {*bg_model.inputs, *fg_model.inputs}
            if not roles.request.paired:
                # In `explain`, every input that both snapshots have is a cause, even one that no
                # model reads. Under a conditional reference it still tells of the other inputs.
                read_here |= set(frames[0]) & set(frames[1])
            read |= read_here
            playing |= read_here - set(held_columns((bg_model, fg_model), frames))
        inputs = roles.request.inputs
        return cls(
            read=[name for name in inputs if name in read],
            playing=[name for name in inputs if name in playing],
            all_columns={name for source in data.sources for name in source.header},
        )


@dataclass(frozen=True)
class _PlannedStep:
    """A step's contest, and the plan that is made of it."""

    contest: Contest  # of the run's own two models
    plan: Plan  # its plan, with --detail and the noise models added


@dataclass(frozen=True)
class _Planner:
    """Plans a step for the run's own models, and again for each noise model."""

    setting: Setting
    make_contest: MakeContest
    models: SnapshotModels
    # The inputs that --detail gives a part of the mechanism. Unlike `setting.players`, they include
    # the features that only one of the two models has.
    detail_players: Players
    same_rows: bool  # two models are compared on one file

    def plan_step(self, step: Step, sample: Pair) -> _PlannedStep:
        """Examine the step's models on the rows in `sample`, and plan all that is asked of them."""
        setting = self.setting
        mechanisms = _of_step(self.models.mechanisms, step)
        models = Models.examined(mechanisms, setting.data, step, sample, setting.notes)
        frames = ChangeGame(setting.players, models).frames(sample)
        with_noise = [
            (side, models.with_noise_model(side, noise, frames[side], setting.notes))
            for side, noise in self.models.noise
        ]

        def planned(pair: Models) -> _PlannedStep:
            contest = self.make_contest(setting, step, pair, sample)
            if not setting.method.detail:
                return _PlannedStep(contest, contest.plan)
            return _PlannedStep(contest, self._with_detail(contest.plan, pair, models, sample))

        noise_plans = [NoisePlan(side, planned(pair).plan) for side, pair in with_noise]
        main = planned(models)
        return replace(main, plan=replace(main.plan, noise=noise_plans))

    def _with_detail(self, plan: Plan, pair: Models, main: Models, sample: Pair) -> Plan:
        """The plan of a `pair` of models, set up to split their mechanism into parts.

        `main` is the run's own two models. `pair` is the same, or one of them and its noise model.
        """
        # Most runs have no --detail, and need not wait for these imports.
        from unitdelta.games.detail import Detail
        from unitdelta.games.reference_rows import ReferenceRows

        setting = self.setting
        frames = ChangeGame(setting.players, main).frames(sample)
        rows = ReferenceRows(plan.game, plan.step, setting.weight, same_rows=self.same_rows)
        # A held column is a feature that only one model has, which no player switches. Here each
        # gets a part of its own, so the models are read again with no column held.
        none_held = replace(pair, held={})
        read, _ = read_models(none_held, self.detail_players, frames, setting.notes)
        detail = Detail.of(rows, self.detail_players, read, setting.data, setting.method)
        return replace(plan, detail=detail)


def _of_step(mechanisms: Sequence[Mechanism], step: Step) -> list[Mechanism]:
    """The background's and the foreground's, out of one mechanism for each snapshot."""
    return [mechanisms[step.bg], mechanisms[step.fg]]


def _refit(
    models: SnapshotModels,
    contests: Sequence[Contest],
    data: Partitions,
    plans: Sequence[Plan],
    resample: Resample,
) -> list[Replicate]:
    """Fit every snapshot to one resample, and give each step's plan with those fits."""
    fits = models.refitted(data, resample)
    return [
        contest.replicate(plan, _of_step(fits, plan.step), resample)
        for contest, plan in zip(contests, plans, strict=True)
    ]


def _test_of_the_fits(
    models: SnapshotModels, data: Partitions, seed: int
) -> Callable[[Step], float] | None:
    """What gives a step's p-value, if the models are fits that can be tested."""
    if not isinstance(models.fitter, LinearFitter):
        return None
    return partial(_p_value, models, data, seed)


def _p_value(models: SnapshotModels, data: Partitions, seed: int, step: Step) -> float:
    """How likely the difference between a step's two fits is, if they stand for one mechanism."""
    assert isinstance(models.fitter, LinearFitter)
    # One fit serves both snapshots, as with --pooled, so there is no difference to test.
    if models.mechanisms[step.bg] is models.mechanisms[step.fg]:
        return 1.0
    trainings = [models.trainings[step.bg], models.trainings[step.fg]]
    return mechanism_p_value(models.fitter, data, trainings, seed)
