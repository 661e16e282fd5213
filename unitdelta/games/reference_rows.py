"""The rows that --detail measures from, a block at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial, reduce
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG, Floats, Ints
from unitdelta.execution.local import map_chunks
from unitdelta.games.base import Game, Models, other_side, playable
from unitdelta.games.change_game import ChangeGame
from unitdelta.mechanisms.fitting.base import Resample
from unitdelta.mechanisms.guard import unobstructed
from unitdelta.merging import merged
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.pairing import Pair, Pairing, take
from unitdelta.snapshots.partitions import Partition, Partitions, Step
from unitdelta.snapshots.weights import weights_of

_BLOCK_UNITS = 2**15
_DONORS = 1000  # rows of a snapshot, whose held columns the other snapshot borrows
# A row's donor must not follow from its chance of being pooled, or from a replicate's draw of it.
# Those come from `chances` too, with salts of one and two numbers. A trailing 0 does not change a
# salt, so this one needs a third number that is not 0.
_DONOR_SALT = (0, 0, 2)

Measure = TypeVar("Measure")


class ReferenceBlock(NamedTuple):
    """Some units of the reference. A unit has two rows, which count only together, or one."""

    frames: Sequence[pd.DataFrame]  # one for each of a unit's rows
    weights: Sequence[Floats]  # per frame
    keys: Ints  # per unit

    def draws(self, resample: Resample | None) -> Floats:
        """How often each unit counts: once, or as often as a bootstrap replicate draws it."""
        return resample.draws(self.keys) if resample else np.ones(len(self.keys))


# A block is gathered only by the thread that works on it.
_BlockLoader: TypeAlias = Callable[[], ReferenceBlock]


@dataclass(frozen=True)
class ReferenceRows:
    """The reference of --detail.

    It is both rows of every unit that can be attributed or, where units have no past, all the rows
    of both files.

    A side is BG or FG. A new or retired feature is a column that only one side has. Where units
    have no past, the other side's rows borrow it from donors: a random sample of its values.
    """

    game: Game
    step: Step
    weight: str | None  # the column of --weight
    _: KW_ONLY
    same_rows: bool  # whether two models are compared on one file, so that a unit has one row
    # Where units have no past: by side, some sorted values of the columns that only it has.
    donors: Mapping[int, pd.DataFrame] = field(default_factory=dict)

    def with_donors(self, data: Partitions) -> "ReferenceRows":
        """Choose the donors, by their keys, so that the order of the rows plays no role."""
        if self.game.has_past:  # a unit borrows from its own other row
            return self
        donors = {}
        for side, snapshot_number in ((BG, self.step.bg), (FG, self.step.fg)):
            columns = self._models.held_at(side)
            if columns:
                candidates = data.gather(partial(_donors_in, snapshot_number, columns))
                donors[side] = candidates.values.sort_values(columns)
        return replace(self, donors=donors)

    def frames(self, pair: Pair) -> list[pd.DataFrame]:
        """A frame for each row that these units have, with every column that the models read."""
        # Under explain, a unit has only its foreground row.
        if not isinstance(self.game, ChangeGame):
            return [self._completed(pair, FG)]
        bg, fg = self.game.frames(pair)
        return [bg] if self.same_rows else [bg, fg]

    def measured(
        self,
        sides: Sequence[int],
        measure: Callable[[ReferenceBlock], Measure],
        partition: Partition,
    ) -> Measure | None:
        """Measure each block of a partition, and merge the measures. None if there is no row.

        Where units have no past, only the rows of `sides` are measured.
        """

        def load_and_measure(load: _BlockLoader) -> Measure | None:
            block = load()
            return measure(block) if len(block.keys) else None

        loaders = list(self._block_loaders(partition.pairing(self.step), sides))
        measures = map_chunks(load_and_measure, loaders, len(loaders), threads=True)
        return reduce(merged, measures, None)

    def _block_loaders(self, pairing: Pairing, sides: Sequence[int]) -> Iterator[_BlockLoader]:
        """A function for each block, which gathers its rows.

        Where units have no past, there are blocks only for the snapshots in `sides`.
        """
        if self.game.has_past:
            for start in range(0, len(pairing), _BLOCK_UNITS):
                yield partial(self._paired_block, pairing, slice(start, start + _BLOCK_UNITS))
            return
        for side in sides:
            snapshot = pairing.bg if side == BG else pairing.fg
            rows = np.arange(len(snapshot.ids))
            for start in range(0, len(rows), _BLOCK_UNITS):
                block_rows = rows[start : start + _BLOCK_UNITS]
                yield partial(self._unpaired_block, pairing, side, block_rows)

    def _paired_block(self, pairing: Pairing, units: slice) -> ReferenceBlock:
        """Those of the paired units that can be attributed."""
        pair = pairing.pair(units)
        pair = pair.take(playable(self.game, pair))
        frames = self.frames(pair)
        weights = [abs(weights_of(frame, self.weight)) for frame in frames]
        return ReferenceBlock(frames, weights, pair.keys)

    def _unpaired_block(self, pairing: Pairing, side: int, rows: Ints) -> ReferenceBlock:
        """Those of one snapshot's rows that both models can score."""
        pair = pairing.one_side(side, rows)
        frame = self._completed(pair, side)
        usable = unobstructed(self._models.obstacles(frame, side), len(frame))
        weights = abs(weights_of(frame, self.weight))
        return ReferenceBlock([take(frame, usable)], [weights[usable]], pair.keys[usable])

    def _completed(self, pair: Pair, side: int) -> pd.DataFrame:
        """One side's rows, with the columns that it lacks drawn from the other side's donors."""
        frame = pair.bg if side == BG else pair.fg
        donors = self.donors.get(other_side(side))
        if donors is None:  # the other side has no column of its own
            return frame
        # Each row picks a donor at random, but always the same one for the same key.
        picks = (chances(pair.keys, *_DONOR_SALT) * len(donors)).astype(int)
        others = frame.drop(columns=donors.columns, errors="ignore")
        return pd.concat([others, take(donors, picks)], axis=1)

    @property
    def _models(self) -> Models:
        assert self.game.models is not None  # only a game with a mechanism has --detail
        return self.game.models


@dataclass(frozen=True)
class _Donors:
    """A sample of a snapshot's rows, whose values the other snapshot borrows.

    It is the rows with the lowest keys. Keys are hashes, so that is random, and the same however
    the rows are partitioned.
    """

    values: pd.DataFrame
    keys: Ints

    @classmethod
    def among(cls, values: pd.DataFrame, keys: Ints) -> "_Donors":
        lowest = np.argsort(keys)[:_DONORS]
        return cls(take(values, lowest), keys[lowest])

    def merge(self, other: "_Donors") -> "_Donors":
        keys = np.concatenate([self.keys, other.keys])
        return _Donors.among(merged(self.values, other.values), keys)


def _donors_in(snapshot_number: int, columns: list[str], partition: Partition) -> _Donors:
    """The donors among a partition's rows that have a value in all of these columns."""
    snapshot = partition.snapshots[snapshot_number]
    values = snapshot.frame[columns]
    complete = values.notna().all(axis=1).to_numpy()
    return _Donors.among(take(values, complete), snapshot.keys[complete])
