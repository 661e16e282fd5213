"""A Parquet snapshot that is too large for one process, read piece by piece by the same rules.

Types are settled on witnesses: the few values that stand for a column. Those are its extremes
and whether it has gaps or, for labels, its distinct values.
"""

import os
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.columns import convert, parse
from unitdelta.snapshots.ids import hash_ids, id_values, parse_id
from unitdelta.snapshots.labels import is_text
from unitdelta.snapshots.parquet import Dataset, Piece
from unitdelta.snapshots.segments import segment_values
from unitdelta.snapshots.snapshot import Snapshot
from unitdelta.snapshots.source import Source

MOST_LABELS = 20_000  # in a witness; a column with more counts as free text
Witnesses = dict[str, pa.ChunkedArray]


def pieces_of(source: Source) -> Sequence[Piece]:
    assert isinstance(source.read, Dataset)
    return source.read.pieces


def narrowed(source: Source, pieces: Sequence[Piece]) -> Source:
    assert isinstance(source.read, Dataset)
    return replace(source, read=Dataset(source.read.schema, tuple(pieces)))


def witnesses(
    source: Source, names: Iterable[str], ids: Iterable[str], labels: Collection[str]
) -> Witnesses:
    """`labels` are the columns whose every distinct value matters, even if they are numbers."""
    found = {}
    for name in ids:  # checked here, where an error is not yet wrapped in a failed shuffle
        column = source.column(name)
        parse_id(name, column, source)
        found[name] = column.take(
            [pc.index(column, pc.max(column)).as_py()] if pa.types.is_integer(column.type) else [0]
        )
    for name in names:
        column = source.column(name)
        if name in labels or not (
            pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type)
        ):
            values = pc.unique(column)[:MOST_LABELS]
        else:
            gaps = pc.any(pc.is_null(column, nan_is_null=True)).as_py()
            values = pa.array([pc.min(column), pc.max(column), *[None] * gaps], column.type)
        found[name] = pa.chunked_array([values])
    return found


def merge_witnesses(so_far: Witnesses, more: Witnesses) -> Witnesses:
    return {
        name: pa.chunked_array(
            [
                pc.unique(pa.chunked_array(so_far.get(name, values).chunks + values.chunks))[
                    : 2 * MOST_LABELS
                ]
            ]
        )
        for name, values in more.items()
    }


def witness_source(source: Source, found: Witnesses) -> Source:
    """A small stand-in for `source`, whose columns settle to the same dtypes."""
    rows = np.arange(max(map(len, found.values())))
    columns = {
        source.positions[name]: values.take(rows % len(values)) for name, values in found.items()
    }
    return replace(source, read=columns.__getitem__, rows=min(source.rows, 2 * MOST_LABELS - 3))


@dataclass(frozen=True)
class Packing:
    """How one snapshot's typed columns travel through a shuffle, and come back as a Snapshot."""

    name: str
    text_ids: Mapping[str, bool]
    dtypes: Mapping[str, Any]
    segments: Mapping[str, pa.DataType]
    folder: Path

    def load(self, source: Source) -> pd.DataFrame:
        ids = pd.DataFrame({name: self._id(name, source) for name in self.text_ids})
        columns = {"key": hash_ids(ids), **{f"id {name}": values for name, values in ids.items()}}
        for name, dtype in self.dtypes.items():
            labels = isinstance(dtype, pd.CategoricalDtype)
            values = convert(name, parse(name, source.column(name), source, labels), source, dtype)
            columns[f"value {name}"] = values.codes if labels else values
        for name, kind in self.segments.items():
            columns[f"segment {name}"] = segment_values(source.column(name), kind)
        return pd.DataFrame(columns, copy=False)

    def meta(self, source: Source) -> pd.DataFrame:
        return self.load(narrowed(source, []))

    def save(self, rows: pd.DataFrame, partition_info: Mapping[str, Any]) -> pd.Series:
        table = pa.Table.from_pandas(rows.drop(columns="key"), preserve_index=False)
        draft = self.folder / uuid.uuid4().hex
        pq.write_table(
            table, draft, compression="none", use_dictionary=False, write_statistics=False
        )
        os.replace(draft, self._path(partition_info["number"]))
        return pd.Series([len(rows)])

    def snapshot(self, part: int) -> Snapshot:
        with pq.ParquetFile(self._path(part)) as file:
            rows = pd.RangeIndex(file.metadata.num_rows)

            def stored(kind: str, name: str) -> pa.ChunkedArray:
                return file.read([f"{kind} {name}"], use_threads=False)[0]

            ids = {
                name: id_values(stored("id", name), text) for name, text in self.text_ids.items()
            }
            frame = {name: stored("value", name).to_numpy() for name in self.dtypes}
            segments = {
                n: segment_values(stored("segment", n), kind) for n, kind in self.segments.items()
            }
        for name, dtype in self.dtypes.items():
            if isinstance(dtype, pd.CategoricalDtype):
                frame[name] = pd.Categorical.from_codes(frame[name], dtype=dtype)
        return Snapshot(
            self.name, *(pd.DataFrame(c, rows, copy=False) for c in (ids, frame, segments))
        )

    def _id(self, name: str, source: Source) -> pd.Series:
        column = parse_id(name, source.column(name), source)
        if is_text(column) and not self.text_ids[name]:
            raise UnitdeltaError(
                f"{source.name}, column {name} mixes whole and fractional ids.",
                "Store them as text.",
            )
        return id_values(column, self.text_ids[name])

    def _path(self, part: int) -> Path:
        return self.folder / f"{part}.parquet"
