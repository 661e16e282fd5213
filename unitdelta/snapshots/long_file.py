"""A file that holds several snapshots, which its time column tells apart."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Ints
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.notes import Notes
from unitdelta.options import PeriodOptions
from unitdelta.snapshots.chronology import chronological, wraps_round
from unitdelta.snapshots.column_choice import require
from unitdelta.snapshots.labels import as_labels, encoded, label_of
from unitdelta.snapshots.names import find, tidy
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.text_cells import (
    as_dates,
    bad_cell,
    interpret,
    markers_as_null,
    refuse_total_among,
)

# What pandas calls each --period.
FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
MOST_TIMES_LISTED = 12

_ISO_WEEK = "%G-W%V"
_POSITIONS_FROM_END = {"latest": 1, "previous": 2}
_DAYS_IN_MONTH = 31  # more times than this are probably dates that want a --period


class LongFile:
    """A source whose rows are grouped by their time, or by the --period that it falls in.

    A label is a distinct value of the time column, as text, such as 2024-03-14. A time is the name
    of a snapshot: the label itself or, under --period, its period, such as 2024-03.

    Each column is read once, however many snapshots are cut from it.
    """

    def __init__(self, source: Source, options: PeriodOptions) -> None:
        self.source = source
        self.time_column = require(options.time or "", [source], "--time")
        self.period = options.period
        self._columns: dict[int, pa.ChunkedArray] = {}

        label_of_row, labels = self._distinct_labels()
        self.days = pd.DatetimeIndex([])  # under --period, the day of each distinct label
        if self.period:
            self.days = self._calendar_days(labels)
            labels = _period_names(self.days, self.period)
        time_of_label, times = encoded(labels)
        self.times: list[str] = times.to_pylist()  # the snapshots' names, as they first appear
        # For each label and for each row, the position of its time in `times`.
        self._time_of_label: Ints = time_of_label
        self._time_of_row: Ints = time_of_label[label_of_row]

    def _distinct_labels(self) -> tuple[Ints, pa.ChunkedArray]:
        """Give each row's position among the time column's distinct values, and those as text."""
        column = self.source.column(self.time_column)
        # A period needs only the local day, and days have far fewer distinct values than times.
        if self.period and pa.types.is_timestamp(column.type):
            if column.type.tz:
                column = pc.local_timestamp(column)
            column = column.cast(pa.date32())
        label_of_row, distinct = encoded(column)
        labels = markers_as_null(as_labels(distinct))
        if labels.null_count:
            missing = np.isin(label_of_row, np.flatnonzero(labels.is_null())).sum()
            raise UnitdeltaError(
                f"{self.source.name}, column {self.time_column} is missing in {missing:,} rows.",
                "Fill in their time, or remove them.",
            )
        return label_of_row, labels

    def _calendar_days(self, labels: pa.ChunkedArray) -> pd.DatetimeIndex:
        """Read each label as the calendar day that is written, whatever the time zone."""
        # Of an ISO time, such as 2024-03-14T23:30-05:00, keep only the date.
        written = pc.replace_substring_regex(labels, r"^(\d{4}-\d\d-\d\d)[ T].*", r"\1")
        source = self.source
        date_format = source.notation.date_format or ""
        # An offset would move the time to UTC, and so perhaps to another day.
        if date_format.endswith("%z"):
            written, source = _without_offsets(written, source, date_format)

        completed = written
        # For periods of a month or more, 2024-03 is precise enough, and is read as 2024-03-01.
        if self.period not in ("day", "week"):
            completed = pc.replace_substring_regex(written, r"^(\d{4}-\d\d)$", r"\1-01")
        dates = interpret(completed, source, self.time_column)
        # `interpret` does not take every form for a date: 20240314 is a number to it. With
        # --date-format, the user has said that it is one.
        if date_format and not pa.types.is_timestamp(dates.type):
            dates = as_dates(written, source, self.time_column)
        if not pa.types.is_timestamp(dates.type):
            refuse_total_among(labels, source, self.time_column)
            fault = "is no date, which --period needs"
            raise bad_cell(self.source, self.time_column, labels[0], fault, "Drop --period.")
        return pd.DatetimeIndex(dates.to_numpy()).normalize()

    def time_named(self, wanted: str, notes: Notes) -> str:
        """Find the time that the user means, which may be given as "latest" or "previous"."""
        time = find(wanted, self.times) or find(_respelled(wanted), self.times)
        if time is not None:
            return time
        from_end = _POSITIONS_FROM_END.get(wanted.lower())
        if from_end is not None and from_end <= len(self.times):
            time = self.ordered_times(notes)[-from_end]
            notes.assume(f"{wanted}: {time}")
            return time
        fix = f"It has: {listing(sorted(self.times), MOST_TIMES_LISTED)}."
        # So many times are probably single dates, of which the user meant a whole month.
        if len(self.times) > _DAYS_IN_MONTH and not self.period:
            fix += " To cut dates into months, add --period month."
        raise UnitdeltaError(
            f"{self.source.name}, column {self.time_column} has no rows for {wanted}.", fix
        )

    def rows_at(self, time: str) -> Ints:
        """Give the positions of the rows of one of the `times`."""
        return np.flatnonzero(self._time_of_row == self.times.index(time))

    def days_at(self, time: str) -> pd.DatetimeIndex:
        """Give the distinct days of one of the `times`, in order. This needs a --period."""
        is_within = self._time_of_label == self.times.index(time)
        return self.days[is_within].unique().sort_values()

    def snapshot_at(self, time: str) -> Source:
        """Cut out the rows of one of the `times`, as a source of their own."""
        rows = self.rows_at(time)

        def read(position: int) -> pa.ChunkedArray:
            if position not in self._columns:
                self._columns[position] = self.source.read(position)
            return self._columns[position].take(rows)

        name = f"{self.source.name} ({self.time_column} {time})"
        return replace(self.source.selected(rows), name=name, label=time, read=read)

    def ordered_times(self, notes: Notes) -> list[str]:
        """Sort the times by their spelling or else by their Stata codes. Raise if neither tells."""
        ordered = chronological(self.times)
        if ordered:
            if wraps_round(ordered):
                notes.warn(
                    f"The times are put in the order {listing(ordered, MOST_TIMES_LISTED)}. If "
                    "they run over New Year, that is wrong: write them with their year, as in "
                    "2024-W52."
                )
            return ordered
        ordered = self._ordered_by_codes()
        if ordered:
            notes.assume(f"{self.time_column}: in the order of its codes, {listing(ordered)}")
            return ordered
        refuse_total_among(pa.chunked_array([self.times]), self.source, self.time_column)
        raise UnitdeltaError(
            f"{self.source.name}, column {self.time_column}: "
            f"the order of {listing(self.times)} is unclear.",
            "Use whole numbers, or dates that start with the year, such as 2024-03-31 or 2024Q1. "
            "Or name two of the values with --bg-time and --fg-time.",
        )

    def _ordered_by_codes(self) -> list[str] | None:
        """Put the times in the order of their Stata codes, if each is a value label."""
        labels = self.source.labels_of(self.time_column)
        in_code_order = dict.fromkeys(tidy(labels[code]) for code in sorted(labels))
        if not set(self.times) <= set(in_code_order):
            return None
        return [label for label in in_code_order if label in self.times]


def _period_names(days: pd.DatetimeIndex, period: str) -> pa.ChunkedArray:
    """Name the period of each day, as in 2025-03-14, 2025-W11, 2025-03, 2025Q1 or 2025."""
    if period == "week":
        names = days.strftime(_ISO_WEEK)
    else:
        names = days.to_period(FREQUENCIES[period]).astype(str)
    return pa.chunked_array([names.tolist()])


def _without_offsets(
    times: pa.ChunkedArray, source: Source, date_format: str
) -> tuple[pa.ChunkedArray, Source]:
    """Take the offset from UTC off the end of the times, and of their source's --date-format."""
    # Keep the first group, the end of the time of day, and drop the Z or +01:00 after it.
    local_times = pc.replace_substring_regex(times, r"(:\d\d[.\d]*)\s*(Z|[-+][\d:]+)$", r"\1")
    notation = replace(source.notation, date_format=date_format.removesuffix("%z").rstrip())
    return local_times, replace(source, notation=notation)


def _respelled(time: str) -> str:
    """Spell a time that the user typed as a label is spelled: 2024 for 2024.0, and no midnight."""
    try:
        return label_of(float(time))
    except ValueError:
        return re.sub(r"[ T]00:00:00$", "", tidy(time))
