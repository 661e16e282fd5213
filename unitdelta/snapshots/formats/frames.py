"""Tables that are already in memory: pandas DataFrames and Arrow tables."""

import contextlib
import datetime
import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypedDict

import pandas as pd
import pyarrow as pa

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.snapshots.names import find
from unitdelta.snapshots.notation import TWO_READINGS
from unitdelta.snapshots.source import Source, SpecialDtype, clean_header, plain_type, unreadable


class IndexRange(TypedDict):
    """An index that pandas saves in a table's metadata, and not as a column."""

    name: str | None
    start: int
    stop: int
    step: int


class _FrameColumn(NamedTuple):
    """A column of a DataFrame, or a level of its index."""

    name: Hashable
    values: pd.Series


def open_frame(frame: pd.DataFrame, label: str) -> Source:
    """Make a source of a DataFrame. Its index, if that says anything, gives the first columns."""
    name = f"DataFrame {label}"
    columns = _index_columns(frame)
    columns += [_FrameColumn(title, values) for title, values in frame.items()]
    header = clean_header([column.name for column in columns])
    series = [column.values for column in columns]
    types = tuple(map(_arrow_type_of, series))
    declared = [position for position, values in enumerate(series) if values.dtype == "category"]

    def read(position: int) -> pa.ChunkedArray:
        return _read_series(series[position], name, header[position])

    def pandas_dtype(position: int) -> SpecialDtype | None:
        return special_dtype(series[position])

    return Source(
        name=name,
        label=label,
        header=header,
        rows=len(frame),
        read=read,
        format="frame",
        types=types,
        declared_labels=frozenset(declared),
        pandas_dtype=pandas_dtype,
    )


def _index_columns(frame: pd.DataFrame) -> list[_FrameColumn]:
    """List the levels of a DataFrame's index as columns.

    An unnamed index that only counts the rows gives none, and a level is left out if a column
    already has its name.
    """
    index = frame.index
    if index.equals(pd.RangeIndex(len(frame))) and not any(index.names):
        return []
    columns = []
    for number, level in enumerate(index.names):
        if level is None or level not in frame.columns:
            name = level or f"__index_level_{number}__"
            columns.append(_FrameColumn(name, index.get_level_values(number).to_series()))
    return columns


def _read_series(values: pd.Series, source_name: str, name: str) -> pa.ChunkedArray:
    """Convert a DataFrame's column to Arrow, or refuse it if that fails or would be a guess."""
    is_mixed = values.dtype == object and pd.api.types.infer_dtype(values).startswith("mixed")
    if is_mixed:
        doubt = doubt_about_mixed(values.dropna())
        if doubt:
            raise unreadable(source_name, name, doubt)
    try:
        return to_arrow(values)
    except (TypeError, ValueError) as error:
        raise unreadable(source_name, name, f"cannot be read ({describe(error)})") from error


def _arrow_type_of(values: pd.Series) -> pa.DataType:
    """Find a column's Arrow type from its first row."""
    try:
        return to_arrow(values.iloc[:1]).type
    except (TypeError, ValueError):
        return pa.null()  # a column that Arrow cannot take is an error only once it is read


def to_arrow(values: pd.Series) -> pa.ChunkedArray:
    """Convert a column of pandas to a plain Arrow type, or to text if it has none."""
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.astype("string")
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed objects, or whole numbers past 64 bits
        array = pa.array(values.astype("string"))
    if isinstance(plain_type(array.type), pa.ExtensionType):  # such as the intervals of pd.cut
        array = pa.array(values.astype("string"))
    if not isinstance(array, pa.ChunkedArray):
        array = pa.chunked_array([array])
    return array.cast(plain_type(array.type))


def special_dtype(values: pd.Series) -> SpecialDtype | None:
    """The column's dtype, if it holds Categoricals or Periods."""
    return values.dtype if isinstance(values.dtype, SpecialDtype) else None


def doubt_about_mixed(values: Iterable[object]) -> str | None:
    """Say why a column that mixes numbers and text cannot be read, or give None if it can.

    It cannot if it has text such as 2.500, which may mean two and a half or 2500.
    """
    values = list(values)
    if not any(isinstance(value, int | float) for value in values):
        return None
    texts = (value.strip() for value in values if isinstance(value, str))
    for text in texts:
        if re.match(TWO_READINGS, text):
            return (
                f"has the text '{text}' among numbers, "
                "which could have a decimal mark or a thousands separator"
            )
    return None


def with_days_as_written(frame: pd.DataFrame, time: str) -> pd.DataFrame:
    """Drop the offsets from UTC in the column named `time`, if it holds datetime objects.

    Each of those may have its own offset. Arrow would move them all to one zone, and so some of
    them to another calendar day.
    """
    text_names = [name for name in frame.columns if isinstance(name, str)]
    name = find(time, text_names)
    if name not in frame:
        return frame
    times = frame[name]
    is_repeated_name = times.ndim > 1
    if is_repeated_name or times.dtype != object:
        return frame
    return frame.assign(**{str(name): times.map(_without_offset)})


def _without_offset(value: object) -> object:
    return value.replace(tzinfo=None) if isinstance(value, datetime.datetime) else value


def open_table(table: pa.Table, name: str, label: str, *, declares_labels: bool = False) -> Source:
    """Make a source of an Arrow table.

    `declares_labels` says that a dictionary is its author's word for labels, not just storage.
    """
    if _has_pandas_index(table.schema):  # pandas restores it, and it then gives the first columns
        return replace(open_frame(table.to_pandas(), label), name=name)
    header = clean_header(table.column_names)
    stored_types = table.schema.types
    types = tuple(plain_type(_workable_type(stored)) for stored in stored_types)
    dictionaries = [
        position for position, stored in enumerate(stored_types) if pa.types.is_dictionary(stored)
    ]
    declared = dictionaries if declares_labels else []
    return Source(
        name=name,
        label=label,
        header=header,
        rows=len(table),
        read=partial(_read_table_column, table),
        format="frame",
        types=types,
        declared_labels=frozenset(declared),
        pandas_dtype=partial(_dictionary_dtype, table),
    )


def _has_pandas_index(schema: pa.Schema) -> bool:
    """Whether pandas saved an index with the table that is more than a count of the rows."""
    # An index is recorded as the name of the column that holds it, or else as a range. A range
    # without a name only counts the rows.
    return any(isinstance(index, str) or index["name"] for index in pandas_indexes(schema))


def _read_table_column(table: pa.Table, position: int) -> pa.ChunkedArray:
    """Give a table's column in a type that pyarrow computes on, and never as a dictionary."""
    column = table[position]
    if is_pandas_extension(column.type):
        return to_arrow(column.to_pandas())
    # Any other extension type is left for `Source.column` to unwrap.
    if isinstance(column.type, pa.BaseExtensionType):
        return column
    workable = _workable_type(column.type)
    return column.cast(workable).cast(plain_type(workable))


def _dictionary_dtype(table: pa.Table, position: int) -> SpecialDtype | None:
    """The dtype that pandas would give a table's column, if that is a dictionary."""
    column = table[position]
    if not pa.types.is_dictionary(column.type):
        return None
    return special_dtype(column.cast(_workable_type(column.type)).to_pandas())


def _workable_type(stored: pa.DataType) -> pa.DataType:
    """The nearest type that both pyarrow and pandas can work with.

    pyarrow computes little on polars' string views, and pandas takes no unsigned codes.
    """
    if pa.types.is_dictionary(stored):
        return pa.dictionary(pa.int32(), _workable_type(stored.value_type), stored.ordered)
    return pa.large_string() if stored == pa.string_view() else stored


def pandas_indexes(schema: pa.Schema) -> list[str | IndexRange]:
    """List the index levels that pandas recorded: each is a column's name, or a range."""
    metadata = schema.pandas_metadata or {}
    return metadata.get("index_columns", [])


def is_pandas_extension(arrow_type: pa.DataType) -> bool:
    """Whether this is the type of Periods or intervals, which only pandas can spell."""
    return getattr(arrow_type, "extension_name", "").startswith("pandas.")


@contextlib.contextmanager
def reading_as(name: object, format_name: str) -> Iterator[None]:
    """Within this block, report any library's error as a file that is damaged.

    Libraries raise all kinds of error on such a file.
    """
    try:
        yield
    except (UnitdeltaError, MemoryError):
        raise
    except Exception as error:
        raise UnitdeltaError(
            f"{name} cannot be read as {format_name} ({describe(error)}).",
            "Check that it is whole, and belongs there.",
        ) from error
