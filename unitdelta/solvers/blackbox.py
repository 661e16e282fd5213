"""Solve any game: enumerate the units that fit the budget, and sample the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from unitdelta.solvers.exact import enumerate_cohort
from unitdelta.solvers.game import BlackBox, Cohort, Solution, Stage, rows_per_call
from unitdelta.solvers.sampled import least_budget, sample_cohort


@dataclass(frozen=True)
class BlackBoxSolver:
    budget: int | None  # None enumerates, whatever it takes
    seed: int = 0
    error_scale: float = 1.0

    def evaluations(self, movers: int) -> int:
        """Coalitions valued for a unit with this many moving players."""
        if self.budget is None:
            return 2**movers
        return min(2**movers, max(self.budget, least_budget(movers)))

    def samples(self, movers: int) -> bool:
        return self.evaluations(movers) < 2**movers

    def solve(self, game: BlackBox, stage: Stage) -> Solution:
        contributions, errors = np.zeros(game.active.shape), np.zeros(game.active.shape)
        start, end = np.empty((2, game.active.shape[1]))
        sampled = 0
        for cohort in self._cohorts(game, stage):
            if self.budget is not None and self.samples(len(cohort.movers)):
                shares = sample_cohort(cohort, self.budget, self.seed)
                errors[shares.movers, cohort.units] = shares.errors
                sampled += len(cohort.units)
            else:
                shares = enumerate_cohort(cohort)
            contributions[shares.movers, cohort.units] = shares.contributions
            start[cohort.units], end[cohort.units] = shares.start, shares.end
        scaled = errors * self.error_scale if sampled else None
        return Solution(contributions, start, end, scaled, sampled)

    def calibrated(self, game: BlackBox, stage: Stage) -> "BlackBoxSolver":
        """Scale the errors so that 95% intervals cover a rerun at four times the budget."""
        assert self.budget is not None
        rough = self.solve(game, stage)
        if rough.errors is None:
            return self
        budget = 4 * max(self.budget, least_budget(int(game.active.sum(axis=0).max())))
        fine = replace(self, budget=budget, seed=self.seed + 1).solve(game, stage)
        # Errors at rounding level, as on an additive game, say nothing about the scale.
        telling = rough.errors > 1e-9 * abs(rough.contributions).sum(axis=0)
        ratios = abs(rough.contributions - fine.contributions)[telling] / rough.errors[telling]
        ratios = ratios[np.isfinite(ratios)]
        if not ratios.size:
            return self
        return replace(self, error_scale=self.error_scale * np.quantile(ratios, 0.95) / 1.96)

    def _cohorts(self, game: BlackBox, stage: Stage) -> Iterator[Cohort]:
        moving = game.active & stage.free[:, None]
        sizes = moving.sum(axis=0)
        for size in np.unique(sizes).tolist():
            members = np.flatnonzero(sizes == size)
            step = max(1, rows_per_call(game) // self.evaluations(size))
            for first in range(0, len(members), step):
                units = members[first : first + step]
                movers = np.nonzero(moving[:, units].T)[1].reshape(len(units), size).T
                yield Cohort(game, stage.switched, units, movers)
