"""Choose the population that serves --reference for a given background."""

from collections.abc import Collection, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import FG, Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.games.base import Models
from unitdelta.games.players import Players
from unitdelta.games.populations import (
    Gaussian,
    Matched,
    Neighbourhood,
    Population,
    Representatives,
    representatives,
)
from unitdelta.mechanisms.base import coordinates, is_labels
from unitdelta.options import MethodOptions

_MOST_DISCRETE_VALUES = 10
_FIRST_ROWS = 1000  # most continuous columns show in these that they are not discrete
_MOST_CODES = 60  # whole numbers with no more values than this may be months or weeks
_NEAR_NORMAL = 0.07  # Kolmogorov distance; a uniform distribution has 0.057


class Pool(NamedTuple):
    """The background rows that a population is chosen from."""

    rows: pd.DataFrame
    weights: Floats
    outputs: Floats  # of the background's model


def choose_population(
    pool: Pool,
    explained: pd.DataFrame,
    players: Players,
    models: Models,
    size: int,
    method: MethodOptions,
) -> Representatives:
    """A population of about `size` rows at most, of the kind that --reference asks for.

    `explained` are some of the rows to explain, with every kind of gap among them.
    """
    if method.reference == "conditional":
        return _conditional(pool, explained, list(players.owner), models, size, method.seed)

    marginal, complete = _marginal(pool, models, size, method.seed)
    if method.reference == "marginal":
        return Representatives(marginal, complete)

    _refuse_negative_weights(pool, method.reference)
    inputs = [name for name in players.owner if name in models.inputs]
    spreads = _spreads(pool.rows, inputs, discrete=())
    bandwidth = method.bandwidth or _default_bandwidth(len(inputs))
    neighbourhood = Neighbourhood(marginal.rows, marginal.weights, spreads, bandwidth)
    return Representatives(neighbourhood, complete)


def _marginal(pool: Pool, models: Models, size: int, seed: int) -> Representatives:
    """At most `size` rows of the pool, which stand for it whatever the explained row is."""
    # The background lacks these columns, so the pool holds an arbitrary value in each.
    new_features = models.held_at(FG)
    return representatives(pool.rows, pool.weights, pool.outputs, size, seed, new_features)


def _conditional(
    pool: Pool, explained: pd.DataFrame, inputs: Sequence[str], models: Models, size: int, seed: int
) -> Representatives:
    """Normal draws where those can stand in for the background, and otherwise matched rows."""
    discrete = {name for name in inputs if _is_discrete(pool.rows[name])}
    if not discrete and _suits_normal_draws(pool.rows, explained, inputs):
        gaussian = Gaussian.of(pool.rows, pool.weights, inputs, size, seed)
        if _can_score(models, gaussian):
            return Representatives(gaussian, complete=False)

    marginal, complete = _marginal(pool, models, size, seed)
    _refuse_negative_weights(pool, "conditional")
    spreads = _spreads(pool.rows, inputs, discrete)
    return Representatives(Matched(marginal.rows, marginal.weights, spreads), complete)


def _refuse_negative_weights(pool: Pool, reference: str) -> None:
    if pool.weights.min() < 0:
        raise UnitdeltaError(f"The {reference} reference takes no negative weights.")


def _default_bandwidth(input_count: int) -> float:
    """A width that leaves about the same share of the rows in play, for any number of inputs."""
    return (4 * max(1, input_count)) ** 0.25


def _spreads(
    background: pd.DataFrame, inputs: Sequence[str], discrete: Collection[str]
) -> dict[str, float]:
    """Each input's standard deviation, or 0 for one that is compared by equality."""
    spreads = {}
    for name in inputs:
        column = background[name]
        if name in discrete or is_labels(column):
            spreads[name] = 0.0
        else:
            deviation = np.nanstd(coordinates(column))
            spreads[name] = float(np.nan_to_num(deviation))
    return spreads


def _is_discrete(column: pd.Series) -> bool:
    """Whether the column has labels, or so few values that rows can be matched on them."""
    if is_labels(column):
        return True
    # A shortcut: most continuous columns show it in their first rows.
    if column.head(_FIRST_ROWS).nunique() > _MOST_DISCRETE_VALUES:
        return False
    return column.nunique() <= _MOST_DISCRETE_VALUES


def _suits_normal_draws(
    background: pd.DataFrame, explained: pd.DataFrame, inputs: Sequence[str]
) -> bool:
    """Whether every column is an input that looks normal, and that the explained rows all have."""
    # Any other column is a new or retired feature, for which normal draws have no value.
    has_held_columns = len(inputs) != background.shape[1]
    if has_held_columns or any(explained[name].hasnans for name in inputs):
        return False
    return all(_looks_normal(background[name]) for name in inputs)


def _looks_normal(column: pd.Series) -> bool:
    """Whether normal draws can stand in for this column: not for codes, skew or a spike at 0."""
    is_numeric = column.dtype.kind in "if"  # integers and floats
    if not is_numeric or column.hasnans:
        return False
    values = np.sort(column.to_numpy(np.float64))
    distinct_count = 1 + np.count_nonzero(np.diff(values))
    may_be_codes = distinct_count <= _MOST_CODES and (values == values.round()).all()
    if may_be_codes:  # such as months, between which a draw would mean nothing
        return False

    # Kolmogorov's distance: the largest gap between the share of the values below a percentile
    # of the fitted normal, and the share that should be.
    levels = np.linspace(0.01, 0.99, 99)
    normal = NormalDist(values.mean(), values.std())
    normal_quantiles = [normal.inv_cdf(level) for level in levels]
    shares_below = np.searchsorted(values, normal_quantiles) / len(values)
    distance = abs(shares_below - levels).max()
    sampling_error = 1 / np.sqrt(len(values))
    return bool(distance < _NEAR_NORMAL + sampling_error)


def _can_score(models: Models, population: Population) -> bool:
    """Whether both models score all of the population's rows.

    Normal draws can leave a model's domain, as negative ones do a logarithm's.
    """
    try:
        return not any(np.isnan(model.score(population.rows)).any() for model in models.distinct)
    except UnitdeltaError:
        return False
