"""A look at the units before the run, for the routes that depend on how many players move."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from unitdelta.arrays import Ints
from unitdelta.games.base import Game
from unitdelta.mechanisms.guard import unobstructed
from unitdelta.notes import Notes
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.pairing import Pair, Pairing
from unitdelta.snapshots.partitions import Part, Partitions, Step
from unitdelta.solvers.game import MECHANISM, Stage
from unitdelta.solvers.ordered import stages

_SURVEY_ROWS = 2**17


@dataclass(frozen=True)
class Trial:
    """One step's units, surveyed only if a route asks."""

    game: Game
    data: Partitions
    step: Step
    sample: Pair
    seed: int
    notes: Notes

    @property
    def stage(self) -> Stage:
        """The one in which players share by Shapley value."""
        return stages(len(self.game.players), self.game.players.order)[-1]

    @cached_property
    def sizes(self) -> dict[int, int]:
        """From a number of moving players to its units, the commonest first."""
        game, step, most = self.game, self.step, len(self.game.players) + 1
        units = self.data.gather(
            lambda p: np.bincount(count_moved(game, p.pairing(step)), None, most)
        )
        return {n: int(units[n]) for n in np.argsort(-units, kind="stable").tolist() if units[n]}

    def inputs(self, size: int) -> int:
        """How many of that many moving players are not the mechanism."""
        models = self.game.models
        return size - bool(models and models.changed and self.stage.free[MECHANISM])

    def units(self, sizes: Sequence[int], most: int) -> Pair:
        none = _Chosen(None, self.seed, most)
        return self.data.gather(partial(_candidates, self.game, self.step, sizes, none)).pair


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
