"""Warn when a file has only a part of a period that the run takes as a whole."""

import pandas as pd

from unitdelta.errors import UnitdeltaError
from unitdelta.notes import Notes
from unitdelta.options import PeriodOptions
from unitdelta.snapshots.calendar_rules import LONGEST_HOLIDAY, first_day, last_day, same_point
from unitdelta.snapshots.long_file import LongFile
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.stretches import Stretch

_DATES_FOR_PAUSES = 91  # the pauses between so many show how often the file has rows
_SHORTEST_MONTH = pd.Timedelta(days=28)


def warn_if_incomplete(latest: Stretch, compared: Stretch, notes: Notes, advice: str = "") -> None:
    """Warn if a file's latest period stops earlier than the compared one, or is far thinner.

    `advice` is a sentence on what to do if it stops earlier.
    """
    if len(latest.file.times) < 2:  # the file has no earlier period to show what is usual in it
        return
    period = latest.file.period
    if period and _stops_early(latest.file, period) and _falls_short(latest, compared, period):
        why = f"its last date is {latest.days[-1]:%Y-%m-%d}. {advice}".strip()
    elif 2 * latest.rows < compared.rows:
        why = f"it has {latest.rows:,} rows against {compared.rows:,} in {compared.name}."
    else:
        return
    notes.warn(f"The latest period, {latest.name}, looks incomplete: {why}")


def warn_if_begun_late(stretch: Stretch, notes: Notes) -> None:
    """Warn if the file begins well inside this period, as one from October does in its year."""
    file = stretch.file
    if not file.period:
        return
    days = file.distinct_days
    if len(days) < 2 or stretch.days[0] != days[0]:
        return
    lacking = days[0] - first_day(days[0], file.period)
    if lacking > max(LONGEST_HOLIDAY, _longest_pause(days[:_DATES_FOR_PAUSES])):
        notes.warn(
            f"The period {stretch.name} looks incomplete: "
            f"{file.source.name} begins on {days[0]:%Y-%m-%d}."
        )


def warn_if_month_is_not_over(latest: Stretch, compared: Stretch, notes: Notes) -> None:
    """Warn if daily rows stop within a month, and are compared with a budget's whole months."""
    file = latest.file
    if not compared.file.is_monthly or file.is_monthly:
        return
    if latest.days[-1] == file.day_reached and _stops_early(file, "month"):
        notes.warn(
            f"The latest month looks incomplete: its last date is {file.day_reached:%Y-%m-%d}, "
            f"and {compared.file.source.name} has only whole months."
        )


def warn_if_filter_ends_early(
    whole: Source, kept: Source, options: PeriodOptions, notes: Notes
) -> None:
    """Warn if --to-date stops at the kept rows' last day, though the `whole` file goes on.

    For a product that was withdrawn, that would hide all the sales that were lost since.
    """
    try:
        file_end = LongFile(whole, options).day_reached
    except UnitdeltaError:  # the rows that are filtered out need not have dates
        return
    kept_end = LongFile(kept, options).day_reached
    if file_end - kept_end > LONGEST_HOLIDAY:
        notes.warn(
            f"The rows that --where keeps end on {kept_end:%Y-%m-%d}, and --to-date cuts there, "
            f"though {whole.name} goes on to {file_end:%Y-%m-%d}. For that, give a range of days."
        )


def _stops_early(file: LongFile, period: str) -> bool:
    """Whether the file's last date is so far from its period's end that more were due.

    That is so if the time left is at least the longest recent pause between its dates. A file of
    working days may thus end on a Friday, two days before the month does.
    """
    days = file.distinct_days
    if len(days) < 2:  # a single date shows nothing of what is usual
        return False
    period_end = last_day(days[-1], period)
    return period_end - days[-1] >= _longest_pause(days[-_DATES_FOR_PAUSES:])


def _falls_short(latest: Stretch, compared: Stretch, period: str) -> bool:
    """Whether the latest period stops at an earlier point than the compared one does.

    Weekends and weekly dates fall differently from one period to the next, so a shortfall counts
    only if it is as long as a pause between the compared period's dates. A whole month always does.
    """
    reached = latest.days[-1]
    expected = same_point(compared.days[-1], period_of=reached, period=period)
    # A single date shows no pause, and then only a whole month counts.
    least_shortfall = _SHORTEST_MONTH
    if len(compared.days) > 1:
        least_shortfall = min(least_shortfall, _longest_pause(compared.days[-_DATES_FOR_PAUSES:]))
    return expected - reached >= least_shortfall


def _longest_pause(days: pd.DatetimeIndex) -> pd.Timedelta:
    """Give the longest step between some distinct, sorted days."""
    pauses = days[1:] - days[:-1]
    return pauses.max()
