"""Coefficients from moments, with one answer however degenerate the design is.

Columns are centred and scaled alike in all snapshots, and the solution is the one of least
norm. So a constant column has no effect, collinear columns share theirs evenly, and nothing
depends on the order of columns or levels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Bools, Floats
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.mechanisms.fitting.moments import Moments

_CONSTANT = 1e-13  # a column's spread, relative to its size, below which it is rounding
_COLLINEAR = 1e-10
_WIDE = 256  # columns past which decompositions are the main cost


def common_scale(moments: Sequence[Moments], intercept: bool) -> Floats:
    """Each column's spread (its size, without an intercept) over all snapshots together."""
    squares = sum((m.factor[int(intercept) :, 1:-1] ** 2).sum(axis=0) for m in moments)
    weights = np.array([m.weight for m in moments])
    if intercept:
        means = np.array([m.means[:-1] for m in moments])
        squares += weights @ (means - np.average(means, axis=0, weights=weights)) ** 2
    return np.where(np.greater(squares, 0), np.sqrt(squares / weights.sum()), 1.0)


@dataclass(frozen=True)
class System:
    """One snapshot's least-squares problem, in the directions that its data determine."""

    moments: Moments
    intercept: bool
    live: Bools  # the columns that vary
    basis: Floats  # (columns, rank): X @ basis has orthonormal columns
    null: Floats  # (columns, any): the combinations of scaled columns that vanish

    @classmethod
    def of(cls, moments: Moments, scale: Floats, intercept: bool) -> "System":
        X = moments.factor[int(intercept) :, 1:-1]
        sizes, spreads = np.linalg.norm(moments.factor[:, 1:-1], axis=0), np.linalg.norm(X, axis=0)
        live = spreads > _CONSTANT * sizes
        # Rank is judged on unit columns, so that a rare level does not pass for a redundant one.
        strengths, directions = _spectrum(X[:, live] / spreads[live])
        rounding = 50 * np.finfo(float).eps * np.max(sizes[live] / spreads[live], initial=0)
        real = strengths > max(_COLLINEAR, rounding)
        rescale = (scale[live] / spreads[live])[:, None]
        vanishing = np.linalg.qr(directions[~real].T * rescale)[0]
        determined = directions[real].T / strengths[real] * rescale
        determined -= vanishing @ (vanishing.T @ determined)
        basis, null = np.zeros((len(live), real.sum())), np.zeros((len(live), (~real).sum()))
        basis[live], null[live] = determined / scale[live, None], vanishing
        return cls(moments, intercept, live, basis, null)

    @property
    def rank(self) -> int:
        return self.basis.shape[1] + self.intercept

    def solve(self) -> tuple[Floats, float]:
        """The intercept followed by the coefficients, and the residual sum of squares."""
        from statsmodels.regression.linear_model import OLS

        rows = self.moments.factor[int(self.intercept) :]
        slopes, squares = np.zeros(len(self.live)), float(rows[:, -1] @ rows[:, -1])
        columns, target = rows[:, 1:-1] @ self.basis, rows[:, -1]
        if self.basis.shape[1] > _WIDE:
            # The columns are orthonormal, which statsmodels would take several SVDs to find.
            found = target @ columns
            found += (target - columns @ found) @ columns  # takes up their rounding
            slopes, squares = self.basis @ found, float(((target - columns @ found) ** 2).sum())
        elif self.basis.shape[1]:
            fit = OLS(target, columns, hasconst=False).fit(method="qr")
            slopes, squares = self.basis @ fit.params, float(fit.ssr)
        means = self.moments.means
        return np.append(
            means[-1] - means[:-1] @ slopes if self.intercept else 0.0, slopes
        ), squares

    def root(self) -> Floats:
        """L with L Lᵀ = ([1 | X]ᵀ [1 | X])⁺, the matrix that turns scores into coefficients."""
        root = np.zeros((len(self.live) + 1, self.basis.shape[1] + 1))
        root[1:, 1:] = self.basis
        if self.intercept:
            root[0] = np.append(self.moments.weight**-0.5, -self.moments.means[:-1] @ self.basis)
        return root


def _spectrum(X: Floats) -> tuple[Floats, Floats]:
    """Singular values and directions. XᵀX gives them faster, unless some are in doubt."""
    if X.shape[1] > _WIDE:
        directions = np.linalg.eigh(X.T @ X)[1]
        strengths = np.linalg.norm(X @ directions, axis=0)
        if ((strengths > 1e-2) | (strengths < 1e-2 * _COLLINEAR)).all():
            return strengths, directions.T
    return np.linalg.svd(X, full_matrices=False)[1:]


def average_unseen_levels(design: Design, moments: Moments, coefficients: Floats) -> Floats:
    """Score a level that this snapshot never saw as its average level, weighted by frequency."""
    coefficients = coefficients.copy()
    counts = dict(zip(design.factors, moments.level_weights, strict=True))
    for term, span in zip(design.terms, design.spans, strict=True):
        for axis, factor in enumerate(term.levels):
            table = np.moveaxis(coefficients[1:][span].reshape(term.shape), axis, 0)
            table[counts[factor] == 0] = np.average(table, axis=0, weights=counts[factor])
    return coefficients
