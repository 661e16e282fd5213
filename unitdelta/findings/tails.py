"""Gates on the largest contributions, such as p99_abs(delta)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.findings.base import TOP_LEVEL, Finding, GateValues, Meter, Statistic
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.records import unrecorded

_LEVELS = {"p50_abs": 0.5, "p90_abs": 0.9, "p95_abs": 0.95, "p99_abs": 0.99, "max_abs": 1.0}
_BIN_WIDTH = np.log(1.01)  # on the log scale, so each bin spans 1% of its value


@dataclass(frozen=True)
class Sketch:
    """How many absolute values fall in each of many narrow bins, and the largest of them.

    The bins are even on the log scale: bin n holds the values from 1.01 ** n to 1.01 ** (n + 1).
    """

    bins: Floats  # their numbers, in order; the value 0 has the bin −inf
    counts: Ints
    largest: float

    @classmethod
    def of(cls, values: Floats) -> "Sketch":
        sizes = abs(values[~np.isnan(values)])
        with np.errstate(divide="ignore"):
            bin_of_each = np.floor(np.log(sizes) / _BIN_WIDTH)
        bins, counts = np.unique(bin_of_each, return_counts=True)
        return cls(bins, counts, sizes.max(initial=0))

    def merge(self, other: "Sketch") -> "Sketch":
        bins, positions = np.unique(np.append(self.bins, other.bins), return_inverse=True)
        counts = np.bincount(positions, np.append(self.counts, other.counts))
        return Sketch(bins, counts.astype(np.int64), max(self.largest, other.largest))

    def quantile(self, level: float) -> float:
        """A quantile within 1%, between the two nearest ranks as NumPy has it. NaN if empty."""
        if not len(self.bins):
            return math.nan
        if level == 1:  # the maximum is known exactly
            return self.largest
        rank = level * (self.counts.sum() - 1)
        nearest_ranks = [np.floor(rank), np.ceil(rank)]
        positions = np.searchsorted(self.counts.cumsum(), nearest_ranks, side="right")
        bin_middles = np.exp((self.bins[positions] + 0.5) * _BIN_WIDTH)
        low, high = bin_middles.clip(max=self.largest)
        return low + rank % 1 * (high - low)


@dataclass(frozen=True)
class Tails(Finding):
    """A sketch of each cause's contributions. It is made only if a gate asks, and is not stored."""

    sketches: Mapping[str, Sketch] | None = unrecorded(None)

    key = TOP_LEVEL
    statistics = tuple(map(Statistic, _LEVELS))

    @classmethod
    def wanted(cls, options: Options) -> bool:
        rules = " ".join(options.results.fail_if).lower()
        return any(statistic in rules for statistic in _LEVELS)

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "TailsMeter":
        return TailsMeter(schema.causes.names)

    @classmethod
    def subjects(cls, statistic: Statistic, options: Options, schema: Schema) -> Sequence[str]:
        return schema.causes.names

    def gate_values(self) -> GateValues:
        """Each percentile of each cause's absolute contributions. A past run has none."""
        if self.sketches is None:
            return {}
        return {
            (statistic, cause): sketch.quantile(level)
            for cause, sketch in self.sketches.items()
            for statistic, level in _LEVELS.items()
        }


@dataclass(frozen=True)
class TailsMeter(Meter[dict[str, Sketch]]):
    """Sketches each cause's contributions."""

    causes: Sequence[str]

    def measure(self, chunk: Chunk) -> dict[str, Sketch]:
        return {cause: Sketch.of(chunk.causes[cause]) for cause in self.causes}

    def finish(self, tally: dict[str, Sketch], results: StepResults) -> Tails:
        return Tails(tally)
