"""Parquet files, and folders of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.snapshots.source import Source, clean_header

_PIECE_ROWS = 100_000
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_NOTES = (".md", ".txt", ".json", ".crc")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Piece:
    """Some row groups of one file."""

    path: Path
    metadata: pq.FileMetaData
    groups: tuple[int, ...]
    first: int  # the number of rows in the file before them
    rows: int
    partition: dict[str, str | None]  # from the folder names, as text, so that zip=007 stays 007
    counters: dict[str, tuple[int, int]]  # start and step of an index kept only in the metadata

    def read(self, field: pa.Field) -> pa.ChunkedArray:
        try:
            with pq.ParquetFile(self.path, metadata=self.metadata) as file:
                table = file.read_row_groups(self.groups, [field.name], use_threads=False)
            stored = field.name in table.column_names
            return (
                table[field.name].cast(field.type)
                if stored
                else pa.chunked_array([self._implied(field)])
            )
        except (OSError, pa.ArrowException) as error:
            raise _unreadable(self.path, error) from error

    def _implied(self, field: pa.Field) -> pa.Array:
        if field.name in self.counters:
            start, step = self.counters[field.name]
            return pa.array(start + step * np.arange(self.first, self.first + self.rows))
        return pa.repeat(pa.scalar(self.partition.get(field.name)).cast(field.type), self.rows)


@dataclass(frozen=True)
class Dataset:
    """Reads a source's columns. A column that some files lack is missing in their rows."""

    schema: pa.Schema
    pieces: tuple[Piece, ...]

    def __call__(self, position: int) -> pa.ChunkedArray:
        field = self.schema.field(position)
        chunks = [chunk for piece in self.pieces for chunk in piece.read(field).chunks]
        return pa.chunked_array(chunks, field.type)


def is_parquet(path: Path) -> bool:
    if path.is_dir() or path.suffix.lower() in (".parquet", ".pq"):
        return True
    if not path.is_file():  # a pipe cannot be read twice
        return False
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def open_parquet(path: Path, name: str) -> Source:
    files = _data_files(path) if path.is_dir() else [path]
    if not files:
        raise UnitdeltaError(f"{name} is a folder with no Parquet files in it.", "Name a file.")
    schemas, pieces = zip(*(_survey(file, path) for file in files), strict=True)
    try:
        schema = pa.unify_schemas(list(schemas), promote_options="permissive")
    except pa.ArrowException as error:
        raise _unreadable(path, error) from error
    dataset = Dataset(schema, tuple(piece for file in pieces for piece in file))
    return Source(
        name=name,
        label=path.stem,
        header=clean_header(name, schema.names),
        rows=sum(piece.rows for piece in dataset.pieces),
        read=dataset,
        types=tuple(schema.types),
        path=str(path),
        size=sum(file.stat().st_size for file in files),
        untyped=frozenset(key for piece in dataset.pieces for key in piece.partition),
    )


def _data_files(root: Path) -> list[Path]:
    """Writers mark their bookkeeping, such as _SUCCESS, with a leading dot or underscore.

    Any other file counts as a part, since one that was passed over would lose its units.
    """

    def listed(folder: Path) -> Iterator[Path]:
        for path in folder.iterdir():
            if path.name in _TABLE_LOGS:
                raise UnitdeltaError(
                    f"{folder} is a {_TABLE_LOGS[path.name]} table, whose files hold old rows too.",
                    "Export the version that you want as plain Parquet.",
                )
            if path.name[0] in "._" and "=" not in path.name:
                continue
            if path.is_dir():
                yield from listed(path)
            elif path.suffix not in _NOTES:
                yield path

    return sorted(listed(root), key=lambda file: (file.parent, len(file.name), file.name))


def _survey(file: Path, root: Path) -> tuple[pa.Schema, list[Piece]]:
    try:
        metadata = pq.read_metadata(file)
        stored = metadata.schema.to_arrow_schema()
    except (OSError, pa.ArrowException) as error:
        raise _unreadable(file, error) from error
    clean_header(str(file), stored.names)
    pairs = [part.split("=", 1) for part in file.relative_to(root).parts[:-1] if "=" in part]
    partition = {
        unquote(key): None if value == _HIVE_NULL else unquote(value)
        for key, value in pairs
        if unquote(key) not in stored.names
    }
    indexes = (stored.pandas_metadata or {}).get("index_columns", [])
    counters = {
        index["name"]: (index["start"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index["name"] and index["name"] not in stored.names
    }
    # pandas stores its index last, where it would pass for the target.
    fields = sorted(stored, key=lambda field: field.name not in indexes)
    schema = pa.schema(
        [(name, pa.int64()) for name in counters]
        + [(name, pa.string()) for name in partition]
        + [(field.name, plain_type(field.type)) for field in fields]
    )
    pieces, first, rows, groups = [], 0, 0, []
    for group in range(metadata.num_row_groups):
        groups.append(group)
        rows += metadata.row_group(group).num_rows
        if rows >= _PIECE_ROWS or (rows and group + 1 == metadata.num_row_groups):
            where = (file.absolute(), metadata, tuple(groups))
            pieces.append(Piece(*where, first, rows, partition, counters))
            first, rows, groups = first + rows, 0, []
    return schema, pieces


def plain_type(kind: pa.DataType) -> pa.DataType:
    """A dictionary is only how a column is stored."""
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _unreadable(path: Path, error: Exception) -> UnitdeltaError:
    return UnitdeltaError(
        f"{path} cannot be read as Parquet ({describe(error)}).",
        "Check that it is whole, and belongs there.",
    )
