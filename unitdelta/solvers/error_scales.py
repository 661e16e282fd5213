"""Scale a sampler's standard errors, so that its 95% intervals cover a better estimate."""

from typing import NamedTuple

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.solvers.game import Solution

_COVERAGE = 0.95
_HALF_INTERVAL = 1.96  # in standard errors, for that coverage
_ROUNDING = 1e-9  # of the size of a unit's contributions


class ErrorScales(NamedTuple):
    """The factors by which standard errors are multiplied.

    The mechanism's errors have a scale of their own, since they do not shrink with the inputs'.
    """

    first_player: float = 1.0
    other_players: float = 1.0

    @classmethod
    def to_cover(cls, rough: Solution, fine: Solution, *, has_mechanism: bool) -> "ErrorScales":
        """The scales at which the 95% intervals of `rough` cover the contributions of `fine`."""
        assert rough.errors is not None
        misses = abs(rough.contributions - fine.contributions)
        unit_sizes = abs(rough.contributions).sum(axis=0)
        # Errors at rounding level, as on an additive game, say nothing about the scale.
        is_telling = rough.errors > _ROUNDING * unit_sizes
        # (players, units): each miss in standard errors. The mechanism, if any, is the first row.
        ratios = np.where(is_telling, misses / rough.errors, np.nan)
        if has_mechanism:
            return cls(_covering_scale(ratios[:1]), _covering_scale(ratios[1:]))
        scale = _covering_scale(ratios)
        return cls(scale, scale)

    def apply(self, errors: Floats) -> None:
        """Scale `errors` (players, units) in place."""
        errors[0] *= self.first_player
        errors[1:] *= self.other_players


def _covering_scale(ratios: Floats) -> float:
    """The factor on the standard errors at which their 95% intervals cover 95% of some misses.

    `ratios` are the misses, each divided by its standard error. The factor is 1 if none is finite.
    """
    known = ratios[np.isfinite(ratios)]
    if not known.size:
        return 1.0
    return float(np.quantile(known, _COVERAGE, method="weibull")) / _HALF_INTERVAL
