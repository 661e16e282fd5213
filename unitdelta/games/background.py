"""The background of explain, which a row's absent inputs are drawn from."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, Floats
from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.figures.weighting import cancel
from unitdelta.games.background_rows import BackgroundRows, BackgroundTotals
from unitdelta.games.base import Models
from unitdelta.games.players import Players
from unitdelta.games.population_choice import choose_population
from unitdelta.games.populations import Gaussian, Matched, Neighbourhood, Population
from unitdelta.games.reference_game import ReferenceGame, references_to
from unitdelta.games.routes.base import Route
from unitdelta.mechanisms.fitting.base import Resample
from unitdelta.mechanisms.target import Target
from unitdelta.notes import Notes
from unitdelta.options import MethodOptions
from unitdelta.records import Record
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.partitions import Partitions
from unitdelta.solvers.game import MECHANISM

_POOL_ROWS = 2**20  # about as many are gathered, to choose the reference from
_FEWEST_REFERENCES = 128  # without --reference-size
_MOST_REFERENCES = 4096  # likewise
_TINY_WEIGHT = 1e-300  # keeps a resampled weight above 0

# For the warnings about a thin reference.
_THIN = 5  # effective reference rows
_MOST_PROBED_ROWS = 200
_MOST_PROBED_CELLS = 2**22  # explained rows × reference rows
_TOLERATED_THIN_SHARE = 0.1  # of the explained rows, under the conditional reference


@dataclass(frozen=True)
class Background:
    """What explain compares a row with: the background, and some rows that stand for it.

    Those weighted rows are the population, or the reference. A background row is usable if both
    models can score it.
    """

    source: BackgroundRows
    totals: BackgroundTotals
    all_usable: bool  # whether both models score every row
    population: Population
    whole: bool  # whether the reference is all of the usable rows, and so no sample
    # Whether the models take their own summaries of all the rows. The population is then unused.
    summarised: bool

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
        """Score the background, and choose as large a reference as the route can afford.

        `explained` are some of the rows to explain, with every kind of gap among them.

        `observed` is the target, if there is one, and `weight` is the column of --weight.
        """
        source = BackgroundRows.of(players, models, explained, weight)
        # The pool is a random share of the usable rows, from which the reference is chosen.
        pool_share = _POOL_ROWS / data.rows[BG]
        totals = data.gather(partial(source.totals, observed, pool_share, method.seed))
        _check_usable(totals, data.rows[BG], weight, notes)
        all_usable = totals.usable_rows == data.rows[BG]

        if _takes_summaries(models, route, method, totals.usable_rows):
            # A game has to have a population, though this one will use only the summaries.
            placeholder = Population(totals.pool_rows[:1], np.ones(1))
            return cls(source, totals, all_usable, placeholder, whole=True, summarised=True)

        size = method.reference_size or _default_size(route, models, players)
        chosen = choose_population(totals.pool, explained, players, models, size, method)
        pool_is_whole = len(totals.pool_rows) == totals.usable_rows
        whole = chosen.complete and pool_is_whole
        return cls(source, totals, all_usable, chosen.population, whole=whole, summarised=False)

    @property
    def rows(self) -> int:
        """The size of the reference: all usable rows if it is whole, or else the population's.

        A whole population may itself have fewer rows, since it joins equal ones.
        """
        return self.totals.usable_rows if self.whole else len(self.population.weights)

    @property
    def mean_target(self) -> float:
        """The weighted mean of the observed target, over the rows that both models score."""
        targets = self.totals.usable_targets
        return targets.weighted_total / targets.weight

    def game(
        self, data: Partitions, players: Players, models: Models, resample: Resample | None = None
    ) -> ReferenceGame:
        """The game against this background or, with `resample`, against that replicate of it."""
        population = self.population if resample is None else self._resampled(resample)
        if self.summarised:
            summarise = partial(self.source.summaries, models, resample, all_usable=self.all_usable)
            references = data.gather(summarise).means()
        else:
            # A head is applied to each reference row's margins, so it needs the rows themselves.
            references = references_to(models.summands, population, summarise=not models.heads)
        return ReferenceGame(players, models, population, references)

    def _resampled(self, resample: Resample) -> Population:
        """The population with a bootstrap replicate's weights.

        A row that stands for n background rows gets a random weight from a gamma distribution with
        mean and variance n. That is how much the count of n rows varies in a bootstrap.
        """
        rows_stood_for = self.population.weights * self.totals.usable_rows
        rng = np.random.default_rng([resample.seed, resample.number])
        weights = rng.gamma(rows_stood_for) + _TINY_WEIGHT
        return replace(self.population, weights=weights / weights.sum())

    def description(
        self, reference: str, players: Players, *, with_values: bool, observed: bool
    ) -> Record:
        """What run.json says about the background.

        `reference` is --reference. `with_values` allows the inputs' typical values in it, and
        `observed` makes its total that of the target and not of the model's outputs.
        """
        outputs = self.totals.outputs
        mean_output = outputs.total / outputs.rows
        is_gaussian = isinstance(self.population, Gaussian)
        headline = self.totals.targets if observed else outputs
        typical = _typical_values(self.totals.pool_rows, players) if with_values else None
        return {
            "kind": reference,
            "gaussian": is_gaussian,
            "rows": self.rows,
            "of": self.totals.usable_rows,
            "sampled": not self.whole,
            "mean": mean_output,
            "weight": headline.weight,
            "total": headline.weighted_total,
            "typical": typical,
        }


def _check_usable(
    totals: BackgroundTotals, row_count: int, weight: str | None, notes: Notes
) -> None:
    """Refuse a background that can be no reference, and warn if some rows are left out of it."""
    if not len(totals.pool_rows):
        raise UnitdeltaError("No background row can be scored by both models.", "Fill the gaps.")
    if cancel(totals.usable_weight, totals.usable_absolute_weight):
        raise UnitdeltaError(
            f"In the background, {weight} adds up to nothing, so there is no average row to "
            "compare with.",
            "Use `unitdelta attribute`, or a background without so many returns.",
        )
    unusable = row_count - totals.usable_rows
    if unusable:
        notes.warn(f"The reference leaves out {counted(unusable, 'row')} that cannot be scored.")


def _takes_summaries(models: Models, route: Route, method: MethodOptions, usable_rows: int) -> bool:
    """Whether summaries of the whole background can serve in place of a population of rows.

    A summary is all that a sum of terms or of trees needs to know of the background, such as each
    term's mean. It gives exact values against every row, with no sample.
    """
    if models.heads:  # a link or calibrator has to be applied to each reference row separately
        return False
    if not models.summarisable:  # as for a black box, or trees that are too deep
        return False
    if route.solver == "additive":  # the closed form ignores --reference-size: means cost nothing
        return True
    if not method.reference_size:  # the user has not asked for a sample
        return True
    # A sample that is at least as large as the background is all of it.
    return method.reference_size >= usable_rows


def _default_size(route: Route, models: Models, players: Players) -> int:
    """The number of reference rows, where --reference-size does not give it."""
    input_count = len(players) - 1  # all but the mechanism
    affordable = route.affordable_references(models, input_count)
    return int(np.clip(affordable, _FEWEST_REFERENCES, _MOST_REFERENCES))


def _typical_values(background: pd.DataFrame, players: Players) -> dict[Hashable, object]:
    """Each input's mean or commonest value, to show beside a row's own."""
    inputs = background[list(players.owner)]
    return {name: _typical_value(column) for name, column in inputs.items()}


def _typical_value(column: pd.Series) -> object:
    """The column's mean, or else its commonest value. None if it has neither."""
    has_mean = column.dtype.kind in "ifM"  # integers, floats and dates
    if has_mean:
        return column.mean()
    return next(iter(column.mode()), None)


def warn_if_thin(
    background: Background, sample: pd.DataFrame, players: Players, notes: Notes
) -> None:
    """Warn if few reference rows carry the weight for some of the explained rows in `sample`.

    Only the neighbourhood and the matched reference can be that thin, since only they weigh the
    reference rows by their likeness to the explained one. An input is present in a coalition if it
    has the explained row's value, and absent if it is drawn from the reference.
    """
    population = background.population
    if not players.owner:  # there are no inputs to compare rows by
        return

    if isinstance(population, Neighbourhood):
        # Absent inputs add to the distance, so the empty coalition leaves the fewest rows in play.
        effective = _effective_rows(background, sample, dict.fromkeys(players.owner, False))
        if (effective < _THIN).any():
            _warn_of_noisy_values("--reference-size or --bandwidth", notes)

    elif isinstance(population, Matched):
        if not background.whole:
            _warn_of_rare_levels(background.totals.pool_rows, population, notes)
        # Present inputs have to match, so few rows stay in play when all but one are present.
        first_input = MECHANISM + 1
        all_but_one = {name: player != first_input for name, player in players.owner.items()}
        effective = _effective_rows(background, sample, all_but_one)
        if np.mean(effective < _THIN) > _TOLERATED_THIN_SHARE:
            _warn_of_noisy_values("--reference-size", notes)


def _effective_rows(
    background: Background, sample: pd.DataFrame, is_present: dict[str, bool]
) -> Floats:
    """How many reference rows effectively count, for each of some evenly spaced rows of `sample`.

    `is_present` says of each input whether it keeps the explained row's value. The answer is
    `background.rows` if that leaves the population's weights as they are, and falls as the weight
    gathers on fewer rows.
    """
    probe_count = min(_MOST_PROBED_ROWS, _MOST_PROBED_CELLS // background.rows + 1)
    evenly_spaced = np.linspace(0, len(sample) - 1, probe_count)
    units = np.unique(evenly_spaced.astype(int))
    present = {name: np.full(len(units), is_present[name]) for name in is_present}

    population = background.population
    drawer = population.drawer(sample)
    weights = drawer(units, present).weights  # (units, references)
    concentration = (weights**2 / population.weights).sum(axis=1)
    return background.rows / concentration


def _warn_of_noisy_values(options_to_raise: str, notes: Notes) -> None:
    notes.warn(
        f"For some of the rows, fewer than {_THIN} reference rows carry the weight, so their "
        f"values are noisy. Raise {options_to_raise}."
    )


def _warn_of_rare_levels(background: pd.DataFrame, population: Matched, notes: Notes) -> None:
    """Warn of the discrete inputs' levels that a sample of this size can expect few rows of."""
    # A spread of 0 marks an input on which rows are matched by equality.
    discrete = [name for name, spread in population.spreads.items() if not spread]
    rare = []
    for name in discrete:
        shares = background[name].value_counts(normalize=True)
        for level, share in shares.items():
            expected_rows = share * len(population.weights)
            if 0 < expected_rows < _THIN:
                rare.append(f"{name} = {label_of(level)}")
    if rare:
        notes.warn(
            f"The sampled reference has too few rows with {listing(rare)}, so the values of rows "
            "like that are unreliable. Raise --reference-size."
        )
