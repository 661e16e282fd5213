"""Everything that a summary needs, in a form that merges across chunks and machines."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.results.sums import Sums


@dataclass
class Comoments:
    """Means and centred cross-products of a few variables, by Chan's pairwise update."""

    count: int = 0
    means: Any = 0.0
    products: Any = 0.0

    @classmethod
    def of(cls, *variables: Floats) -> "Comoments":
        """Over the units for which all `variables` are known."""
        values = np.array(variables)
        known = ~np.isnan(values.sum(axis=0))
        values = values if known.all() else values[:, known]
        if not values.size:
            return cls()
        means = values.mean(axis=1)
        values -= means[:, None]
        return cls(values.shape[1], means, values @ values.T)

    def merge(self, other: "Comoments") -> None:
        if other.count:
            gap, count = other.means - self.means, self.count + other.count
            between = np.outer(gap, gap) * (self.count * other.count / count)
            self.products = self.products + other.products + between
            self.means, self.count = self.means + gap * (other.count / count), count


@dataclass
class Tally:
    top: int
    overall: Sums = field(default_factory=Sums)
    segments: Sums = field(default_factory=Sums)
    counts: Counter[str] = field(
        default_factory=Counter
    )  # attributed, entered, left, skipped, sampled
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    ends: Comoments = field(default_factory=Comoments)  # the attributed units' two outputs
    others: tuple[Comoments, Comoments] = field(default_factory=lambda: (Comoments(), Comoments()))
    tracking: Comoments = field(default_factory=Comoments)  # delta and the observed change
    error_total: float = 0.0  # of the standard errors
    movers: list[dict[str, Any]] = field(default_factory=list)

    def merge(self, other: "Tally") -> None:
        self.overall.merge(other.overall)
        self.segments.merge(other.segments)
        self.counts += other.counts
        self.skipped += other.skipped
        moments = (self.ends, self.tracking, *self.others)
        for own, theirs in zip(moments, (other.ends, other.tracking, *other.others), strict=True):
            own.merge(theirs)
        self.error_total += other.error_total
        self.movers = sorted(self.movers + other.movers, key=lambda m: -abs(m["delta"]))[: self.top]

    def bridge(self, mean_delta: float, mean_bg: float | None) -> dict[str, float]:
        """From one snapshot's mean output to the other's, over every row that its model can score.

        `mean_bg` is given when the attributed units have no background rows of their own.
        """
        # How far the rows that were not attributed pull each snapshot's mean.
        pulls = [
            others.count * float(np.sum(others.means) - mean) / (others.count + self.ends.count)
            for others, mean in zip(self.others, self.ends.means, strict=True)
        ]
        start, end = self.ends.means
        pulls[0] = pulls[0] if mean_bg is None else mean_bg - start
        return {
            "mean_bg": start + pulls[0],
            "left": 0.0 - pulls[0],
            "attributed": mean_delta,
            "entered": pulls[1] + 0.0,
            "mean_fg": end + pulls[1],
        }

    def observed(self) -> dict[str, Any] | None:
        """The observed change's mean, and how well delta follows it from unit to unit."""
        if not self.tracking.count:
            return None
        (own, shared), (_, theirs) = self.tracking.products
        rounding = self.tracking.count * (1e-12 * abs(self.ends.means).max()) ** 2
        correlation = shared / np.sqrt(own * theirs) if min(own, theirs) > rounding else None
        return {
            "units": self.tracking.count,
            "mean": self.tracking.means[1],
            "correlation": correlation,
        }
