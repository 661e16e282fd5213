"""Choose the rows that explain draws its absent inputs from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats
from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.games import populations
from unitdelta.games.base import BG, FG, Models
from unitdelta.games.players import Players
from unitdelta.games.populations import Gaussian, Matched, Neighbourhood, Population, drawn
from unitdelta.games.reference import ReferenceGame, references_to, summaries
from unitdelta.games.routes.base import Route
from unitdelta.mechanisms.base import coordinates, is_labels
from unitdelta.mechanisms.fitting.base import Resample
from unitdelta.mechanisms.guard import unobstructed
from unitdelta.mechanisms.target import Target
from unitdelta.notes import Notes
from unitdelta.options import MethodOptions, Options
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.pairing import take
from unitdelta.snapshots.partitions import Part, Partitions
from unitdelta.snapshots.weights import weights_of
from unitdelta.solvers.game import MECHANISM

_FEWEST_REFERENCES, _MOST_REFERENCES = 128, 4096  # by default
_THIN = 5  # effective reference rows


_POOL = 2**20  # rows that are gathered to draw the reference from


class _Census(NamedTuple):
    """What one pass over the background finds."""

    usable: int
    # Each is the count and the sum of the values that are known, then the same under --weight.
    outputs: Floats  # of its own model
    targets: Floats
    usable_targets: Floats
    pool: pd.DataFrame
    pool_figures: pd.DataFrame  # each row's weight and output


@dataclass(frozen=True)
class Background:
    """The rows that both models can score, and the population that stands for them."""

    frame_of: Callable[[Part], pd.DataFrame]
    scored_by: Models | None  # None if every row is usable
    census: _Census
    population: Population
    whole: bool
    weight: str | None
    summarised: bool  # the models need no rows of it, only their own summaries of all of them

    @classmethod
    def of(
        cls,
        data: Partitions,
        players: Players,
        models: Models,
        route: Route,
        explained: pd.DataFrame,
        observed: Target | None,
        weight: str | None,
        method: MethodOptions,
        notes: Notes,
    ) -> "Background":
        """`explained` are some of the rows to explain, with every kind of gap among them."""
        new = [name for name, side in models.held.items() if side == FG]
        scorable = unobstructed(models.guarded[FG].obstacles(explained), len(explained))
        stand_in = take(explained[new], np.array([np.argmax(scorable)]))
        frame_of = partial(_with_new_features, players, models, stand_in)
        share = _POOL / data.rows[BG]

        def count(part: Part) -> _Census:
            snapshot, frame = part.snapshots[BG], frame_of(part)
            outputs, usable = _scored(models, frame)
            targets = observed.values(snapshot.frame) if observed else np.full(len(frame), np.nan)
            kept = usable & (chances(snapshot.keys, method.seed) < share if share < 1 else True)
            weights = weights_of(snapshot.frame, weight)

            def sums(values: Floats) -> Floats:
                known, filled = ~np.isnan(values), np.nan_to_num(values)
                return np.array([known.sum(), filled.sum(), weights @ known, weights @ filled])

            figures = pd.DataFrame({"weight": weights[kept], "output": outputs[kept]})
            own = sums(np.where(usable, targets, np.nan))
            return _Census(
                int(usable.sum()), sums(outputs), sums(targets), own, take(frame, kept), figures
            )

        census = data.gather(count)
        if not len(census.pool):
            raise UnitdeltaError(
                "No background row can be scored by both models.", "Fill the gaps."
            )
        if unusable := data.rows[BG] - census.usable:
            notes.warn(
                f"The reference leaves out {counted(unusable, 'row')} that cannot be scored."
            )
        summands = [] if models.heads else models.summands
        summarised = bool(summands) and all(own.divider.summarises for own in summands)
        summarised &= (
            route.solver == "additive" or (method.reference_size or np.inf) >= census.usable
        )
        rows = frame_of, models if unusable else None, census
        if summarised:
            return cls(*rows, Population(census.pool[:1], np.ones(1)), True, weight, True)
        size = method.reference_size or int(
            np.clip(
                route.references(models, len(players) - 1), _FEWEST_REFERENCES, _MOST_REFERENCES
            )
        )
        names = [
            n for n in players.owner if n in models.inputs or method.reference == "conditional"
        ]
        weights, outputs = census.pool_figures.to_numpy().T
        population, whole = _population(
            census.pool, weights, outputs, explained, names, size, models, method
        )
        return cls(*rows, population, whole and len(census.pool) == census.usable, weight, False)

    @property
    def rows(self) -> int:
        """How many stand behind the population, before equal ones are joined."""
        return self.census.usable if self.whole else len(self.population.weights)

    def game(
        self, data: Partitions, players: Players, models: Models, resample: Resample | None = None
    ) -> ReferenceGame:
        """With `resample`, against the background as that replicate draws it."""
        population = self.population
        if resample is not None:
            # Each row of the population stands for some of the background's, and varies as they do.
            rng = np.random.default_rng([resample.seed, resample.number])
            weights = rng.gamma(population.weights * self.census.usable) + 1e-300
            population = replace(population, weights=weights / weights.sum())
        if self.summarised:
            total, sums = data.gather(partial(self._summaries, models, resample))
            references = [own / total for own in sums]
        else:
            references = references_to(models.summands, population, bool(models.heads))
        return ReferenceGame(players, models, population, references)

    def _summaries(self, models: Models, resample: Resample | None, part: Part) -> Any:
        frame = self.frame_of(part)
        usable = _scored(self.scored_by, frame)[1] if self.scored_by else True
        weights = resample.draws(part.snapshots[BG].keys) if resample else np.ones(len(frame))
        weights *= weights_of(part.snapshots[BG].frame, self.weight)
        return summaries(models.summands, frame, weights * usable)

    def description(self, options: Options, players: Players, observed: bool) -> dict[str, Any]:
        """What run.json says about it."""
        *_, weight, total = self.census.targets if observed else self.census.outputs
        return {
            "kind": options.method.reference,
            "gaussian": isinstance(self.population, Gaussian),
            "rows": self.rows,
            "of": self.census.usable,
            "sampled": not self.whole,
            "mean": self.census.outputs[1] / self.census.outputs[0],
            "weight": weight,
            "total": total,
            "typical": None if options.output.no_values else _typical(self.census.pool, players),
        }


def _with_new_features(
    players: Players, models: Models, stand_in: pd.DataFrame, part: Part
) -> pd.DataFrame:
    own = [*players.owner, *(name for name, side in models.held.items() if side == BG)]
    frame = part.snapshots[BG].frame[own]
    return pd.concat([frame, take(stand_in, np.zeros(len(frame), dtype=int))], axis=1)


def _scored(models: Models, frame: pd.DataFrame) -> tuple[Floats, Bools]:
    """The background model's outputs, and the rows that both models score."""
    outputs = [model.score(frame) for model in models.distinct]
    return outputs[BG], ~np.isnan(np.sum(outputs, axis=0))


def _population(
    background: pd.DataFrame,
    weights: Floats,
    outputs: Floats,
    explained: pd.DataFrame,
    names: Sequence[str],
    size: int,
    models: Models,
    method: MethodOptions,
) -> tuple[Population, bool]:
    """The reference, and whether it is the whole background."""
    discrete = {
        n
        for n in names
        if method.reference == "conditional" and populations.is_discrete(background[n])
    }
    if method.reference == "conditional" and not discrete and len(names) == background.shape[1]:
        complete = not any(explained[name].hasnans for name in names)
        if complete and all(populations.looks_normal(background[name]) for name in names):
            gaussian = Gaussian.of(background, weights, names, size, method.seed)
            if _scorable(gaussian.rows, models):
                return gaussian, False
    population, whole = drawn(background, weights, outputs, size, method.seed)
    if method.reference == "marginal":
        return population, whole
    if weights.min() < 0:
        raise UnitdeltaError(f"The {method.reference} reference takes no negative weights.")
    rows, weights = population.rows, population.weights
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
        return not any(np.isnan(model.score(draws)).any() for model in models.distinct)
    except UnitdeltaError:
        return False


def warn_if_thin(
    reference: Background, sample: pd.DataFrame, players: Players, notes: Notes
) -> None:
    """Look at a coalition that leaves few reference rows in play.

    In a neighbourhood that is the empty one. For the conditional it has all inputs but one.
    """
    population, rows = reference.population, reference.rows
    if not isinstance(population, Matched | Neighbourhood) or len(players.owner) < 1:
        return
    if isinstance(population, Matched) and not reference.whole:
        _warn_of_rare_levels(reference.census.pool, population, notes)
    units = np.unique(np.linspace(0, len(sample) - 1, min(200, 2**22 // rows + 1)).astype(int))
    near = isinstance(population, Neighbourhood)
    present = {
        name: np.full(len(units), not near and player > MECHANISM + 1)
        for name, player in players.owner.items()
    }
    weights = population.drawer(sample)(units, present)[0]
    effective = rows / (weights**2 / population.weights).sum(axis=1)
    if np.mean(effective < _THIN) > (0 if near else 0.1):
        notes.warn(
            f"For some of the rows, fewer than {_THIN} reference rows carry the weight, so their "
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
