"""The rows that --detail measures from, a block at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.execution.local import map_chunks
from unitdelta.games.base import FG, Game
from unitdelta.games.change import ChangeGame
from unitdelta.mechanisms.guard import unobstructed
from unitdelta.merging import merged
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.pairing import Pair, Pairing, take
from unitdelta.snapshots.partitions import Part, Step
from unitdelta.snapshots.weights import weights_of

_BLOCK = 2**15


class ReferenceBlock(NamedTuple):
    """Rows of the reference that count only together: a unit's two, or a single one."""

    frames: Sequence[pd.DataFrame]
    weights: Sequence[Floats]
    keys: Ints


@dataclass(frozen=True)
class ReferenceRows:
    """Both rows of every unit that can be attributed or, without a past, all rows of both files."""

    game: Game
    step: Step
    sample: Pair  # fills in the columns that only one file has
    weight: str | None
    same_rows: bool

    def frames(self, pair: Pair) -> list[Any]:
        if isinstance(self.game, ChangeGame):
            return list(self.game.frames(pair))[: 1 if self.same_rows else 2]
        return [self._filled(pair.fg, pair, FG)]

    def blocks(self, part: Part, sides: Sequence[int]) -> Iterator[Callable[[], ReferenceBlock]]:
        pairing = part.pairing(self.step)
        if self.game.has_past:
            for first in range(0, len(pairing), _BLOCK):
                yield partial(self._paired, pairing, slice(first, first + _BLOCK))
        for side in sides if not self.game.has_past else ():
            rows = np.arange(len((pairing.bg, pairing.fg)[side].ids))
            for first in range(0, len(rows), _BLOCK):
                yield partial(
                    self._alone, partial(pairing.alone, side, rows[first : first + _BLOCK]), side
                )

    def _paired(self, pairing: Pairing, units: slice) -> ReferenceBlock:
        pair = pairing.pair(units)
        pair = pair.take(unobstructed(self.game.obstacles(pair), len(pair)))
        frames = self.frames(pair)
        return ReferenceBlock(
            frames, [abs(weights_of(own, self.weight)) for own in frames], pair.keys
        )

    def _alone(self, rows: Callable[[], Pair], side: int) -> ReferenceBlock:
        assert self.game.models is not None
        frame = self._filled(((pair := rows()).bg, pair.fg)[side], pair, side)
        usable = unobstructed(self.game.models.obstacles(frame, side), len(frame))
        weights = abs(weights_of(frame, self.weight))
        return ReferenceBlock([take(frame, usable)], [weights[usable]], pair.keys[usable])

    def _filled(self, frame: Any, pair: Pair, side: int) -> Any:
        assert self.game.models is not None
        lacking = [name for name, own in self.game.models.held.items() if own != side]
        if not lacking:
            return frame
        others = (self.sample.bg, self.sample.fg)[1 - side][lacking].dropna().sort_values(lacking)
        picked = take(others, (chances(pair.keys, 0) * len(others)).astype(int))
        return pd.concat([frame.drop(columns=lacking, errors="ignore"), picked], axis=1)


def over_rows(
    rows: ReferenceRows, sides: Sequence[int], work: Callable[[ReferenceBlock], Any], part: Part
) -> Any:
    def on(block: Callable[[], ReferenceBlock]) -> Any:
        own = block()
        return work(own) if len(own.keys) else None

    blocks = list(rows.blocks(part, sides))
    return reduce(merged, map_chunks(on, blocks, len(blocks), threads=True), None)
