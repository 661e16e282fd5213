"""A look at the units before the run, for the routes that depend on how many players move.

A unit's size is the number of players that move for it and share by Shapley value.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from unitdelta.arrays import Ints
from unitdelta.games.base import Game, playable
from unitdelta.notes import Notes
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.pairing import Pair, Pairing
from unitdelta.snapshots.partitions import Partition, Partitions, Step
from unitdelta.solvers.game import MECHANISM, Stage
from unitdelta.solvers.ordered import stages

_BLOCK_UNITS = 2**17


@dataclass(frozen=True)
class Trial:
    """One step's units, which are surveyed only if a route asks.

    A unit's size is the number of players that change for it, apart from those that --order lists.
    If its price, its quantity and the model changed, its size is 3.
    """

    game: Game
    data: Partitions
    step: Step
    sample: Pair
    seed: int
    notes: Notes

    @property
    def stage(self) -> Stage:
        """The stage in which players share by Shapley value."""
        return _shapley_stage(self.game)

    @cached_property
    def units_by_size(self) -> dict[int, int]:
        """The number of units of each size that occurs, the commonest size first."""
        counts = self.data.gather(partial(_count_by_size, self.game, self.step))
        commonest_first = np.argsort(-counts, kind="stable").tolist()
        return {size: int(counts[size]) for size in commonest_first if counts[size]}

    def inputs_in(self, size: int) -> int:
        """The number of changed inputs of a unit for which `size` players change.

        That is one less than `size` if the mechanism is among those players. It is so for all units
        or for none: for all if the model changed and --order does not list it.
        """
        models = self.game.models
        model_changed = models is not None and models.changed  # a causal game has no models
        size_counts_mechanism = model_changed and self.stage.free[MECHANISM]
        return size - 1 if size_counts_mechanism else size

    def choose_units(self, sizes: Sequence[int], most: int) -> Pair:
        """A seeded choice of at most `most` units, among those of these sizes."""
        lottery = _Lottery(self.seed, most)
        choose = partial(_choose_in_partition, self.game, self.step, sizes, lottery)
        return self.data.gather(choose).pair


def unit_sizes(game: Game, pairing: Pairing) -> Ints:
    """Each unit's size: how many players change for it, apart from those that --order lists.

    A unit that cannot play, as for a missing input, has size 0.
    """
    is_free = _shapley_stage(game).free
    sizes = np.zeros(len(pairing), dtype=np.int64)
    for start in range(0, len(pairing), _BLOCK_UNITS):
        pair = pairing.pair(slice(start, start + _BLOCK_UNITS))
        can_play = playable(game, pair)
        if not can_play.any():
            continue
        playing = pair if can_play.all() else pair.take(can_play)
        moving = game.moving(playing)
        sizes[start + np.flatnonzero(can_play)] = moving[is_free].sum(axis=0)
    return sizes


def _shapley_stage(game: Game) -> Stage:
    """The last stage, which follows those of the players that --order lists.

    If --order lists every player, it is the stage of the last one, who moves alone.
    """
    return stages(len(game.players), game.players.order)[-1]


def _count_by_size(game: Game, step: Step, partition: Partition) -> Ints:
    """The number of a partition's units of each size, from 0 to all the players."""
    sizes = unit_sizes(game, partition.pairing(step))
    return np.bincount(sizes, minlength=len(game.players) + 1)


@dataclass(frozen=True)
class _Lottery:
    """A seeded choice of units that depends neither on their order nor on their partitions."""

    seed: int
    most: int

    def winners(self, keys: Ints) -> Ints:
        """The positions of the chosen units among those with these keys."""
        tickets = chances(keys, self.seed)
        return np.argsort(tickets, kind="stable")[: self.most]


@dataclass(frozen=True)
class _ChosenUnits:
    """The winners of a lottery among some partitions' units."""

    pair: Pair
    lottery: _Lottery

    def merge(self, other: "_ChosenUnits") -> "_ChosenUnits":
        candidates = self.pair.merge(other.pair)
        winners = self.lottery.winners(candidates.keys)
        return replace(self, pair=candidates.take(winners))


def _choose_in_partition(
    game: Game, step: Step, sizes: Sequence[int], lottery: _Lottery, partition: Partition
) -> _ChosenUnits:
    """Hold the lottery among a partition's units of these sizes."""
    pairing = partition.pairing(step)
    is_candidate = np.isin(unit_sizes(game, pairing), sizes)
    candidates = np.flatnonzero(is_candidate)
    keys = pairing.fg.keys[pairing.fg_rows[candidates]]
    winners = candidates[lottery.winners(keys)]
    return _ChosenUnits(pairing.pair(winners), lottery)
