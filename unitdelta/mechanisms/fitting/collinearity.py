"""Find the inputs whose slopes a linear fit's rows determine badly, or not at all."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.mechanisms.fitting.least_squares import Estimate
from unitdelta.mechanisms.fitting.logit import MCFADDEN

_INFLATED = 500  # how many times other causes' columns may multiply a slope's variance
_NARROW = 0.1  # a snapshot's spread in a column, against that of all snapshots
_SMALLEST_NORM = 1e-300  # keeps a column of zeros from being divided by 0

# A dependency is a vector of length 1, with an entry per column. These say what counts as 0.
_ROUNDING_OF_SQUARES = 1e-20
_NEGLIGIBLE_SQUARES = 1e-10
_NEGLIGIBLE_SINGULAR_VALUE = 1e-6
_NEGLIGIBLE_INVOLVEMENT = 1e-5


def causes_of(inputs: Iterable[str], group_of: Mapping[str, int]) -> set[str | int]:
    """The causes that these inputs count towards: each one's --group, or else itself."""
    return {group_of.get(name, name) for name in inputs}


def collinear_inputs(design: Design, null_space: Floats) -> list[str]:
    """The inputs whose columns depend exactly on those of other inputs.

    A dependency is a weighted sum of X's columns that vanishes, such as a + b - total. `null_space`
    is (columns, dependencies), and holds the weights of each. One that stays within a single term's
    inputs is harmless, and does not count: the levels of a factor add up to 1, say.
    """
    dependency_count = null_space.shape[1]
    if not dependency_count:
        return []
    harmless = _harmless_dependencies(design, null_space)
    harmful = null_space
    if len(harmless):
        # Project the harmless dependencies out. What is left ties different inputs together.
        inverse = np.linalg.pinv(harmless, _NEGLIGIBLE_SINGULAR_VALUE)
        harmful = null_space - null_space @ inverse @ harmless
    is_involved = np.linalg.norm(harmful, axis=1) > _NEGLIGIBLE_INVOLVEMENT

    involved_inputs: set[str] = set()
    for term, span in zip(design.terms, design.spans, strict=True):
        if is_involved[span].any():
            involved_inputs.update(term.sources)
    return [name for name in design.inputs if name in involved_inputs]


def _harmless_dependencies(design: Design, null_space: Floats) -> Floats:
    """Find the exact dependencies among X's columns that stay within one term's inputs.

    A dependency is a weighted sum of the columns that vanishes. `null_space` is (columns,
    dependencies), and holds the weights of an orthonormal basis of them. Any mixture of those is a
    dependency too. It is harmless if it has weight only on terms made from one term's inputs. For
    example, the columns of region:price add up to the column of price.

    The result is (harmless mixtures, dependencies): how much of each basis vector a mixture takes.
    """
    # Most terms of a wide design are in no dependency, and need not be searched.
    weighted_terms = [
        (frozenset(term.sources), null_space[span])
        for term, span in zip(design.terms, design.spans, strict=True)
        if (null_space[span] ** 2).sum() > _ROUNDING_OF_SQUARES
    ]
    dependency_count = null_space.shape[1]
    harmless: list[Floats] = [np.zeros((0, dependency_count))]  # gives even no mixtures a shape
    for allowed_inputs in {frozenset(term.sources) for term in design.terms}:
        # A term is inside if it reads no other inputs than these, and so are its columns.
        inside = [weights for inputs, weights in weighted_terms if inputs <= allowed_inputs]
        if inside:
            # Each right singular vector is a mixture of length 1, and its singular value is its
            # length on the columns inside. Where that leaves nothing, the mixture stays inside.
            _left, lengths, mixtures = np.linalg.svd(np.vstack(inside), full_matrices=False)
            squares_outside = 1 - lengths**2
            harmless.append(mixtures[squares_outside < _NEGLIGIBLE_SQUARES])
    return np.vstack(harmless)


class WildSlopes(NamedTuple):
    """The inputs whose slopes the data hardly determine, by the reason."""

    nearly_collinear: list[str]  # with other causes' inputs
    almost_constant: list[str]  # in this snapshot, but not over all snapshots


def wild_slopes(
    design: Design, estimate: Estimate, scale: Floats, group_of: Mapping[str, int]
) -> WildSlopes:
    """Find the inputs whose slopes (coefficients) the fit's rows hardly determine.

    Only the terms without levels are examined. `scale` has each column's spread over all snapshots,
    and `group_of` each grouped input's --group.
    """
    slopes = _SlopeChecks(design, estimate, scale, group_of)
    nearly_collinear: list[str] = []
    almost_constant: list[str] = []
    for term, span in zip(design.terms, design.spans, strict=True):
        if term.levels:
            continue
        causes = causes_of(term.sources, group_of)
        for column in range(span.start, span.stop):
            if slopes.is_almost_constant(column):
                almost_constant += term.sources
            elif slopes.is_nearly_collinear(column, causes):
                nearly_collinear += term.sources
    return WildSlopes(list(dict.fromkeys(nearly_collinear)), list(dict.fromkeys(almost_constant)))


class _SlopeChecks:
    """Judges how well one fit's rows determine the slope of each column of X.

    X is the design matrix, a slope is a column's coefficient, and a spread is a standard deviation
    (around 0, in a fit without an intercept).
    """

    def __init__(
        self, design: Design, estimate: Estimate, scale: Floats, group_of: Mapping[str, int]
    ) -> None:
        """Measure every column's spread and its slope's variance, once for all checks.

        `scale` has each column's spread over all snapshots, and `group_of` each grouped input's
        --group.
        """
        moments = estimate.problem.moments
        X, y = moments.reduced(centred=design.intercept)
        self._X = X
        self._spans = design.spans
        self._causes_per_term = [causes_of(term.sources, group_of) for term in design.terms]
        self._noise_variance = estimate.noise_variance
        if estimate.r2_kind == MCFADDEN:
            # A logit predicts log-odds, so an error is judged against a change of 1 in those.
            self._target_spread = 1.0
        else:
            self._target_spread = np.sqrt((y**2).sum() / moments.weight)

        # Each of these has a value per column.
        self._squares = (X**2).sum(axis=0)
        self._spreads = np.sqrt(self._squares / moments.weight)
        self._common_spreads = scale
        # A slope's variance is the noise's variance times its entry on the diagonal of (XᵀX)⁻¹.
        # X @ basis has orthonormal columns, so that inverse is basis @ basisᵀ.
        self._variances_per_noise = (estimate.problem.basis**2).sum(axis=1)

    def is_almost_constant(self, column: int) -> bool:
        """Whether the column varies so little here that its slope's error matters elsewhere.

        "Here" is this fit's rows, and "elsewhere" the rows of all snapshots. The error matters if
        it moves a prediction there by more than half of the target's spread.
        """
        common_spread = self._common_spreads[column]
        is_narrow = 0 < self._spreads[column] < _NARROW * common_spread
        standard_error = np.sqrt(self._noise_variance * self._variances_per_noise[column])
        # How far that error moves the prediction for a typical row of all the snapshots.
        prediction_error = standard_error * common_spread
        return is_narrow and prediction_error > self._target_spread / 2

    def is_nearly_collinear(self, column: int, causes: set[str | int]) -> bool:
        """Whether other causes' columns inflate the variance of this column's slope too much.

        `causes` are those of the column's own term.
        """
        variance_per_noise = self._variances_per_noise[column]
        # The variance inflation factor: the slope's variance, over what it would be if the column
        # were uncorrelated with all others.
        inflation_by_all = variance_per_noise * self._squares[column]
        if not inflation_by_all > _INFLATED:  # other causes alone cannot inflate it more
            return False
        # Columns of one cause, such as x and x², may be correlated without harm. So take out what
        # they explain of this column, and measure the inflation that remains.
        relatives = [other for other in self._columns_of(causes) if other != column]
        residuals = _unexplained(self._X[:, column], self._X[:, relatives])
        inflation_by_other_causes = variance_per_noise * (residuals @ residuals)
        return inflation_by_other_causes > _INFLATED

    def _columns_of(self, causes: set[str | int]) -> list[int]:
        """The columns of every term that has any of these causes."""
        columns: list[int] = []
        for term_causes, span in zip(self._causes_per_term, self._spans, strict=True):
            if causes & term_causes:
                columns += range(span.start, span.stop)
        return columns


def _unexplained(column: Floats, others: Floats) -> Floats:
    """What is left of a (rows,) column after regressing it on the (rows, columns) others."""
    norms = np.maximum(np.linalg.norm(others, axis=0), _SMALLEST_NORM)
    unit_columns = others / norms
    slopes = np.linalg.lstsq(unit_columns, column, rcond=None)[0]
    return column - unit_columns @ slopes
