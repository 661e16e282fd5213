"""The ways in which dates that do not start with the year can be read."""

import re

import pandas as pd

from unitdelta.errors import UnitdeltaError, describe

_NUMERIC = ("%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d")
_NAMED = (
    "%d-%b-%Y",
    "%d %b %Y",
    "%d%b%Y",
    "%d-%b-%y",
    "%d %b %y",
    "%d%b%y",
    "%b %d, %Y",
    "%b %d %Y",
)
_DAYS = (
    *(form.replace("/", mark) for form in _NUMERIC for mark in "/.-"),
    *(form.replace("%b", month) for form in _NAMED for month in ("%b", "%B")),
)
_CLOCKS = (" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def readings(cells: pd.Series, given: str | None) -> dict[str, pd.Series]:
    """By format, those that read every cell; or else the one that reads most, with its gaps."""
    forms = [given] if given else _DAYS
    if not given and re.search(r"\d:\d\d", cells.iloc[0]):
        forms = [day + clock for day in _DAYS for clock in _CLOCKS]
    try:
        apt = [form for form in forms if not _read(cells[:1], form).hasnans] or forms[:1]
        found = {form: _read(cells, form) for form in apt}
    except ValueError as error:
        raise UnitdeltaError(f"--date-format cannot be used ({describe(error)}).") from error
    best = max(found, key=lambda form: found[form].count())
    return {form: times for form, times in found.items() if not times.hasnans} or {
        best: found[best]
    }


def _read(cells: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(cells, format=form, errors="coerce", utc=True).dt.tz_localize(None)
