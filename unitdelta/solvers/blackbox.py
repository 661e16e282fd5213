"""Solve any game: enumerate the units that fit the budget, and sample the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from unitdelta.solvers.exact import enumerate_batch
from unitdelta.solvers.game import BlackBox, Solution, Stage, UnitBatch, error_scales, rows_per_call
from unitdelta.solvers.sampled import least_budget, sample_batch


@dataclass(frozen=True)
class BlackBoxSolver:
    """A budget of coalitions per unit, and how far its standard errors need scaling."""

    budget: int | None  # None enumerates, whatever it takes
    seed: int = 0
    error_scales: tuple[float, float] = (1.0, 1.0)  # of the first player, and of the others

    def evaluations(self, moved: int) -> int:
        """Coalitions valued for a unit with this many moving players."""
        if self.budget is None:
            return 2**moved
        return min(2**moved, max(self.budget, least_budget(moved)))

    def samples(self, moved: int) -> bool:
        return self.evaluations(moved) < 2**moved

    def solve(self, game: BlackBox, stage: Stage) -> Solution:
        contributions, errors = np.zeros(game.active.shape), np.zeros(game.active.shape)
        start, end = np.empty((2, game.active.shape[1]))
        sampled = 0
        for batch in self._batches(game, stage):
            if self.budget is not None and self.samples(len(batch.moved)):
                shares = sample_batch(batch, self.budget, self.seed)
                errors[shares.moved, batch.units] = shares.errors
                sampled += len(batch.units)
            else:
                shares = enumerate_batch(batch)
            contributions[shares.moved, batch.units] = shares.contributions
            start[batch.units], end[batch.units] = shares.start, shares.end
        errors[0], errors[1:] = errors[0] * self.error_scales[0], errors[1:] * self.error_scales[1]
        return Solution(contributions, start, end, errors if sampled else None, sampled)

    def calibrated(self, game: BlackBox, stage: Stage) -> "BlackBoxSolver":
        """Scale the errors so that 95% intervals cover a rerun at four times the budget."""
        assert self.budget is not None
        rough = self.solve(game, stage)
        if rough.errors is None:
            return self
        budget = 4 * max(self.budget, least_budget(int(game.active.sum(axis=0).max())))
        fine = replace(self, budget=budget, seed=self.seed + 1).solve(game, stage)
        return replace(self, error_scales=error_scales(rough, fine, game.has_mechanism))

    def _batches(self, game: BlackBox, stage: Stage) -> Iterator[UnitBatch]:
        moving = game.active & stage.free[:, None]
        sizes = moving.sum(axis=0)
        for size in np.unique(sizes).tolist():
            members = np.flatnonzero(sizes == size)
            step = max(1, rows_per_call(game) // self.evaluations(size))
            for first in range(0, len(members), step):
                units = members[first : first + step]
                moved = np.nonzero(moving[:, units].T)[1].reshape(len(units), size).T
                yield UnitBatch(game, stage.switched, units, moved)
