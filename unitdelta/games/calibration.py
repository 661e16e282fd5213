"""Look at the units before a black box is solved: can it be done, and how large are its errors?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from unitdelta import limits
from unitdelta.arrays import Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.games.base import Game
from unitdelta.games.route import SolverChoice
from unitdelta.mechanisms.guard import unobstructed
from unitdelta.snapshots.ids import hash_ids
from unitdelta.snapshots.pairing import Pair, Pairing, take
from unitdelta.snapshots.partitions import Part, Partitions, Step
from unitdelta.solvers.game import MECHANISM
from unitdelta.solvers.ordered import stages

_UNITS = 64
_SIZES = 3  # each number of players needs a plan of its own, which is the main cost
_SURVEY_ROWS = 2**17


def calibrated(route: SolverChoice, game: Game, data: Partitions, step: Step) -> SolverChoice:
    solver = route.black_box
    if solver is None:
        return route
    size = len(game.players) + 1
    histogram = data.gather(lambda p: np.bincount(count_moved(game, p.pairing(step)), None, size))
    mechanism_moves = game.models is not None and game.models.changed
    inputs = np.flatnonzero(histogram)[-1] - (
        mechanism_moves and MECHANISM not in game.players.order
    )
    if not route.can_sample and inputs > limits.EXACT_INPUTS:
        raise UnitdeltaError(
            f"--solver exact takes up to {limits.EXACT_INPUTS} changed inputs, "
            f"and a unit has {inputs}.",
            "Drop --solver to sample those units, or join inputs with --group.",
        )
    common = np.argsort(-histogram, kind="stable").tolist()
    sizes = [n for n in common if histogram[n] and solver.samples(n)][:_SIZES]
    if not sizes:
        return route
    pair = data.gather(partial(_candidates, game, step, sizes, solver.seed)).pair
    last = stages(len(game.players), game.players.order)[-1]
    return replace(route, black_box=solver.calibrated(game.black_box(pair), last))


def count_moved(game: Game, pairing: Pairing) -> Ints:
    """Per unit, how many players share by Shapley value; 0 if it cannot play."""
    free = stages(len(game.players), game.players.order)[-1].free
    counts = np.zeros(len(pairing), dtype=np.int64)
    for first in range(0, len(pairing), _SURVEY_ROWS):
        pair = pairing.pair(slice(first, first + _SURVEY_ROWS))
        playable = unobstructed(game.obstacles(pair), len(pair))
        if playable.any():
            moving = game.moving(pair if playable.all() else pair.take(playable))
            counts[first + np.flatnonzero(playable)] = moving[free].sum(axis=0)
    return counts


@dataclass(frozen=True)
class _Chosen:
    """A seeded choice of units that depends neither on the rows' order nor on their parts."""

    pair: Pair
    seed: int

    def merge(self, other: "_Chosen") -> "_Chosen":
        both = self.pair.merge(other.pair)
        return _Chosen(both.take(_first(both.ids, self.seed)), self.seed)


def _first(ids: pd.DataFrame, seed: int) -> Ints:
    return np.argsort(pd.util.hash_array(hash_ids(ids) + np.uint64(seed)), kind="stable")[:_UNITS]


def _candidates(game: Game, step: Step, sizes: Sequence[int], seed: int, part: Part) -> _Chosen:
    pairing = part.pairing(step)
    units = np.flatnonzero(np.isin(count_moved(game, pairing), sizes))
    return _Chosen(
        pairing.pair(units[_first(take(pairing.fg.ids, pairing.fg_rows[units]), seed)]), seed
    )
