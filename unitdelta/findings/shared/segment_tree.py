"""Segments as a hierarchy: those of the first --by column, each split by the next, and so on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from unitdelta.arrays import Floats
from unitdelta.snapshots.segment_order import SegmentKey


@dataclass(frozen=True)
class Branch:
    """A segment of the first few --by columns, with the finer segments that it is the sum of."""

    key: SegmentKey
    sums: Floats  # (steps,): its bridge, from `bg` to `fg`
    parts: Sequence["Branch"]  # none if `key` has a value for every --by column

    @property
    def change(self) -> float:
        start, *_, end = self.sums
        return float(end - start)

    def from_the_top(self) -> Iterator["Branch"]:
        """The branch itself, and then each of its parts with all of theirs."""
        yield self
        for part in self.parts:
            yield from part.from_the_top()


def branches(keys: Sequence[SegmentKey], sums: Floats, depth: int = 1) -> list[Branch]:
    """Group the finest segments by their first `depth` values.

    `keys` are sorted, so that each group is one stretch. `sums` is (segments, steps).
    """
    if depth > len(keys[0]):
        return []
    grouped = []
    start = 0
    for shared_values, members in groupby(keys, lambda key: key[:depth]):
        end = start + len(list(members))
        parts = branches(keys[start:end], sums[start:end], depth + 1)
        grouped.append(Branch(shared_values, sums[start:end].sum(axis=0), parts))
        start = end
    return grouped
