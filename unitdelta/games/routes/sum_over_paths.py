"""The route for a causal graph whose nodes are all linear."""

from typing import Self

from unitdelta.games.base import Game
from unitdelta.games.routes.base import Problem, Route
from unitdelta.snapshots.pairing import Pair
from unitdelta.solvers.game import StageSolver


class SumOverPaths(Route):
    """Sums the effects along the graph's paths, which is exact for any number of nodes."""

    can_sample = True  # it never does, but `causal` has the same columns whatever its fits

    @classmethod
    def offer(cls, problem: Problem) -> Self | None:
        """It applies to a graph of linear nodes, unless --solver asks for another way."""
        if problem.linear_graph and problem.options.solver == "auto":
            return cls("fine", "exact", "the game of linear nodes is a sum over paths")
        return None

    def stage_solver(self, game: Game, pair: Pair) -> StageSolver:
        from unitdelta.games.causal_game import (
            CausalGame,  # the other commands need not wait for it
        )

        assert isinstance(game, CausalGame)
        return game.linear_graph(pair).solve
