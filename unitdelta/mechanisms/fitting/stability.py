"""p_value(mechanism): could both snapshots share one set of coefficients?

This is a wild cluster bootstrap in its score form. Fit the snapshots together; the residuals'
scores then move each snapshot's coefficients away from the pooled ones, which for OLS is
exactly a refit. The statistic is the mean squared gap between the two fits' predictions, and
its null distribution comes from flipping the sign of each unit's residuals.

Units are hashed into a fixed number of clusters that flip together. That keeps the test
valid, its cost independent of the number of units, and its sums mergeable across workers.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.mechanisms.fitting.base import Training, TrainingRows
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.mechanisms.fitting.design_matrix import blocks
from unitdelta.mechanisms.fitting.least_squares import LeastSquares, common_scale
from unitdelta.mechanisms.fitting.linear import LinearFitter
from unitdelta.mechanisms.fitting.moments import Moments
from unitdelta.snapshots.partitions import Partition, Partitions
from unitdelta.solvers.heads import expit

_REPLICATES = 9_999
_REPLICATES_AT_ONCE = 1000
_CLUSTERS = 4096
_TIE = 1e-9  # a replicate that is this close to the observed statistic, relatively, reaches it
# Where Chernoff's bound is tried, as the share that is left of its parameter's range.
_CHERNOFF_GRID = np.geomspace(1e-6, 1, 200)


class _Scores(NamedTuple):
    """What one snapshot's rows say against the fit to both snapshots together.

    A row's score is its residual times its [1 | X]. Units are hashed into clusters, and their
    scores are summed by cluster. It merges field by field.
    """

    by_cluster: Floats  # (clusters, coefficients): the sums of residual × [1 | X]
    information: Moments | None  # a logit's, at the pooled fit; for OLS it is the rows' moments


def mechanism_p_value(
    fitter: LinearFitter, data: Partitions, trainings: Sequence[Training], seed: int
) -> float:
    """The chance of two fits as far apart as these, if both snapshots had one mechanism.

    `trainings` are the background's and the foreground's.

    This is a wild cluster bootstrap. Units are hashed into clusters, whose residuals from the fit
    to both snapshots pull each snapshot's fit away from that one. The statistic is the sum of the
    squared gaps between the two fits' predictions. Each replicate flips the sign of every cluster's
    residuals at random, and computes it again.
    """
    intercept = fitter.design.intercept
    moments = fitter.moments(data, trainings)
    scale = common_scale(moments, intercept=intercept)
    coefficients = _pooled_coefficients(fitter, data, trainings, moments, scale)

    def scores_in(partition: Partition) -> list[_Scores]:
        return [_scores(fitter, coefficients, training, partition) for training in trainings]

    bg_scores, fg_scores = data.gather(scores_in)
    bg_moments, fg_moments = moments
    bg_problem = LeastSquares.of(bg_scores.information or bg_moments, scale, intercept=intercept)
    fg_problem = LeastSquares.of(fg_scores.information or fg_moments, scale, intercept=intercept)
    pooled = bg_problem.moments.merge(fg_problem.moments)
    gaps = _prediction_gaps(_moves(bg_scores, bg_problem), _moves(fg_scores, fg_problem), pooled)

    # Fitted residuals are smaller than the true noise, and so are the replicates' statistics. The
    # observed one is shrunk alike, to keep the comparison fair.
    shrinkage = 1 - max(bg_problem.rank, fg_problem.rank) / pooled.rows
    observed = shrinkage * (gaps.sum(axis=0) ** 2).sum()
    reached = _count_flips_that_reach(observed, gaps, seed)
    p_value = (1 + reached) / (1 + _REPLICATES)
    if reached:
        return p_value
    # No replicate was as large, so the count cannot tell how small p is. A bound may.
    return min(p_value, _tail_bound(gaps, observed))


def _pooled_coefficients(
    fitter: LinearFitter,
    data: Partitions,
    trainings: Sequence[Training],
    moments: Sequence[Moments],
    scale: Floats,
) -> Floats:
    """Fit the two trainings' rows together."""
    if fitter.logit:
        bg, fg = trainings
        both = replace(bg, snapshot_positions=bg.snapshot_positions + fg.snapshot_positions)
        return fitter.logistic(data, both, scale).coefficients
    bg_moments, fg_moments = moments
    return fitter.ordinary(bg_moments.merge(fg_moments), scale).coefficients


def _scores(
    fitter: LinearFitter, coefficients: Floats, training: Training, partition: Partition
) -> _Scores:
    """Sum residual × [1 | X] by cluster, for one snapshot's rows in a partition.

    The residuals are those from `coefficients`, the fit to both snapshots together.
    """
    (rows,) = training.rows(partition)
    predicted = fitter.margins(rows, coefficients)
    if fitter.logit:
        predicted = expit(predicted)
    weights = rows.counts
    if weights is None:
        weights = np.ones(len(predicted))
    residuals = weights * (rows.target - predicted)
    by_cluster = _sum_by_cluster(fitter.design, rows, residuals)
    if not fitter.logit:
        return _Scores(by_cluster, None)
    # A logit's row sways the coefficients in proportion to p(1 - p), so its moments are taken again
    # with those weights.
    variances = weights * predicted * (1 - predicted)
    return _Scores(by_cluster, Moments.of(fitter.design, rows.frame, residuals, variances))


def _sum_by_cluster(design: Design, rows: TrainingRows, residuals: Floats) -> Floats:
    """Each cluster's sum of residual × [1 | X], as (clusters, coefficients).

    A unit's cluster follows from its key, so it is the same in both snapshots.
    """
    from scipy.sparse import csr_matrix

    totals = np.zeros((_CLUSTERS, design.width + 1))
    for block in blocks(design, rows.frame, residuals):
        row_count = len(block.usable)
        clusters = (block.select(rows.snapshot.keys) % _CLUSTERS).astype(np.int64)
        cells = (clusters, np.arange(row_count))
        # (clusters, rows), with each row's residual in its own cluster and 0 elsewhere.
        residuals_by_cluster = csr_matrix((block.select(residuals), cells), (_CLUSTERS, row_count))
        predictors = block.matrix[:, :-1]  # [1 | X], without the last column's residuals
        sums = residuals_by_cluster @ predictors
        totals += sums if isinstance(sums, np.ndarray) else sums.toarray()
    return totals


def _moves(scores: _Scores, problem: LeastSquares) -> Floats:
    """How far each cluster moves a snapshot's fit from the pooled one: (clusters, coefficients)."""
    root = problem.inverse_root()
    return scores.by_cluster @ root @ root.T


def _prediction_gaps(bg_moves: Floats, fg_moves: Floats, pooled: Moments) -> Floats:
    """What each cluster adds to the gap between the two fits' predictions.

    The moves are (clusters, coefficients). The predictions are for the few reduced rows by which
    `pooled` stands for all real ones. So the result is (clusters, reduced rows), without the
    clusters that move neither fit.
    """
    moves_a_fit = (bg_moves != 0).any(axis=1) | (fg_moves != 0).any(axis=1)
    coefficient_gaps = (fg_moves - bg_moves)[moves_a_fit]
    return coefficient_gaps @ pooled.predictors.T


def _count_flips_that_reach(observed: float, gaps: Floats, seed: int) -> int:
    """Count the replicates, each with a random sign per cluster, whose statistic is as large.

    `gaps` (clusters, reduced rows) is what each cluster adds to the gap between two fits. The
    statistic is the sum of the squares of their signed total, and is compared with `observed`.
    """
    rng = np.random.default_rng(seed)
    threshold = observed * (1 - _TIE)
    reached = 0
    for first in range(0, _REPLICATES, _REPLICATES_AT_ONCE):
        replicates = min(_REPLICATES_AT_ONCE, _REPLICATES - first)
        coins = rng.integers(0, 2, (replicates, len(gaps)), dtype=np.int8)
        flipped_gaps = (2.0 * coins - 1) @ gaps  # a coin of 0 or 1 is a sign of -1 or 1
        statistics = (flipped_gaps**2).sum(axis=1)
        reached += int((statistics >= threshold).sum())
    return reached


def _tail_bound(gaps: Floats, observed: float) -> float:
    """An upper bound on the chance that random signs give a statistic as large as `observed`.

    It lets p be smaller than 1 / replicates, as a --fail-if rule may need. `gaps` is (clusters,
    reduced rows), and the statistic is the sum of the squares of their signed total.

    This is Chernoff's bound. Random signs have lighter tails than Gaussian weights, whose
    generating function is known. With λ the eigenvalues of gapsᵀ gaps, every t from 0 up to 1 / (2
    max λ) gives the bound exp(-t × observed - Σ log(1 - 2 t λ) / 2). The least on a grid of t is
    taken.
    """
    eigenvalues = np.linalg.eigvalsh(gaps.T @ gaps)
    t = (1 - _CHERNOFF_GRID) / (2 * eigenvalues.max())
    log_terms = np.log1p(-2 * np.outer(t, eigenvalues))
    log_bounds = -t * observed - log_terms.sum(axis=1) / 2
    return float(np.exp(log_bounds.min()))
