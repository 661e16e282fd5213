"""A route is a solver's way into a run: when it applies, what it costs, and how it is called."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

from unitdelta.arrays import Floats
from unitdelta.games.base import Game, Models
from unitdelta.options import MethodOptions
from unitdelta.snapshots.pairing import Pair, Pairing
from unitdelta.solvers.game import Solution, StageSolver
from unitdelta.solvers.ordered import solve_in_order

if TYPE_CHECKING:
    from unitdelta.games.routes.trial import Trial

EVALUATIONS_PER_EXPLAINED_ROW = 2**17  # what a row of `explain` may take, over all reference rows
TREE_REFERENCES = 512  # the reference rows that trees get

# A walk is the work of taking one unit through one small tree.
_NODES_PER_WALK = 128
_WALKS_PER_CHUNK = 2**23


class Problem(NamedTuple):
    """What a route is chosen from."""

    options: MethodOptions
    why: str  # the models' shape, or what keeps them from being read
    models: Models | None = None  # if their structures were read
    linear_graph: bool = False  # whether it is a causal game that is a sum over paths


@dataclass(frozen=True)
class Route:
    """A solver, with the names and the reason that run.json gives for it.

    A subclass needs `offer` and `stage_solver`. The other methods have defaults.
    """

    method: str  # coarse, linear or fine
    solver: str  # additive, tree or exact; the record says sampled if any unit was
    why: str

    calls_models: ClassVar[bool] = False  # if so, it runs in processes, and its ends are checked

    @classmethod
    def offer(cls, problem: Problem) -> Self | None:
        """This route, set up for the problem, or None if it does not apply."""
        raise NotImplementedError

    def stage_solver(self, game: Game, pair: Pair) -> StageSolver:
        """The function that solves any one stage of these units' game.

        Without --order there is a single stage. With it, each listed player switches in a stage of
        its own, and the others share the last one.
        """
        raise NotImplementedError

    @property
    def can_sample(self) -> bool:
        """Whether the unit table has standard errors."""
        return False

    def calibrated(self, trial: "Trial") -> Self:
        """The route to run with. It may first try itself on some units, or refuse them."""
        return self

    def effort(self, game: Game, pairing: Pairing, replicates: int) -> float | Floats:
        """The share of a chunk that a unit takes, as one number or one per unit.

        A chunk is the batch of units that is solved at once, so 0.01 allows 100 units in one.
        `replicates` is the number of bootstrap replicates. The default of 0 sets no limit.
        """
        return 0.0

    def affordable_references(self, models: Models, input_count: int) -> float:
        """How many background rows `explain` can afford."""
        return TREE_REFERENCES

    def solve(self, game: Game, pair: Pair) -> Solution:
        """These units' contributions, with the players of --order switched first."""
        solve_stage = self.stage_solver(game, pair)
        return solve_in_order(solve_stage, len(game.players), game.players.order)


def walking_effort(game: Game, extra_walks: int = 0) -> float:
    """The share of a chunk that a unit takes to walk all the trees, and `extra_walks` more.

    A walk is the work of taking one unit through one small tree. A chunk, the batch of units that
    is solved at once, has room for a fixed number of walks.
    """
    assert game.models is not None
    nodes = sum(summand.divider.node_count for summand in game.models.summands)
    walks = nodes / _NODES_PER_WALK + extra_walks
    return walks * game.cost / _WALKS_PER_CHUNK
