"""Gates on the largest contributions, from counts in bins that each span 1% of their value."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.options import Options
from unitdelta.results.aggregates.base import Aggregate, Findings
from unitdelta.results.chunk import Chunk

_LEVELS = {"p50_abs": 0.5, "p90_abs": 0.9, "p95_abs": 0.95, "p99_abs": 0.99, "max_abs": 1.0}
_WIDTH = np.log(1.01)


@dataclass(frozen=True)
class Sketch:
    """How many sizes fall in each bin, and the largest of them."""

    bins: Floats  # in order; 0 has the bin −inf
    counts: Ints
    largest: float

    @classmethod
    def of(cls, values: Floats) -> "Sketch":
        sizes = abs(values[~np.isnan(values)])
        with np.errstate(divide="ignore"):
            bins, counts = np.unique(np.floor(np.log(sizes) / _WIDTH), return_counts=True)
        return cls(bins, counts, sizes.max(initial=0))

    def merge(self, other: "Sketch") -> "Sketch":
        bins, places = np.unique(np.append(self.bins, other.bins), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, other.counts)).astype(np.int64)
        return Sketch(bins, counts, max(self.largest, other.largest))

    def quantile(self, level: float) -> float | None:
        """Between the two nearest ranks, as NumPy has it."""
        if not len(self.bins) or level == 1:
            return self.largest if len(self.bins) else None
        rank = level * (self.counts.sum() - 1)
        places = np.searchsorted(self.counts.cumsum(), [np.floor(rank), np.ceil(rank)], "right")
        low, high = np.exp((self.bins[places] + 0.5) * _WIDTH).clip(max=self.largest)
        return low + rank % 1 * (high - low)


class Tails(Aggregate):
    """Only if a gate asks."""

    gates = dict.fromkeys(_LEVELS, "")

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return any(re.search("|".join(_LEVELS), rule, re.I) for rule in options.output.fail_if)

    def offers(self) -> Mapping[str, Sequence[str]]:
        return dict.fromkeys(_LEVELS, self.schema.names)

    def measure(self, chunk: Chunk) -> Any:
        return (
            [Sketch.of(chunk.causes[name]) for name in self.schema.names]
            if chunk.attributed
            else None
        )

    def finish(self, state: list[Sketch], found: Findings) -> None:
        for name, sketch in zip(self.schema.names, state, strict=True):
            found.values |= {
                (gate, name): sketch.quantile(level) for gate, level in _LEVELS.items()
            }
