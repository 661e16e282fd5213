"""The units that moved most: by their own output, or by what they did to a total or a mean."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.merging import merged
from unitdelta.results.aggregates.base import Aggregate, Findings
from unitdelta.results.chunk import Chunk
from unitdelta.snapshots.pairing import id_text, take

_SHORTLIST, _CAUSES = 1000, 3


@dataclass(frozen=True)
class Largest:
    """The `most` entries whose `key` is largest in size."""

    entries: list[dict[str, Any]]
    key: str
    most: int

    def merge(self, other: "Largest") -> "Largest":
        ranked = sorted(self.entries + other.entries, key=lambda entry: -abs(entry[self.key]))
        return Largest(ranked[: self.most], self.key, self.most)


def largest(values: Floats, most: int) -> Ints:
    """The places of the largest in size, leaving out any 0."""
    size, most = abs(values), min(most, len(values))
    if not most:
        return np.empty(0, dtype=np.int64)
    places = np.flatnonzero((size >= np.partition(size, -most)[-most]) & (size > 0))
    return places[np.argsort(-size[places], kind="stable")[:most]]


@dataclass(frozen=True)
class Shortlist:
    """The units that may have done most to a total, or to a weighted mean.

    The effect on a mean depends on sums that are known only at the end. So this keeps many more
    units than are shown, ranks them again as the sums grow, and also keeps the heaviest.
    """

    ids: pd.DataFrame
    weights: Floats  # (snapshots, units)
    values: Floats  # the same
    leading: Floats  # the largest causes' places, or -1 if skipped; below them, their values
    sums: Floats | None  # for a mean: each snapshot's amount, then its weight, over all units
    most: int

    @classmethod
    def of(
        cls,
        ids: pd.DataFrame,
        weights: Floats,
        values: Floats,
        causes: Sequence[Floats],
        counted: Bools,
        mean: bool,
        top: int,
    ) -> "Shortlist":
        sums = np.array([(weights * values).sum(axis=1), weights.sum(axis=1)]) if mean else None
        most = top + _SHORTLIST if mean else top
        units = cls(ids, weights, values, np.empty(0), sums, most)._chosen()
        own = np.array([cause[units] for cause in causes])
        places = np.argsort(-abs(own), axis=0, kind="stable")[:_CAUSES]
        leading = np.vstack(
            [np.where(counted[units], places, -1), np.take_along_axis(own, places, 0)]
        )
        return cls(take(ids, units), weights[:, units], values[:, units], leading, sums, most)

    def merge(self, other: "Shortlist") -> "Shortlist":
        ids = merged(self.ids, other.ids)
        weights, values, leading = (
            np.hstack([getattr(own, name) for own in (self, other)])
            for name in ("weights", "values", "leading")
        )
        sums = merged(self.sums, other.sums)
        units = Shortlist(ids, weights, values, leading, sums, self.most)._chosen()
        kept = weights[:, units], values[:, units], leading[:, units]
        return Shortlist(take(ids, units), *kept, sums, self.most)

    def entries(self, top: int, causes: Sequence[str], scale: float) -> Iterator[dict[str, Any]]:
        """Each with its `change` to the figure, and the larger `steps` of that."""
        (weights, values), effects = self._terms(), self._effects() * scale
        units = largest(effects, top)
        for unit, text in zip(units, id_text(take(self.ids, units)), strict=True):
            (before, after), (places, sizes) = (
                weights[:, unit],
                self.leading[:, unit].reshape(2, -1),
            )
            steps = {"skipped": effects[unit]}
            if places[0] >= 0:
                shift = "volume+mix" if self.sums is None else "mix"
                steps = {shift: (after - before) * values[:, unit].mean()}
                for place, size in zip(places, sizes, strict=True):
                    steps[causes[int(place)]] = (before + after) / 2 * size * scale
            yield {
                "id": text,
                "weights": list(self.weights[:, unit]),
                "values": list(self.values[:, unit]),
                "change": effects[unit],
                "steps": steps,
            }

    def _terms(self) -> tuple[Floats, Floats]:
        """A mean takes shares of the weight, and only a value's distance from it can move it."""
        if self.sums is None:
            return self.weights, self.values
        amounts, sizes = self.sums[0], np.where(self.sums[1], self.sums[1], np.inf)
        return self.weights / sizes[:, None], self.values - (amounts / sizes).mean()

    def _effects(self) -> Floats:
        weights, values = self._terms()
        return weights[1] * values[1] - weights[0] * values[0]

    def _chosen(self) -> Ints:
        units = largest(self._effects(), self.most)
        if self.sums is None:
            return np.sort(units)
        return np.union1d(units, largest(self.weights.max(axis=0), self.most))


class Movers(Aggregate):
    """Each with its leading cause, and the mechanism's leading part."""

    def measure(self, chunk: Chunk) -> Any:
        if not chunk.attributed:
            return None
        causes, top = chunk.causes, self.options.output.top
        units, entries = largest(causes["delta"], top), []
        for unit, text in zip(units, id_text(take(chunk.rows.ids, units)), strict=True):
            cause = max((c.name for c in self.schema.players), key=lambda n: abs(causes[n][unit]))
            start, end = (output[unit] for output in chunk.outputs)
            entry = {"id": text, "start": start, "end": end, "delta": causes["delta"][unit]}
            if parts := [own.name for own in self.schema.parts]:
                part = max(parts, key=lambda name: abs(causes[name][unit]))
                entry["part"] = {"cause": part, "contribution": causes[part][unit]}
            entries.append(entry | {"cause": cause, "contribution": causes[cause][unit]})
        return Largest(entries, "delta", top)

    def finish(self, state: Largest, found: Findings) -> None:
        found.record["movers"] = state.entries
