"""Tables that are already in memory."""

from typing import Any

import pandas as pd
import pyarrow as pa

from unitdelta.snapshots.source import Source, clean_header, plain_type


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
    header = clean_header(name, [column for column, _ in columns])
    return Source(
        name=name,
        label=label,
        header=header,
        rows=len(frame),
        read=lambda position: to_arrow(columns[position][1]),
        format="frame",
        types=tuple(to_arrow(values.iloc[:1]).type for _, values in columns),
        declared=frozenset(
            position for position, (_, values) in enumerate(columns) if values.dtype == "category"
        ),
        pandas_dtype=lambda position: special_dtype(columns[position][1]),
    )


def special_dtype(values: pd.Series) -> Any:
    return values.dtype if isinstance(values.dtype, pd.CategoricalDtype | pd.PeriodDtype) else None


def to_arrow(values: pd.Series) -> pa.ChunkedArray:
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
