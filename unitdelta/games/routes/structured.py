"""Sums of terms and of trees, with no head: each summand is divided exactly, by its own rule."""

from functools import partial
from typing import Self

from unitdelta.games.base import Game
from unitdelta.games.routes.base import Problem, Route, walking
from unitdelta.snapshots.pairing import Pair, Pairing
from unitdelta.solvers.game import StageSolver
from unitdelta.solvers.structured import solve_parts


class Structured(Route):
    """The closed form, or the tree walk if any summand has trees."""

    @classmethod
    def offer(cls, problem: Problem) -> Self | None:
        models, method = problem.models, problem.options.method
        if models is None or models.heads:
            return None
        if models.additive and problem.options.solver != "tree":
            name = "linear" if method == "auto" else method
            return cls(name, "additive", "the models are additive")
        if not models.additive and method != "linear":
            name = "fine" if method == "auto" else method
            return cls(name, "tree", "the trees were read and match the models' predictions")
        return None

    def stage_solver(self, game: Game, pair: Pair) -> StageSolver:
        return partial(solve_parts, game.parts(pair))

    def effort(self, game: Game, pairing: Pairing, replicates: int) -> float:
        assert game.models is not None
        tables = not game.has_past and all(own.divider.summarises for own in game.models.summands)
        return 0.0 if tables else walking(game)
