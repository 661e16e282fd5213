"""Store a snapshot as one Parquet file per partition, and load it back with the same types."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from unitdelta.snapshots.ids import hash_ids
from unitdelta.snapshots.partitions import Loader, Partition
from unitdelta.snapshots.snapshot import ColumnDtype, ColumnValues, Snapshot
from unitdelta.snapshots.value_keys import hash_values
from unitdelta.storage import make_folder, move

KEY = "key"  # the packed column that decides a row's partition


@dataclass(frozen=True)
class PartitionFiles:
    """One snapshot's folder of partitions, and what it takes to make a Snapshot of each again.

    A file holds a snapshot's three frames side by side. A column may be in more than one of them,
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

    def save(self, rows: pd.DataFrame, partition_info: Mapping[str, object]) -> pd.Series:
        """Write one partition's rows, as `packed` lays them out, and give their count.

        Dask passes `partition_info` by that name, with the partition's "number" in it.
        """
        table = pa.Table.from_pandas(rows.drop(columns=KEY), preserve_index=False)
        # The file is written under a random name and then renamed. If Dask runs this task twice,
        # one whole file thus replaces the other.
        temporary_path = self.folder / uuid.uuid4().hex
        with temporary_path.open("wb") as file:
            pq.write_table(table, file, compression="none", use_dictionary=False)
        move(temporary_path, self.folder / f"{partition_info['number']}.parquet")
        return pd.Series([len(rows)])

    def load(self, number: int) -> Snapshot:
        """Read this snapshot's rows in one partition."""
        path = self.folder / f"{number}.parquet"
        with path.open("rb") as stream, pq.ParquetFile(stream) as file:
            return Snapshot(
                name=self.name,
                ids=self._read_frame(file, "ids"),
                frame=self._read_frame(file, "frame"),
                segments=self._read_frame(file, "segments"),
                id_space=self.id_space,
                anonymous=self.anonymous,
            )

    def _read_frame(self, file: pq.ParquetFile, role: str) -> pd.DataFrame:
        """Read one of a snapshot's three frames. `role` is "ids", "frame" or "segments"."""
        columns = {}
        for name, dtype in self.dtypes[role].items():
            table = file.read([f"{role} {name}"], use_threads=False)
            columns[name] = _unpacked(table[0], dtype)
        return pd.DataFrame(columns, pd.RangeIndex(file.metadata.num_rows), copy=False)


def packed(snapshot: Snapshot) -> pd.DataFrame:
    """Lay a snapshot's ids, values and segments side by side in one frame, to be shuffled.

    The first column, `KEY`, is a hash that decides each row's partition. The others are named after
    their frame, as in "ids shop", and labels are replaced by their codes.
    """
    # Rows without ids go by their values. Equal rows thus meet in one partition, where they can be
    # numbered to tell them apart.
    if snapshot.anonymous:
        columns = {KEY: hash_values(snapshot.frame)}
    else:
        columns = {KEY: hash_ids(snapshot.ids)}
    for role, frame in _frames_of(snapshot).items():
        for name, values in frame.items():
            has_labels = values.dtype == "category"
            columns[f"{role} {name}"] = pd.Categorical(values).codes if has_labels else values
    return pd.DataFrame(columns, copy=False)


def _frames_of(snapshot: Snapshot) -> dict[str, pd.DataFrame]:
    return {"ids": snapshot.ids, "frame": snapshot.frame, "segments": snapshot.segments}


def _unpacked(column: pa.ChunkedArray, dtype: ColumnDtype) -> ColumnValues:
    """Give a column of a file the type that it had before it was packed."""
    if isinstance(dtype, np.dtype):
        return column.to_numpy()
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical.from_codes(column.to_numpy(), dtype=dtype)
    return dtype.__from_arrow__(column)


def loaders_from(folders: Sequence[PartitionFiles], count: int) -> list[Loader]:
    """Make a loader for each of `count` partitions, from the files of every snapshot."""
    return [partial(_load_partition, folders, number) for number in range(count)]


def _load_partition(folders: Sequence[PartitionFiles], number: int) -> Partition:
    return Partition([files.load(number) for files in folders])
