"""The three references of explain: how a row's absent inputs are drawn, given its present ones.

A population is some reference rows with weights. It is asked about a batch of coalitions, each of
which belongs to one explained row, and has some of that row's inputs present.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.mechanisms.base import coordinates
from unitdelta.snapshots.pairing import take

_MISMATCH = 2.0  # the mean squared distance between two draws of a standardised input
_NARROWEST = 0.1  # the conditional kernel's least width per input, in standard deviations
_NEIGHBOURS = 10  # the kernel widens until it reaches this many rows
_NEGLIGIBLE = 1e-12  # as a share of a coalition's largest weight
_RIDGE = 1e-10  # lets exactly collinear inputs through


class Draw(NamedTuple):
    """What stands in for the absent inputs of some coalitions."""

    weights: Floats  # (coalitions, references)
    # (coalitions, references), for each column whose values are not those of the reference rows.
    imputed: Mapping[str, Floats]


# Per column, the coalitions that have it.
Presence: TypeAlias = Mapping[str, Bools]
# Draws for some coalitions, given the explained row that each belongs to and the inputs it has.
Drawer: TypeAlias = Callable[[Ints, Presence], Draw]
# (coalitions, references): squared distances, over the given columns in the coalitions marked.
Distance: TypeAlias = Callable[[Mapping[str, Bools]], Floats]


@dataclass(frozen=True)
class Population:
    """The marginal reference: background rows as they are, whichever inputs are present.

    A reference supplies a value for each input that is absent from a coalition. A present input
    keeps the value of the row that is explained.
    """

    rows: pd.DataFrame
    weights: Floats  # they sum to 1

    conditional = False  # if it is, an input matters even if no model reads it

    def drawer(self, explained: pd.DataFrame) -> Drawer:
        """The function that draws absent inputs for the `explained` rows.

        It takes a batch of coalitions: the position in `explained` of each one's row, and per
        input, a flag for each coalition in which it is present.
        """

        def draw(units: Ints, present: Presence) -> Draw:
            shape = (len(units), len(self.weights))
            return Draw(np.broadcast_to(self.weights, shape), {})

        return draw


@dataclass(frozen=True)
class _Axis:
    """One input, as numbers along which the explained rows and the reference rows are compared."""

    explained: Floats
    references: Floats
    spread: float  # the unit of distance, or 0 to compare by equality

    def squared_gaps(self, units: Ints) -> Floats:
        """The squared distance from each explained row in `units` to each reference row.

        The result is (units, references), in spreads. Two missing values are at distance 0. A
        single missing value, or two unequal ones under a spread of 0, count as a fixed mismatch.
        """
        values = self.explained[units, None]
        gaps = values - self.references
        if self.spread:
            squared = np.nan_to_num((gaps / self.spread) ** 2, nan=_MISMATCH)
        else:
            squared = np.where(gaps != 0, _MISMATCH, 0.0)
        both_missing = np.isnan(values) & np.isnan(self.references)
        return np.where(both_missing, 0.0, squared)


@dataclass(frozen=True)
class _Reweighted(Population):
    """Background rows, weighted by their distance from the explained one."""

    spreads: Mapping[str, float]  # per input, its standard deviation, or 0 to compare by equality

    def drawer(self, explained: pd.DataFrame) -> Drawer:
        axes = {
            name: _Axis(coordinates(explained[name]), coordinates(self.rows[name]), spread)
            for name, spread in self.spreads.items()
        }
        return partial(self._draw, axes)

    def _draw(self, axes: Mapping[str, _Axis], units: Ints, present: Presence) -> Draw:
        """Multiply each reference row's weight by exp(−exponent), and normalise the weights.

        `units` has each coalition's explained row, and `present` marks, per input, the coalitions
        that keep that row's value.
        """
        # Many coalitions share a unit, whose gaps are computed once.
        distinct_units, unit_numbers = np.unique(units, return_inverse=True)

        def distance(counts_in: Mapping[str, Bools]) -> Floats:
            """Squared distances (coalitions, references), over the inputs in `counts_in`.

            An input adds only to the coalitions that are marked for it.
            """
            total = np.zeros((len(units), len(self.weights)))
            for name, coalitions in counts_in.items():
                gaps = axes[name].squared_gaps(distinct_units)
                total[coalitions] += gaps[unit_numbers[coalitions]]
            return total

        exponents = self._exponents(distance, present)
        # Taking off the least exponent keeps a coalition's weights from all underflowing to 0.
        least = exponents.min(axis=1, keepdims=True)
        weights = self.weights * np.exp(least - exponents)
        # A reference row with a weight of 0 need not be scored, so drop the negligible ones.
        largest = weights.max(axis=1, keepdims=True)
        weights[weights < _NEGLIGIBLE * largest] = 0
        return Draw(weights / weights.sum(axis=1, keepdims=True), {})

    def _exponents(self, distance: Distance, present: Presence) -> Floats:
        """(coalitions, references): the larger this is, the less the reference row counts."""
        raise NotImplementedError


@dataclass(frozen=True)
class Neighbourhood(_Reweighted):
    """The neighbourhood reference: rows that lie close to the explained one.

    Each imputed row weighs exp(−D²/σ²), where only its absent inputs add to the distance D.
    """

    bandwidth: float  # σ

    def _exponents(self, distance: Distance, present: Presence) -> Floats:
        absent = {name: ~present[name] for name in self.spreads}
        return distance(absent) / self.bandwidth**2


@dataclass(frozen=True)
class Matched(_Reweighted):
    """The conditional reference, from rows that resemble the explained one in its present inputs.

    They equal it in the discrete ones, and lie close to it in the continuous ones. If no row
    matches, those with the fewest mismatches stand in.
    """

    conditional = True

    def _exponents(self, distance: Distance, present: Presence) -> Floats:
        """(coalitions, references): the scaled squared distance in the present continuous inputs.

        It is infinite for a row with more mismatches in the discrete inputs than the best row has.
        Of the remaining rows, the nearest one's squared distance is taken off before the scaling.
        """
        discrete = {name: present[name] for name, spread in self.spreads.items() if not spread}
        continuous = {name: present[name] for name, spread in self.spreads.items() if spread}
        mismatches = distance(discrete)
        fewest_mismatches = mismatches.min(axis=1, keepdims=True)

        gaps = distance(continuous)
        gaps[mismatches > fewest_mismatches] = np.inf
        gaps -= gaps.min(axis=1, keepdims=True)
        return gaps / _kernel_widths(gaps)[:, None]


def _kernel_widths(gaps: Floats) -> Floats:
    """Per coalition, a squared width that reaches its nearest few matching reference rows.

    `gaps` are the squared distances (coalitions, references), and infinite where there is no match.
    A reference row's weight is multiplied by exp(−gap / squared width).
    """
    neighbours = min(_NEIGHBOURS, gaps.shape[1])
    nearest = np.partition(gaps, neighbours - 1, axis=1)[:, :neighbours]
    reach = np.where(np.isinf(nearest), 0, nearest).max(axis=1)  # to the farthest that matches
    # The floor keeps the width above 0 where all of those rows are equally near. It is doubled
    # because a normal kernel with a standard deviation of σ is exp(−gap / 2σ²).
    return np.maximum(reach, 2 * _NARROWEST**2)


@dataclass(frozen=True)
class Gaussian(Population):
    """The conditional reference, from a normal with the background's mean and covariance.

    Let x be the explained row, S its present inputs and Σ the inputs' correlation. A draw z of all
    inputs, standardised like x, becomes a conditional one as z + Σ[:, S] Σ[S, S]⁻¹ (x[S] − z[S]).
    """

    names: tuple[str, ...]
    mean: Floats  # (inputs,)
    spread: Floats  # (inputs,): the standard deviations
    correlation: Floats  # (inputs, inputs): Σ
    draws: Floats  # (references, inputs): z, standardised

    conditional = True

    @classmethod
    def of(
        cls, background: pd.DataFrame, weights: Floats, names: Sequence[str], size: int, seed: int
    ) -> "Gaussian":
        """Fit a normal distribution to the columns `names`, and draw about `size` rows from it."""
        values = background[list(names)].to_numpy(np.float64)
        shares = weights / weights.sum()
        mean = shares @ values
        spread = np.sqrt(shares @ (values - mean) ** 2)
        standardised = (values - mean) / spread
        correlation = (standardised.T * shares) @ standardised

        draws = _normal_draws(correlation, size, seed)
        rows = pd.DataFrame(draws * spread + mean, columns=list(names))
        equal_weights = np.full(len(draws), 1 / len(draws))
        return cls(rows, equal_weights, tuple(names), mean, spread, correlation, draws)

    def drawer(self, explained: pd.DataFrame) -> Drawer:
        values = explained[list(self.names)].to_numpy(np.float64)
        standardised = (values - self.mean) / self.spread
        return partial(self._draw, values, standardised)

    def _draw(self, values: Floats, standardised: Floats, units: Ints, present: Presence) -> Draw:
        """Give each coalition its row's values for the present inputs, and draws for the others.

        `values` and `standardised` are (explained rows, inputs). `units` has each coalition's
        explained row.
        """
        known = np.array([present[name] for name in self.names]).T  # (coalitions, inputs)
        # From here on, the arrays are (coalitions, references, inputs).
        gaps = standardised[units][:, None] - self.draws
        conditioned = self.draws + gaps @ self._slopes(known)
        drawn = conditioned * self.spread + self.mean
        imputed = np.where(known[:, None], values[units][:, None], drawn)

        weights = np.broadcast_to(self.weights, imputed.shape[:2])
        columns = {name: imputed[:, :, number] for number, name in enumerate(self.names)}
        return Draw(weights, columns)

    def _slopes(self, known: Bools) -> Floats:
        """The slopes of every input's regression on each coalition's present inputs, S.

        `known` (coalitions, inputs) marks S. The result is (coalitions, inputs, inputs), and holds
        Σ[S, S]⁻¹ Σ[S, :], with rows of 0 for the absent inputs.
        """
        known_rows = known[:, :, None]
        known_columns = known[:, None, :]
        # Σ[S, S] is padded with the identity, so that all coalitions solve systems of one size.
        padded = self.correlation * (known_rows & known_columns)
        # The tiny ridge on the present inputs keeps exactly collinear ones solvable.
        padded += np.eye(len(self.names)) * np.where(known_columns, _RIDGE, 1.0)
        return np.linalg.solve(padded, self.correlation * known_rows)


def _normal_draws(correlation: Floats, size: int, seed: int) -> Floats:
    """(references, inputs): `size` standard normal draws, or one more to make the number even.

    Each draw comes with its negative, so their mean is exactly 0. Their chance correlation is taken
    out (whitening) before `correlation` is put in (colouring), so they have exactly that one,
    unless they are too few.
    """
    input_count = len(correlation)
    rng = np.random.default_rng(seed)
    half = rng.standard_normal((math.ceil(size / 2), input_count))
    if len(half) > input_count:  # fewer draws cannot be whitened
        covariance = half.T @ half / len(half)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        half = half @ whitening.T
    variances, directions = np.linalg.eigh(correlation)
    colouring = directions * np.sqrt(variances.clip(0))
    return np.vstack([half, -half]) @ colouring.T


class Representatives(NamedTuple):
    """A population that stands for some rows."""

    population: Population
    complete: bool  # whether it is all of those rows, and so no sample


def representatives(
    rows: pd.DataFrame,
    weights: Floats,
    outputs: Floats,
    size: int,
    seed: int,
    stand_ins: Sequence[str] = (),
) -> Representatives:
    """Choose at most `size` rows that stand for these.

    Equal rows count as one. Past `size`, one row is drawn from each of `size` equal slices of the
    rows sorted by output, which keeps the mean output accurate.

    `stand_ins` are columns that hold one arbitrary value, which must not sway the choice.
    """
    compared = rows.copy(deep=False)
    for name in stand_ins:
        compared[name] = 0
    hashes = pd.util.hash_pandas_object(compared, index=False).to_numpy()
    _, distinct_rows, distinct_numbers = np.unique(hashes, return_index=True, return_inverse=True)
    if len(distinct_rows) <= size:
        shares = np.bincount(distinct_numbers, weights) / weights.sum()
        return Representatives(Population(take(rows, distinct_rows), shares), complete=True)

    # The hashes break ties, so that the order of the rows plays no role.
    by_output = np.lexsort((hashes, outputs))
    picked = by_output[_one_per_slice(abs(weights[by_output]), size, seed)]
    shares = _shares_of_picked(weights, picked)
    return Representatives(Population(take(rows, picked), shares), complete=False)


def _shares_of_picked(weights: Floats, picked: Ints) -> Floats:
    """What each picked row counts for. The shares add up to 1.

    Rows were picked in proportion to the size of their weights, so those of one sign count equally.
    Each sign keeps its true total. Left to the draw, sales and returns could cancel by chance.
    """
    shares = np.zeros(len(picked))
    for has_sign in (weights > 0, weights < 0):
        picked_has_sign = has_sign[picked]
        if picked_has_sign.any():
            shares[picked_has_sign] = weights[has_sign].sum() / picked_has_sign.sum()
    return shares / shares.sum()


def _one_per_slice(weights: Floats, slices: int, seed: int) -> Ints:
    """Lay the weights end to end, cut them into equal slices, and pick a position from each.

    The result has, for each slice, the index of the weight in which a random point of it falls.
    """
    ends = np.cumsum(weights)
    slice_weight = ends[-1] / slices
    offsets = np.random.default_rng(seed).random(slices)
    points = (np.arange(slices) + offsets) * slice_weight
    return np.searchsorted(ends, points, "right").clip(max=len(weights) - 1)
