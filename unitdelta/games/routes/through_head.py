"""The route for a link or calibrator on margins that are sums of terms or trees."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

from unitdelta.games.base import Game, Models
from unitdelta.games.routes.base import (
    EVALUATIONS_PER_EXPLAINED_ROW,
    TREE_REFERENCES,
    Problem,
    Route,
    walking_effort,
)
from unitdelta.games.routes.trial import Trial
from unitdelta.snapshots.pairing import Pair, Pairing
from unitdelta.solvers.game import MECHANISM, StageSolver

if TYPE_CHECKING:
    from unitdelta.solvers.headed import HeadSolver

_TRIAL_UNITS = 128
_TRIAL_EXPLAINED_ROWS = 16  # a row of `explain` is many pairs

# Rough costs.
_WALKS_PER_PERMUTATION = 32
_HEAD_CALLS_PER_EVALUATION = 8  # a head costs far less than a model
_HEAD_CALLS_PER_SAMPLED_INPUT = 64


@dataclass(frozen=True)
class ThroughHead(Route):
    """Solves models that have a head: a link or calibrator on raw scores that can be read.

    It is exact for a unit with few changed inputs, and samples permutations for the others.
    """

    sampler: "HeadSolver"

    can_sample = True

    @classmethod
    def offer(cls, problem: Problem) -> Self | None:
        """It applies to models that were read and have a head, unless an option rules it out."""
        options = problem.options
        if problem.models is None or not problem.models.heads:
            return None
        if options.method in ("coarse", "linear") or options.solver == "tree":
            return None
        from unitdelta.solvers.headed import HeadSolver  # numba is slow to import

        sampler = HeadSolver(problem.models.heads, options.budget, options.seed)
        return cls("fine", "exact", problem.why, sampler)

    def stage_solver(self, game: Game, pair: Pair) -> StageSolver:
        assert game.models is not None
        sampler = replace(self.sampler, heads=game.models.heads)  # a replicate has its own
        return partial(sampler.solve, game.addends(pair), pair.keys)

    def calibrated(self, trial: Trial) -> Self:
        """Tune the permutations on some of the units that have too many inputs to be exact."""
        most_exact = self.sampler.exact_inputs
        # The inputs that share by Shapley value: all players after the mechanism, except those that
        # --order lists.
        free_inputs = trial.stage.free[MECHANISM + 1 :].sum()
        if free_inputs <= most_exact:  # then every unit is exact, and none need be looked at
            return self
        sampled_sizes = [size for size in trial.units_by_size if trial.inputs_in(size) > most_exact]
        if not sampled_sizes:  # no unit has that many inputs that changed
            return self

        # A row without a past is paired with every reference row, so fewer are tried.
        unit_count = _TRIAL_UNITS if trial.game.has_past else _TRIAL_EXPLAINED_ROWS
        pair = trial.choose_units(sampled_sizes, unit_count)
        sampler = self.sampler.calibrated(trial.game.addends(pair), pair.keys, trial.stage)
        return replace(self, sampler=sampler)

    def effort(self, game: Game, pairing: Pairing, replicates: int) -> float:
        """The share of a chunk that a unit takes, for the trees and for its permutations."""
        return walking_effort(game, _WALKS_PER_PERMUTATION * self.sampler.permutations)

    def affordable_references(self, models: Models, input_count: int) -> float:
        """How many reference rows `explain` can afford.

        Each costs some calls of the head and, if there are trees, a walk through them. The tighter
        of the two limits holds.
        """
        if input_count <= self.sampler.exact_inputs:
            head_calls = 2**input_count
        else:
            head_calls = _HEAD_CALLS_PER_SAMPLED_INPUT * input_count
        by_head = _HEAD_CALLS_PER_EVALUATION * EVALUATIONS_PER_EXPLAINED_ROW // head_calls
        if models.additive:
            return by_head
        coalitions = 2 ** (input_count + 1)  # of the inputs and the mechanism
        by_trees = max(TREE_REFERENCES, EVALUATIONS_PER_EXPLAINED_ROW // coalitions)
        return min(by_head, by_trees)
