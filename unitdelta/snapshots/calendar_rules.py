"""The calendar behind --period: its names and bounds, and what a year earlier means."""

import re

import pandas as pd

LONGEST_HOLIDAY = pd.Timedelta(days=7)  # so long without a row is no sign that any are missing

# What pandas calls each --period.
_FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_ISO_WEEK = "%G-W%V"
# A year stands alone, as in 2025-03 and FY2025, or starts a run of digits, as in 20250314.
_YEAR = r"(?<!\d)(?:19|20|21)\d\d(?=(?:\d\d){0,2}(?!\d))"
# What only some years have, and what stands for it in the year before.
_STAND_INS = {"-02-29": "-02-28", "-W53": "-W52"}


def period_names(days: pd.DatetimeIndex, period: str) -> list[str]:
    """Name the period of each day, as in 2025-03-14, 2025-W11, 2025-03, 2025Q1 or 2025."""
    if period == "week":
        return days.strftime(_ISO_WEEK).tolist()
    return days.to_period(_FREQUENCIES[period]).astype(str).tolist()


def first_day(day: pd.Timestamp, period: str) -> pd.Timestamp:
    """The first day of the period in which this day falls."""
    return day.to_period(_FREQUENCIES[period]).start_time


def last_day(day: pd.Timestamp, period: str) -> pd.Timestamp:
    """The last day of the period in which this day falls."""
    return day.to_period(_FREQUENCIES[period]).end_time.normalize()


def same_point(day: pd.Timestamp, *, period_of: pd.Timestamp, period: str) -> pd.Timestamp:
    """Move a day to the same point in the period of another day."""
    old_start = first_day(day, period)
    new_start = first_day(period_of, period)
    if period in ("day", "week"):
        return new_start + (day - old_start)
    months_apart = 12 * (new_start.year - old_start.year) + new_start.month - old_start.month
    return moved_by_months(day, months_apart)


def moved_by_months(day: pd.Timestamp, months: int) -> pd.Timestamp:
    """The same day of another month, or its last day if it has none. A month's end stays one."""
    moved = day + pd.DateOffset(months=months)
    return moved.replace(day=moved.days_in_month) if day.is_month_end else moved


def name_a_year_earlier(time: str) -> str | None:
    """The same time in the year before, as 2024-03 is for 2025-03. None if it names no year."""
    earlier, years_found = re.subn(_YEAR, lambda year: str(int(year[0]) - 1), time)
    for ending, stand_in in _STAND_INS.items():
        earlier = earlier.replace(ending, stand_in)
    return earlier if years_found else None
