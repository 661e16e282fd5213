"""p_value(mechanism): could both snapshots share one set of coefficients?

This is a wild cluster bootstrap in its score form. Fit the snapshots together; the residuals'
scores then move each snapshot's coefficients away from the pooled ones, which for OLS is
exactly a refit. The statistic is the mean squared gap between the two fits' predictions, and
its null distribution comes from flipping the sign of each unit's residuals.

Units are hashed into a fixed number of clusters that flip together. That keeps the test
valid, its cost independent of the number of units, and its parts mergeable across workers.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.mechanisms.fitting.base import Training, TrainingRows
from unitdelta.mechanisms.fitting.least_squares import System, common_scale
from unitdelta.mechanisms.fitting.linear import LinearFitter
from unitdelta.mechanisms.fitting.moments import Moments, blocks
from unitdelta.snapshots.partitions import Partitions
from unitdelta.solvers.heads import expit

_REPLICATES = 9_999
_CLUSTERS = 4096


def mechanism_p_value(
    fitter: LinearFitter, data: Partitions, trainings: Sequence[Training], seed: int
) -> float:
    moments = fitter.moments(data, trainings)
    scale = common_scale(moments, fitter.design.intercept)
    if fitter.logit:
        both = replace(trainings[0], places=trainings[0].places + trainings[1].places)
        coefficients = fitter.logistic(data, both, scale).coefficients
    else:
        coefficients = fitter.ordinary(moments[0].merge(moments[1]), scale).coefficients
    found = data.gather(
        lambda part: [_scores(fitter, coefficients, *t.rows(part)) for t in trainings]
    )
    information = [own or plain for (_, own), plain in zip(found, moments, strict=True)]
    systems = [System.of(own, scale, fitter.design.intercept) for own in information]
    roots, pooled = [system.root() for system in systems], information[0].merge(information[1])
    bg, fg = (scores @ root @ root.T for (scores, _), root in zip(found, roots, strict=True))
    steps = (fg - bg)[(bg != 0).any(axis=1) | (fg != 0).any(axis=1)]
    gaps = steps @ pooled.factor[:, :-1].T
    # Fitting leaves the residuals, and so the flips, too small by this much.
    shrinkage = 1 - max(system.rank for system in systems) / pooled.rows
    observed = shrinkage * (gaps.sum(axis=0) ** 2).sum()
    rng, exceeded = np.random.default_rng(seed), 0
    for first in range(0, _REPLICATES, 1000):
        signs = rng.integers(0, 2, (min(1000, _REPLICATES - first), len(gaps)), dtype=np.int8)
        flipped = (2.0 * signs - 1) @ gaps
        exceeded += int(((flipped**2).sum(axis=1) >= observed * (1 - 1e-9)).sum())
    counted = (1 + exceeded) / (1 + _REPLICATES)
    return counted if exceeded else min(counted, _tail_bound(gaps, observed))


def _scores(
    fitter: LinearFitter, coefficients: Floats, rows: TrainingRows
) -> tuple[Floats, Moments | None]:
    """Each cluster's sum of residual × [1 | X], and a logit's information at the pooled fit."""
    from scipy.sparse import csr_matrix

    fitted = fitter.margins(rows, coefficients)
    fitted = expit(fitted) if fitter.logit else fitted
    weights = np.ones(len(fitted)) if rows.counts is None else rows.counts
    residuals, scores = weights * (rows.target - fitted), np.zeros((_CLUSTERS, len(coefficients)))
    for block, matrix, usable in blocks(fitter.design, rows.frame, residuals):
        clusters = (rows.snapshot.keys[block][usable] % _CLUSTERS).astype(np.int64)
        entries = residuals[block][usable], (clusters, np.arange(len(usable)))
        sums = csr_matrix(entries, (_CLUSTERS, len(usable))) @ matrix[:, :-1]
        scores += sums if isinstance(sums, np.ndarray) else sums.toarray()
    if not fitter.logit:
        return scores, None
    return scores, Moments.of(fitter.design, rows.frame, residuals, weights * fitted * (1 - fitted))


def _tail_bound(gaps: Floats, observed: float) -> float:
    """Chernoff's bound on the flips' tail, so that a rule on a very small p can hold.

    Random signs have lighter tails than Gaussian weights, whose generating function is known.
    """
    spread = np.linalg.svd(gaps, compute_uv=False) ** 2
    slopes = (1 - np.geomspace(1e-6, 1, 200)) / (2 * spread[0])
    exponents = -slopes * observed - np.log1p(-2 * np.outer(slopes, spread)).sum(axis=1) / 2
    return float(np.exp(exponents.min()))
