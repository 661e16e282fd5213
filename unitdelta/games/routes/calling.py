"""The route for any game: call the models on each coalition's rows."""

import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from unitdelta import limits
from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.execution.local import cores
from unitdelta.games.base import Game, Models, playable
from unitdelta.games.routes.base import EVALUATIONS_PER_EXPLAINED_ROW, Problem, Route
from unitdelta.games.routes.trial import Trial, unit_sizes
from unitdelta.snapshots.pairing import Pair, Pairing
from unitdelta.solvers.blackbox import BlackBoxSolver
from unitdelta.solvers.game import StageSolver

_EVALUATIONS_PER_CHUNK = 2**19  # model evaluations

# For calibrating the standard errors.
_TRIAL_UNITS = 64
_TRIAL_DESIGNS = 3
_MANY_PLAYERS = 15  # if a unit has as many, a single design is tried

# For forecasting the run's time.
_WORTH_TIMING = 20_000  # model evaluations
_TIMED_UNITS = 64
_LONG_ENOUGH = 0.05  # seconds
_ENOUGH_EVALUATIONS = 2**14
_BATCH_GROWTH = 4


@dataclass(frozen=True)
class ByCalling(Route):
    """Solves any game by calling the models.

    It values all of a unit's coalitions if that fits --budget, and otherwise a sample of them. The
    cost depends on the unit's size: how many players change for it, apart from those of --order.
    """

    sampler: BlackBoxSolver

    calls_models = True

    @classmethod
    def offer(cls, problem: Problem) -> Self | None:
        """It applies to everything, unless an option asks for the closed form or the tree walk."""
        options = problem.options
        if options.method == "linear" or options.solver == "tree":
            return None
        # A solver whose budget is None values every coalition. With the two players of --method
        # coarse, there are only four.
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
        """Forecast the run's time, and scale the standard errors on some of the sampled units."""
        most_inputs = trial.inputs_in(max(trial.units_by_size))
        if not self.can_sample and most_inputs > limits.EXACT_INPUTS:
            raise UnitdeltaError(
                f"--solver exact takes up to {limits.EXACT_INPUTS} changed inputs, "
                f"and a unit has {most_inputs}.",
                "Drop --solver to sample those units, or join inputs with --group.",
            )
        trial.notes.expect(self._forecast_seconds(trial), "A smaller --budget or a --group")

        sizes = self._sizes_to_try(trial)
        if not sizes:  # no unit is sampled, so there are no standard errors
            return self
        pair = trial.choose_units(sizes, _TRIAL_UNITS)
        sampler = self.sampler.calibrated(trial.game.black_box(pair), trial.stage)
        return replace(self, sampler=sampler)

    def _sizes_to_try(self, trial: Trial) -> list[int]:
        """The sizes of the units on which to calibrate the standard errors.

        A design is the scheme by which a unit's coalitions are sampled, and similar sizes share
        one. Going from the commonest sampled size down, this takes the first few designs, and gives
        all sizes that use them.
        """
        sampled_sizes = [size for size in trial.units_by_size if self.sampler.samples(size)]
        design_of = {size: self.sampler.design_places(size) for size in sampled_sizes}
        designs = list(dict.fromkeys(design_of.values()))
        # Working out a design is the trial's main cost, so only one is tried where some units have
        # many players.
        design_count = _TRIAL_DESIGNS if max(trial.units_by_size) < _MANY_PLAYERS else 1
        return [size for size in sampled_sizes if design_of[size] in designs[:design_count]]

    def effort(self, game: Game, pairing: Pairing, replicates: int) -> Floats:
        """Each unit's share of a chunk's model evaluations, over the run and its replicates."""
        sizes = unit_sizes(game, pairing)
        possible_sizes = range(sizes.max(initial=0) + 1)
        coalitions_by_size = np.array([self.sampler.evaluations(size) for size in possible_sizes])
        effort_per_coalition = game.cost * (1 + replicates) / _EVALUATIONS_PER_CHUNK
        return coalitions_by_size[sizes] * effort_per_coalition

    def affordable_references(self, models: Models, input_count: int) -> float:
        """How many reference rows `explain` can afford, if each coalition is scored on all."""
        moving_players = input_count + 1 if models.changed else input_count
        return EVALUATIONS_PER_EXPLAINED_ROW // self.sampler.evaluations(moving_players)

    def _forecast_seconds(self, trial: Trial) -> float:
        """How long all the evaluations will take, from the time that a few take; 0 if not long."""
        game = trial.game
        playable_units = np.flatnonzero(playable(game, trial.sample))
        coalitions = sum(
            unit_count * self.sampler.evaluations(size)
            for size, unit_count in trial.units_by_size.items()
        )
        is_short_run = coalitions * game.cost < _WORTH_TIMING
        if not len(playable_units) or is_short_run:
            return 0
        timed_units = trial.sample.take(playable_units[:_TIMED_UNITS])
        seconds = coalitions * _seconds_per_coalition(game, timed_units)
        busy_cores = min(cores(), sum(trial.units_by_size.values()))
        return seconds / busy_cores


def _seconds_per_coalition(game: Game, pair: Pair) -> float:
    """Measure how long it takes to value one coalition of these units' game.

    It times ever larger batches, until one is slow or large enough to give a reliable figure. They
    hold only the empty and the full coalition, which mix no rows and so can always be scored.
    """
    black_box = game.black_box(pair)
    batch_size = _BATCH_GROWTH
    seconds = 0.0
    while seconds < _LONG_ENOUGH and batch_size * game.cost < _ENOUGH_EVALUATIONS:
        batch_size *= _BATCH_GROWTH
        units = np.arange(batch_size) % len(pair)
        is_full = np.arange(batch_size) % 2 > 0
        coalitions = np.tile(is_full, (len(game.players), 1))
        began = time.perf_counter()
        black_box.value(units, coalitions)
        seconds = time.perf_counter() - began
    return seconds / batch_size
