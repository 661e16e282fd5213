"""Choose the rows that explain draws its absent inputs from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats
from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.games import populations
from unitdelta.games.players import Players
from unitdelta.games.populations import Gaussian, Matched, Neighbourhood, Population
from unitdelta.games.rules import BG, FG, Models
from unitdelta.mechanisms.base import coordinates, is_labels
from unitdelta.mechanisms.scorer import unobstructed
from unitdelta.notes import Notes
from unitdelta.options import MethodOptions, Options
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.pairing import take
from unitdelta.solvers.game import MECHANISM
from unitdelta.workflows.route import Route
from unitdelta.workflows.study import Study

_TREE_REFERENCES = 512
# A black box gets as many reference rows as this many evaluations a unit allow, within bounds.
_EVALUATIONS, _FEWEST_REFERENCES, _MOST_REFERENCES = 2**17, 128, 4096
_THIN = 5  # effective reference rows


@dataclass(frozen=True)
class Reference:
    background: pd.DataFrame  # the rows that both models can score
    usable: Bools  # which of the snapshot's rows those are
    outputs: Floats  # of the background's model, on all of the snapshot's rows
    population: Population
    whole: bool

    @classmethod
    def of(cls, study: Study, players: Players, models: Models, route: Route) -> "Reference":
        method = study.options.method
        outputs = models.scorers[BG].score(study.frames[BG])
        usable, background = _usable_background(study.frames, outputs, players, models, study.notes)
        size = _reference_size(method, route, len(players) - (not models.changed), len(background))
        names = [
            n for n in players.owner if n in models.inputs or method.reference == "conditional"
        ]
        population, whole = _population(
            background, outputs[usable], study.frames[FG], names, size, models, route, method
        )
        return cls(background, usable, outputs, population, whole)

    @property
    def rows(self) -> int:
        """How many stand behind the population, before equal ones are joined."""
        return len(self.background) if self.whole else len(self.population.weights)

    def description(self, options: Options, players: Players) -> dict[str, Any]:
        """What run.json says about it."""
        return {
            "kind": options.method.reference,
            "gaussian": isinstance(self.population, Gaussian),
            "rows": self.rows,
            "of": len(self.background),
            "sampled": not self.whole,
            "typical": None if options.output.no_values else _typical(self.background, players),
        }


def _usable_background(
    frames: Sequence[pd.DataFrame], outputs: Floats, players: Players, models: Models, notes: Notes
) -> tuple[Bools, pd.DataFrame]:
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
    models: Models,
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
        complete = not any(explained[name].hasnans for name in names)
        if complete and all(populations.looks_normal(background[name]) for name in names):
            gaussian = Gaussian.of(background, names, size, method.seed)
            if _scorable(gaussian.rows, models):
                return gaussian, False
    rows, weights, whole = _draw(background, outputs, size, method.seed)
    if method.reference == "marginal":
        return Population(rows, weights), whole
    spreads = {
        name: 0.0
        if name in discrete or is_labels(background[name])
        else float(np.nan_to_num(np.nanstd(coordinates(background[name]))))
        for name in names
    }
    if method.reference == "conditional":
        return Matched(rows, weights, spreads), whole
    # This width leaves about the same share of the rows in play, whatever the number of inputs.
    return Neighbourhood(
        rows, weights, spreads, method.bandwidth or (4 * max(1, len(names))) ** 0.25
    ), whole


def _scorable(draws: pd.DataFrame, models: Models) -> bool:
    """Normal draws can leave a model's domain, as negative ones do a logarithm's."""
    try:
        return not any(np.isnan(scorer.score(draws)).any() for scorer in models.distinct)
    except UnitdeltaError:
        return False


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


def warn_if_thin(
    reference: Reference, sample: pd.DataFrame, players: Players, notes: Notes
) -> None:
    """Look at a coalition that leaves few reference rows in play.

    In a neighbourhood that is the empty one. For the conditional it has all inputs but one.
    """
    population, rows = reference.population, reference.rows
    if not isinstance(population, Matched | Neighbourhood) or len(players.owner) < 1:
        return
    if isinstance(population, Matched) and not reference.whole:
        _warn_of_rare_levels(reference.background, population, notes)
    units = np.unique(np.linspace(0, len(sample) - 1, min(200, 2**22 // rows + 1)).astype(int))
    near = isinstance(population, Neighbourhood)
    present = {
        name: np.full(len(units), not near and player > MECHANISM + 1)
        for name, player in players.owner.items()
    }
    weights = population.drawer(sample)(units, present)[0]
    effective = rows / (weights**2 / population.weights).sum(axis=1)
    if (share := np.mean(effective < _THIN)) > (0 if near else 0.1):
        notes.warn(
            f"For {max(share, 0.01):.0%} of the rows, "
            f"fewer than {_THIN} reference rows carry the weight, so their "
            f"values are noisy. Raise --reference-size{' or --bandwidth' if near else ''}."
        )


def _warn_of_rare_levels(background: pd.DataFrame, population: Matched, notes: Notes) -> None:
    rare = [
        f"{name} = {label_of(level)}"
        for name, spread in population.spreads.items()
        if not spread
        for level, share in background[name].value_counts(normalize=True).items()
        if 0 < share * len(population.weights) < _THIN
    ]
    if rare:
        notes.warn(
            f"The sampled reference has too few rows with {listing(rare)}, so the values of rows "
            "like that are unreliable. Raise --reference-size."
        )


def _typical(background: pd.DataFrame, players: Players) -> dict[str, Any]:
    """Each input's mean or commonest value, to show beside a row's own."""
    return {
        name: column.mean() if column.dtype.kind in "ifM" else next(iter(column.mode()), None)
        for name, column in background[list(players.owner)].items()
    }
