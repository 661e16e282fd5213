"""attribute: the same units, from one snapshot to the next."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from unitdelta.execution.local import importing_meanwhile
from unitdelta.games.change import ChangeRules
from unitdelta.games.players import Players
from unitdelta.games.rules import BG, FG
from unitdelta.mechanisms.fitting.least_squares import OLS_MODULE
from unitdelta.results.layout import TIMES, Layout
from unitdelta.results.run import Record, Run
from unitdelta.snapshots.ids import choose_ids
from unitdelta.snapshots.pairing import Pair, Pairing
from unitdelta.snapshots.snapshot import Snapshot
from unitdelta.snapshots.source import Source
from unitdelta.workflows import solving
from unitdelta.workflows.casting import cast_columns
from unitdelta.workflows.reading import read_snapshots, two_sources
from unitdelta.workflows.route import choose_route, sample_of
from unitdelta.workflows.session import Session
from unitdelta.workflows.study import Study
from unitdelta.workflows.task import Task, value_types

Step = tuple[int, int]  # the background's and the foreground's place among the snapshots


def attribute(session: Session, bg: Any, fg: Any = None) -> Run:
    study, snapshots, players, layout = read_study(
        session, two_sources(bg, fg, session.options, session.notes), [(BG, FG)]
    )
    pairings = {(BG, FG): solving.paired(snapshots[BG], snapshots[FG], session)}
    task, (findings,) = solve_steps(session, study, snapshots, pairings, players, layout, None)
    return session.finish(task, study.description() | findings, study.resolved())


def read_study(
    session: Session, sources: Sequence[Source], steps: Sequence[Step]
) -> tuple[Study, list[Snapshot], Players, Layout]:
    options, notes = session.options, session.notes
    session.open(sources)
    cast = cast_columns(
        options, sources, lambda taken: choose_ids(options.data.id, sources, taken, notes), notes
    )
    with importing_meanwhile(None if cast.loaded or options.mechanism.fit == "gbm" else OLS_MODULE):
        snapshots = read_snapshots(cast.request, sources, notes)
    study = Study.of(options, cast, sources, [snapshot.frame for snapshot in snapshots], notes)
    players = study.players(steps, sources)
    return (
        study,
        snapshots,
        players,
        session.layout(players.names, cast.request, study.observed is not None),
    )


def plan_step(study: Study, step: Step, sample: Pair, players: Players, layout: Layout) -> Task:
    """`sample` holds some of the paired units, on which the models are examined."""
    options = study.options
    models = study.models(*step, [sample.bg, sample.fg])
    frames = ChangeRules(players, models).frames(sample)
    route, models = choose_route(options.method, models, players, frames, study.notes)
    inputs = () if options.output.no_values else study.cast.request.inputs
    return Task(
        ChangeRules(players, models),
        route,
        replace(layout, errors=route.can_sample),
        options.output.top,
        value_types(study.frames, inputs),
        study.observed,
    )


def solve_steps(
    session: Session,
    study: Study,
    snapshots: Sequence[Snapshot],
    pairings: Mapping[Step, Pairing],
    players: Players,
    layout: Layout,
    labels: Sequence[str] | None,
) -> tuple[Task, list[Record]]:
    """Only consecutive steps are written and gated."""
    method = session.options.method
    session.caller.progress("Fitting" if study.fitter else "Checking the models", 0, 0)
    study.fit()
    tasks = {
        step: plan_step(study, step, sample_of(p), players, layout) for step, p in pairings.items()
    }
    layout = replace(layout, errors=any(task.layout.errors for task in tasks.values()))
    models = {step: task.rules.models for step, task in tasks.items() if task.rules.models}

    def refit(draws: Sequence[Any]) -> list[ChangeRules]:
        assert study.fitter is not None
        fitted = study.fitter.fit(study.trainings(draws), None).mechanisms
        return [
            ChangeRules(players, models[s].refitted([fitted[n] for n in s], players)) for s in tasks
        ]

    replicates = solving.bootstrap(session, lambda: solving.unit_hashes(snapshots, True), refit)
    records = []
    for number, (step, task) in enumerate(tasks.items()):
        times = dict(zip(TIMES, (labels[n] for n in step), strict=True)) if labels else {}
        task = replace(task, layout=layout, times=times, replicates=[r[number] for r in replicates])
        task, movers = solving.prepared(task, pairings[step], method.seed)
        write = step[FG] == step[BG] + 1
        tally = solving.solve(session, task, pairings[step], movers, write)
        if not write and not tally.counts["attributed"]:
            continue
        p_value = None
        if session.needs_p_value and write:
            hashes = solving.unit_hashes([snapshots[n] for n in step], True)
            p_value = study.p_value(*step, hashes)
        records.append(session.summarise(task, tally, p_value, write=write))
    return task, records
