"""The mean output of each snapshot, and how well delta follows the observed change."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.results.aggregates.base import Aggregate, Findings
from unitdelta.results.chunk import Chunk


@dataclass(frozen=True)
class Comoments:
    """Means and centred cross-products of a few variables, by Chan's pairwise update."""

    count: int
    means: Floats
    products: Floats

    @classmethod
    def of(cls, *variables: Floats) -> "Comoments | None":
        """Over the units for which all `variables` are known."""
        values = np.array(variables)
        known = ~np.isnan(values.sum(axis=0))
        values = values if known.all() else values[:, known]
        if not values.size:
            return None
        means = values.mean(axis=1)
        values -= means[:, None]
        return cls(values.shape[1], means, values @ values.T)

    def merge(self, other: "Comoments") -> "Comoments":
        gap, count = other.means - self.means, self.count + other.count
        between = np.outer(gap, gap) * (self.count * other.count / count)
        means = self.means + gap * (other.count / count)
        return Comoments(count, means, self.products + other.products + between)


class Means(Aggregate):
    """run.json's `bridge` and `observed`."""

    def measure(self, chunk: Chunk) -> Any:
        if not chunk.attributed:
            return dict(enumerate(map(Comoments.of, chunk.outputs)))
        bg, fg = chunk.observed or (np.full(len(chunk), np.nan),) * 2
        tracking = Comoments.of(chunk.causes["delta"], fg - bg, bg)
        return {"ends": Comoments.of(*chunk.outputs, chunk.causes["delta"]), "tracking": tracking}

    def finish(self, state: Any, found: Findings) -> None:
        ends, tracking = state["ends"], state["tracking"]
        # How far the rows that were not attributed pull each snapshot's mean.
        pulls = [
            others.count * (others.means[0] - mean) / (others.count + ends.count) if others else 0.0
            for others, mean in zip(map(state.get, (0, 1)), ends.means[:2], strict=True)
        ]
        if not self.schema.paired:
            pulls[0] = found.record["reference"]["mean"] - ends.means[0]
        found.record["bridge"] = {
            "mean_bg": ends.means[0] + pulls[0],
            "left": 0.0 - pulls[0],
            "attributed": ends.means[2],
            "entered": pulls[1] + 0.0,
            "mean_fg": ends.means[1] + pulls[1],
        }
        found.record["observed"] = tracking and {
            "units": tracking.count,
            "mean": tracking.means[1],
            "mean_bg": tracking.means[2],
            "correlation": _correlation(tracking, abs(ends.means).max()),
        }


def _correlation(tracking: Comoments, level: float) -> float | None:
    (own, shared), (_, theirs) = tracking.products[:2, :2]
    varies = min(own, theirs) > tracking.count * (1e-14 * level) ** 2
    return shared / np.sqrt(own) / np.sqrt(theirs) if varies else None
