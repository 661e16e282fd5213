"""Any game, by calling the models on each coalition's rows."""

import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from unitdelta import limits
from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.execution.local import cores
from unitdelta.games.base import Game, Models
from unitdelta.games.routes.base import REFERENCE_EVALUATIONS, Problem, Route
from unitdelta.games.routes.trial import Trial, count_moved
from unitdelta.mechanisms.guard import unobstructed
from unitdelta.snapshots.pairing import Pair, Pairing
from unitdelta.solvers.blackbox import BlackBoxSolver
from unitdelta.solvers.game import StageSolver

_TRIAL_UNITS = 64
_WORTH_TIMING, _PER_CHUNK = 20_000, 2**19  # evaluations


@dataclass(frozen=True)
class Calling(Route):
    """Enumerates the units that fit the budget, and samples the others."""

    sampler: BlackBoxSolver

    calls_models = True

    @classmethod
    def offer(cls, problem: Problem) -> Self | None:
        options = problem.options
        if options.method == "linear" or options.solver == "tree":
            return None
        if options.method == "coarse":
            return cls("coarse", "exact", "all inputs are one cause", BlackBoxSolver(None))
        budget = None if options.solver == "exact" else options.budget
        return cls("fine", "exact", problem.why, BlackBoxSolver(budget, options.seed))

    def stage_solver(self, game: Game, pair: Pair) -> StageSolver:
        return partial(self.sampler.solve, game.black_box(pair))

    @property
    def can_sample(self) -> bool:
        return self.sampler.budget is not None

    def calibrated(self, trial: Trial) -> Self:
        sampler, largest = self.sampler, max(trial.sizes)
        if not self.can_sample and trial.inputs(largest) > limits.EXACT_INPUTS:
            raise UnitdeltaError(
                f"--solver exact takes up to {limits.EXACT_INPUTS} changed inputs, "
                f"and a unit has {trial.inputs(largest)}.",
                "Drop --solver to sample those units, or join inputs with --group.",
            )
        trial.notes.expect(self._seconds(trial), "A smaller --budget or a --group")
        # Each design needs a plan of its own, which is the main cost.
        sampled = [size for size in trial.sizes if sampler.samples(size)]
        designs = list(dict.fromkeys(map(sampler.places, sampled)))[: 3 if largest < 15 else 1]
        if not designs:
            return self
        pair = trial.units([n for n in sampled if sampler.places(n) in designs], _TRIAL_UNITS)
        return replace(self, sampler=sampler.calibrated(trial.game.black_box(pair), trial.stage))

    def effort(self, game: Game, pairing: Pairing, replicates: int) -> Floats:
        moved = count_moved(game, pairing)
        counts = np.array([self.sampler.evaluations(n) for n in range(moved.max(initial=0) + 1)])
        return counts[moved] * (game.cost * (1 + replicates) / _PER_CHUNK)

    def references(self, models: Models, inputs: int) -> float:
        return REFERENCE_EVALUATIONS // self.sampler.evaluations(inputs + models.changed)

    def _seconds(self, trial: Trial) -> float:
        """How long all the evaluations will take, from the time that a few take."""
        game, sample = trial.game, trial.sample
        playable = np.flatnonzero(unobstructed(game.obstacles(sample), len(sample)))
        total = sum(units * self.sampler.evaluations(n) for n, units in trial.sizes.items())
        if not len(playable) or total * game.cost < _WORTH_TIMING:
            return 0
        values, rows, seconds = game.black_box(sample.take(playable[:64])), 4, 0.0
        while seconds < 0.05 and rows * game.cost < 2**14:
            rows *= 4
            coalitions = np.tile(np.arange(rows) % 2 > 0, (len(game.players), 1))
            began = time.perf_counter()
            values.value(np.arange(rows) % values.active.shape[1], coalitions)
            seconds = time.perf_counter() - began
        return total * seconds / rows / min(cores(), sum(trial.sizes.values()))
