"""Solve any game: enumerate the units that fit the budget, and sample the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from unitdelta.solvers.exact import enumerate_batch
from unitdelta.solvers.game import (
    SPARE,
    BlackBox,
    Solution,
    Stage,
    UnitBatch,
    error_scales,
    rows_per_call,
)
from unitdelta.solvers.sampled import design_size, least_budget, sample_batch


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

    def places(self, moved: int) -> int:
        """In the design that such a unit gets."""
        return design_size(moved, self.budget) if self.budget and self.samples(moved) else moved

    def solve(self, game: BlackBox, stage: Stage) -> Solution:
        players, units = game.active.shape
        (contributions, errors), (start, end) = (
            np.zeros((2, players + 1, units)),
            np.empty((2, units)),
        )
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
        return Solution(
            contributions[:SPARE], start, end, errors[:SPARE] if sampled else None, sampled
        )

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
        counts = moving.sum(axis=0)
        sizes = np.array([self.places(n) for n in range(len(moving) + 1)])[counts]
        for size in np.unique(sizes).tolist():
            members = np.flatnonzero(sizes == size)
            step = max(1, rows_per_call(game) // self.evaluations(size))
            for units in np.split(members, range(step, len(members), step)):
                moved = np.full((len(units), size), SPARE)
                moved[np.arange(size) < counts[units, None]] = np.nonzero(moving[:, units].T)[1]
                yield UnitBatch(game, stage.switched, units, moved.T)
