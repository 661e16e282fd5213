"""The snapshots in partitions that each hold whole units. One machine has a single partition."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path
from typing import Protocol, TypeAlias, TypeVar

import pandas as pd

from unitdelta.merging import merged
from unitdelta.snapshots.pairing import Pairing, pair_up, without_past
from unitdelta.snapshots.snapshot import Snapshot
from unitdelta.snapshots.source import Source

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Step:
    """A comparison of two snapshots, which are given by their positions in the run."""

    bg: int = 0
    fg: int = 1
    # In a series, the two columns that name the step in the tables, with their values.
    times: Mapping[str, str] = field(default_factory=dict, hash=False)
    # Whether the step is in the tables and gated. A series' first-to-last step is neither.
    is_reported: bool = True


@dataclass(frozen=True)
class Partition:
    """Some units, with their rows in every snapshot."""

    snapshots: Sequence[Snapshot]
    _pairings: dict[Step, Pairing] = field(default_factory=dict)

    def pairing(self, step: Step) -> Pairing:
        """Match the rows of a step's two snapshots. The result is kept for later calls."""
        if step not in self._pairings:
            bg = self.snapshots[step.bg]
            fg = self.snapshots[step.fg]
            ids_match_across_snapshots = fg.id_space is None
            if ids_match_across_snapshots:
                self._pairings[step] = pair_up(bg, fg)
            else:
                self._pairings[step] = without_past(bg, fg)
        return self._pairings[step]


# Fetches a partition, from memory or from its files, on whichever machine it is called.
Loader: TypeAlias = Callable[[], Partition]


def loader_of(partition: Partition) -> Loader:
    """Make a loader for a partition that is already in memory."""
    return lambda: partition


class Runner(Protocol):
    """Calls `work` on each loader and yields the outcomes in order, as the built-in map does."""

    def __call__(
        self, work: Callable[[Loader], Outcome], loaders: Sequence[Loader], /
    ) -> Iterator[Outcome]: ...


@dataclass(frozen=True)
class Partitions:
    """All the partitions of a run, and a way to run work on each.

    `names`, `rows`, `sources` and `frames` have one entry per snapshot.
    """

    names: Sequence[str]
    rows: Sequence[int]
    sources: Sequence[Source]
    frames: Sequence[pd.DataFrame]
    loaders: Sequence[Loader]  # one per partition
    run: Runner = map
    scratch: Path | None = None  # where a cluster's workers leave their tables
    # Whether `sources` and `frames` have every row. If not, they have only enough values to show
    # each column's type and range: see stand_ins.py.
    has_all_rows: bool = True
    # For each column that --bins has cut, the labels of its ranges in order.
    ranges: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def map(self, work: Callable[[Partition], Outcome]) -> Iterator[Outcome]:
        """Run `work` on each partition, and yield the outcomes in order."""
        return self.run(partial(_load_and_work, work), self.loaders)

    def gather(self, work: Callable[[Partition], Outcome]) -> Outcome:
        """Run `work` on each partition, and join the outcomes with `merged`."""
        return reduce(merged, self.map(work))


def _load_and_work(work: Callable[[Partition], Outcome], load: Loader) -> Outcome:
    return work(load())
