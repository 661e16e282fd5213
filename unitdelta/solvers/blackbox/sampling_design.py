"""The sampler's plan: which coalitions to value, and how to turn their values into Shapley values.

A plan returns the exact Shapley values of the Gaussian process (gaussian_process.py), given the
game's odd values u on the design. They are linear in u, so one plan serves any number of units.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from unitdelta.arrays import Bools, Floats
from unitdelta.solvers.blackbox import gaussian_process
from unitdelta.solvers.blackbox.coalition_choice import choose_coalitions

_HELD_OUT = 32  # the last design points, whose surprise sets a unit's error scale


@dataclass(frozen=True)
class SamplingPlan:
    """Coalitions to value, and the weights that turn their odd values u into contributions.

    A coalition's odd value is half of its value less its complement's. The weights come from
    modelling the game as a Gaussian process. A few of the coalitions, the held-out ones, are also
    predicted from the rest, which shows how well that model fits a unit.
    """

    design: Bools  # (players, coalitions): the full set, the singletons, then the chosen ones
    estimator: Floats  # (players, coalitions): contributions = estimator @ u
    surprise: Floats  # (held out, coalitions): standardised prediction errors = surprise @ u
    variance: Floats  # (players,): each contribution's posterior variance at a scale of 1

    @property
    def after_opening(self) -> Bools:
        """The design without the full set and the singletons."""
        players = len(self.design)
        return self.design[:, players + 1 :]

    def variances(self, odd_values: Floats) -> Floats:
        """(players, units): the contributions' variances, given u as (coalitions, units).

        The worse the process predicts a unit's held-out coalitions, the larger they are.
        """
        surprises = self.surprise @ odd_values
        unit_scales = (surprises**2).mean(axis=0)
        return np.outer(self.variance, unit_scales)


@lru_cache(maxsize=2048)
def make_plan(players: int, pairs: int, *, mechanism_first: bool, seed: int) -> SamplingPlan:
    """Plan a design of `pairs` coalitions, each to be valued together with its complement.

    The game is modelled as a Gaussian process over the coalitions. The plan's estimate is the
    Shapley values that the process expects once it knows the design's values. That is linear in
    those values, and one linear system (kriging) gives the weights.
    """
    theta = gaussian_process.interaction_strengths(players, mechanism_first=mechanism_first)
    points, shapley_covariance = choose_coalitions(theta, pairs, np.random.default_rng([seed, 0]))

    # The game is the process plus an unknown linear function, which makes the plan exact for
    # additive games. A point has −1 for a player at background and +1 at foreground. So the linear
    # function z_i has the Shapley value 2 for player i, and 0 for the others.
    shapley_targets = np.vstack([shapley_covariance, 2 * np.eye(players)])
    # The errors are scaled by how badly some late points are predicted from the others. That takes
    # their rows of the system's inverse, the precision matrix, which come from solving for their
    # columns of the identity as well.
    held_out_count = min(_HELD_OUT, pairs - players - 1)
    first_held_out = pairs - _HELD_OUT
    held_out_targets = np.eye(pairs + players, held_out_count, k=-first_held_out)
    targets = np.hstack([shapley_targets, held_out_targets])
    solved = np.linalg.solve(_kriging_system(points, theta), targets)
    weights = solved[:, :players]
    precision = solved[:pairs, players:].T

    explained_variance = (weights * shapley_targets).sum(axis=0)
    variance = gaussian_process.prior_variance(theta) - explained_variance
    return SamplingPlan(
        design=points.T > 0,
        estimator=weights[:pairs].T,
        surprise=_surprise(precision, first_held_out),
        variance=np.maximum(variance, 0),
    )


def _kriging_system(points: Floats, theta: Floats) -> Floats:
    """The matrix whose solution weighs known values to predict a Gaussian process with a trend.

    It is [[K, Z], [Zᵀ, 0]]. Z is `points` (points, players), the coalitions as rows of ±1, and K is
    their covariance. The border Z forces the weights to be exact for every linear function.
    """
    players = len(theta)
    covariance = gaussian_process.kernel(points, points, theta)
    corner = np.zeros((players, players))
    return np.block([[covariance, points], [points.T, corner]])


def _surprise(precision: Floats, first_held_out: int) -> Floats:
    """(held out, points): weights that turn the points' values u into standardised errors.

    The errors are those of predicting the held-out points, from `first_held_out` on, from all the
    others. If the Gaussian process fits the game, they are independent and of equal variance.

    `precision` (held out, points) has those points' rows of the inverse covariance matrix. The
    covariance of `precision @ u` is then their own block of it, which is divided out.
    """
    held_out = slice(first_held_out, first_held_out + len(precision))
    block = precision[:, held_out]
    symmetric_block = (block + block.T) / 2
    return np.linalg.solve(np.linalg.cholesky(symmetric_block), precision)
