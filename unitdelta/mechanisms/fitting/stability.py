"""p_value(mechanism): could both snapshots share one set of coefficients?

This is a wild cluster bootstrap in its score form. Fit the snapshots together; the residuals'
scores then move each snapshot's coefficients away from the pooled ones, which for OLS is
exactly a refit. The statistic is the mean squared gap between the two fits' predictions, and
its null distribution comes from flipping the sign of each unit's residuals.

Units are hashed into a fixed number of clusters that flip together. That keeps the test
valid, its cost independent of the number of units, and its parts mergeable across workers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.mechanisms.fitting.base import Training
from unitdelta.mechanisms.fitting.least_squares import System, common_scale
from unitdelta.mechanisms.fitting.linear import LinearFitter, LinearMechanism, expit
from unitdelta.mechanisms.fitting.moments import Moments, blocks

_REPLICATES = 9_999
_CLUSTERS = 4096


@dataclass(frozen=True)
class PooledFit:
    fitter: LinearFitter
    coefficients: Floats
    scale: Floats

    @classmethod
    def of(
        cls, fitter: LinearFitter, moments: Sequence[Moments], snapshots: Sequence[Training] = ()
    ) -> "PooledFit":
        scale = common_scale(moments, fitter.design.intercept)
        if fitter.logit:
            return cls(fitter, fitter.logistic(snapshots, scale).coefficients, scale)
        return cls(fitter, fitter.ordinary(Moments.merge(moments), scale).coefficients, scale)

    def scores(self, snapshot: Training, unit_hashes: Ints) -> Floats:
        """(clusters, 1 + columns): each cluster's sum of residual × [1 | X]."""
        from scipy.sparse import csr_matrix

        scores = np.zeros((_CLUSTERS, len(self.coefficients)))
        for block, matrix, usable in blocks(self.fitter.design, snapshot.frame, snapshot.target):
            X = matrix[:, :-1]
            margin = X @ self.coefficients
            residuals = snapshot.target[block][usable] - (
                expit(margin) if self.fitter.logit else margin
            )
            clusters = (unit_hashes[block][usable] % _CLUSTERS).astype(np.int64)
            shape = (_CLUSTERS, len(usable))
            sums = csr_matrix((residuals, (clusters, np.arange(len(usable)))), shape) @ X
            scores += sums if isinstance(sums, np.ndarray) else sums.toarray()
        return scores

    def information(self, snapshot: Training, moments: Moments) -> Moments:
        """The moments that turn a snapshot's scores into a step in its coefficients."""
        if not self.fitter.logit:
            return moments
        design = self.fitter.design
        chance = LinearMechanism("", design, self.coefficients, True).predict(snapshot.frame)
        return Moments.of(design, snapshot.frame, snapshot.target, chance * (1 - chance))

    def p_value(self, information: Sequence[Moments], scores: Sequence[Floats], seed: int) -> float:
        systems = [System.of(m, self.scale, self.fitter.design.intercept) for m in information]
        roots, pooled = [system.root() for system in systems], Moments.merge(information)
        bg, fg = (own @ root @ root.T for own, root in zip(scores, roots, strict=True))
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


def _tail_bound(gaps: Floats, observed: float) -> float:
    """Chernoff's bound on the flips' tail, so that a rule on a very small p can hold.

    Random signs have lighter tails than Gaussian weights, whose generating function is known.
    """
    spread = np.linalg.svd(gaps, compute_uv=False) ** 2
    slopes = (1 - np.geomspace(1e-6, 1, 200)) / (2 * spread[0])
    exponents = -slopes * observed - np.log1p(-2 * np.outer(slopes, spread)).sum(axis=1) / 2
    return float(np.exp(exponents.min()))


def mechanism_p_value(
    fitter: LinearFitter, snapshots: Sequence[Training], unit_hashes: Sequence[Ints], seed: int
) -> float:
    moments = [fitter.moments(snapshot) for snapshot in snapshots]
    pooled = PooledFit.of(fitter, moments, snapshots)
    information = list(map(pooled.information, snapshots, moments))
    return pooled.p_value(information, list(map(pooled.scores, snapshots, unit_hashes)), seed)
