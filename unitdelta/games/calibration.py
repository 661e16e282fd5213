"""Look at the units before a solver with a budget starts: can it be done, and how
large are its errors?
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from unitdelta import limits
from unitdelta.arrays import Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.execution.local import cores
from unitdelta.games.base import Game
from unitdelta.games.route import SolverChoice
from unitdelta.mechanisms.guard import unobstructed
from unitdelta.notes import Notes
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.pairing import Pair, Pairing
from unitdelta.snapshots.partitions import Part, Partitions, Step
from unitdelta.solvers.blackbox import BlackBoxSolver
from unitdelta.solvers.game import MECHANISM
from unitdelta.solvers.ordered import stages

_UNITS = 64
_WORTH_TIMING = 20_000  # evaluations
_SURVEY_ROWS = 2**17


def calibrated(
    route: SolverChoice, game: Game, data: Partitions, step: Step, sample: Pair, notes: Notes
) -> SolverChoice:
    solver, last = route.sampler, stages(len(game.players), game.players.order)[-1]
    if solver is None or route.by_paths or last.free[1:].sum() <= route.exact_inputs > 0:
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
    common = [n for n in np.argsort(-histogram, kind="stable").tolist() if histogram[n]]
    if isinstance(solver, BlackBoxSolver):
        notes.expect(_seconds(solver, game, histogram, sample), "A smaller --budget or a --group")
        # Each design needs a plan of its own, which is the main cost.
        sampled = [n for n in common if solver.samples(n)]
        designs = list(dict.fromkeys(map(solver.places, sampled)))[: 1 + 2 * (max(common) < 15)]
        sizes, units = [n for n in sampled if solver.places(n) in designs], _UNITS
    else:
        sizes = [n for n in common if n - mechanism_moves > solver.exact_inputs]
        units = 2 * _UNITS if game.has_past else _UNITS // 4
    if not sizes:
        return route
    pair = data.gather(
        partial(_candidates, game, step, sizes, _Chosen(None, solver.seed, units))
    ).pair
    if isinstance(solver, BlackBoxSolver):
        return replace(route, sampler=solver.calibrated(game.black_box(pair), last))
    return replace(route, sampler=solver.calibrated(game.parts(pair), pair.keys, last))


def _seconds(solver: BlackBoxSolver, game: Game, histogram: Ints, sample: Pair) -> float:
    """How long all the evaluations will take one core, from the time that a few take."""
    playable = np.flatnonzero(unobstructed(game.obstacles(sample), len(sample)))
    total = sum(int(count) * solver.evaluations(n) for n, count in enumerate(histogram) if count)
    if not len(playable) or total * game.cost < _WORTH_TIMING:
        return 0
    values, rows, seconds = game.black_box(sample.take(playable[:64])), 4, 0.0
    while seconds < 0.05 and rows * game.cost < 2**14:
        rows *= 4
        coalitions = np.tile(np.arange(rows) % 2 > 0, (len(game.players), 1))
        began = time.perf_counter()
        values.value(np.arange(rows) % values.active.shape[1], coalitions)
        seconds = time.perf_counter() - began
    return total * seconds / rows / min(cores(), histogram.sum())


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

    pair: Any
    seed: int
    most: int

    def merge(self, other: "_Chosen") -> "_Chosen":
        both = self.pair.merge(other.pair)
        return replace(self, pair=both.take(self.first(both.keys)))

    def first(self, keys: Ints) -> Ints:
        return np.argsort(chances(keys, self.seed), kind="stable")[: self.most]


def _candidates(game: Game, step: Step, sizes: Sequence[int], none: _Chosen, part: Part) -> _Chosen:
    pairing = part.pairing(step)
    units = np.flatnonzero(np.isin(count_moved(game, pairing), sizes))
    keys = pairing.fg.keys[pairing.fg_rows[units]]
    return replace(none, pair=pairing.pair(units[none.first(keys)]))
