"""Warn when the latest period is cut shorter than the one that it is compared with."""

from dataclasses import dataclass

import pandas as pd

from unitdelta.notes import Notes
from unitdelta.snapshots.long_file import FREQUENCIES, LongFile

_RECENT_PAUSES = 90  # between dates; these show how often the file has rows
_SHORTEST_MONTH = pd.Timedelta(days=28)


@dataclass(frozen=True)
class FilePeriod:
    """One of the times of a long file."""

    file: LongFile
    time: str

    @property
    def rows(self) -> int:
        return len(self.file.rows_at(self.time))

    @property
    def days(self) -> pd.DatetimeIndex:
        """The days on which it has rows, in order. This needs a --period."""
        return self.file.days_at(self.time)


def warn_if_incomplete(latest: FilePeriod, compared: FilePeriod, notes: Notes) -> None:
    """Warn if a file's latest period stops earlier than the compared one, or is far thinner."""
    if len(latest.file.times) < 2:  # the file has no earlier period to show what is usual in it
        return
    period = latest.file.period
    if period and _stops_early(latest.file, period) and _falls_short(latest, compared, period):
        why = f"its last date is {latest.days[-1]:%Y-%m-%d}"
    elif 2 * latest.rows < compared.rows:
        why = f"it has {latest.rows:,} rows against {compared.rows:,} in {compared.time}"
    else:
        return
    notes.warn(f"The latest period, {latest.time}, looks incomplete: {why}.")


def _stops_early(file: LongFile, period: str) -> bool:
    """Whether the file's last date is so far from its period's end that more were due.

    That is so if the time left is at least the longest recent pause between its dates. A file of
    working days may thus end on a Friday, two days before the month does.
    """
    days = file.days.unique().sort_values()
    period_end = days[-1].to_period(FREQUENCIES[period]).end_time.normalize()
    return period_end - days[-1] >= _longest_recent_pause(days)


def _falls_short(latest: FilePeriod, compared: FilePeriod, period: str) -> bool:
    """Whether the latest period stops at an earlier point than the compared one does.

    Weekends and weekly dates fall differently from one period to the next, so a shortfall counts
    only if it is as long as a pause between the compared period's dates. A whole month always does.
    """
    last_day = latest.days[-1]
    expected_last_day = _same_point(compared.days[-1], period_of=last_day, period=period)
    # A single date shows no pause, and then only a whole month counts.
    least_shortfall = _SHORTEST_MONTH
    if len(compared.days) > 1:
        least_shortfall = min(least_shortfall, _longest_recent_pause(compared.days))
    return expected_last_day - last_day >= least_shortfall


def _same_point(day: pd.Timestamp, *, period_of: pd.Timestamp, period: str) -> pd.Timestamp:
    """Move a day to the same point in the period of another day. A month's end stays one."""
    old_start = day.to_period(FREQUENCIES[period]).start_time
    new_start = period_of.to_period(FREQUENCIES[period]).start_time
    if period in ("day", "week"):
        return new_start + (day - old_start)
    months_apart = 12 * (new_start.year - old_start.year) + new_start.month - old_start.month
    moved = day + pd.DateOffset(months=months_apart)
    return moved.replace(day=moved.days_in_month) if day.is_month_end else moved


def _longest_recent_pause(days: pd.DatetimeIndex) -> pd.Timedelta:
    """Give the longest step between the last of some distinct, sorted days."""
    pauses = days[1:] - days[:-1]
    return pauses[-_RECENT_PAUSES:].max()
