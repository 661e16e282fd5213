"""Read dates and times as they are written, whatever their time zone.

A sale at 23:30 on 31 March in New York belongs to March, although in UTC it is already April.
"""

from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.snapshots.labels import is_text
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.text_cells import as_dates, interpret

# The first group is the end of a time of day. What follows it is a zone, such as Z or +01:00.
_TIME_AND_ZONE = r"(:\d\d[.\d]*)\s*(Z|UTC|[-+][\d:]+)$"
_ISO_TIME_AND_ZONE = r"^(\d{4}-\d\d-\d\d[ T][\d:.]+)\s*(Z|UTC|[-+][\d:]+)$"


def without_zone(column: pa.ChunkedArray, source: Source) -> tuple[pa.ChunkedArray, Source]:
    """A column with its times as the local clock showed them, and the source that can read it.

    A column that holds no zoned times stays as it is.
    """
    if pa.types.is_timestamp(column.type) and column.type.tz:
        return pc.local_timestamp(column), source
    if not is_text(column):
        return column, source
    text = column.cast(pa.string())
    date_format = source.notation.date_format or ""
    if not date_format.endswith("%z"):
        return pc.replace_substring_regex(text, _ISO_TIME_AND_ZONE, r"\1"), source
    notation = replace(source.notation, date_format=date_format.removesuffix("%z").rstrip())
    local_times = pc.replace_substring_regex(text, _TIME_AND_ZONE, r"\1")
    return local_times, replace(source, notation=notation)


def calendar_days(
    labels: pa.ChunkedArray, source: Source, name: str, *, takes_months: bool
) -> pd.DatetimeIndex | None:
    """The day of each label of the column `name`, or None if the labels are no dates.

    With `takes_months`, 2024-03 counts as a date too: the first of March.
    """
    written, source = without_zone(labels, source)
    written = pc.replace_substring_regex(written, r"^(\d{4}-\d\d-\d\d)[ T].*", r"\1")
    completed = written
    if takes_months:
        completed = pc.replace_substring_regex(written, r"^(\d{4}-\d\d)$", r"\1-01")
    dates = interpret(completed, source, name)
    # `interpret` does not take every form for a date: 20240314 is a number to it. With
    # --date-format, the user has said that it is one.
    if source.notation.date_format and not pa.types.is_timestamp(dates.type):
        dates = as_dates(written, source, name)
    if not pa.types.is_timestamp(dates.type):
        return None
    return pd.DatetimeIndex(dates.to_numpy()).normalize()
