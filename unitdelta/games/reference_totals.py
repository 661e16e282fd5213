"""The pass over the reference of --detail, which summarises its rows and keeps a pool of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats
from unitdelta.games.base import Models
from unitdelta.games.reference_game import SummandSummaries
from unitdelta.games.reference_rows import ReferenceBlock
from unitdelta.mechanisms.fitting.base import Resample
from unitdelta.merging import merged
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.pairing import take


class ReferenceTotals(NamedTuple):
    """The summaries of the reference's usable rows, and a thinned pool of those rows."""

    summaries: SummandSummaries  # without sums, unless the models are summarisable
    pool_rows: pd.DataFrame
    pool_figures: pd.DataFrame  # their weight, in a frame because frames merge by rows

    @property
    def pool_weights(self) -> Floats:
        return self.pool_figures["weight"].to_numpy()


@dataclass(frozen=True)
class ReferencePass:
    """Reduces each block of --detail's reference rows to totals, which merge across blocks.

    The totals hold the summands' summaries of the rows, and a random sample of them: the pool.
    """

    models: Models
    columns: list[str]  # those that the pool keeps
    pool_share: float  # a unit's chance of being in the pool
    resample: Resample | None  # the bootstrap replicate that the summaries are for

    def totals(self, block: ReferenceBlock) -> ReferenceTotals:
        """Total the block's usable units. A unit is usable if both models score all its rows.

        A block has a frame for each row of a unit: its background row and its foreground row, or
        only one.
        """
        summands = self.models.summands
        features = [[summand.encode(frame) for summand in summands] for frame in block.frames]
        usable = self._usable(block, features)
        draws = usable * block.draws(self.resample)
        in_pool = usable & (chances(block.keys, 0) < self.pool_share)

        per_frame = []
        for number, frame in enumerate(block.frames):
            weights = block.weights[number]
            sums = self._sums(features[number], weights * draws, usable)
            summaries = SummandSummaries(np.float64(weights @ draws), sums)
            pool_rows = take(frame[self.columns], in_pool)
            pool_figures = pd.DataFrame({"weight": weights[in_pool]})
            per_frame.append(ReferenceTotals(summaries, pool_rows, pool_figures))
        return reduce(merged, per_frame)

    def _usable(self, block: ReferenceBlock, features: Sequence[Sequence[Floats]]) -> Bools:
        """Mark the units on whose every row both models are defined.

        `features` has an array (features, units) for each of the block's frames and each summand.
        """
        summands = self.models.summands
        total = np.zeros(len(block.keys))  # stays finite only if all that is added to it is
        if not summands:  # the models are black boxes, so only scoring the rows can tell
            for model in self.models.guarded:
                for frame in block.frames:
                    total += model.score(frame)
            return np.isfinite(total)

        for frame_features in features:
            for summand, values in zip(summands, frame_features, strict=True):
                has_trees = summand.divider.node_count > 0
                if not has_trees:  # trees take missing values, but a term has to be a number
                    total += values.sum(axis=0)
        return np.isfinite(total)

    def _sums(self, features: Sequence[Floats], weights: Floats, usable: Bools) -> list[Floats]:
        """Each summand's summary of one frame's features, if the models are summarisable.

        `features` has a (features, units) array per summand. `weights` and `usable` are (units,).
        """
        if not self.models.summarisable:
            return []
        sums = []
        for summand, values in zip(self.models.summands, features, strict=True):
            if not usable.all():  # a NaN would spoil the sums, even at a weight of 0
                values = np.where(usable, values, 0).astype(values.dtype)
            sums.append(summand.divider.summarise(values, weights))
        return sums
