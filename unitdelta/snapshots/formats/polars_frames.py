"""DataFrames of polars, and files that only polars can open.

polars has types that Arrow lacks, such as Int128, and one of them must not spoil a table.
"""

import importlib.util
import io
from dataclasses import replace
from typing import TYPE_CHECKING, TypeGuard

import pyarrow as pa

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.snapshots.formats.frames import open_table
from unitdelta.snapshots.names import tidy
from unitdelta.snapshots.source import Source

if TYPE_CHECKING:
    import polars as pl


def is_polars(table: object) -> TypeGuard["pl.DataFrame"]:
    """Whether this is a DataFrame of polars, which need not be installed to ask."""
    table_class = type(table)
    return table_class.__module__.startswith("polars.") and table_class.__name__ == "DataFrame"


def open_polars(frame: "pl.DataFrame", name: str, label: str, *, declares_labels: bool) -> Source:
    """Make a source of a polars DataFrame. `declares_labels` is as for `open_table`.

    Whole numbers that are too wide for Arrow become digits. A column of any other type that
    Arrow lacks is an error once it is read.
    """
    as_digits = []
    faults = {}
    for column, dtype in frame.schema.items():
        if not dtype.is_object() and _fits_arrow(frame[column]):
            continue
        if dtype.is_integer():
            as_digits.append(column)
            frame = frame.with_columns(frame[column].cast(str))
        else:
            faults[tidy(column)] = f"holds {dtype}, not numbers, text or dates"
            frame = frame.with_columns(frame[column].is_null())  # a stand-in that is never read
    table = pa.RecordBatchReader.from_stream(frame).read_all()
    source = open_table(table, name, label, declares_labels=declares_labels)
    return replace(source, untyped=frozenset(as_digits)).refusing(faults)


def open_with_polars(data: bytes, reader: str, name: str, label: str, why: Exception) -> Source:
    """Open a file that pyarrow cannot open at all, as it says in `why`.

    `reader` names polars' function for the format.
    """
    if importlib.util.find_spec("polars") is None:
        raise UnitdeltaError(
            f"{name} has a column of a type that pyarrow lacks ({describe(why)}).",
            "Cast that column, as from Int128 to Int64, or run `pip install polars`.",
        )
    read = getattr(importlib.import_module("polars"), reader)
    frame = read(io.BytesIO(data))
    return open_polars(frame, name, label, declares_labels=False)


def _fits_arrow(column: "pl.Series") -> bool:
    """Whether pyarrow takes this column's type, which is tried without its rows."""
    empty_frame = column.clear().to_frame()
    try:
        pa.RecordBatchReader.from_stream(empty_frame).read_all()
    except pa.ArrowException:
        return False
    return True
