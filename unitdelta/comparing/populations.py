"""The rows of two snapshots in blocks, and the ways to work on all the blocks.

On one machine, each stage's blocks are made once and kept. On a cluster nothing is kept: a worker
loads its partition for each pass, and takes it through all the stages so far.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar

from unitdelta.arrays import BG, FG
from unitdelta.execution.local import cores, map_chunks, on_threads
from unitdelta.merging import merged
from unitdelta.snapshots.partitions import Loader, Partition, Partitions, loader_of

FEW_ROWS = 20_000  # less work than this is done sooner than threads are started
_BLOCKS_PER_CORE = 4  # whose outcomes are held at once, before they are merged
_ITEMS_IN_FLIGHT = 64  # on a cluster


class Sided(Protocol):
    """Anything that is about some rows of one snapshot."""

    @property
    def side(self) -> int:
        """BG or FG."""

    def __len__(self) -> int: ...


Block = TypeVar("Block", bound=Sided)
NewBlock = TypeVar("NewBlock", bound=Sided)
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Populations(ABC, Generic[Block]):
    """The background's and the foreground's rows. Each has at least one block, if an empty one."""

    @abstractmethod
    def gather(self, work: Callable[[Block], Outcome | None]) -> list[Outcome]:
        """Run `work` on each block, and join the outcomes with `merged`: one for each snapshot.

        `work` may give None for a block that has nothing to add, though not for all of them.
        """

    @abstractmethod
    def changed(
        self, change: Callable[[Block], NewBlock], *, threads: bool = True
    ) -> "Populations[NewBlock]":
        """The populations with `change` made to each block. A user's code gets no `threads`."""

    @abstractmethod
    def spread(
        self, work: Callable[[Item], Outcome], items: Iterable[Item], count: int, *, threads: bool
    ) -> Iterator[Outcome]:
        """Run other work where these rows' work runs, on each of `count` items, in order."""

    @abstractmethod
    def as_partitions(
        self, like: Partitions, partition_of: Callable[[Sequence[Block]], Partition]
    ) -> Partitions:
        """The blocks as partitions, which the fitters take. `like` has the columns' types."""


@dataclass(frozen=True)
class InMemory(Populations[Block]):
    """Blocks on this machine, which are worked on by all its cores."""

    blocks: Sequence[Block]

    def gather(self, work: Callable[[Block], Outcome | None]) -> list[Outcome]:
        return _merged_by_side(self.blocks, self._each(work, threads=True))

    def changed(
        self, change: Callable[[Block], NewBlock], *, threads: bool = True
    ) -> "InMemory[NewBlock]":
        return InMemory(list(self._each(change, threads=threads)))

    def _each(self, work: Callable[[Block], Outcome], *, threads: bool) -> Iterator[Outcome]:
        """The outcome for each block, in order."""
        if not threads or sum(map(len, self.blocks)) < FEW_ROWS:
            yield from map(work, self.blocks)
            return
        wave = cores() * _BLOCKS_PER_CORE
        for first in range(0, len(self.blocks), wave):
            yield from on_threads(work, self.blocks[first : first + wave])

    def spread(
        self, work: Callable[[Item], Outcome], items: Iterable[Item], count: int, *, threads: bool
    ) -> Iterator[Outcome]:
        return map_chunks(work, items, count, threads=threads)

    def as_partitions(
        self, like: Partitions, partition_of: Callable[[Sequence[Block]], Partition]
    ) -> Partitions:
        return replace(like, loaders=[loader_of(partition_of(self.blocks))], run=map)


@dataclass(frozen=True)
class OnCluster(Populations[Block]):
    """Blocks that a cluster's workers make from their partitions."""

    data: Partitions
    blocks_of: Callable[[Partition], Sequence[Block]]

    def gather(self, work: Callable[[Block], Outcome | None]) -> list[Outcome]:
        return self.data.gather(partial(_gather_in_partition, self.blocks_of, work))

    def changed(
        self, change: Callable[[Block], NewBlock], *, threads: bool = True
    ) -> "OnCluster[NewBlock]":
        return OnCluster(self.data, partial(_changed_blocks, self.blocks_of, change))

    def spread(
        self, work: Callable[[Item], Outcome], items: Iterable[Item], count: int, *, threads: bool
    ) -> Iterator[Outcome]:
        # A cluster runs any work on any items, though partitions are all that it usually gets.
        run: Any = self.data.run
        remaining = iter(items)
        while wave := list(islice(remaining, _ITEMS_IN_FLIGHT)):
            yield from run(work, wave)

    def as_partitions(
        self, like: Partitions, partition_of: Callable[[Sequence[Block]], Partition]
    ) -> Partitions:
        load_as_partition = partial(_load_as_partition, self.blocks_of, partition_of)
        loaders = [partial(load_as_partition, load) for load in self.data.loaders]
        return replace(like, loaders=loaders, run=self.data.run)


def populations_in(
    data: Partitions, blocks_of: Callable[[Partition], Sequence[Block]]
) -> Populations[Block]:
    """The blocks that `blocks_of` makes of each partition, wherever the partitions are."""
    is_on_cluster = data.scratch is not None
    if is_on_cluster:
        return OnCluster(data, blocks_of)
    (blocks,) = data.map(blocks_of)
    return InMemory(blocks)


def _merged_by_side(blocks: Sequence[Sided], outcomes: Iterable[Outcome | None]) -> list[Outcome]:
    joined: dict[int, Outcome] = {}
    for block, outcome in zip(blocks, outcomes, strict=True):
        joined[block.side] = merged(joined.get(block.side), outcome)
    return [joined[BG], joined[FG]]


def _gather_in_partition(
    blocks_of: Callable[[Partition], Sequence[Block]],
    work: Callable[[Block], Outcome | None],
    partition: Partition,
) -> list[Outcome]:
    blocks = blocks_of(partition)
    return _merged_by_side(blocks, map(work, blocks))


def _changed_blocks(
    blocks_of: Callable[[Partition], Sequence[Block]],
    change: Callable[[Block], NewBlock],
    partition: Partition,
) -> list[NewBlock]:
    return [change(block) for block in blocks_of(partition)]


def _load_as_partition(
    blocks_of: Callable[[Partition], Sequence[Block]],
    partition_of: Callable[[Sequence[Block]], Partition],
    load: Loader,
) -> Partition:
    return partition_of(blocks_of(load()))
