"""Turn a database's dates and intervals into the types that a Parquet file would have."""

import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.snapshots.databases.base import UnreadableColumn

_EPOCH = datetime.date(1970, 1, 1)
_FIRST_DAY = (datetime.date.min - _EPOCH).days
_LAST_DAY = (datetime.date.max - _EPOCH).days
_TICKS_PER_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_NANOSECONDS_PER_MICROSECOND = 1000
# How Arrow lays out one interval in memory.
_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])


def with_plain_times(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column with durations for intervals. Times that are on no calendar are unreadable."""
    if pa.types.is_interval(column.type):
        return pa.chunked_array(map(_as_durations, column.chunks), pa.duration("us"))
    if pa.types.is_date32(column.type):
        _refuse_infinity(column.cast(pa.int32()), ticks_per_day=1)
    if pa.types.is_timestamp(column.type):
        _refuse_infinity(column.cast(pa.int64()), _TICKS_PER_DAY[column.type.unit])
    return column


def _refuse_infinity(ticks: pa.ChunkedArray, ticks_per_day: int) -> None:
    """Refuse the date that SQL calls infinity, which arrives as a day far beyond the year 9999."""
    extremes = pc.min_max(ticks).as_py()
    if extremes["min"] is None:
        return
    first_day = extremes["min"] // ticks_per_day
    last_day = extremes["max"] // ticks_per_day
    # In nanoseconds, even the largest count is a day in the year 2262.
    is_largest_count = max(-extremes["min"], extremes["max"]) >= np.iinfo(np.int64).max
    if first_day < _FIRST_DAY or last_day > _LAST_DAY or is_largest_count:
        raise UnreadableColumn("has a date that is infinite, or outside the years 1 to 9999")


def _as_durations(intervals: pa.Array) -> pa.Array:
    """Add up the days and the time of each interval, for which Arrow has no function."""
    if not len(intervals):
        return pa.array([], pa.duration("us"))
    _validity, values = intervals.buffers()
    end = intervals.offset + len(intervals)
    parts = np.frombuffer(values, _INTERVAL, count=end)[intervals.offset :]
    is_missing = intervals.is_null().to_numpy(zero_copy_only=False)
    if parts["months"][~is_missing].any():
        raise UnreadableColumn("has intervals in months or years, which have no fixed length")
    of_days = parts["days"].astype(np.int64) * _TICKS_PER_DAY["us"]
    of_time = parts["nanoseconds"] // _NANOSECONDS_PER_MICROSECOND
    return pa.array(of_days + of_time, pa.duration("us"), mask=is_missing)
