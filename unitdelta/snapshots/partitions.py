"""The snapshots in parts that each hold whole units. One machine has a single part."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from unitdelta.merging import merged
from unitdelta.snapshots.pairing import Pairing, pair_up, without_past
from unitdelta.snapshots.snapshot import Snapshot
from unitdelta.snapshots.source import Source

Found = TypeVar("Found")


@dataclass(frozen=True)
class Step:
    """Two snapshots, by their places."""

    bg: int = 0
    fg: int = 1
    times: Mapping[str, str] = field(default_factory=dict, hash=False)  # a series' two columns

    @property
    def written(self) -> bool:
        """A series' first-to-last step is neither in the tables nor gated."""
        return self.fg == self.bg + 1


@dataclass(frozen=True)
class Part:
    """Some units, with their rows in every snapshot."""

    snapshots: Sequence[Snapshot]
    _pairings: dict[Step, Pairing] = field(default_factory=dict)

    def pairing(self, step: Step) -> Pairing:
        if step not in self._pairings:
            bg, fg = self.snapshots[step.bg], self.snapshots[step.fg]
            self._pairings[step] = (pair_up if fg.apart is None else without_past)(bg, fg)
        return self._pairings[step]


@dataclass(frozen=True)
class Partitions:
    """All the parts, and a way to run work on each."""

    names: Sequence[str]
    rows: Sequence[int]
    # These two have every row or, unless `whole`, only witnesses of each column's type and values.
    sources: Sequence[Source]
    frames: Sequence[pd.DataFrame]
    parts: Sequence[Callable[[], Part]]
    run: Callable[..., Iterator[Any]] = map
    scratch: Path | None = None  # where workers leave their tables
    whole: bool = True
    ranges: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of --bins, in order

    def map(self, work: Callable[[Part], Found]) -> Iterator[Found]:
        return self.run(partial(_on_part, work), self.parts)

    def gather(self, work: Callable[[Part], Found]) -> Found:
        return reduce(merged, self.map(work))


def _on_part(work: Callable[[Part], Found], load: Callable[[], Part]) -> Found:
    return work(load())
