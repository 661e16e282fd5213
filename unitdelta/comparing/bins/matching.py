"""Thin both snapshots until they have the same mix, so that a change of mix can fake nothing.

A bins fit is additive. Where the inputs interact it misses something, and what it misses moves with
the mix, which would pass for an uneven change of rate. So the rows are put into *strata*: the joint
levels of the inputs whose mix moved. In each stratum, the snapshot with the larger share keeps only
as much of its weight as the other has. Both then have the same misfit, and it cancels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtrc

from unitdelta.arrays import Floats, Ints
from unitdelta.comparing.bins.fit import BinsFit
from unitdelta.comparing.bins.level_rows import LevelRows

_MOVED = 0.01  # the p-value below which an input's mix has moved
_DRAWS_PER_STRATUM = 10  # on average, in the smaller snapshot; with fewer, much is thinned in vain
_MOST_STRATA = 2**17


@dataclass(frozen=True)
class Matching:
    """How much of each row's weight is kept."""

    inputs: Sequence[int]  # the positions of those that make the strata; none if no mix moved
    kept_by_stratum: Floats  # (snapshots, strata)

    @classmethod
    def of(cls, fit: BinsFit) -> "Matching":
        inputs = _stratifying_inputs(fit)
        if not inputs:
            return cls([], np.ones((2, 1)))
        count = math.prod(len(fit.layout.levellings[position]) for position in inputs)
        weights = np.array(fit.blocks.gather(partial(_weights_by_stratum, inputs, count)))
        shares = weights / weights.sum(axis=1, keepdims=True)
        return cls(inputs, np.where(shares > 0, shares.min(axis=0) / shares, 0.0))

    def kept(self, block: LevelRows) -> Floats:
        """The part of each row's weight that is kept, from 0 to 1."""
        return self.kept_by_stratum[block.side][_strata(self.inputs, block)]


def _stratifying_inputs(fit: BinsFit) -> list[int]:
    """The inputs whose mix moved beyond chance, the furthest first, as many as the rows allow."""
    draws = fit.rows.effective_draws
    distances = {}
    for position, span in enumerate(fit.layout.level_spans):
        bg, fg = _shares_in_use(fit, span)
        distance = ((fg - bg) ** 2 / ((bg + fg) / 2)).sum()
        chi_squared = distance / (1 / draws).sum()
        if chdtrc(len(bg) - 1, chi_squared) < _MOVED:
            distances[position] = round(distance, 9)

    chosen = []
    strata_in_use = 1
    strata = 1  # with those of the levels that no row has, such as (missing)
    for position in sorted(distances, key=lambda position: -distances[position]):
        span = fit.layout.level_spans[position]
        more_in_use = strata_in_use * _shares_in_use(fit, span).shape[1]
        more = strata * len(fit.layout.levellings[position])
        if more_in_use * _DRAWS_PER_STRATUM <= draws.min() and more <= _MOST_STRATA:
            chosen.append(position)
            strata_in_use = more_in_use
            strata = more
    return chosen


def _shares_in_use(fit: BinsFit, span: slice) -> Floats:
    """(snapshots, levels): the shares of those of an input's levels that some row has."""
    shares = fit.level_sizes[:, span]
    return shares[:, shares.any(axis=0)]


def _strata(inputs: Sequence[int], block: LevelRows) -> Ints:
    """Each row's stratum."""
    strata = np.zeros(len(block), dtype=np.intp)
    for position in inputs:
        factor = block.input_factors[position]
        strata = strata * factor.level_count + factor.codes
    return strata


def _weights_by_stratum(inputs: Sequence[int], count: int, block: LevelRows) -> Floats:
    return np.bincount(_strata(inputs, block), abs(block.rows.weights), count).astype(float)
