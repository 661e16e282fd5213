"""The route for sums of terms and of trees with no head, which divides each summand separately."""

from functools import partial
from typing import Self

from unitdelta.games.base import Game
from unitdelta.games.routes.base import Problem, Route, walking_effort
from unitdelta.snapshots.pairing import Pair, Pairing
from unitdelta.solvers.game import StageSolver
from unitdelta.solvers.structured import solve_addends


class BySummand(Route):
    """The closed form, or the tree walk if any summand has trees. Both are exact."""

    @classmethod
    def offer(cls, problem: Problem) -> Self | None:
        """It applies to models that were read and have no head, unless an option rules it out.

        A head is a link or calibrator after the raw score. --solver tree rules out the closed form,
        and --method linear rules out the tree walk.
        """
        models = problem.models
        options = problem.options
        if models is None or models.heads:
            return None
        if models.additive and options.solver != "tree":
            method = "linear" if options.method == "auto" else options.method
            return cls(method, "additive", "the models are additive")
        if not models.additive and options.method != "linear":
            method = "fine" if options.method == "auto" else options.method
            return cls(method, "tree", "the trees were read and match the models' predictions")
        return None

    def stage_solver(self, game: Game, pair: Pair) -> StageSolver:
        return partial(solve_addends, game.addends(pair))

    def effort(self, game: Game, pairing: Pairing, replicates: int) -> float:
        """The share of a chunk that a unit takes, which grows with the size of the trees."""
        assert game.models is not None
        if not game.has_past and game.models.summarisable:
            return 0.0  # a row is looked up in the background's summaries
        return walking_effort(game)
