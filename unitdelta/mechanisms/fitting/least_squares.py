"""Coefficients from moments, with one answer however degenerate the design is.

Columns are centred and scaled alike in all snapshots, and the solution is the one of least
norm. So a constant column has no effect, collinear columns share theirs evenly, and nothing
depends on the order of columns or levels.

Throughout, "coefficients" are the intercept followed by the slopes, one per column of X. A design
without an intercept has 0 in its place.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import Bools, Floats
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.mechanisms.fitting.moments import Moments

_CONSTANT = 1e-13  # a column's spread, relative to its size, below which it is rounding
_COLLINEAR = 1e-10  # a singular value of unit columns below which they are dependent
_ROUNDING = 50 * np.finfo(float).eps  # the error to expect in a column, relative to its size
# The singular values that XᵀX gives can be trusted outside this range.
_CLEARLY_DETERMINED = 1e-2
_CLEARLY_COLLINEAR = 1e-2 * _COLLINEAR
_WIDE = 256  # columns past which decompositions are the main cost
_CONSTANT_TARGET = 1e-30  # its squared spread, relative to its squared size


def common_scale(moments: Sequence[Moments], *, intercept: bool) -> Floats:
    """Each column's standard deviation over all snapshots together, as (columns,).

    Without an intercept it is measured around 0. A column that does not vary gets 1.
    """
    matrices = [snapshot.reduced(centred=intercept).X for snapshot in moments]
    squares = sum((X**2).sum(axis=0) for X in matrices)
    weights = np.array([snapshot.weight for snapshot in moments])
    if intercept:  # then the differences between the snapshots' means are spread too
        means = np.array([snapshot.column_means for snapshot in moments])
        overall_means = np.average(means, axis=0, weights=weights)
        squares += weights @ (means - overall_means) ** 2
    scale = np.sqrt(squares / weights.sum())
    return np.where(np.greater(squares, 0), scale, 1.0)


class Regression(NamedTuple):
    """The answer to a least-squares problem."""

    coefficients: Floats
    residual_squares: float


@dataclass(frozen=True)
class LeastSquares:
    """One snapshot's least-squares problem, in the directions that its data determine.

    A direction is a weighted sum of X's columns. The data determine its coefficient unless that sum
    vanishes, as it does for collinear columns. A slope is the coefficient of one column.
    """

    moments: Moments
    intercept: bool
    varies: Bools  # (columns,)
    basis: Floats  # (columns, determined directions): X @ basis has orthonormal columns
    null_space: Floats  # (columns, other directions): combinations of scaled columns that vanish

    @classmethod
    def of(cls, moments: Moments, scale: Floats, *, intercept: bool) -> "LeastSquares":
        """Find the directions that these rows determine. `scale` is from `common_scale`."""
        X = moments.reduced(centred=intercept).X
        sizes = np.linalg.norm(moments.reduced(centred=False).X, axis=0)
        spreads = np.linalg.norm(X, axis=0)
        # `sizes` are the columns' norms, and `spreads` their norms after any centring. A spread
        # that is tiny beside the size is only the rounding of a constant.
        varies = spreads > _CONSTANT * sizes

        # Rank is judged on columns of norm 1, so that a rare level does not pass for a redundant
        # one.
        spectrum = _spectrum(X[:, varies] / spreads[varies])
        determined, vanishing = _split_directions(
            spectrum, sizes[varies], spreads[varies], scale[varies]
        )
        basis = np.zeros((len(varies), determined.shape[1]))
        basis[varies] = determined / scale[varies, np.newaxis]
        null_space = np.zeros((len(varies), vanishing.shape[1]))
        null_space[varies] = vanishing
        return cls(moments, intercept, varies, basis, null_space)

    @property
    def rank(self) -> int:
        """How many numbers the data determine, with the intercept."""
        return self.basis.shape[1] + int(self.intercept)

    def solve(self) -> Regression:
        """Find the coefficients of least norm among those that fit best."""
        slopes, residual_squares = self._solve_for_slopes()
        intercept = 0.0
        if self.intercept:
            intercept = self.moments.target_mean - float(self.moments.column_means @ slopes)
        return Regression(np.append(intercept, slopes), residual_squares)

    def _solve_for_slopes(self) -> tuple[Floats, float]:
        """The slopes, and the residual sum of squares."""
        from statsmodels.regression.linear_model import OLS

        X, y = self.moments.reduced(centred=self.intercept)
        directions = self.basis.shape[1]
        if directions == 0:  # no column varies, so nothing of y is explained
            return np.zeros(len(self.varies)), float(y @ y)
        columns = X @ self.basis
        if directions <= _WIDE:
            fit = OLS(y, columns, hasconst=False).fit(method="qr")
            return self.basis @ fit.params, float(fit.ssr)

        # On many columns, statsmodels' decompositions are slow. These are orthonormal, so each
        # one's coefficient is just its product with y.
        coordinates = y @ columns
        # Rounding leaves them not quite orthonormal, which a second fit to the residuals corrects.
        coordinates += (y - columns @ coordinates) @ columns
        residuals = y - columns @ coordinates
        return self.basis @ coordinates, float((residuals**2).sum())

    def inverse_root(self) -> Floats:
        """A square root L of the pseudo-inverse of [1 | X]ᵀ [1 | X], which is then L Lᵀ.

        Times the noise's variance, L Lᵀ is the coefficients' covariance. L is (1 + columns, 1 +
        directions), and its first row and column are the intercept's.
        """
        columns, directions = self.basis.shape
        root = np.zeros((columns + 1, directions + 1))
        root[1:, 1:] = self.basis
        if self.intercept:
            # The intercept is the target's mean less column_means @ slopes, so it varies with both.
            root[0, 0] = self.moments.weight**-0.5
            root[0, 1:] = -self.moments.column_means @ self.basis
        return root


class _Spectrum(NamedTuple):
    """A matrix's singular values, and its right singular vectors."""

    strengths: Floats  # (directions,)
    directions: Floats  # (directions, columns)


def _split_directions(
    spectrum: _Spectrum, sizes: Floats, spreads: Floats, scale: Floats
) -> tuple[Floats, Floats]:
    """The combinations of scaled columns that the data determine, and those that vanish.

    A scaled column is divided by `scale`, its spread over all snapshots. Both results are (columns,
    directions), and hold weights on such columns. The determined ones combine them into orthonormal
    columns.

    `spectrum` is that of the columns divided by their norms, `spreads` are those norms, and `sizes`
    are the norms before centring.
    """
    strengths, directions = spectrum
    # Centring a column whose mean is large beside its spread magnifies its rounding. A singular
    # value below that rounding could as well be 0.
    rounding = _ROUNDING * np.max(sizes / spreads, initial=0)
    is_determined = strengths > max(_COLLINEAR, rounding)

    # Turn weights on columns of norm 1 into weights on columns divided by `scale`. QR then makes
    # the vanishing directions orthonormal again.
    to_common_scale = (scale / spreads)[:, np.newaxis]
    vanishing, _triangle = np.linalg.qr(directions[~is_determined].T * to_common_scale)
    # A direction combines the columns into one whose norm is its strength, so this makes that 1.
    normalised = directions[is_determined].T / strengths[is_determined]
    determined = normalised * to_common_scale
    # With nothing along the vanishing directions, every solution is the one of least norm.
    determined -= vanishing @ (vanishing.T @ determined)
    return determined, vanishing


def _spectrum(X: Floats) -> _Spectrum:
    """The singular values and right singular vectors of X, whose columns have norm 1.

    With many columns, the eigenvectors of XᵀX are faster than an SVD. But squaring blurs the small
    singular values, so they serve only if each is clearly large or clearly 0.
    """
    if X.shape[1] > _WIDE:
        _eigenvalues, eigenvectors = np.linalg.eigh(X.T @ X)
        strengths = np.linalg.norm(X @ eigenvectors, axis=0)
        is_clear = (strengths > _CLEARLY_DETERMINED) | (strengths < _CLEARLY_COLLINEAR)
        if is_clear.all():
            return _Spectrum(strengths, eigenvectors.T)
    _left_vectors, strengths, directions = np.linalg.svd(X, full_matrices=False)
    return _Spectrum(strengths, directions)


@dataclass(frozen=True)
class Estimate:
    """One snapshot's solved fit."""

    problem: LeastSquares  # for a logit, that of its last iteration
    coefficients: Floats
    r2: float
    r2_kind: str
    noise_variance: float  # which scales the coefficients' covariance
    separated: bool = False  # a logit predicts some rows' class with certainty


def ordinary_estimate(moments: Moments, scale: Floats, *, intercept: bool) -> Estimate:
    """Fit by ordinary least squares. R² and the noise's variance are NaN where undefined."""
    problem = LeastSquares.of(moments, scale, intercept=intercept)
    coefficients, residual_squares = problem.solve()

    total_squares = float((moments.reduced(centred=intercept).y ** 2).sum())
    uncentred_squares = (moments.reduced(centred=False).y ** 2).sum()
    target_varies = total_squares > _CONSTANT_TARGET * uncentred_squares
    r2 = 1 - residual_squares / total_squares if target_varies else np.nan
    r2_kind = "centred" if intercept else "uncentred"

    spare_rows = moments.rows - problem.rank
    noise_variance = residual_squares / spare_rows if spare_rows > 0 else np.nan
    return Estimate(problem, coefficients, r2, r2_kind, noise_variance)


def average_unseen_levels(design: Design, moments: Moments, coefficients: Floats) -> Floats:
    """Coefficients that score a level which these rows never had as their average level.

    The average is weighted by frequency.

    `coefficients` are the intercept, followed by one per column of X.
    """
    coefficients = coefficients.copy()
    slopes = coefficients[1:]
    level_weights = dict(zip(design.level_factors, moments.level_weights, strict=True))
    for term, span in zip(design.terms, design.spans, strict=True):
        for axis, factor in enumerate(term.levels):
            weights = level_weights[factor]
            # The term's coefficients, with this factor's levels on the first axis. It is a view, so
            # writing to it changes `coefficients`.
            by_level = np.moveaxis(slopes[span].reshape(term.shape), axis, 0)
            by_level[weights == 0] = np.average(by_level, axis=0, weights=weights)
    return coefficients
