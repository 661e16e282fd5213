"""Read the --by columns. Any value is a segment, so nothing here has to be a number."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from unitdelta import limits
from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.labels import INTEGER, all_match, as_labels, is_text
from unitdelta.snapshots.pairing import Pairing, take
from unitdelta.snapshots.source import Source

# The pandas types that can hold a blank segment. A float has NaN for that.
_NULLABLE = {
    pa.string(): pd.StringDtype("pyarrow"),
    pa.int64(): pd.Int64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
}


def read_segments(names: Sequence[str], sources: Sequence[Source]) -> list[pd.DataFrame]:
    """Read the --by columns into one frame per source, typed alike in all of them."""
    frames = [pd.DataFrame(index=pd.RangeIndex(source.rows)) for source in sources]
    for name in names:
        columns = [segment_column(name, source) for source in sources]
        common_type = segment_type(name, columns, sources)
        for frame, column in zip(frames, columns, strict=True):
            frame[name] = segment_values(column, common_type)
    return frames


def segment_column(name: str, source: Source) -> pa.ChunkedArray:
    """Give a --by column as stored, or blanks if the source lacks it, as the first one may."""
    if name in source.positions:
        return source.column(name)
    return pa.chunked_array([pa.nulls(source.rows)])


def segment_type(
    name: str, columns: Sequence[pa.ChunkedArray], sources: Sequence[Source]
) -> pa.DataType:
    """Choose one type for a --by column: flags or numbers if that loses nothing, or else text."""
    types = [column.type for column in columns if not pa.types.is_null(column.type)]
    if types and all(map(pa.types.is_boolean, types)):
        return pa.bool_()
    if types and all(map(pa.types.is_floating, types)):
        return pa.float64()
    for column, source in zip(columns, sources, strict=True):
        is_meant_as_text = is_text(column) and source.stores_type(name)
        if is_meant_as_text or not all_match(as_labels(column), INTEGER):
            return pa.string()
    return pa.int64()


def segment_values(column: pa.ChunkedArray, common_type: pa.DataType) -> pd.Series:
    """Convert a stored column to the type that `segment_type` chose."""
    # Going through labels trims text, and spells 12.0 as 12. Floats are cast directly, and flags or
    # integers that already have the type need nothing.
    has_that_type = column.type == common_type and common_type != pa.string()
    if not has_that_type and common_type != pa.float64():
        column = as_labels(column)
    return column.cast(common_type).to_pandas(types_mapper=_NULLABLE.get)


def count_switched(pairing: Pairing, names: Sequence[str]) -> int:
    """Count the paired units whose value changed in any of these --by columns."""
    if pairing.bg_rows is None or not names:
        return 0
    before = take(pairing.bg.segments[list(names)], pairing.bg_rows)
    after = take(pairing.fg.segments[list(names)], pairing.fg_rows)
    equal = (before == after).fillna(False)
    both_blank = before.isna() & after.isna()
    stayed = (equal | both_blank).all(axis=1)
    return int(np.count_nonzero(~stayed))


def check_segment_count(count: int) -> None:
    """Raise if --by gives more segments than the limit."""
    if count > limits.SEGMENTS:
        raise UnitdeltaError(
            f"--by gives more than {limits.SEGMENTS:,} segments, which is the limit.",
            "Segment by a column with fewer values, or cut a numeric one with --bins 10.",
        )
