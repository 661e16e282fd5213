"""A stretch of a long file's time that makes one snapshot, and how the user's words choose it."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.notes import Notes
from unitdelta.snapshots.calendar_rules import (
    LONGEST_HOLIDAY,
    first_day,
    last_day,
    moved_by_months,
    name_a_year_earlier,
    period_names,
)
from unitdelta.snapshots.long_file import LongFile
from unitdelta.snapshots.source import Source

_POSITIONS_FROM_END = {"latest": 1, "previous": 2}
_THROUGH = ".."
_DAY = r"\d{4}-\d\d-\d\d"


@dataclass(frozen=True)
class Times:
    """The times from `first` to `last`, both included. For a single time, the two are the same."""

    first: str
    last: str

    @property
    def name(self) -> str:
        return self.first if self.first == self.last else f"{self.first}{_THROUGH}{self.last}"

    def a_year_earlier(self, file: LongFile) -> "Times":
        return Times(_time_a_year_earlier(self.first, file), _time_a_year_earlier(self.last, file))

    def stretch_of(self, file: LongFile, notes: Notes) -> "Stretch":
        """These times' rows. Both ends must have some."""
        first, last = (_required(time, file) for time in (self.first, self.last))
        if first == last:
            return Stretch(file, first, file.labels_at(first))
        ordered = file.ordered_times(notes)
        within = ordered[ordered.index(first) : ordered.index(last) + 1]
        if not within:
            raise _backwards(self.name)
        stretch = Stretch(file, Times(first, last).name, file.labels_at(*within))
        _warn_of_gaps(stretch, notes)
        return stretch


@dataclass(frozen=True)
class Days:
    """The calendar days from `first` to `last`, both included. They need not have any rows."""

    first: pd.Timestamp
    last: pd.Timestamp

    @property
    def name(self) -> str:
        return f"{self.first:%Y-%m-%d}{_THROUGH}{self.last:%Y-%m-%d}"

    def a_year_earlier(self, file: LongFile) -> "Days":
        """The same days in the year before. A last day of 28 February may become the 29th."""
        first = self.first - pd.DateOffset(years=1)
        last = moved_by_months(self.last, -12)
        return Days(first, last)

    def stretch_of(self, file: LongFile, notes: Notes) -> "Stretch":
        """These days' rows, with a warning if the file covers only some of the days."""
        if self.first > self.last:
            raise _backwards(self.name)
        has_label = (self.first <= file.days) & (file.days <= self.last)
        if not has_label.any():
            raise file.no_rows_for(self.name)
        in_file = Days(file.days.min(), file.days.max())
        if max(in_file.first - self.first, self.last - in_file.last) > LONGEST_HOLIDAY:
            notes.warn(
                f"The range {self.name} looks incomplete: {file.source.name} has {in_file.name}."
            )
        return Stretch(file, self.name, has_label)


@dataclass(frozen=True)
class Stretch:
    """The rows of a long file that make one snapshot."""

    file: LongFile
    name: str
    has_label: Bools  # for each of the file's labels, whether it belongs

    @property
    def rows(self) -> int:
        return int(np.count_nonzero(self.file.rows_with(self.has_label)))

    @property
    def days(self) -> pd.DatetimeIndex:
        """The days on which it has rows, in order."""
        return self.file.days[self.has_label].unique().sort_values()

    def until(self, day: pd.Timestamp) -> "Stretch":
        """The same stretch without the days after this one."""
        name = f"{self.name} to {day.day} {day:%b}"
        has_label = self.has_label & (self.file.days <= day)
        if not has_label.any():
            raise self.file.no_rows_for(name)
        return replace(self, name=name, has_label=has_label)

    def snapshot(self) -> Source:
        return self.file.snapshot(self.name, self.has_label)


def times_meant(wanted: str, file: LongFile, notes: Notes) -> Times | Days:
    """Read a value of --bg-time or --fg-time. `file` says what "latest" and "previous" are."""
    # A time may itself have two dots in its name.
    if file.find_time(wanted) or _THROUGH not in wanted:
        time = _time_meant(wanted, file, notes)
        return Times(time, time)
    first, _, last = (end.strip() for end in wanted.partition(_THROUGH))
    if not first or not last:
        raise UnitdeltaError(f"The range {wanted} lacks an end.", "Write it as 2025-01..2025-03.")
    names_a_day = re.fullmatch(_DAY, first) or re.fullmatch(_DAY, last)
    first = _time_meant(first, file, notes)
    last = _time_meant(last, file, notes)
    if names_a_day:
        return Days(_days_of(first, file).first, _days_of(last, file).last)
    return Times(first, last)


def _time_meant(wanted: str, file: LongFile, notes: Notes) -> str:
    """The time that "latest" or "previous" stands for. Any other text stands for itself."""
    found = file.find_time(wanted)
    if found is not None:
        return found
    from_end = _POSITIONS_FROM_END.get(wanted.lower())
    if from_end is None or from_end > len(file.times):
        return wanted
    time = file.ordered_times(notes)[-from_end]
    notes.assume(f"{wanted}: {time}")
    return time


def _required(wanted: str, file: LongFile) -> str:
    time = file.find_time(wanted)
    if time is None:
        raise file.no_rows_for(wanted)
    return time


def _days_of(end: str, file: LongFile) -> Days:
    """The days that one end of a range stands for: a date, or a period as far as the file goes."""
    if re.fullmatch(_DAY, end):
        day = pd.to_datetime(end, format="%Y-%m-%d", errors="coerce")
        if pd.isna(day):
            raise UnitdeltaError(f"The calendar has no day {end}.", "Correct the range.")
        return Days(day, day)
    day_within = file.days[file.labels_at(_required(end, file))][0]
    period = file.period or "day"
    last = min(last_day(day_within, period), file.day_reached)
    return Days(first_day(day_within, period), last)


def _time_a_year_earlier(time: str, file: LongFile) -> str:
    earlier = name_a_year_earlier(time)
    if earlier is None:
        raise UnitdeltaError(
            f"year-ago needs a time with a year of four digits, and {time} has none.",
            f"Name the background's time with --bg-time. {file.choices}",
        )
    # A file of month ends has 29 February in a leap year, and not the 28th.
    leap_day = earlier.replace("-02-28", "-02-29")
    return leap_day if leap_day in file.times and earlier not in file.times else earlier


def _backwards(name: str) -> UnitdeltaError:
    return UnitdeltaError(f"The range {name} runs backwards.", "Put the earlier end first.")


def _warn_of_gaps(stretch: Stretch, notes: Notes) -> None:
    """Warn of each week, month, quarter or year inside a range that has no rows."""
    file = stretch.file
    if file.period in (None, "day"):
        return
    every_day = pd.date_range(stretch.days[0], stretch.days[-1])
    periods = dict.fromkeys(period_names(every_day, file.period))
    empty = [period for period in periods if period not in file.times]
    if empty:
        notes.warn(f"Within {stretch.name}, {file.source.name} has no rows for {listing(empty)}.")
