"""Fit each snapshot's values as a sum of terms, one for each input's levels or ranges.

A light ridge keeps the terms finite. It pulls them towards what the two snapshots have in common,
so that a level which one of them hardly has does not pass for a change.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import BG, FG, Floats
from unitdelta.comparing.bins.level_rows import CONSTANT, Layout, LevelRows
from unitdelta.solvers.heads import expit

# These act on the summed log-likelihood.
_RIDGE = 1.0
_RIDGE_OF_SLOPES = 200.0  # a slope that few rows give would swing the whole of an outer range
_RIDGE_OF_CONSTANT = 1e-9

_MOST_STEPS = 60
_MOST_HALVINGS = 30
_CONVERGED = 1e-9  # what a step would still gain, in log-likelihood
_FAST_ENOUGH = 0.01  # while each step gains this share of the last, the old curvature will do


class Family(NamedTuple):
    """How a sum of terms predicts a value. The loss is cumulant(sum) − value × sum."""

    cumulant: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]  # its first derivative, which is the prediction
    curvature: Callable[[Floats], Floats]  # its second, as a function of that prediction


LOGISTIC = Family(lambda sums: np.logaddexp(0, sums), expit, lambda means: means * (1 - means))
LEAST_SQUARES = Family(lambda sums: sums**2 / 2, np.positive, np.ones_like)
MULTIPLICATIVE = Family(np.exp, np.exp, np.positive)  # for values that are never negative


@dataclass(frozen=True)
class Terms:
    """A fit's coefficients, with an entry for each column of its layout."""

    coefficients: Floats
    noise: Floats  # (width, width): times standard normal numbers, it gives errors like theirs


def fit_terms(
    family: Family,
    layout: Layout,
    snapshots: Sequence[LevelRows],
    values: Sequence[Floats],
    offsets: Sequence[Floats | float] = (0.0, 0.0),
    dispersion: float = 1.0,
) -> list[Terms]:
    """Each snapshot's terms, which predict its `values` on top of its `offsets`.

    The `dispersion` is how many times as noisy the values are as the family takes them to be.
    """
    squares = np.array([_squares_by_column(levels) for levels in snapshots])
    penalties = dispersion * _penalties(snapshots[BG], squares.sum(axis=0))
    zeros = np.zeros(len(penalties))
    fits = [
        _RidgeFit(family, snapshots[side], values[side], offsets[side], penalties, prior=zeros)
        for side in (BG, FG)
    ]
    first_try = np.array([fit.solved_from(zeros) for fit in fits])

    # In each column, a snapshot counts by how much its rows say about that.
    evidence = squares + np.finfo(float).tiny
    in_common = (evidence / evidence.sum(axis=0) * first_try).sum(axis=0)
    # What the ridge held back of the slopes is filled in from the line through the ranges.
    pooled_squares = squares.sum(axis=0)
    held_back = penalties / (penalties + pooled_squares)
    held_back[: layout.level_count] = 0
    in_common += held_back * _trends(layout, in_common, pooled_squares)

    terms = []
    for fit, start, own_squares in zip(fits, first_try, squares, strict=True):
        trends = _trends(layout, start - in_common, own_squares)
        fit = replace(fit, prior=in_common + trends)
        coefficients = fit.solved_from(start)
        terms.append(Terms(coefficients, fit.noise_at(coefficients)))
    return terms


def _trends(layout: Layout, coefficients: Floats, squares: Floats) -> Floats:
    """The coefficients of a straight line through each input's ranges, and 0 for other inputs.

    If an input comes to matter more or less, its term changes along such a line. All the rows show
    that line, so the ridge need not hold it back.
    """
    trends = np.zeros(layout.width)
    spans = zip(layout.levellings, layout.level_spans, layout.slope_spans, strict=True)
    for levelling, level_span, slope_span in spans:
        if levelling.centres is None:
            continue
        ranges = slice(0, len(levelling.bins.edges) + 1)  # all but the level of missing values
        rows = squares[level_span][ranges]
        centres = levelling.centres[ranges]
        if np.count_nonzero(rows) > 1:
            distances = centres - np.average(centres, weights=rows)
            rise = (rows * distances) @ coefficients[level_span][ranges]
            slope = rise / (rows @ distances**2)
            trends[level_span][ranges] = slope * distances
            trends[slope_span] = slope
    return trends


def _squares_by_column(levels: LevelRows) -> Floats:
    """The sum of each column's squares. For a level, that is the number of its rows."""
    squares = np.zeros(levels.width)
    for factor in levels.factors:
        for columns in factor.columns:
            of_rows = None if columns.entries is None else columns.entries**2
            squares[columns.span] = np.bincount(factor.codes, of_rows, factor.level_count)
    return squares


def _penalties(levels: LevelRows, squares: Floats) -> Floats:
    """The ridge on each coefficient. That of a slope follows the spread within its range."""
    penalties = np.full(levels.width, _RIDGE)
    penalties[CONSTANT] = _RIDGE_OF_CONSTANT
    for factor in levels.input_factors:
        of_levels, *of_slopes = factor.columns
        for columns in of_slopes:
            mean_squares = squares[columns.span] / squares[of_levels.span]
            penalties[columns.span] = _RIDGE_OF_SLOPES * np.where(mean_squares > 0, mean_squares, 1)
    return penalties


@dataclass(frozen=True)
class _RidgeFit:
    """The fit of one snapshot's values."""

    family: Family
    levels: LevelRows
    values: Floats
    offsets: Floats | float
    penalties: Floats
    prior: Floats  # the coefficients towards which the ridge pulls

    def solved_from(self, coefficients: Floats) -> Floats:
        """The best coefficients, by Newton's method from these."""
        inverse = self._inverse_curvature(coefficients)
        last_gain = np.inf
        for _ in range(_MOST_STEPS):
            of_ridge = self.penalties * (coefficients - self.prior)
            gradient = self.levels.sums(self._pulls(coefficients)) - of_ridge
            step = inverse @ gradient
            gain = float(gradient @ step)
            if gain < _CONVERGED:
                break
            coefficients = self._after(step, coefficients)
            if gain > _FAST_ENOUGH * last_gain:  # the curvature costs far more than a step
                inverse = self._inverse_curvature(coefficients)
            last_gain = gain
        return coefficients

    def noise_at(self, coefficients: Floats) -> Floats:
        """A root of the coefficients' covariance, which is robust to uneven noise."""
        of_gradient = self.levels.cross_sums(self._pulls(coefficients) ** 2)
        return self._inverse_curvature(coefficients) @ _root(of_gradient)

    @cached_property
    def _weights(self) -> Floats:
        """The rows' weights with a mean of 1, so that the ridge does not depend on their unit."""
        weights = self.levels.rows.weights
        return weights / weights.mean()

    def _sums(self, coefficients: Floats) -> Floats:
        return self.offsets + self.levels.times(coefficients)

    def _pulls(self, coefficients: Floats) -> Floats:
        """Each row's weight times its residual."""
        return self._weights * (self.values - self.family.mean(self._sums(coefficients)))

    def _loss(self, coefficients: Floats) -> float:
        sums = self._sums(coefficients)
        of_rows = self._weights @ (self.family.cumulant(sums) - self.values * sums)
        return float(of_rows + self.penalties @ (coefficients - self.prior) ** 2 / 2)

    def _inverse_curvature(self, coefficients: Floats) -> Floats:
        means = self.family.mean(self._sums(coefficients))
        curvature = self.levels.cross_sums(self._weights * self.family.curvature(means))
        curvature += np.diag(self.penalties)
        # The slopes may be on any scale, so the matrix is inverted with 1 on its diagonal.
        sizes = np.sqrt(curvature.diagonal())
        scales = np.outer(sizes, sizes)
        return np.linalg.inv(curvature / scales) / scales

    def _after(self, step: Floats, coefficients: Floats) -> Floats:
        """The coefficients after the step, which is halved until it does not raise the loss."""
        loss = self._loss(coefficients)
        allowed = loss + 1e-12 * abs(loss)  # the last steps gain less than its rounding
        for _ in range(_MOST_HALVINGS):
            if self._loss(coefficients + step) <= allowed:
                break
            step = step / 2
        return coefficients + step


def _root(covariance: Floats) -> Floats:
    """A matrix R with R Rᵀ = covariance, which rounding in the covariance hardly changes."""
    sizes = np.sqrt(covariance.diagonal())
    sizes[sizes == 0] = 1
    strengths, vectors = np.linalg.eigh(covariance / np.outer(sizes, sizes))
    strengths[strengths < 1e-10] = 0
    return sizes[:, np.newaxis] * (vectors * np.sqrt(strengths)) @ vectors.T
