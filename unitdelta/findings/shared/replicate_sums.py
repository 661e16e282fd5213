"""The bootstrap's sums behind the intervals of summary.csv and segments.csv."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.figures.weighting import add_up_all, pooled
from unitdelta.findings.shared.spooled_sums import SpooledSums
from unitdelta.snapshots.segment_order import SegmentKey

_BLOCK_CELLS = 2**18  # sides × replicates × causes × segments that are worked on at once


@dataclass(frozen=True)
class ReplicateSums:
    """Each replicate's sums over some units. Both arrays are (sides, replicates, causes, segments).

    Where the replicates all have the same weights, `weights` holds them for one replicate only.
    """

    weights: Floats
    totals: Floats  # of weight × contribution

    def as_one_segment(self) -> "ReplicateSums":
        """The sums over all the segments together."""
        return ReplicateSums(add_up_all(self.weights), add_up_all(self.totals))

    def intervals_within(self, everyone: "ReplicateSums", confidence: float) -> Floats:
        """(2, causes, segments): the percentiles of the replicates' means.

        A unit counts by its share of the weight of `everyone`, which is a single segment.
        """
        side_weights = everyone.weights[:, :, :1]  # of the first cause, which every unit has
        weights = pooled(self.weights, side_weights)
        means = pooled(self.totals, side_weights) / weights
        # A weight of 0 leaves a replicate without a mean. Only then is the slow nanquantile needed.
        quantile = np.quantile if weights.all() else np.nanquantile
        tail = (1 - confidence) / 2
        return quantile(means, [tail, 1 - tail], axis=0, method="weibull")


@dataclass(frozen=True)
class SegmentReplicates:
    """The replicates' sums of any number of segments, of which only some are in memory at once.

    They are large: 30,000 segments with 25 causes and 100 replicates take 600 MB.
    """

    everyone: ReplicateSums
    weights: SpooledSums[SegmentKey]
    totals: SpooledSums[SegmentKey]

    @classmethod
    def of(cls, keys: Sequence[SegmentKey], sums: ReplicateSums) -> "SegmentReplicates":
        """`sums` has a segment for each of the keys."""
        weights = SpooledSums(keys, sums.weights)
        totals = SpooledSums(keys, sums.totals)
        return cls(sums.as_one_segment(), weights, totals)

    def intervals(self, keys: Sequence[SegmentKey], confidence: float) -> Floats:
        """(2, causes, segments): the intervals of these segments' means."""
        segments_at_once = max(1, _BLOCK_CELLS // self.everyone.totals.size)
        intervals = []
        for first in range(0, len(keys), segments_at_once):
            block = keys[first : first + segments_at_once]
            sums = ReplicateSums(self.weights.at(block), self.totals.at(block))
            intervals.append(sums.intervals_within(self.everyone, confidence))
        return np.concatenate(intervals, axis=-1)
