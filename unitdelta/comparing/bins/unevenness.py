"""Along which inputs the rate changed unevenly, and whether chance could have done that.

An input's *unevenness* is the root mean square, over the rows, of the change in its centred term.
The coefficients' own noise adds to that square, and is taken off again.

Where the inputs interact, a change of mix alone can also move the terms. So an input counts as
beyond chance only if its levels' leftovers changed unevenly too, under the matched weights.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from unitdelta.arrays import BG, FG, Floats
from unitdelta.comparing.bins.fit import Residuals
from unitdelta.comparing.bins.leftovers import LeftoverRows, Leftovers
from unitdelta.comparing.bins.level_rows import CONSTANT
from unitdelta.comparing.bins.row_noise import RowNoise


@dataclass(frozen=True)
class Unevenness:
    """How unevenly the rate changed along one input."""

    column: str
    size: float
    p_value: float  # allows for the number of inputs


class _NoiseSums(NamedTuple):
    """One snapshot's noise, summed over its levels."""

    by_pair: Floats  # (levels, levels), from each row's own residual
    typical: Floats  # (levels,), if every row had the noise that is typical for its weight


def unevenness(leftovers: Leftovers) -> list[Unevenness]:
    """The unevenness along each input, in the inputs' order."""
    fit = leftovers.fit
    layout = fit.layout
    noise_sums = fit.residuals.gather(partial(_noise_sums, fit.noise, layout.level_count))
    squared_weights = fit.rows.totals.weight**2
    inverses = fit.equations.level_inverses
    # A snapshot's coefficients have the covariance `halves[side] @ inverses[side]`.
    halves = [
        inverses[side] @ noise_sums[side].by_pair / squared_weights[side] for side in (BG, FG)
    ]
    underrated = _underrated_variances(
        noise_sums, fit.level_sizes * fit.rows.totals.weight[:, None]
    )
    noise_is_known = min(noise.spare_draws for noise in fit.noise) >= 1
    tested = sum(np.count_nonzero(fit.shared_shares(span)) > 1 for span in layout.level_spans)
    matched_p_values = _matched_p_values(leftovers)

    found = []
    per_input = zip(layout.levellings, layout.level_spans, matched_p_values, strict=True)
    for levelling, span, matched_p_value in per_input:
        centring = _centring(fit.shared_shares(span))
        changes = centring @ (fit.coefficients[FG, span] - fit.coefficients[BG, span])
        square = float(changes @ changes)
        if np.sqrt(square) <= fit.rows.rounding_after_fit:
            found.append(Unevenness(levelling.column, size=0.0, p_value=1.0))
            continue
        covariance = sum(halves[side][span] @ inverses[side][:, span] for side in (BG, FG))
        from_noise = np.trace(centring @ covariance @ centring.T)
        cautious = centring @ (covariance + np.diag(underrated[span])) @ centring.T
        p_value = _chance_of_square(square, cautious) if noise_is_known else 1.0
        p_value = max(p_value, matched_p_value)
        size = np.sqrt(max(square - from_noise, 0))
        found.append(Unevenness(levelling.column, float(size), min(1.0, p_value * tested)))
    return found


def _noise_sums(noises: list[RowNoise], level_count: int, block: Residuals) -> _NoiseSums:
    noise = noises[block.side]
    levels = block.levels.without_slopes(level_count)
    typical_noise = noise.typical(levels.rows.weights)
    return _NoiseSums(levels.cross_sums(_own_noise(noise, block)), levels.sums(typical_noise))


def _own_noise(noise: RowNoise, block: Residuals) -> Floats:
    squared_weights = noise.draws.squared_weights(block.levels.rows.weights)
    return squared_weights * block.residuals**2 + noise.hidden(block.levels)


def _matched_p_values(leftovers: Leftovers) -> list[float]:
    """Per input, the chance of so uneven a change in its levels' leftovers. 0 if no mix moved."""
    fit = leftovers.fit
    spans = fit.layout.level_spans
    if not leftovers.is_thinned:
        return [0.0] * len(spans)
    sums = leftovers.blocks.gather(partial(_matched_sums, fit.noise, fit.layout.level_count))
    weights, amounts, noises = np.stack(sums, axis=1)  # each is (snapshots, levels)
    in_both = weights.all(axis=0)
    means = amounts / weights
    changes = np.where(in_both, means[FG] - means[BG], 0.0)
    variances = np.where(in_both, (noises / weights**2).sum(axis=0), 0.0)
    shares = weights.mean(axis=0) * in_both / weights[:, CONSTANT].mean()

    p_values = []
    for span in spans:
        centring = _centring(shares[span])
        centred = centring @ changes[span]
        if not np.linalg.norm(centred) > fit.rows.rounding_after_fit:
            p_values.append(1.0)
            continue
        covariance = centring * variances[span] @ centring.T
        p_values.append(_chance_of_square(float(centred @ centred), covariance))
    return p_values


def _matched_sums(noises: list[RowNoise], level_count: int, block: LeftoverRows) -> Floats:
    """(3, levels): each level's matched weight, its leftovers under that, and their noise."""
    levels = block.levels.without_slopes(level_count)
    weights = block.matched_weights
    noise = block.kept**2 * _own_noise(noises[block.side], block)
    return np.array([levels.sums(terms) for terms in (weights, weights * block.leftovers, noise)])


def _underrated_variances(noise_sums: list[_NoiseSums], level_weights: Floats) -> Floats:
    """(levels,): what to add to the variance of each level's change, before it is tested.

    With a skewed outcome, a level that misses the large values in one snapshot has both a low mean
    and small residuals there, which together look like a sure change. So no snapshot is given less
    noise than the level shows in both together. `level_weights` is (snapshots, levels).
    """
    shown = np.array([sums.by_pair.diagonal() for sums in noise_sums])
    typical = np.array([sums.typical for sums in noise_sums])
    in_both = typical * shown.sum(axis=0) / typical.sum(axis=0)
    lacking = np.maximum(in_both - shown, 0) / level_weights**2
    return np.nansum(lacking, axis=0)


def _centring(shares: Floats) -> Floats:
    """The matrix that centres a term, and scales it so that its squares add up to their mean."""
    centred = np.eye(len(shares)) - shares / (shares.sum() or 1)
    return np.sqrt(shares)[:, np.newaxis] * centred


def _chance_of_square(square: float, covariance: Floats) -> float:
    """The chance that a normal vector of mean 0 and this covariance has so large a square.

    This is Pearson's approximation: the chi-squared distribution with the same first three moments.
    """
    mean = np.trace(covariance)
    if mean <= 0:  # the rows have no noise at all
        return 0.0
    covariance = covariance / mean
    second = (covariance**2).sum()
    third = (covariance @ covariance * covariance).sum()
    freedom = second**3 / third**2
    standardised = (square / mean - 1) * np.sqrt(freedom / second) + freedom
    return float(chdtrc(freedom, max(standardised, 0)))
