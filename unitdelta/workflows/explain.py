"""explain: compare each row with the background population."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, counted
from unitdelta.games import populations
from unitdelta.games.change import ChangeRules
from unitdelta.games.players import Players
from unitdelta.games.populations import Gaussian, Matched, Neighbourhood, Population
from unitdelta.games.reference import ReferenceRules
from unitdelta.games.rules import BG, FG, Models
from unitdelta.mechanisms.base import is_labels
from unitdelta.mechanisms.scorer import unobstructed
from unitdelta.notes import Notes
from unitdelta.options import MethodOptions
from unitdelta.results.run import Run
from unitdelta.snapshots.ids import choose_ids
from unitdelta.snapshots.pairing import take, without_past
from unitdelta.workflows import solving
from unitdelta.workflows.casting import cast_columns
from unitdelta.workflows.change import p_value_of, sample_of
from unitdelta.workflows.reading import read_snapshots, two_sources
from unitdelta.workflows.route import Route, black_box_route, choose_route
from unitdelta.workflows.session import Session
from unitdelta.workflows.study import Study
from unitdelta.workflows.task import Task, value_types

_TREE_REFERENCES = 512
# A black box gets as many reference rows as this many evaluations a unit allow, within bounds.
_EVALUATIONS, _FEWEST_REFERENCES, _MOST_REFERENCES = 2**17, 128, 4096
_THIN = 5  # effective reference rows


def explain(session: Session, bg: Any, fg: Any = None) -> Run:
    options, notes, method = session.options, session.notes, session.options.method
    sources = two_sources(bg, fg, options)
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

    outputs = models.scorers[BG].score(study.frames[BG])
    usable, background = _background(study.frames, outputs, players, models, notes)
    size = _reference_size(method, route, len(players) - (not models.changed), len(background))
    names = [n for n in players.owner if n in models.inputs or method.reference == "conditional"]
    population, whole = _population(
        background, outputs[usable], study.frames[FG], names, size, route, method
    )
    rules = ReferenceRules(players, models, population)
    _warn_if_thin(population, sample.fg, players, len(background) if whole else size, notes)

    def hashes() -> Sequence[Any]:
        return solving.unit_hashes(snapshots, same_units=False)[: 1 if same_file else None]

    def refit(draws: Sequence[Floats]) -> list[ReferenceRules]:
        assert study.fitter is not None
        fitted = study.fitter.fit(study.trainings([*draws, *draws])[: len(draws)], None).mechanisms
        return [
            ReferenceRules(players, models.refitted([fitted[0], fitted[-1]], players), population)
        ]

    observed = study.observed
    task = Task(
        rules,
        route,
        replace(layout, errors=route.can_sample),
        options.output.top,
        value_types(study.frames, () if options.output.no_values else cast.request.inputs),
        observed,
        float(np.nanmean(observed.values(study.frames[BG])[usable])) if observed else None,
        [own for (own,) in solving.bootstrap(session, hashes, refit)],
    )
    task, movers = solving.prepared(task, pairing, method.seed)
    tally = solving.solve(session, task, pairing, movers)
    p_value = p_value_of(study, (BG, FG), hashes()) if session.needs_p_value else None
    findings = session.summarise(task, tally, p_value, float(np.nanmean(outputs)))
    rows = (
        len(background)
        if whole
        else len(population.weights)
        if isinstance(population, Gaussian)
        else size
    )
    findings["exact"] &= whole
    findings["reference"] = {
        "kind": method.reference,
        "gaussian": isinstance(population, Gaussian),
        "rows": rows,
        "of": len(background),
        "sampled": not whole,
        "typical": None if options.output.no_values else _typical(background, players),
    }
    resolved = {"reference_size": rows, "bandwidth": getattr(population, "bandwidth", None)}
    return session.finish(task, study.description() | findings, study.resolved() | resolved)


def _background(
    frames: Sequence[pd.DataFrame], outputs: Floats, players: Players, models: Models, notes: Notes
) -> tuple[Any, pd.DataFrame]:
    """The background rows that both models can score, with a stand-in for each new feature."""
    own = [*players.owner, *(name for name, side in models.held.items() if side == BG)]
    background = frames[BG][own].copy(deep=False)
    if new := [name for name, side in models.held.items() if side == FG]:
        obstacles = models.scorers[FG].obstacles(frames[FG])
        scorable = np.argmax(unobstructed(obstacles, len(frames[FG])))
        background[new] = take(frames[FG][new], np.full(len(background), scorable))
    usable = ~np.isnan(outputs)
    if models.changed:
        usable &= ~np.isnan(models.scorers[FG].score(background))
    if not usable.any():
        raise UnitdeltaError("No background row can be scored by both models.", "Fill the gaps.")
    if not usable.all():
        notes.warn(
            f"The reference leaves out {counted(int((~usable).sum()), 'row')} that "
            "cannot be scored."
        )
    return usable, background if usable.all() else take(background, usable)


def _reference_size(method: MethodOptions, route: Route, movers: int, rows: int) -> int:
    if route.solver == "additive":
        return rows
    if method.reference_size is not None:
        return method.reference_size
    if route.black_box is None:
        return _TREE_REFERENCES
    affordable = _EVALUATIONS // route.black_box.evaluations(movers)
    return int(np.clip(affordable, _FEWEST_REFERENCES, _MOST_REFERENCES))


def _population(
    background: pd.DataFrame,
    outputs: Floats,
    explained: pd.DataFrame,
    names: Sequence[str],
    size: int,
    route: Route,
    method: MethodOptions,
) -> tuple[Population, bool]:
    """The reference, and whether it is the whole background."""
    if route.solver == "additive":
        return Population(background, np.full(len(background), 1 / len(background))), True
    discrete = {
        n
        for n in names
        if method.reference == "conditional" and populations.is_discrete(background[n])
    }
    if method.reference == "conditional" and not discrete and len(names) == background.shape[1]:
        plain = all(background[name].dtype.kind in "if" for name in names)
        if plain and not any(
            frame[name].hasnans for frame in (background, explained) for name in names
        ):
            return Gaussian.of(background, names, size, method.seed), False
    rows, weights, whole = _draw(background, outputs, size, method.seed)
    if method.reference == "marginal":
        return Population(rows, weights), whole
    spreads = {
        name: 0.0
        if name in discrete or is_labels(background[name])
        else float(np.nan_to_num(np.nanstd(populations.coordinates(background[name]))))
        for name in names
    }
    if method.reference == "conditional":
        return Matched(rows, weights, spreads), whole
    # This width leaves about the same share of the rows in play, whatever the number of inputs.
    return Neighbourhood(
        rows, weights, spreads, method.bandwidth or (4 * max(1, len(names))) ** 0.25
    ), whole


def _draw(
    background: pd.DataFrame, outputs: Floats, size: int, seed: int
) -> tuple[pd.DataFrame, Floats, bool]:
    """Equal rows count as one, with their weight. Past `size`, one row is drawn from each of
    `size` equal slices of the background sorted by output, which keeps the mean output accurate.
    """
    keys = pd.util.hash_pandas_object(background, index=False).to_numpy()
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    if len(firsts) <= size:
        return take(background, firsts), counts / len(keys), True
    places = (np.arange(size) + np.random.default_rng(seed).random(size)) * (len(keys) / size)
    return (
        take(background, np.lexsort((keys, outputs))[places.astype(int)]),
        np.full(size, 1 / size),
        False,
    )


def _warn_if_thin(
    population: Population, sample: pd.DataFrame, players: Players, rows: int, notes: Notes
) -> None:
    """Look at the coalition that leaves the fewest reference rows in play."""
    if not isinstance(population, Matched | Neighbourhood) or len(players.owner) < 1:
        return
    units = np.unique(np.linspace(0, len(sample) - 1, min(200, 2**22 // rows + 1)).astype(int))
    near = isinstance(population, Neighbourhood)
    present = {
        name: np.full(len(units), not near and player > 1) for name, player in players.owner.items()
    }
    weights = population.drawer(sample)(units, present)[0]
    effective = rows / (weights**2 / population.weights).sum(axis=1)
    if (share := np.mean(effective < _THIN)) > (0 if near else 0.1):
        notes.warn(
            f"For {max(share, 0.01):.0%} of the rows, "
            f"fewer than {_THIN} reference rows carry the weight, so their "
            f"values are noisy. Raise --reference-size{' or --bandwidth' if near else ''}."
        )


def _typical(background: pd.DataFrame, players: Players) -> dict[str, Any]:
    """Each input's mean or commonest value, to show beside a row's own."""
    return {
        name: column.mean() if column.dtype.kind in "ifM" else next(iter(column.mode()), None)
        for name, column in background[list(players.owner)].items()
    }
