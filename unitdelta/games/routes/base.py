"""A route is a solver's way into a run: when it applies, what it costs, and how it is called."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from unitdelta.games.base import Game, Models
from unitdelta.options import MethodOptions
from unitdelta.snapshots.pairing import Pair, Pairing
from unitdelta.solvers.game import Solution, StageSolver
from unitdelta.solvers.ordered import solve_in_order

if TYPE_CHECKING:
    from unitdelta.games.routes.trial import Trial

# The evaluations that a row of `explain` may take, and the reference rows that trees get.
REFERENCE_EVALUATIONS, TREE_REFERENCES = 2**17, 512
_TREE_WALKS, _NODES_PER_WALK = 2**23, 128  # in a chunk; and what costs as much as one small tree


class Problem(NamedTuple):
    """What a route is chosen from."""

    options: MethodOptions
    why: str  # the models' shape, or what keeps them from being read
    models: Models | None = None  # if their structures were read
    linear_graph: bool = False


@dataclass(frozen=True)
class Route:
    """A solver, with the names and the reason that run.json gives for it."""

    method: str
    solver: str  # additive, tree or exact; the record says sampled if any unit was
    why: str

    calls_models: ClassVar[bool] = False  # if so, it runs in processes, and its ends are checked

    @classmethod
    def offer(cls, problem: Problem) -> Self | None:
        raise NotImplementedError

    def stage_solver(self, game: Any, pair: Pair) -> StageSolver:
        raise NotImplementedError

    @property
    def can_sample(self) -> bool:
        """Whether the unit table has standard errors."""
        return False

    def calibrated(self, trial: "Trial") -> Self:
        """Before the run, a route may try itself on some units, or refuse them."""
        return self

    def effort(self, game: Game, pairing: Pairing, replicates: int) -> Any:
        """The share of a chunk that a unit takes, as one number or one per unit."""
        return 0.0

    def references(self, models: Models, inputs: int) -> float:
        """How many background rows `explain` can afford."""
        return TREE_REFERENCES

    def solve(self, game: Game, pair: Pair) -> Solution:
        return solve_in_order(self.stage_solver(game, pair), len(game.players), game.players.order)


def walking(game: Game, overhead: int = 0) -> float:
    """A unit's effort in walking all the trees, and the worth of `overhead` more."""
    assert game.models is not None
    nodes = sum(own.divider.size for own in game.models.summands)
    return (nodes / _NODES_PER_WALK + overhead) * game.cost / _TREE_WALKS
