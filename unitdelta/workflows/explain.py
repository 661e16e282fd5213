"""explain: compare each row with the background population."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.games.change import ChangeRules
from unitdelta.games.reference import ReferenceRules
from unitdelta.games.rules import BG, FG
from unitdelta.results.run import Run
from unitdelta.snapshots.ids import choose_ids
from unitdelta.snapshots.pairing import without_past
from unitdelta.workflows import solving
from unitdelta.workflows.casting import cast_columns
from unitdelta.workflows.reading import read_snapshots, two_sources
from unitdelta.workflows.reference import Reference, warn_if_thin
from unitdelta.workflows.route import black_box_route, choose_route, sample_of
from unitdelta.workflows.session import Session
from unitdelta.workflows.study import Study
from unitdelta.workflows.task import Task, value_types


def explain(session: Session, bg: Any, fg: Any = None) -> Run:
    options, notes, method = session.options, session.notes, session.options.method
    sources = two_sources(bg, fg, options, notes)
    same_file = fg is None and not options.data.time
    session.open(sources)
    cast = cast_columns(
        options,
        sources,
        lambda taken: choose_ids(options.data.id, sources[1:], taken, notes),
        notes,
    )
    snapshots = read_snapshots(cast.request, sources, notes, identified=slice(1, None))
    study = Study.of(options, cast, sources, [snapshot.frame for snapshot in snapshots], notes)
    players = study.players([(BG, FG)], sources)
    layout = session.layout(players.names, cast.request, study.observed is not None)
    pairing = without_past(*snapshots)

    session.caller.progress("Fitting" if study.fitter else "Checking the models", 0, 0)
    study.fit(shared=same_file)
    sample = sample_of(pairing)
    models = study.models(BG, FG, [sample.bg, sample.fg])
    if method.reference == "marginal":
        frames = ChangeRules(players, models).frames(sample)
        route, models = choose_route(method, models, players, frames, notes)
    else:
        route = black_box_route(method, f"the {method.reference} reference differs per coalition")

    reference = Reference.of(study, players, models, route)
    warn_if_thin(reference, sample.fg, players, notes)
    population = reference.population

    def hashes() -> Sequence[Any]:
        return solving.unit_hashes(snapshots, same_units=False)[: 1 if same_file else None]

    def refit(draws: Sequence[Floats]) -> list[ReferenceRules]:
        assert study.fitter is not None
        fitted = study.fitter.fit(study.trainings([*draws, *draws])[: len(draws)], None).mechanisms
        return [
            ReferenceRules(players, models.refitted([fitted[0], fitted[-1]], players), population)
        ]

    observed = study.observed
    targets = observed.values(study.frames[BG])[reference.usable] if observed else None
    task = Task(
        ReferenceRules(players, models, population),
        route,
        replace(layout, errors=route.can_sample),
        options.output.top,
        value_types(study.frames, () if options.output.no_values else cast.request.inputs),
        observed,
        None if targets is None else float(np.nanmean(targets)),
        [own for (own,) in solving.bootstrap(session, hashes, refit)],
    )
    task, movers = solving.prepared(task, pairing, method.seed)
    tally = solving.solve(session, task, pairing, movers)
    p_value = study.p_value(BG, FG, hashes()) if session.needs_p_value else None
    findings = session.summarise(task, tally, p_value, float(np.nanmean(reference.outputs)))
    findings["exact"] &= reference.whole
    findings["reference"] = reference.description(options, players)
    resolved = {
        "reference_size": reference.rows,
        "bandwidth": getattr(population, "bandwidth", None),
    }
    return session.finish(task, study.description() | findings, study.resolved() | resolved)
