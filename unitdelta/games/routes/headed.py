"""A link or calibrator on margins that are sums of terms or trees."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from unitdelta.games.base import Game, Models
from unitdelta.games.routes.base import (
    REFERENCE_EVALUATIONS,
    TREE_REFERENCES,
    Problem,
    Route,
    walking,
)
from unitdelta.games.routes.trial import Trial
from unitdelta.snapshots.pairing import Pair, Pairing
from unitdelta.solvers.game import StageSolver

if TYPE_CHECKING:
    from unitdelta.solvers.headed import HeadSolver

_TRIAL_UNITS, _TRIAL_ROWS = 128, 16  # a row of `explain` is many pairs
_WALKS_PER_PERMUTATION = 32  # about as costly


@dataclass(frozen=True)
class Headed(Route):
    """Exact for a unit with few changed inputs, and by permutations for the others."""

    sampler: "HeadSolver"

    can_sample = True

    @classmethod
    def offer(cls, problem: Problem) -> Self | None:
        options, heads = problem.options, problem.models.heads if problem.models else ()
        if not heads or options.method in ("coarse", "linear") or options.solver == "tree":
            return None
        from unitdelta.solvers.headed import HeadSolver  # numba is slow to import

        return cls("fine", "exact", problem.why, HeadSolver(heads, options.budget, options.seed))

    def stage_solver(self, game: Any, pair: Pair) -> StageSolver:
        sampler = replace(self.sampler, heads=game.models.heads)  # a replicate has its own
        return partial(sampler.solve, game.parts(pair), pair.keys)

    def calibrated(self, trial: Trial) -> Self:
        most = self.sampler.exact_inputs
        if trial.stage.free[1:].sum() <= most:
            return self
        if not (sizes := [n for n in trial.sizes if trial.inputs(n) > most]):
            return self
        pair = trial.units(sizes, _TRIAL_UNITS if trial.game.has_past else _TRIAL_ROWS)
        sampler = self.sampler.calibrated(trial.game.parts(pair), pair.keys, trial.stage)
        return replace(self, sampler=sampler)

    def effort(self, game: Game, pairing: Pairing, replicates: int) -> float:
        return walking(game, _WALKS_PER_PERMUTATION * self.sampler.permutations)

    def references(self, models: Models, inputs: int) -> float:
        cells = 2**inputs if inputs <= self.sampler.exact_inputs else 64 * inputs
        affordable = 8 * REFERENCE_EVALUATIONS // cells  # a head costs far less than a model
        walkable = max(TREE_REFERENCES, REFERENCE_EVALUATIONS >> inputs + 1)
        return affordable if models.additive else min(affordable, walkable)
