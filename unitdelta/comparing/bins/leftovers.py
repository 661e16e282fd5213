"""What is left of each value once the mix, and a change that is the same for all, are set aside.

A row's *leftover* is what one bins fit of both snapshots together leaves of its value. Under the
matched weights, the leftovers of any group have the same mean in both snapshots, unless that group
moved on its own.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from unitdelta.arrays import BG, FG, Floats
from unitdelta.comparing.bins.fit import BinsFit, Residuals
from unitdelta.comparing.bins.level_rows import CONSTANT
from unitdelta.comparing.bins.matching import Matching
from unitdelta.comparing.populations import Populations


@dataclass(frozen=True)
class LeftoverRows(Residuals):
    """Some rows with their leftovers, beside the residuals of their own snapshot's fit."""

    leftovers: Floats
    kept: Floats  # the part of each row's weight that the matching keeps

    @property
    def matched_weights(self) -> Floats:
        return abs(self.levels.rows.weights) * self.kept


@dataclass(frozen=True)
class Leftovers:
    """The leftovers of all the rows."""

    fit: BinsFit
    blocks: Populations[LeftoverRows]
    direction: float  # in which the rate moved as a whole: -1, 0 or 1
    is_thinned: bool  # some mix moved, and so the matching has dropped some weight

    @classmethod
    def of(cls, fit: BinsFit) -> "Leftovers":
        pooled = fit.pooled_coefficients()
        matching = Matching.of(fit)
        blocks = fit.residuals.changed(partial(_leftover_rows, pooled, fit.origin, matching))
        direction = np.sign(pooled[FG, CONSTANT] - pooled[BG, CONSTANT])
        return cls(fit, blocks, direction, is_thinned=bool(matching.inputs))


def _leftover_rows(
    pooled: Floats, origin: float, matching: Matching, block: Residuals
) -> LeftoverRows:
    levels = block.levels
    leftovers = levels.rows.values - origin - levels.times(pooled[block.side])
    return LeftoverRows(levels, block.residuals, leftovers, matching.kept(levels))
