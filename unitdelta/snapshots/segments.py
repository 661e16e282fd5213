"""The --by columns. Any value is a segment, so nothing here has to be a number."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from unitdelta import limits
from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.labels import INTEGER, all_match, as_labels, is_text
from unitdelta.snapshots.pairing import Pairing, take
from unitdelta.snapshots.source import Source

_NULLABLE = {
    pa.string(): pd.StringDtype("pyarrow"),
    pa.int64(): pd.Int64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
}


def segment_type(
    name: str, columns: Sequence[pa.ChunkedArray], sources: Sequence[Source]
) -> pa.DataType:
    """The type that every snapshot's column has, where that loses nothing; otherwise text."""
    kinds = [column.type for column in columns if not pa.types.is_null(column.type)]
    if kinds and all(map(pa.types.is_boolean, kinds)):
        return pa.bool_()
    if kinds and all(map(pa.types.is_floating, kinds)):
        return pa.float64()
    whole = all(
        not (is_text(column) and source.stores_type(name)) and all_match(as_labels(column), INTEGER)
        for column, source in zip(columns, sources, strict=True)
    )
    return pa.int64() if whole else pa.string()


def segment_values(column: pa.ChunkedArray, kind: pa.DataType) -> pd.Series:
    stored = column.type == kind != pa.string() or kind == pa.float64()
    return (
        (column if stored else as_labels(column)).cast(kind).to_pandas(types_mapper=_NULLABLE.get)
    )


def segment_column(name: str, source: Source) -> pa.ChunkedArray:
    """The first snapshot need not have it."""
    return (
        source.column(name)
        if name in source.positions
        else pa.chunked_array([pa.nulls(source.rows)])
    )


def read_segments(names: Sequence[str], sources: Sequence[Source]) -> list[pd.DataFrame]:
    frames = [pd.DataFrame(index=pd.RangeIndex(source.rows)) for source in sources]
    for name in names:
        columns = [segment_column(name, source) for source in sources]
        kind = segment_type(name, columns, sources)
        for frame, column in zip(frames, columns, strict=True):
            frame[name] = segment_values(column, kind)
    return frames


def count_switched(pairing: Pairing, names: Sequence[str]) -> int:
    """The paired units whose value in any of these columns changed."""
    if pairing.bg_rows is None or not names:
        return 0
    before = take(pairing.bg.segments[list(names)], pairing.bg_rows)
    after = take(pairing.fg.segments[list(names)], pairing.fg_rows)
    same = (before == after).fillna(False) | (before.isna() & after.isna())
    return int(np.count_nonzero(~same.all(axis=1)))


def check_segment_count(count: int) -> None:
    if count > limits.SEGMENTS:
        raise UnitdeltaError(
            f"--by gives more than {limits.SEGMENTS:,} segments, which is the limit.",
            "Segment by a column with fewer values, or cut a numeric one with --bins 10.",
        )
