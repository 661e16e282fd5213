"""Solve a batch of pairs of rows, each as a unit of `attribute`.

Only the mean over many pairs is wanted. So a pair is solved exactly only where that is cheap, and
otherwise along one random order of its causes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.comparing.models.two_ways import TwoWays
from unitdelta.games.change_game import ChangeGame
from unitdelta.snapshots.pairing import Pair
from unitdelta.solvers.blackbox import BlackBoxSolver
from unitdelta.solvers.blackbox.one_order import solve_in_one_order
from unitdelta.solvers.game import Solution, Stage
from unitdelta.solvers.heads import IDENTITY, Curve, Then
from unitdelta.solvers.ordered import stages
from unitdelta.solvers.structured import solve_addends

# Rough costs, in calls of a model on one row.
_COST_OF_WALKING = 32  # of taking one pair through a model's structure
_COST_OF_A_HEAD = 1 / 16


class Batch(NamedTuple):
    """Some pairs' rows, side by side."""

    start_side: int
    starts: pd.DataFrame
    ends: pd.DataFrame
    seed: tuple[int, int]  # of its orders: the run's seed, and the batch's number in its direction


@dataclass(frozen=True)
class PairSolver:
    """Divides the change from each pair's first row and model to its second."""

    two_ways: TwoWays
    restate: Callable[[Floats], Floats] | None  # is applied to the models' outputs
    exactly: bool = False

    @property
    def calls_models(self) -> bool:
        return not self.two_ways.forwards.structures

    @property
    def _has_heads(self) -> bool:
        return bool(self.two_ways.forwards.heads) or self.restate is not None

    @property
    def exact_cost(self) -> float:
        """What it takes to solve one pair exactly."""
        moving_players = len(self.two_ways.players) - (not self.two_ways.forwards.changed)
        coalitions = 2.0 ** min(moving_players, 100)
        if self.calls_models:
            return coalitions
        if self._has_heads:
            return _COST_OF_WALKING + _COST_OF_A_HEAD * coalitions
        return _COST_OF_WALKING

    def __call__(self, batch: Batch) -> Floats:
        """(players, pairs): the contributions. They are NaN where a model is undefined."""
        game = ChangeGame(self.two_ways.players, self.two_ways.from_side[batch.start_side])
        no_columns = batch.starts[[]]
        pair = Pair(ids=no_columns, bg=batch.starts, fg=batch.ends, segments=no_columns)
        (stage,) = stages(len(game.players), order=())
        rng = np.random.default_rng(batch.seed)
        if self.calls_models:
            return self._by_calling(game, pair, stage, rng).contributions
        if self._has_heads:
            return self._through_heads(game, pair, stage, rng).contributions
        return solve_addends(game.addends(pair), stage).contributions

    def _by_calling(
        self, game: ChangeGame, pair: Pair, stage: Stage, rng: np.random.Generator
    ) -> Solution:
        of_outputs = game.black_box(pair)

        def restated_value(units: Ints, coalitions: Bools) -> Floats:
            outputs = of_outputs.value(units, coalitions)
            return outputs if self.restate is None else self.restate(outputs)

        black_box = replace(of_outputs, value=restated_value)
        if self.exactly:
            return BlackBoxSolver(budget=None).solve(black_box, stage)
        return solve_in_one_order(black_box, rng)

    def _through_heads(
        self, game: ChangeGame, pair: Pair, stage: Stage, rng: np.random.Generator
    ) -> Solution:
        """Solve from the models' raw scores. The metric's rule is one more step of their heads."""
        from unitdelta.solvers.headed import HeadSolver  # numba is slow to import
        from unitdelta.solvers.headed.one_order import solve_heads_in_one_order

        heads = game.models.heads or (IDENTITY,) * len(game.models.distinct)
        if self.restate is not None:
            heads = tuple(Then(head, Curve(self.restate)) for head in heads)
        addends = game.addends(pair)
        if not self.exactly:
            return solve_heads_in_one_order(addends, heads, stage, rng)
        every_coalition = 2 ** len(game.players)
        unused_keys = np.zeros(len(pair), dtype=np.uint64)
        return HeadSolver(heads, every_coalition, seed=0).solve(addends, unused_keys, stage)
