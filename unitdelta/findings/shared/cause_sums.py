"""The sums behind summary.csv and segments.csv, and the statistics that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG, Floats
from unitdelta.causes import Causes
from unitdelta.figures.weighting import AddUp, Average, add_up_all, pooled
from unitdelta.findings.shared.segmenting import with_each_array

if TYPE_CHECKING:
    from unitdelta.findings.shared.chunk import Chunk

STATISTICS = ("total", "mean", "mean_abs", "share", "gross_share")
INTERVAL = ("low", "high")

# A total of delta is only rounding if it is below these shares of the causes' and outputs' sizes.
_CAUSES_ROUNDING = 1e-12
_OUTPUTS_ROUNDING = 4.6e-16


@dataclass(frozen=True)
class CauseSums:
    """Sums over attributed units. Unless noted, each array is (sides, causes, segments).

    The *sides* are the sums under the background's weights and under the foreground's. There is
    only one if units have a single weight. A *size* is a value without its sign.

    A unit adds to a cause's sums only where that cause is known: unexplained needs both targets.
    """

    units: Floats  # (segments,)
    weight: Floats
    absolute_weight: Floats
    total: Floats  # of weight × contribution
    size: Floats  # of |weight × contribution|
    output_size: Floats  # (sides, segments): of |weight| × (|old output| + |new output|)
    # The size under retraining the old model, and the new one. NaN for a cause that has none.
    noise_size: Floats | None
    fg_noise_size: Floats | None

    @classmethod
    def of(cls, chunk: "Chunk") -> "CauseSums":
        """The sums over each segment of one chunk."""
        add_up = chunk.grouping.add_up
        weights = chunk.weights
        sizes = weights.absolute()
        ones = np.ones(len(chunk))
        everyones_weight = weights.sums(ones, add_up)
        everyones_size = sizes.sums(ones, add_up)

        names = chunk.schema.causes.names
        sides, segments = everyones_weight.shape
        weight, absolute_weight, total, size = np.empty((4, sides, len(names), segments))
        for position, name in enumerate(names):
            contributions = chunk.causes[name]
            weight[:, position] = everyones_weight
            absolute_weight[:, position] = everyones_size
            if name == "unexplained":  # the only cause that can be unknown for a unit
                known = ones * ~np.isnan(contributions)
                weight[:, position] = weights.sums(known, add_up)
                absolute_weight[:, position] = sizes.sums(known, add_up)
                contributions = np.nan_to_num(contributions)
            total[:, position] = weights.sums(contributions, add_up)
            size[:, position] = sizes.sums(abs(contributions), add_up)

        output_bg, output_fg = chunk.outputs
        output_size = sizes.sums(abs(output_bg) + abs(output_fg), add_up)
        noise, fg_noise = (_noise_sizes(chunk, side, add_up, size.shape) for side in (BG, FG))
        return cls(add_up(ones), weight, absolute_weight, total, size, output_size, noise, fg_noise)

    def as_one_segment(self) -> "CauseSums":
        """The sums over all the segments together."""
        return with_each_array(self, lambda _, sums: add_up_all(sums))

    def table(self, causes: Causes, intervals: Floats | None) -> pd.DataFrame:
        """The summary's columns, with a row for each segment and cause.

        A total weighs a unit by its mean weight, and a mean by its mean share of the weight.
        `intervals` is (2, causes, segments), in a run with a bootstrap.
        """
        is_known = self.absolute_weight.any(axis=0)
        totals = np.where(is_known, self.total.mean(axis=0), np.nan)
        columns = {
            "total": totals,
            "mean": self._means(),
            "mean_abs": self._mean_sizes(self.size),
            "share": self._shares(totals, causes),
            "gross_share": self._gross_shares(causes),
        }
        if intervals is not None:
            columns["low"], columns["high"] = intervals
        if self.noise_size is not None:
            columns["noise"] = self._mean_sizes(self.noise_size)
        if self.fg_noise_size is not None:
            columns["noise_fg"] = self._mean_sizes(self.fg_noise_size)
        by_segment = {name: values.T.ravel() for name, values in columns.items()}
        return pd.DataFrame({"cause": causes.names * len(self.units), **by_segment})

    def _means(self) -> Floats:
        """(causes, segments). A mean is blank where the weights cancel."""
        segments = Average(self.total, self.weight, self.absolute_weight)
        sums = (self.total, self.weight, self.absolute_weight)
        everyone = Average(*map(_over_all_units, sums))
        return segments.means_within(everyone)

    def _mean_sizes(self, sizes: Floats) -> Floats:
        """(causes, segments). Sizes are weighted by absolute weights, and so are never negative."""
        side_weights = _over_all_units(self.absolute_weight)
        weight = pooled(self.absolute_weight, side_weights)
        return pooled(sizes, side_weights) / np.where(weight == 0, np.nan, weight)

    def _players_size(self, causes: Causes) -> Floats:
        """(segments,): all the movement, whichever way it went."""
        return self.size.mean(axis=0)[_among(causes, causes.players)].sum(axis=0)

    def _shares(self, totals: Floats, causes: Causes) -> Floats:
        """Each total over that of delta. It is blank where that is only rounding."""
        change = totals[causes.names.index("delta")]
        rounding = _CAUSES_ROUNDING * self._players_size(causes)
        rounding += _OUTPUTS_ROUNDING * self.output_size.mean(axis=0)
        real_change = np.where(abs(change) > rounding, change, np.nan)
        return totals / real_change + 0.0  # adding 0 turns -0.0 into 0.0

    def _gross_shares(self, causes: Causes) -> Floats:
        """Each cause's share of all the movement: (causes, segments).

        It is 0 where nothing moved, and blank for delta and unexplained, which are no
        contributions.
        """
        movement = self._players_size(causes)
        shares = self.size.mean(axis=0) / np.where(movement > 0, movement, np.inf)
        shares[~_among(causes, causes.contributions)] = np.nan
        return np.minimum(shares, 1)


def causes_with_noise(causes: Causes) -> list[str]:
    """The causes that retraining alone can move."""
    return ["mechanism", *causes.parts]


def _noise_sizes(chunk: "Chunk", side: int, add_up: AddUp, shape: tuple[int, ...]) -> Floats | None:
    """Each cause's summed absolute contributions, from one side's model to its noise models.

    They are averaged over those, and None if there are none. `shape` is (sides, causes, segments),
    and a cause that retraining cannot move gets NaN.
    """
    retrainings = chunk.retrainings_of(side)
    if not retrainings:
        return None
    causes = chunk.schema.causes
    weights = chunk.weights.absolute()
    sums = np.full(shape, np.nan)
    for name in causes_with_noise(causes):
        sizes = np.mean([abs(retrained.causes[name]) for retrained in retrainings], axis=0)
        sums[:, causes.names.index(name)] = weights.sums(sizes, add_up)
    return sums


def _over_all_units(sums: Floats) -> Floats:
    """Add up over all segments, from (sides, causes, segments) to (sides,).

    Only the first cause is read, since that one is known for every unit.
    """
    return sums[:, 0].sum(axis=-1)


def _among(causes: Causes, names: Sequence[str]) -> np.ndarray:
    """Per row of the summary, whether it is one of these."""
    return np.isin(causes.names, names)
