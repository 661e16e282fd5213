"""Keep the few largest of many values, a chunk at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from unitdelta.arrays import Floats, Ints

Entry = TypeVar("Entry")


def largest_positions(values: Floats, most: int) -> Ints:
    """Where the values are largest in size, in that order. A value of 0 is never among them."""
    sizes = abs(values)
    most = min(most, len(sizes))
    if not most:
        return np.empty(0, dtype=np.int64)
    least_size = np.partition(sizes, -most)[-most]
    candidates = np.flatnonzero((sizes >= least_size) & (sizes > 0))
    order = np.argsort(-sizes[candidates], kind="stable")
    return candidates[order[:most]]


@dataclass(frozen=True)
class Largest(Generic[Entry]):
    """The entries whose values are largest in size, in that order. Merging keeps the `most`."""

    entries: Sequence[Entry]
    values: Sequence[float]
    most: int

    def merge(self, other: "Largest[Entry]") -> "Largest[Entry]":
        """The `most` largest entries of both. In a tie, this one's come first."""
        entries = [*self.entries, *other.entries]
        values = [*self.values, *other.values]
        order = sorted(range(len(values)), key=lambda position: -abs(values[position]))
        kept = order[: self.most]
        return Largest([entries[n] for n in kept], [values[n] for n in kept], self.most)
