"""The units whose output moved most."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.results.aggregates.base import Aggregate, Findings
from unitdelta.results.chunk import Chunk
from unitdelta.snapshots.pairing import id_text, take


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
    places = np.flatnonzero((size >= np.partition(size, -most)[-most]) & (size > 0))
    return places[np.argsort(-size[places], kind="stable")[:most]]


class Movers(Aggregate):
    """Each with its leading cause."""

    def measure(self, chunk: Chunk) -> Any:
        if not chunk.attributed:
            return None
        causes, top = chunk.causes, self.options.output.top
        units, entries = largest(causes["delta"], top), []
        for unit, text in zip(units, id_text(take(chunk.rows.ids, units)), strict=True):
            cause = max((c.name for c in self.schema.players), key=lambda n: abs(causes[n][unit]))
            start, end = (output[unit] for output in chunk.outputs)
            entry = {"id": text, "start": start, "end": end, "delta": causes["delta"][unit]}
            entries.append(entry | {"cause": cause, "contribution": causes[cause][unit]})
        return Largest(entries, "delta", top)

    def finish(self, state: Largest, found: Findings) -> None:
        found.record["movers"] = state.entries
