"""Tables that are already in memory."""

import contextlib
import datetime
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.snapshots.names import find
from unitdelta.snapshots.notation import TWO_READINGS
from unitdelta.snapshots.source import Source, clean_header, plain_type, unreadable


def open_frame(frame: pd.DataFrame, label: str) -> Source:
    name = f"DataFrame {label}"
    columns = [(column, values) for column, values in frame.items()]
    if not frame.index.equals(pd.RangeIndex(len(frame))) or any(frame.index.names):
        levels = [
            (level or f"__index_level_{number}__", frame.index.get_level_values(number).to_series())
            for number, level in enumerate(frame.index.names)
            if level is None or level not in frame.columns
        ]
        columns = levels + columns
    header = clean_header([column for column, _ in columns])

    def read(position: int) -> pa.ChunkedArray:
        values = columns[position][1]
        is_mixed = values.dtype == object and pd.api.types.infer_dtype(values).startswith("mixed")
        if is_mixed and (doubt := doubt_about_mixed(values.dropna())):
            raise unreadable(name, header[position], doubt)
        try:
            return to_arrow(values)
        except (TypeError, ValueError) as error:
            raise unreadable(
                name, header[position], f"cannot be read ({describe(error)})"
            ) from error

    return Source(
        name=name,
        label=label,
        header=header,
        rows=len(frame),
        read=read,
        format="frame",
        types=tuple(_type_of(values) for _, values in columns),
        declared=frozenset(
            position for position, (_, values) in enumerate(columns) if values.dtype == "category"
        ),
        pandas_dtype=lambda position: special_dtype(columns[position][1]),
    )


def _type_of(values: pd.Series) -> pa.DataType:
    """A column that Arrow cannot take is an error only once it is read."""
    try:
        return to_arrow(values.iloc[:1]).type
    except (TypeError, ValueError):
        return pa.null()


def doubt_about_mixed(values: Iterable[object]) -> str | None:
    """The fault, if true numbers stand beside text such as 2.500, which has two readings."""
    values = list(values)
    if not any(isinstance(value, int | float) for value in values):
        return None
    texts = (value.strip() for value in values if isinstance(value, str))
    doubtful = next((text for text in texts if re.match(TWO_READINGS, text)), None)
    return doubtful and (
        f"has the text '{doubtful}' among numbers, "
        "which could have a decimal mark or a thousands separator"
    )


def with_days_as_written(frame: pd.DataFrame, time: str) -> pd.DataFrame:
    """Times with several offsets lose them here, since Arrow would move them all to one zone."""
    name = find(time, [column for column in frame.columns if isinstance(column, str)])
    if name not in frame or frame[name].ndim > 1 or frame[name].dtype != object:
        return frame

    def local(value: object) -> object:
        return value.replace(tzinfo=None) if isinstance(value, datetime.datetime) else value

    return frame.assign(**{str(name): frame[name].map(local)})


def open_table(table: pa.Table, name: str, label: str, declares: bool = False) -> Source:
    """`declares` says that a dictionary is its author's word for labels, not just storage."""
    indexes = (table.schema.pandas_metadata or {}).get("index_columns", [])
    if any(isinstance(own, str) or own["name"] for own in indexes):
        return replace(open_frame(table.to_pandas(), label), name=name)
    coded = {n for n, kind in enumerate(table.schema.types) if pa.types.is_dictionary(kind)}

    def read(position: int) -> pa.ChunkedArray:
        column = table[position]
        if getattr(column.type, "extension_name", "").startswith("pandas."):
            return to_arrow(column.to_pandas())
        if isinstance(column.type, pa.BaseExtensionType):
            return column
        return column.cast(_storable(column.type)).cast(plain_type(_storable(column.type)))

    return Source(
        name=name,
        label=label,
        header=clean_header(table.column_names),
        rows=len(table),
        read=read,
        format="frame",
        types=tuple(plain_type(_storable(kind)) for kind in table.schema.types),
        declared=frozenset(coded if declares else ()),
        pandas_dtype=lambda n: (
            special_dtype(table[n].cast(_storable(table[n].type)).to_pandas())
            if n in coded
            else None
        ),
    )


def _storable(kind: pa.DataType) -> pa.DataType:
    """pyarrow computes little on polars' string views, and pandas takes no unsigned codes."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _storable(kind.value_type), kind.ordered)
    return pa.large_string() if kind == pa.string_view() else kind


@contextlib.contextmanager
def reading(name: object, format: str) -> Iterator[None]:
    """Libraries raise all kinds of error on a damaged file."""
    try:
        yield
    except (UnitdeltaError, MemoryError):
        raise
    except Exception as error:
        raise UnitdeltaError(
            f"{name} cannot be read as {format} ({describe(error)}).",
            "Check that it is whole, and belongs there.",
        ) from error


def special_dtype(values: pd.Series) -> Any:
    return values.dtype if isinstance(values.dtype, pd.CategoricalDtype | pd.PeriodDtype) else None


def to_arrow(values: pd.Series) -> pa.ChunkedArray:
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
    chunks = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    return chunks.cast(plain_type(chunks.type))
