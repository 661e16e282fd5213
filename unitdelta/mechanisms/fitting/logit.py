"""A logit's maximum likelihood, by iteratively reweighted least squares."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.fitting.base import TrainingRows
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.mechanisms.fitting.least_squares import Estimate, LeastSquares
from unitdelta.mechanisms.fitting.moments import Moments
from unitdelta.solvers.heads import expit

MCFADDEN = "McFadden"  # the kind of R² that a logit reports

_MOST_ITERATIONS = 50
_CONVERGED = 1e-10  # the loss's change in one iteration, relative to its size
_CERTAIN_LOG_ODDS = 15
_LEAST_VARIANCE = 1e-10  # of a row's class, since its residual is divided by that


class Likelihood(NamedTuple):
    """How well some coefficients fit. Each field is a weighted sum over the usable rows."""

    loss: float  # the negative log-likelihood
    cases: float  # the rows of the class that is explained
    rows: float
    certain_rows: float  # those whose class is predicted with certainty


class WorkingRows(NamedTuple):
    """The weighted regression whose solution improves on some coefficients."""

    target: Floats  # (rows,), on the scale of log-odds
    weights: Floats  # (rows,)
    likelihood: Likelihood  # of those coefficients


class LogitPass(NamedTuple):
    """What one pass over the rows finds. It merges field by field."""

    moments: Moments  # of the working rows
    likelihood: Likelihood


def logit_estimate(
    name: str, design: Design, scale: Floats, pass_at: Callable[[Floats], LogitPass]
) -> Estimate:
    """Improve the coefficients from 0 until the loss settles.

    `pass_at` makes a pass over all rows of the training `name`, at the coefficients it is given.

    `scale` has each column's spread over all snapshots.
    """
    coefficients: Floats = np.zeros(design.width + 1)
    previous_loss = np.inf
    for _ in range(_MOST_ITERATIONS):
        moments, likelihood = pass_at(coefficients)
        has_both_classes = 0 < likelihood.cases < likelihood.rows
        if not has_both_classes:
            raise UnitdeltaError(f"The target has only one class in {name}.", "A logit needs both.")
        problem = LeastSquares.of(moments, scale, intercept=design.intercept)
        coefficients = problem.solve().coefficients
        if abs(previous_loss - likelihood.loss) < _CONVERGED * (likelihood.loss + 1):
            break
        previous_loss = likelihood.loss
    return Estimate(
        problem,
        coefficients,
        r2=_mcfadden_r2(likelihood),
        r2_kind=MCFADDEN,
        noise_variance=1.0,
        separated=likelihood.certain_rows > 0,
    )


def working_rows(rows: TrainingRows, margins: Floats) -> WorkingRows:
    """Set up one Newton step from these margins (log-odds), as a weighted regression."""
    # A row that lacks an input or the target counts 0 times.
    counts = np.where(np.isnan(margins + rows.target), 0, 1.0)
    if rows.counts is not None:
        counts *= rows.counts
    likelihood = _likelihood(rows.target, margins, counts)

    probabilities = expit(margins)
    variances = np.maximum(probabilities * (1 - probabilities), _LEAST_VARIANCE)
    working_target = margins + (rows.target - probabilities) / variances
    return WorkingRows(working_target, variances * counts, likelihood)


def _likelihood(target: Floats, margins: Floats, counts: Floats) -> Likelihood:
    """Sum up how well the margins predict the target. `counts` is 0 for a row that is unusable."""
    # logaddexp(0, -margin) is -log(p), and logaddexp(0, margin) is -log(1 - p).
    losses = target * np.logaddexp(0, -margins)
    losses += (1 - target) * np.logaddexp(0, margins)
    is_certain = abs(margins) > _CERTAIN_LOG_ODDS
    return Likelihood(
        loss=np.nansum(counts * losses),
        cases=np.nansum(counts * target),
        rows=float(np.nansum(counts)),
        certain_rows=float(np.nansum(counts * is_certain)),
    )


def _mcfadden_r2(likelihood: Likelihood) -> float:
    """The share of the loss that the fit saves, against giving every row the same probability."""
    share = likelihood.cases / likelihood.rows
    mean_log_likelihood = share * np.log(share) + (1 - share) * np.log1p(-share)
    baseline_loss = -likelihood.rows * mean_log_likelihood
    return 1 - likelihood.loss / baseline_loss
