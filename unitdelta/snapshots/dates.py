"""Recognise dates, read those in ISO form, and list the ways in which others can be read."""

import re
from collections.abc import Sequence
from itertools import product

import pandas as pd
import pyarrow as pa

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.snapshots.labels import all_match

_ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z| UTC|[-+]\d\d(:?\d\d)?)?)?$"
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# RE2 takes milliseconds to compile \pL, and pyarrow compiles a pattern on every call.
_LETTER = r"[^\d\s[:punct:]]"
_DATE_TEMPLATE = (
    r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}"  # 31/12/2024
    r"|\d{1,2}[- ]LETTER{3,9}[- ]\d{2,4}"  # 31 December 2024
    r"|(?i:MONTH)LETTER*\.? \d{1,2},? \d{4}"  # Dec 31, 2024
    r"|\d{1,2}(?i:MONTH)\d{2,4})"  # 31dec2024
    r"([ T].*)?$"  # the time of day
)
# Whatever was probably meant as a date, whether or not a format reads it.
DATELIKE = _DATE_TEMPLATE.replace("MONTH", _MONTH).replace("LETTER", _LETTER)

_NUMERIC_FORMATS = ("%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d")
_NAMED_MONTH_FORMATS = (
    "%d-%b-%Y",
    "%d %b %Y",
    "%d%b%Y",
    "%d-%b-%y",
    "%d %b %y",
    "%d%b%y",
    "%b %d, %Y",
    "%b %d %Y",
)
_CLOCK_FORMATS = (" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def is_iso(text: pa.ChunkedArray) -> bool:
    """Whether every cell is a date or a time in ISO form, such as 2024-12-31."""
    return all_match(text, _ISO_DATE)


def readings_by_format(cells: pd.Series, given_format: str | None) -> dict[str, pd.Series]:
    """Map each date format that suits all the cells to the times that it reads them as.

    If none suits them all, give the one format that reads most, with NaT for the other cells.
    `given_format`, if there is one, is the only one to try.
    """
    formats = [given_format] if given_format else _formats_to_try(cells.iloc[0])
    try:
        candidates = _fitting_first_cell(formats, cells)
        readings = {date_format: _read(cells, date_format) for date_format in candidates}
    except ValueError as error:
        raise UnitdeltaError(f"--date-format cannot be used ({describe(error)}).") from error

    complete = {date_format: times for date_format, times in readings.items() if not times.hasnans}
    if complete:
        return complete
    best_format = max(readings, key=lambda date_format: readings[date_format].count())
    return {best_format: readings[best_format]}


def _formats_to_try(example: str) -> list[str]:
    """List every known format, with a time of day if the example has one."""
    day_formats = []
    for template, separator in product(_NUMERIC_FORMATS, "/.-"):
        day_formats.append(template.replace("/", separator))
    for template, month in product(_NAMED_MONTH_FORMATS, ("%b", "%B")):
        day_formats.append(template.replace("%b", month))
    if re.search(r"\d:\d\d", example):
        return [day + clock for day, clock in product(day_formats, _CLOCK_FORMATS)]
    return day_formats


def _fitting_first_cell(formats: Sequence[str], cells: pd.Series) -> Sequence[str]:
    """Keep the formats that read the first cell. If none does, keep one to show the failure."""
    fitting = [date_format for date_format in formats if not _read(cells[:1], date_format).hasnans]
    return fitting or formats[:1]


def _read(cells: pd.Series, date_format: str) -> pd.Series:
    """Read the cells as times in UTC, without a zone. A cell that does not fit gives NaT."""
    times = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True)
    return times.dt.tz_localize(None)


def iso_times(cells: pd.Series) -> pd.Series:
    """Read ISO dates and times, in UTC. Any other cell gives NaT."""
    zoned = cells.str.replace(" UTC", "Z")
    return pd.to_datetime(zoned, format="ISO8601", utc=True, errors="coerce")
