"""Gather the rows' outputs and outcomes on one machine, since ranking them takes them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG, Floats, Ints
from unitdelta.findings.shared.segmenting import Grouping
from unitdelta.metrics.performance.scored import Scored
from unitdelta.snapshots.segment_order import SegmentKey

_IN_NO_SEGMENT = -1


@dataclass(frozen=True)
class ScoreBlock:
    """Some rows of one snapshot, with its model's outputs. An output or a target may be NaN."""

    outputs: Floats
    targets: Floats
    weights: Floats
    keys: Sequence[SegmentKey] = ()  # of the rows' segments; none if they count in no segment
    codes: Ints | None = None  # for each row, the position of its key
    column_types: pd.Series | None = None  # of the --by columns

    def in_segments(self, grouping: Grouping) -> "ScoreBlock":
        """The same rows, with the segments that they fall into."""
        return replace(
            self, keys=grouping.keys, codes=grouping.codes(), column_types=grouping.column_types
        )


@dataclass(frozen=True)
class Scores:
    """All the rows of a step's two snapshots."""

    blocks: Sequence[Sequence[ScoreBlock]]  # per snapshot
    paired: bool  # the two snapshots have the same units at the same positions

    @cached_property
    def overall(self) -> list[Scored]:
        """Each snapshot's rows, as a single segment."""
        return [_joined(self.blocks[side]) for side in (BG, FG)]

    def unlabelled(self, side: int) -> int:
        """How many of a snapshot's rows have an output, but no target."""
        marks = [np.isnan(block.targets) & ~np.isnan(block.outputs) for block in self.blocks[side]]
        return int(sum(map(np.count_nonzero, marks)))

    def in_segments(self) -> tuple[list[SegmentKey], list[Scored]]:
        """The segments' keys, and each snapshot's rows that are in one."""
        keys = [key for blocks in self.blocks for block in blocks for key in block.keys]
        positions = {key: position for position, key in enumerate(dict.fromkeys(keys))}
        snapshots = []
        for blocks, scored in zip(self.blocks, self.overall, strict=True):
            codes = np.concatenate([_renumbered(block, positions) for block in blocks])
            weights = np.where(codes == _IN_NO_SEGMENT, 0.0, scored.weights)
            snapshots.append(
                replace(
                    scored, weights=weights, segments=codes.clip(0), segment_count=len(positions)
                )
            )
        return list(positions), snapshots

    @property
    def column_types(self) -> pd.Series | None:
        """Those of the --by columns. None if no row is in a segment."""
        types = (block.column_types for block in self.blocks[FG])
        return next((each for each in types if each is not None), None)


def _joined(blocks: Sequence[ScoreBlock]) -> Scored:
    outputs = np.concatenate([block.outputs for block in blocks])
    targets = np.concatenate([block.targets for block in blocks])
    weights = np.concatenate([block.weights for block in blocks])
    return Scored.of(outputs, targets, weights)


def _renumbered(block: ScoreBlock, positions: dict[SegmentKey, int]) -> Ints:
    """Each row's segment, by its position among those of all the blocks."""
    if block.codes is None:
        return np.full(len(block.outputs), _IN_NO_SEGMENT)
    return np.array([positions[key] for key in block.keys])[block.codes]
