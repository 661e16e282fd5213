"""Solve any game by asking what its coalitions are worth.

`BlackBoxSolver` sorts the units into batches (unit_batches.py) by how many of their players move.
It enumerates the batches that fit its budget (exact.py), and samples the others (sampled.py).
Behind the sampler are its plan (sampling_design.py), the model of a game that the plan rests on
(gaussian_process.py), and the choice of its coalitions (coalition_choice.py).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from unitdelta.arrays import Bools, Ints
from unitdelta.solvers.blackbox.exact import enumerate_batch
from unitdelta.solvers.blackbox.sampled import design_size, least_budget, sample_batch
from unitdelta.solvers.blackbox.unit_batches import SPARE, BatchSolution, UnitBatch, rows_per_call
from unitdelta.solvers.error_scales import ErrorScales
from unitdelta.solvers.game import BlackBox, Solution, Stage

_RERUN_FACTOR = 4  # how many times the budget the rerun gets, which the errors are scaled to cover


@dataclass(frozen=True)
class BlackBoxSolver:
    """Enumerates the units that fit a budget of coalitions, and samples the others.

    A player moves for a unit if its background and foreground states differ. Units are solved in
    batches that share a design: a table of coalitions with one row, or place, for each moving
    player.
    """

    budget: int | None  # per unit; None enumerates, whatever it takes
    seed: int = 0
    error_scales: ErrorScales = ErrorScales()

    def evaluations(self, moving: int) -> int:
        """How many coalitions are valued for a unit with this many moving players."""
        coalitions = 2**moving
        if self.budget is None:
            return coalitions
        allowed = max(self.budget, least_budget(moving))
        return min(coalitions, allowed)

    def samples(self, moving: int) -> bool:
        """Whether a unit with this many moving players is sampled."""
        return self.evaluations(moving) < 2**moving

    def design_places(self, moving: int) -> int:
        """The number of places in the design for a unit with this many moving players.

        A sampled design may have spare places, so that units with similar numbers can share it.
        """
        if self.budget and self.samples(moving):
            return design_size(moving, self.budget)
        return moving

    def solve(self, game: BlackBox, stage: Stage) -> Solution:
        """Divide each unit's change among the stage's free players."""
        players, units = game.active.shape
        # A place that no player holds has the player SPARE, which is −1. What is written for it
        # lands in an extra last row, and `[:SPARE]` drops that row again.
        contributions = np.zeros((players + 1, units))
        errors = np.zeros((players + 1, units))
        start = np.empty(units)
        end = np.empty(units)
        sampled = 0
        for batch in self._batches(game, stage):
            solved = self._solve_batch(batch)
            contributions[batch.players, batch.units] = solved.contributions
            start[batch.units] = solved.start
            end[batch.units] = solved.end
            if solved.errors is not None:
                errors[batch.players, batch.units] = solved.errors
                sampled += len(batch.units)
        if not sampled:
            return Solution(contributions[:SPARE], start, end)
        self.error_scales.apply(errors)
        return Solution(contributions[:SPARE], start, end, errors[:SPARE], sampled)

    def calibrated(self, game: BlackBox, stage: Stage) -> "BlackBoxSolver":
        """This solver, with errors scaled so that 95% intervals cover a rerun on more budget."""
        assert self.budget is not None
        rough = self.solve(game, stage)
        if rough.errors is None:  # no unit was sampled, so there are no errors to scale
            return self
        most_moving = int(game.active.sum(axis=0).max())
        rough_budget = max(self.budget, least_budget(most_moving))
        finer_solver = replace(self, budget=_RERUN_FACTOR * rough_budget, seed=self.seed + 1)
        fine = finer_solver.solve(game, stage)
        scales = ErrorScales.to_cover(rough, fine, has_mechanism=game.has_mechanism)
        return replace(self, error_scales=scales)

    def _solve_batch(self, batch: UnitBatch) -> BatchSolution:
        if self.budget is not None and self.samples(batch.places):
            return sample_batch(batch, self.budget, self.seed)
        return enumerate_batch(batch)

    def _batches(self, game: BlackBox, stage: Stage) -> Iterator[UnitBatch]:
        """Group the units by the size of their design, about one call of the game to a batch."""
        moving = game.active & stage.free[:, None]
        places_by_count = np.array([self.design_places(count) for count in range(len(moving) + 1)])
        places_by_unit = places_by_count[moving.sum(axis=0)]
        for places in np.unique(places_by_unit).tolist():
            members = np.flatnonzero(places_by_unit == places)
            step = max(1, rows_per_call(game) // self.evaluations(places))
            for first in range(0, len(members), step):
                units = members[first : first + step]
                players = _players_by_place(moving[:, units], places)
                yield UnitBatch(game, stage.switched, units, players)


def _players_by_place(moving: Bools, places: int) -> Ints:
    """(places, units): each unit's `moving` (players, units) players in order, and then SPARE."""
    counts = moving.sum(axis=0)
    is_taken = np.arange(places) < counts[:, None]
    _, moving_players = np.nonzero(moving.T)  # unit after unit
    players = np.full(is_taken.shape, SPARE)
    players[is_taken] = moving_players
    return players.T
