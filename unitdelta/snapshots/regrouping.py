"""Have a cluster's workers sort rows into partitions, through files in a folder that they share.

A task reads some rows, and writes one file with a shard for each partition. A partition is then
its shards in all those files. No rows pass between workers, so none are lost if a worker dies.

Very many partitions would make the shards tiny, so those are reached in several rounds. The first
cuts the rows into a few ranges of partitions, and each later one cuts every range further.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from unitdelta.execution.cluster import Cluster
from unitdelta.snapshots.pieces import Piece
from unitdelta.snapshots.shards import Shard, read_shards, stacked, write_shards
from unitdelta.storage import remove

PARTITION = "partition"  # the column with the number of each row's partition

_MOST_SHARDS = 100  # in one file

_Part = TypeVar("_Part", Piece, Shard)


@dataclass(frozen=True)
class Regrouping:
    """The sorting of one snapshot's rows by their `PARTITION` column."""

    cluster: Cluster
    folder: Path
    partition_count: int
    task_rows: int  # about how many rows a task takes

    def run(self, read: Callable[[Piece], pa.Table], pieces: Sequence[Piece]) -> list[list[Shard]]:
        """Sort the rows that `read` gives for the pieces, and give each partition's shards.

        Within a partition, the rows keep their order.
        """
        first_width, *later_widths = _range_widths(self.partition_count)
        everything = {range(self.partition_count): pieces}
        shards = self._round(partial(_read_pieces, read), everything, first_width)
        for width in later_widths:
            old_files = {shard.file_name for own in shards.values() for shard in own}
            shards = self._round(partial(read_shards, self.folder), shards, width)
            for file_name in old_files:
                remove(self.folder / file_name)
        return list(shards.values())

    def _round(
        self,
        read: Callable[[Sequence[_Part]], pa.Table],
        parts: Mapping[range, Sequence[_Part]],
        width: int,
    ) -> dict[range, list[Shard]]:
        """Cut each range of partitions into narrower ones, and give the shards of those in order.

        `parts` says where each range's rows are now. A new range has at most `width` partitions.
        """
        tasks = [
            (partitions, batch)
            for partitions, own in parts.items()
            for batch in _batches(own, self.task_rows)
        ]
        outcomes = self.cluster.map(partial(_cut_and_write, read, width, self.folder), tasks)
        shards = defaultdict(list)
        for (partitions, _), written in zip(tasks, outcomes, strict=True):
            for narrower, shard in zip(_cut(partitions, width), written, strict=True):
                shards[narrower].append(shard)
        return shards


def _range_widths(partition_count: int) -> list[int]:
    """How many partitions a range has after each round. For 900 partitions, it is 30 and then 1."""
    rounds = 1
    while _MOST_SHARDS**rounds < partition_count:
        rounds += 1
    shards_per_file = math.ceil(partition_count ** (1 / rounds))
    return [shards_per_file**rounds_left for rounds_left in reversed(range(rounds))]


def _cut(partitions: range, width: int) -> list[range]:
    return [partitions[first : first + width] for first in range(0, len(partitions), width)]


def _batches(parts: Sequence[_Part], most_rows: int) -> Iterator[list[_Part]]:
    """Gather consecutive parts into batches of at most so many rows, or else of a single part."""
    batch: list[_Part] = []
    rows = 0
    for part in parts:
        if batch and rows + part.rows > most_rows:
            yield batch
            batch = []
            rows = 0
        batch.append(part)
        rows += part.rows
    yield batch


def _read_pieces(read: Callable[[Piece], pa.Table], pieces: Sequence[Piece]) -> pa.Table:
    return stacked([read(piece) for piece in pieces])


def _cut_and_write(
    read: Callable[[Sequence[_Part]], pa.Table],
    width: int,
    folder: Path,
    task: tuple[range, Sequence[_Part]],
) -> list[Shard]:
    """On a worker: read some rows of a range of partitions, and write a shard per narrower one."""
    partitions, parts = task
    rows = read(parts)
    shard_of_row = (rows[PARTITION].to_numpy() - partitions.start) // width
    # NumPy sorts 16-bit integers by counting them, which is several times faster.
    order = np.argsort(shard_of_row.astype(np.int16), kind="stable")
    rows = rows.take(order)
    sizes = np.bincount(shard_of_row, minlength=len(_cut(partitions, width)))
    starts = np.cumsum(sizes) - sizes
    return write_shards(folder, map(rows.slice, starts, sizes))
