"""Store a snapshot in scratch files, and load each partition back with the same types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from unitdelta.snapshots.ids import hash_ids
from unitdelta.snapshots.partitions import Loader, Partition
from unitdelta.snapshots.regrouping import PARTITION
from unitdelta.snapshots.shards import Shard, read_shards
from unitdelta.snapshots.snapshot import ColumnDtype, ColumnValues, Snapshot
from unitdelta.snapshots.value_keys import hash_values
from unitdelta.storage import make_folder


@dataclass(frozen=True)
class PartitionFiles:
    """One snapshot's folder of partitions, and what it takes to make a Snapshot of each again.

    A shard holds a snapshot's three frames side by side. A column may be in more than one of them,
    so its name there starts with its frame's.
    """

    name: str
    dtypes: Mapping[str, Mapping[str, ColumnDtype]]  # by frame, and then by column
    id_space: int | None
    anonymous: bool
    folder: Path

    @classmethod
    def create(cls, example: Snapshot, folder: Path) -> "PartitionFiles":
        """Make the folder, for rows whose columns are typed like the example's."""
        make_folder(folder)
        dtypes = {role: dict(frame.dtypes) for role, frame in _frames_of(example).items()}
        return cls(example.name, dtypes, example.id_space, example.anonymous, folder)

    def load(self, shards: Sequence[Shard]) -> Snapshot:
        """Read this snapshot's rows in the partition that these shards make up."""
        table = read_shards(self.folder, shards)
        return Snapshot(
            name=self.name,
            ids=self._frame_in(table, "ids"),
            frame=self._frame_in(table, "frame"),
            segments=self._frame_in(table, "segments"),
            id_space=self.id_space,
            anonymous=self.anonymous,
        )

    def _frame_in(self, table: pa.Table, role: str) -> pd.DataFrame:
        """Unpack one of a snapshot's three frames. `role` is "ids", "frame" or "segments"."""
        columns = {
            name: _unpacked(table[f"{role} {name}"], dtype)
            for name, dtype in self.dtypes[role].items()
        }
        return pd.DataFrame(columns, pd.RangeIndex(table.num_rows), copy=False)


def packed(snapshot: Snapshot, partition_count: int) -> pa.Table:
    """Lay a snapshot's ids, values and segments side by side in one table, to be shuffled.

    The first column, `PARTITION`, has the number of each row's partition. The others are named
    after their frame, as in "ids shop", and labels are replaced by their codes.
    """
    # Rows without ids go by their values. Equal rows thus meet in one partition, where they can be
    # numbered to tell them apart.
    keys = hash_values(snapshot.frame) if snapshot.anonymous else hash_ids(snapshot.ids)
    partitions = keys % partition_count
    columns = {PARTITION: pa.array(partitions.astype(np.int32))}
    for role, frame in _frames_of(snapshot).items():
        for name, values in frame.items():
            columns[f"{role} {name}"] = _packed_column(values)
    return pa.table(columns)


def _packed_column(values: pd.Series) -> pa.Array | pa.ChunkedArray:
    if values.dtype == "category":
        return pa.array(pd.Categorical(values).codes)
    # A NaN stays a NaN. Made a null, it would cost a search here and a copy at every load.
    return pa.array(values, from_pandas=values.dtype != np.float64)


def _frames_of(snapshot: Snapshot) -> dict[str, pd.DataFrame]:
    return {"ids": snapshot.ids, "frame": snapshot.frame, "segments": snapshot.segments}


def _unpacked(column: pa.ChunkedArray, dtype: ColumnDtype) -> ColumnValues:
    """Give a stored column the type that it had before it was packed."""
    if isinstance(dtype, np.dtype):
        return column.to_numpy()
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical.from_codes(column.to_numpy(), dtype=dtype)
    return dtype.__from_arrow__(column)


def loaders_from(
    folders: Sequence[PartitionFiles], shards: Sequence[Sequence[Sequence[Shard]]]
) -> list[Loader]:
    """Make a loader for each partition. `shards` goes by snapshot, and then by partition."""
    by_partition = zip(*shards, strict=True)
    return [partial(_load_partition, folders, by_snapshot) for by_snapshot in by_partition]


def _load_partition(
    folders: Sequence[PartitionFiles], shards: Sequence[Sequence[Shard]]
) -> Partition:
    return Partition([files.load(own) for files, own in zip(folders, shards, strict=True)])
