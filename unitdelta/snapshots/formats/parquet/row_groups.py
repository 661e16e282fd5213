"""Cut a Parquet file into stretches of rows that can each be read on their own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from unitdelta.snapshots.formats.frames import reading_as, special_dtype, to_arrow
from unitdelta.snapshots.formats.parquet.shared_schema import only_pandas_spells, range_indexes
from unitdelta.snapshots.source import SpecialDtype, unreadable

_PIECE_ROWS = 100_000
_BATCH_ROWS = 2**20


@dataclass(frozen=True)
class RowGroups:
    """Consecutive row groups of one file."""

    fragment: ds.ParquetFileFragment  # the file, narrowed to these groups
    schema: pa.Schema  # of the whole table
    rows: int
    range_indexes: dict[str, range]  # these rows' values of an index that is only in the metadata
    faults: Mapping[str, str]  # the columns that cannot be read, and why

    def read(self, position: int) -> pa.ChunkedArray:
        """Read the column at this position in `schema`."""
        name = self.schema.field(position).name
        if name in self.faults:
            raise unreadable(self.fragment.path, name, self.faults[name])
        if name in self.range_indexes:
            index = self.range_indexes[name]
            return pa.chunked_array([np.arange(index.start, index.stop, index.step)])
        with reading_as(self.fragment.path, "Parquet"):
            if only_pandas_spells(self.fragment.physical_schema, name):
                return to_arrow(self._read_as_pandas(name))
            table = self.fragment.to_table(
                self.schema, [name], use_threads=False, batch_size=_BATCH_ROWS
            )
            return table.column(0)

    def pandas_dtype(self, position: int) -> SpecialDtype | None:
        """The dtype that pandas would give a column, if that is of Categoricals or Periods."""
        name = self.schema.names[position]
        stored = self.fragment.physical_schema
        is_dictionary = name in stored.names and pa.types.is_dictionary(stored.field(name).type)
        if is_dictionary or only_pandas_spells(stored, name):
            return special_dtype(self._read_as_pandas(name))
        return None

    def _read_as_pandas(self, name: str) -> pd.Series:
        table = self.fragment.to_table(columns=[name])
        return table.column(0).to_pandas()


def cut_into_pieces(
    fragment: ds.ParquetFileFragment, schema: pa.Schema, faults: Mapping[str, str]
) -> Iterator[RowGroups]:
    """Gather a file's row groups into pieces of at least `_PIECE_ROWS` rows, but for the last."""
    file_indexes = range_indexes(fragment)
    group_ids = []
    start = end = 0  # of the piece that is being gathered, in the file's rows
    for group in fragment.row_groups:
        group_ids.append(group.id)
        end += group.num_rows
        rows = end - start
        is_last_group = group.id + 1 == fragment.num_row_groups
        if rows >= _PIECE_ROWS or (is_last_group and rows > 0):
            groups = fragment.subset(row_group_ids=group_ids)
            indexes = {name: values[start:end] for name, values in file_indexes.items()}
            yield RowGroups(groups, schema, rows, indexes, faults)
            group_ids = []
            start = end
