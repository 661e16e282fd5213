"""Find one schema for all the files of a Parquet table, which may each have their own."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.dataset as ds

from unitdelta.errors import listing
from unitdelta.snapshots.formats.frames import is_pandas_extension, pandas_indexes, reading_as
from unitdelta.snapshots.source import plain_type


class SharedSchema(NamedTuple):
    """A type for each column that suits all the files, and the faults of those that have none."""

    schema: pa.Schema
    faults: dict[str, str]  # by name, why a column cannot be read


def shared_schema(fragments: Sequence[ds.ParquetFileFragment]) -> SharedSchema:
    """Join the files' schemas. A column on which they cannot agree is an error only once read."""
    schemas = [_file_schema(fragment) for fragment in fragments]
    faults = {}
    for schema in schemas:
        for name in schema.names:
            if len(schema.get_all_field_indices(name)) > 1:
                faults[name] = "shares its name with another column"

    fields = []
    for name, types in _types_by_name(schemas).items():
        alternatives = [pa.schema([(name, arrow_type)]) for arrow_type in types]
        try:
            unified = pa.unify_schemas(alternatives, promote_options="permissive")
            fields.append(unified.field(0))
        except pa.ArrowException:
            # The column keeps its position, with a type that is never used: reading it is an error.
            fields.append(pa.field(name, pa.null()))
            faults[name] = f"has other types from file to file: {listing(types, 3)}"
    return SharedSchema(pa.schema(fields), faults)


def _types_by_name(schemas: Sequence[pa.Schema]) -> dict[str, list[pa.DataType]]:
    """List the distinct types that each column has, in the order of the files."""
    types = defaultdict(list)
    for field in chain.from_iterable(schemas):
        types[field.name].append(field.type)
    return {name: list(dict.fromkeys(in_each_file)) for name, in_each_file in types.items()}


def _file_schema(fragment: ds.ParquetFileFragment) -> pa.Schema:
    """One file's columns in the types that reading gives them, with any index of pandas first."""
    with reading_as(fragment.path, "Parquet"):
        stored = fragment.physical_schema
    # pandas stores its index last, where it would pass for the target.
    indexes = pandas_indexes(stored)
    index_fields = [field for field in stored if field.name in indexes]
    other_fields = [field for field in stored if field.name not in indexes]

    columns = [(name, pa.int64()) for name in range_indexes(fragment)]
    for field in index_fields + other_fields:
        if only_pandas_spells(stored, field.name):
            columns.append((field.name, pa.string()))
        else:
            columns.append((field.name, plain_type(field.type)))
    return pa.schema(columns)


def range_indexes(fragment: ds.ParquetFileFragment) -> dict[str, range]:
    """The values of each named index that pandas kept only in the file's metadata, by name."""
    stored = fragment.physical_schema
    ranges = {}
    for index in pandas_indexes(stored):
        if not isinstance(index, dict):  # it is the name of a column that holds the index
            continue
        if not index["name"] or index["name"] in stored.names:  # unnamed, or its name is taken
            continue
        values = range(index["start"], index["stop"], index["step"])
        # A file that was filtered later keeps metadata that no longer fits its rows.
        if len(values) == fragment.metadata.num_rows:
            ranges[index["name"]] = values
    return ranges


def only_pandas_spells(stored: pa.Schema, name: str) -> bool:
    """Whether the file has one column of this name, and that holds Periods or intervals."""
    return stored.names.count(name) == 1 and is_pandas_extension(stored.field(name).type)
