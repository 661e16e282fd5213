"""The three references: how the absent inputs are drawn, given the present ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.mechanisms.base import coordinates, is_labels
from unitdelta.snapshots.pairing import take

# From units and each column's presence, to a weight per (game, reference row) and, for the
# columns whose values are not those of the reference rows, a value per (game, reference row).
Drawer = Callable[[Ints, Mapping[str, Bools]], tuple[Floats, dict[str, Floats]]]

_MOST_DISCRETE_VALUES = 10
_MOST_CODES = 60  # whole numbers with no more values than this may be months or weeks
_NEAR_NORMAL = 0.07  # Kolmogorov distance; a uniform distribution has 0.057
_MISMATCH = 2.0  # the mean squared distance between two draws of a standardised input
_NARROW = 0.1  # the conditional kernel's width per input, in standard deviations
_NEIGHBOURS = 10  # it widens until it reaches this many rows
_NEGLIGIBLE = 1e-12


def is_discrete(column: pd.Series) -> bool:
    few = column.head(1000).nunique() <= _MOST_DISCRETE_VALUES
    return is_labels(column) or (few and column.nunique() <= _MOST_DISCRETE_VALUES)


def looks_normal(column: pd.Series) -> bool:
    """Whether normal draws can stand in for this column: not for codes, skew or a spike at 0."""
    if column.dtype.kind not in "if" or column.hasnans:
        return False
    values = np.sort(column.to_numpy(np.float64))
    if np.count_nonzero(np.diff(values)) < _MOST_CODES and (values == values.round()).all():
        return False
    levels = np.linspace(0.01, 0.99, 99)
    fitted = list(map(NormalDist(values.mean(), values.std()).inv_cdf, levels))
    distance = abs(np.searchsorted(values, fitted) / len(values) - levels).max()
    return bool(distance < _NEAR_NORMAL + 1 / np.sqrt(len(values)))


@dataclass(frozen=True)
class Population:
    """The marginal reference: background rows as they are."""

    rows: pd.DataFrame
    weights: Floats
    conditional = False  # if it is, an input matters even if no model reads it

    def drawer(self, explained: pd.DataFrame) -> Drawer:
        return lambda units, _: (np.broadcast_to(self.weights, (len(units), len(self.weights))), {})


@dataclass(frozen=True)
class _Reweighted(Population):
    """Background rows, weighted by their distance from the explained one."""

    spreads: Mapping[str, float]  # per input, its standard deviation, or 0 to compare by equality

    def drawer(self, explained: pd.DataFrame) -> Drawer:
        own = {name: coordinates(explained[name]) for name in self.spreads}
        theirs = {name: coordinates(self.rows[name]) for name in self.spreads}

        def draw(units: Ints, present: Mapping[str, Bools]) -> tuple[Floats, dict[str, Floats]]:
            distinct, game_unit = np.unique(units, return_inverse=True)

            def distance(names: Sequence[str], counts: Mapping[str, Bools]) -> Floats:
                """(games, references): the squared distance over the `names` that count."""
                total = np.zeros((len(units), len(self.weights)))
                for name in names:
                    gaps = _squared_gaps(own[name][distinct], theirs[name], self.spreads[name])
                    total[counts[name]] += gaps[game_unit[counts[name]]]
                return total

            exponents = self._exponents(distance, present)
            weights = self.weights * np.exp(exponents.min(axis=1, keepdims=True) - exponents)
            weights[weights < _NEGLIGIBLE * weights.max(axis=1, keepdims=True)] = 0
            return weights / weights.sum(axis=1, keepdims=True), {}

        return draw

    def _exponents(self, distance: Callable[..., Floats], present: Mapping[str, Bools]) -> Floats:
        raise NotImplementedError


def _squared_gaps(own: Floats, theirs: Floats, spread: float) -> Floats:
    gaps = own[:, None] - theirs
    squared = (
        np.nan_to_num((gaps / spread) ** 2, nan=_MISMATCH) if spread else _MISMATCH * (gaps != 0)
    )
    return np.where(np.isnan(own)[:, None] & np.isnan(theirs), 0.0, squared)


@dataclass(frozen=True)
class Neighbourhood(_Reweighted):
    """Each imputed row weighs exp(−D²/σ²), where only its absent inputs add to D."""

    bandwidth: float

    def _exponents(self, distance: Callable[..., Floats], present: Mapping[str, Bools]) -> Floats:
        absent = {name: ~present[name] for name in self.spreads}
        return distance(list(self.spreads), absent) / self.bandwidth**2


@dataclass(frozen=True)
class Matched(_Reweighted):
    """Rows that equal the present discrete inputs, and lie close to the present continuous ones.

    If no row matches, those with the fewest mismatches stand in.
    """

    conditional = True

    def _exponents(self, distance: Callable[..., Floats], present: Mapping[str, Bools]) -> Floats:
        continuous = [name for name, spread in self.spreads.items() if spread]
        mismatches = distance([name for name in self.spreads if name not in continuous], present)
        gaps = distance(continuous, present)
        gaps[mismatches > mismatches.min(axis=1, keepdims=True)] = np.inf
        gaps -= gaps.min(axis=1, keepdims=True)
        nearest = min(_NEIGHBOURS, gaps.shape[1])
        reach = np.partition(gaps, nearest - 1, axis=1)[:, :nearest]
        width = np.maximum(np.where(np.isinf(reach), 0, reach).max(axis=1), 2 * _NARROW**2)
        return gaps / width[:, None]


@dataclass(frozen=True)
class Gaussian(Population):
    """The conditional of a normal distribution with the background's mean and covariance.

    A joint draw z becomes a conditional one as z + Σ[:, S] Σ[S, S]⁻¹ (x[S] − z[S]).
    """

    names: tuple[str, ...]
    mean: Floats
    spread: Floats
    correlation: Floats
    draws: Floats  # (references, inputs), standardised
    conditional = True

    @classmethod
    def of(
        cls, background: pd.DataFrame, weights: Floats, names: Sequence[str], size: int, seed: int
    ) -> "Gaussian":
        values = background[list(names)].to_numpy(np.float64)
        shares = weights / weights.sum()
        mean = shares @ values
        spread = np.sqrt(shares @ (values - mean) ** 2)
        standard = (values - mean) / spread
        correlation = standard.T * shares @ standard
        # Mirrored and whitened, the draws have exactly the mean and the covariance.
        half = np.random.default_rng(seed).standard_normal((-(-size // 2), len(names)))
        if len(half) > len(names):
            half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
        strengths, axes = np.linalg.eigh(correlation)
        draws = np.vstack([half, -half]) @ (axes * np.sqrt(strengths.clip(0))).T
        rows = pd.DataFrame(draws * spread + mean, columns=list(names))
        weights = np.full(len(draws), 1 / len(draws))
        return cls(rows, weights, tuple(names), mean, spread, correlation, draws)

    def drawer(self, explained: pd.DataFrame) -> Drawer:
        own = explained[list(self.names)].to_numpy(np.float64)
        standard = (own - self.mean) / self.spread

        def draw(units: Ints, present: Mapping[str, Bools]) -> tuple[Floats, dict[str, Floats]]:
            known = np.array([present[name] for name in self.names]).T
            # Σ[S, S] padded with the identity; the ridge lets exactly collinear inputs through.
            block = self.correlation * (known[:, :, None] & known[:, None, :])
            block += np.eye(len(self.names)) * np.where(known, 1e-10, 1.0)[:, None, :]
            slopes = np.linalg.solve(block, self.correlation * known[:, :, None])
            drawn = self.draws + (standard[units][:, None] - self.draws) @ slopes
            values = np.where(known[:, None], own[units][:, None], drawn * self.spread + self.mean)
            weights = np.broadcast_to(self.weights, values.shape[:2])
            return weights, dict(zip(self.names, np.moveaxis(values, 2, 0), strict=True))

        return draw


def drawn(
    rows: pd.DataFrame, weights: Floats, outputs: Floats, size: int, seed: int
) -> tuple[Population, bool]:
    """At most `size` rows that stand for these, and whether they are all of them.

    Equal rows count as one. Past `size`, one row is drawn from each of `size` equal slices of the
    rows sorted by output, which keeps the mean output accurate.
    """
    keys = pd.util.hash_pandas_object(rows, index=False).to_numpy()
    _, firsts, same = np.unique(keys, return_index=True, return_inverse=True)
    if len(firsts) <= size:
        return Population(take(rows, firsts), np.bincount(same, weights) / weights.sum()), True
    order = np.lexsort((keys, outputs))
    ends = np.cumsum(abs(weights[order]))
    places = (np.arange(size) + np.random.default_rng(seed).random(size)) * (ends[-1] / size)
    picked = order[np.searchsorted(ends, places, "right").clip(max=len(order) - 1)]
    signs = np.sign(weights[picked])
    return Population(take(rows, picked), signs / signs.sum()), False
