"""Parquet files, and folders of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas.core.arrays.arrow.extension_types  # noqa: F401  (or Periods would read as ordinals)
import pyarrow as pa
import pyarrow.dataset as ds

from unitdelta.errors import UnitdeltaError, listing
from unitdelta.options import DataOptions
from unitdelta.snapshots.formats.frames import reading, special_dtype, to_arrow
from unitdelta.snapshots.formats.polars_frames import open_with_polars
from unitdelta.snapshots.source import Source, clean_header, plain_type, unreadable
from unitdelta.storage import entries, inner_path, store_of

_PIECE_ROWS = 100_000
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_NOTES = (".md", ".txt", ".json", ".crc")
# In nanoseconds, the year 9999 of Spark's and Hive's INT96 would wrap round to 1816.
_PARQUET = ds.ParquetFileFormat(
    ds.ParquetReadOptions(coerce_int96_timestamp_unit="us"),
    ds.ParquetFragmentScanOptions(pre_buffer=False),
)


@dataclass(frozen=True)
class RowGroups:
    """A stretch of one file. Called with a position in `schema`, it reads that column."""

    fragment: Any
    schema: pa.Schema
    rows: int
    counters: dict[str, range]  # the values of an index that pandas kept only in the metadata
    faults: Mapping[str, str]  # the columns that cannot be read, and why

    def __call__(self, position: int) -> pa.ChunkedArray:
        field = self.schema.field(position)
        if field.name in self.faults:
            raise unreadable(self.fragment.path, field.name, self.faults[field.name])
        if field.name in self.counters:
            index = self.counters[field.name]
            return pa.chunked_array([np.arange(index.start, index.stop, index.step)])
        with reading(self.fragment.path, "Parquet"):
            if _of_pandas(self.fragment.physical_schema, field.name):
                return to_arrow(self.as_pandas(field.name))
            settings = {"use_threads": False, "batch_size": 2**20}
            return self.fragment.to_table(self.schema, [field.name], **settings)[0]

    def as_pandas(self, name: str) -> Any:
        return self.fragment.to_table(columns=[name])[0].to_pandas()


def open_file(path: Path, name: str, options: DataOptions) -> Source:
    files = _data_files(path) if path.is_dir() else [path]
    if not files:
        raise UnitdeltaError(f"{name} is a folder with no Parquet files in it.", "Name a file.")
    if broken := [file for file in files if not file.exists()]:
        raise UnitdeltaError(f"{broken[0]} cannot be read: it links to nothing.")
    with reading(path, "Parquet"):
        root = {"partition_base_dir": inner_path(path)} if path.is_dir() else {}
        # Every key is text, so that zip=007 stays 007.
        folders = (
            part
            for file in files
            for part in inner_path(file).removeprefix(inner_path(path)).split("/")[:-1]
        )
        keys = dict.fromkeys(unquote(part.split("=")[0]) for part in folders if "=" in part)
        hive = ds.HivePartitioning(pa.schema([(key, pa.string()) for key in keys]))
        paths = [inner_path(file) for file in files]
        dataset = ds.dataset(
            paths, pa.schema([]), _PARQUET, store_of(path), partitioning=hive, **root
        )
        fragments = list(dataset.get_fragments())
        if not path.is_dir() and (lack := _unsupported_type(fragments[0])):
            source = open_with_polars(path.read_bytes(), "read_parquet", name, path.stem, lack)
            return replace(source, format="parquet")
        schema, faults = _shared_schema([_stored_schema(fragment) for fragment in fragments])
    keys = dict.fromkeys(key for key in keys if key not in schema.names)
    schema = pa.schema([*((key, pa.string()) for key in keys), *schema])
    pieces = [piece for fragment in fragments for piece in _pieces(fragment, schema, faults)]
    return Source(
        name=name,
        label=path.stem,
        header=clean_header(schema.names),
        rows=sum(piece.rows for piece in pieces),
        read=partial(_column, pieces, schema),
        types=tuple(schema.types),
        size=sum(file.stat().st_size for file in files),
        untyped=frozenset(keys),
        pandas_dtype=lambda position: _dtype(pieces[0], schema.names[position]),
        pieces=[(piece, piece.rows) for piece in pieces],
    )


def _column(pieces: Sequence[RowGroups], schema: pa.Schema, position: int) -> pa.ChunkedArray:
    chunks = [chunk for piece in pieces for chunk in piece(position).chunks]
    return pa.chunked_array(chunks, chunks[0].type if chunks else schema.types[position])


def _data_files(root: Path) -> list[Path]:
    """Writers mark their bookkeeping, such as _SUCCESS, with a leading dot or underscore.

    pyarrow's own listing would lose units: it passes over broken links and keys such as _day=1.
    """
    files = []
    for entry in entries(root):
        parts = Path(entry).parts
        if kind := next(filter(None, map(_TABLE_LOGS.get, parts)), None):
            raise UnitdeltaError(
                f"{root} is a {kind} table, whose files hold old rows too.",
                "Export the version that you want as plain Parquet.",
            )
        hidden = any(part[0] in "._" and "=" not in part for part in parts)
        if not (
            hidden or entry.endswith(_NOTES) or (not store_of(root) and (root / entry).is_dir())
        ):
            files.append(root / entry)
    return sorted(files, key=lambda file: (str(file.parent).split("/"), len(file.name), file.name))


def _unsupported_type(fragment: Any) -> Exception | None:
    """What pyarrow says, if the file has a type that it lacks."""
    try:
        fragment.ensure_complete_metadata()
    except pa.ArrowNotImplementedError as error:
        return error
    return None


def _shared_schema(schemas: Sequence[pa.Schema]) -> tuple[pa.Schema, dict[str, str]]:
    """A type for each column that suits all the files, and the faults of those that have none."""
    kinds: dict[str, dict[pa.DataType, None]] = defaultdict(dict)
    faults = {}
    for schema in schemas:
        for field in schema:
            kinds[field.name][field.type] = None
            if len(schema.get_all_field_indices(field.name)) > 1:
                faults[field.name] = "shares its name with another column"
    fields = []
    for name, found in kinds.items():
        alone = [pa.schema([(name, kind)]) for kind in found]
        try:
            fields += pa.unify_schemas(alone, promote_options="permissive")
        except pa.ArrowException:
            fields.append(pa.field(name, pa.null()))
            faults[name] = f"has other types from file to file: {listing(found, 3)}"
    return pa.schema(fields), faults


def _stored_schema(fragment: Any) -> pa.Schema:
    with reading(fragment.path, "Parquet"):
        stored = fragment.physical_schema
    indexes = (stored.pandas_metadata or {}).get("index_columns", [])
    # pandas stores its index last, where it would pass for the target.
    fields = sorted(stored, key=lambda field: field.name not in indexes)
    return pa.schema(
        [(name, pa.int64()) for name in _counters(fragment)]
        + [
            (f.name, pa.string() if _of_pandas(stored, f.name) else plain_type(f.type))
            for f in fields
        ]
    )


def _counters(fragment: Any) -> dict[str, range]:
    """A file that was filtered later keeps metadata that no longer fits its rows."""
    stored = fragment.physical_schema
    indexes = (stored.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        index["name"]: range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index["name"] and index["name"] not in stored.names
    }
    return {name: own for name, own in ranges.items() if len(own) == fragment.metadata.num_rows}


def _pieces(fragment: Any, schema: pa.Schema, faults: Mapping[str, str]) -> Iterator[RowGroups]:
    first, rows, groups, counters = 0, 0, [], _counters(fragment)
    for group in fragment.row_groups:
        groups.append(group.id)
        rows += group.num_rows
        if rows >= _PIECE_ROWS or (rows and group.id + 1 == fragment.num_row_groups):
            own = {name: values[first : first + rows] for name, values in counters.items()}
            yield RowGroups(fragment.subset(row_group_ids=groups), schema, rows, own, faults)
            first, rows, groups = first + rows, 0, []


def _of_pandas(stored: pa.Schema, name: str) -> bool:
    """Periods and intervals, which only pandas can spell."""
    kind = stored.field(name).type if stored.names.count(name) == 1 else None
    return getattr(kind, "extension_name", "").startswith("pandas.")


def _dtype(piece: RowGroups, name: str) -> Any:
    stored = piece.fragment.physical_schema
    listed = name in stored.names and pa.types.is_dictionary(stored.field(name).type)
    return special_dtype(piece.as_pandas(name)) if listed or _of_pandas(stored, name) else None
