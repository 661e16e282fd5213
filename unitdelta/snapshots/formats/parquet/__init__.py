"""Parquet files, and folders of them. Only their metadata is read until a column is wanted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas.core.arrays.arrow.extension_types  # noqa: F401  (or Periods would read as ordinals)
import pyarrow as pa
import pyarrow.dataset as ds

from unitdelta.execution.local import on_threads
from unitdelta.options import FileOptions
from unitdelta.snapshots.formats.frames import reading_as
from unitdelta.snapshots.formats.parquet.data_files import data_files, fragments_of, hive_keys
from unitdelta.snapshots.formats.parquet.row_groups import RowGroups, cut_into_pieces
from unitdelta.snapshots.formats.parquet.shared_schema import shared_schema
from unitdelta.snapshots.formats.polars_frames import open_with_polars
from unitdelta.snapshots.source import Piece, Source, SpecialDtype, clean_header


def open_file(path: Path, name: str, options: FileOptions) -> Source:
    """Open a Parquet file, or all those in a folder as one table."""
    files = data_files(path, name)
    with reading_as(path, "Parquet"):
        keys = hive_keys(path, files)
        fragments = fragments_of(path, files, keys)
        type_error = None if path.is_dir() else _unsupported_type(fragments[0])
        if type_error:  # polars may know the type, as it does Int128
            data = path.read_bytes()
            source = open_with_polars(data, "read_parquet", name, path.stem, type_error)
            return replace(source, format="parquet")
        stored_schema, faults = shared_schema(fragments)

    # Folders such as year=2024 add a column, unless the files store one of that name themselves.
    folder_columns = [key for key in keys if key not in stored_schema.names]
    folder_fields = [pa.field(key, pa.string()) for key in folder_columns]
    schema = pa.schema([*folder_fields, *stored_schema])
    source = _source_of(fragments, schema, faults, name)
    size = sum(file.stat().st_size for file in files)
    return replace(source, label=path.stem, size=size, untyped=frozenset(folder_columns))


def _source_of(
    fragments: Sequence[ds.ParquetFileFragment],
    schema: pa.Schema,
    faults: Mapping[str, str],
    name: str,
) -> Source:
    """Make a source that reads these files piece by piece. `faults` are its unreadable columns."""
    pieces: list[RowGroups] = []
    for fragment in fragments:
        pieces += cut_into_pieces(fragment, schema, faults)
    rows = sum(piece.rows for piece in pieces)
    for_workers = [Piece(piece.read, piece.rows) for piece in pieces]
    return Source(
        name=name,
        label=name,
        header=clean_header(schema.names),
        rows=rows,
        read=partial(_read_column, pieces, schema),
        types=tuple(schema.types),
        pandas_dtype=partial(_pandas_dtype, pieces),
        pieces=for_workers,
    )


def _unsupported_type(fragment: ds.ParquetFileFragment) -> Exception | None:
    """What pyarrow says, if the file has a type that it lacks."""
    try:
        fragment.ensure_complete_metadata()
    except pa.ArrowNotImplementedError as error:
        return error
    return None


def _read_column(pieces: Sequence[RowGroups], schema: pa.Schema, position: int) -> pa.ChunkedArray:
    """Read one column from all the pieces."""
    columns = on_threads(lambda piece: piece.read(position), pieces)
    chunks = [chunk for column in columns for chunk in column.chunks]
    # A file without rows has no pieces, so only the schema knows the type.
    arrow_type = chunks[0].type if chunks else schema.types[position]
    return pa.chunked_array(chunks, arrow_type)


def _pandas_dtype(pieces: Sequence[RowGroups], position: int) -> SpecialDtype | None:
    """The dtype of Categoricals or Periods that the first piece shows for a column, if any."""
    return pieces[0].pandas_dtype(position)
