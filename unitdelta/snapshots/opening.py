"""Open whatever the user named as a snapshot: a file, a folder or a DataFrame."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.options import DataOptions
from unitdelta.snapshots.parquet import is_parquet, open_parquet, plain_type
from unitdelta.snapshots.source import Source, clean_header


def open_sources(given: Sequence[Any], labels: Sequence[str], options: DataOptions) -> list[Source]:
    """One source per snapshot, all spelling their columns as the first one that has them does.

    `labels` name the DataFrames.
    """
    sources: list[Source] = []
    for item, label in zip(given, labels, strict=False):
        known = list(dict.fromkeys(name for source in sources for name in source.header))
        sources.append(_open(item, label, options).spelled_like(known))
    return sources


def _open(item: Any, label: str, options: DataOptions) -> Source:
    if isinstance(item, pd.DataFrame):
        return _open_frame(item, label)
    if not isinstance(item, str | os.PathLike):
        raise UnitdeltaError(f"A snapshot is a path or a DataFrame, not a {type(item).__name__}.")
    path, name = Path(item).expanduser(), os.fspath(item)
    try:
        path.stat()
        if is_parquet(path):
            return open_parquet(path, name)
        from unitdelta.snapshots.delimited import open_delimited

        return open_delimited(path, name, options)
    except FileNotFoundError as error:
        raise UnitdeltaError(f"{name} does not exist.", "Check the path.") from error
    except OSError as error:
        raise UnitdeltaError(f"{name} cannot be read ({describe(error)}).") from error


def _open_frame(frame: pd.DataFrame, label: str) -> Source:
    name = f"DataFrame {label}"
    columns = [(column, values) for column, values in frame.items()]
    if not frame.index.equals(pd.RangeIndex(len(frame))) or any(frame.index.names):
        levels = [
            (level or f"__index_level_{number}__", frame.index.get_level_values(number).to_series())
            for number, level in enumerate(frame.index.names)
            if level is None or level not in frame.columns
        ]
        columns = levels + columns
    header = clean_header(name, [column for column, _ in columns])
    return Source(
        name=name,
        label=label,
        header=header,
        rows=len(frame),
        read=lambda position: _to_arrow(columns[position][1]),
        format="frame",
        types=tuple(_to_arrow(values.iloc[:1]).type for _, values in columns),
        categorical={
            position: values.dtype
            for position, (_, values) in enumerate(columns)
            if isinstance(values.dtype, pd.CategoricalDtype)
        },
    )


def _to_arrow(values: pd.Series) -> pa.ChunkedArray:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.astype("string")
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed objects, or whole numbers past 64 bits
        array = pa.array(values.astype("string"))
    if isinstance(plain_type(array.type), pa.ExtensionType):  # such as the intervals of pd.cut
        array = pa.array(values.astype("string"))
    chunks = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    return chunks.cast(plain_type(chunks.type))
