"""A causal graph whose nodes are all linear."""

from typing import Any, Self

from unitdelta.games.routes.base import Problem, Route
from unitdelta.snapshots.pairing import Pair
from unitdelta.solvers.game import StageSolver


class SumOverPaths(Route):
    """Exact, whatever the number of nodes."""

    can_sample = True  # it never does, but `causal` has the same columns whatever its fits

    @classmethod
    def offer(cls, problem: Problem) -> Self | None:
        if problem.linear_graph and problem.options.solver == "auto":
            return cls("fine", "exact", "the game of linear nodes is a sum over paths")
        return None

    def stage_solver(self, game: Any, pair: Pair) -> StageSolver:
        return game.paths(pair).solve
