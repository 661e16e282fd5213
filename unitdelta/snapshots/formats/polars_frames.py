"""polars has types that Arrow lacks, such as Int128, and one of them must not spoil a table."""

import importlib.util
import io
from dataclasses import replace
from typing import Any

import pyarrow as pa

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.snapshots.formats.frames import open_table
from unitdelta.snapshots.names import tidy
from unitdelta.snapshots.source import Source


def is_polars(item: object) -> bool:
    return type(item).__module__.startswith("polars.") and type(item).__name__ == "DataFrame"


def open_polars(frame: Any, name: str, label: str, declares: bool) -> Source:
    """Whole numbers that are too wide become digits. Other such columns cannot be read."""
    digits, faults = [], {}
    for column, kind in frame.schema.items():
        if not kind.is_object() and _fits_arrow(frame[column].clear().to_frame()):
            continue
        if kind.is_integer():
            digits.append(column)
            frame = frame.with_columns(frame[column].cast(str))
        else:
            faults[tidy(column)] = f"holds {kind}, not numbers, text or dates"
            frame = frame.with_columns(frame[column].is_null())  # a stand-in that is never read
    table = pa.RecordBatchReader.from_stream(frame).read_all()
    source = open_table(table, name, label, declares)
    return replace(source, untyped=frozenset(digits)).refusing(faults)


def open_with_polars(data: bytes, reader: str, name: str, label: str, why: Exception) -> Source:
    """For a file that pyarrow cannot open at all. `reader` names polars' function for it."""
    if importlib.util.find_spec("polars") is None:
        raise UnitdeltaError(
            f"{name} has a column of a type that pyarrow lacks ({describe(why)}).",
            "Cast that column, as from Int128 to Int64, or run `pip install polars`.",
        )
    frame = getattr(importlib.import_module("polars"), reader)(io.BytesIO(data))
    return open_polars(frame, name, label, declares=False)


def _fits_arrow(empty_frame: Any) -> bool:
    try:
        pa.RecordBatchReader.from_stream(empty_frame).read_all()
    except pa.ArrowException:
        return False
    return True
