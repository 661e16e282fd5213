"""A file that holds several snapshots, which its time column tells apart."""

import re
import threading
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from unitdelta.arrays import Bools, Ints
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.notes import Notes
from unitdelta.options import PeriodOptions
from unitdelta.snapshots.calendar_days import calendar_days, without_zone
from unitdelta.snapshots.calendar_rules import last_day, period_names
from unitdelta.snapshots.chronology import chronological, wraps_round
from unitdelta.snapshots.column_choice import require
from unitdelta.snapshots.labels import as_labels, encoded, label_of
from unitdelta.snapshots.names import find, tidy
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.text_cells import bad_cell, markers_as_null, refuse_total_among

_MOST_TIMES_LISTED = 12
_FIRST_TIMES_LISTED = 3  # of a list that is too long; the others are its last ones
_PERIODS_OF_MONTHS = ("month", "quarter", "year")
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
        self._reading = [threading.Lock() for _ in source.header]

        self._label_of_row, self._labels = self._distinct_labels()
        names = self._labels
        if self.period:
            names = pa.chunked_array([period_names(self.days, self.period)])
        self._time_of_label, times = encoded(names)
        self.times: list[str] = times.to_pylist()  # the snapshots' names, as they first appear

    def _distinct_labels(self) -> tuple[Ints, pa.ChunkedArray]:
        """Give each row's position among the time column's distinct values, and those as text."""
        column = self.source.column(self.time_column)
        # A period needs only the local day, and days have far fewer distinct values than times.
        if self.period and pa.types.is_timestamp(column.type):
            local_times, _ = without_zone(column, self.source)
            column = local_times.cast(pa.date32())
        label_of_row, distinct = encoded(column)
        labels = markers_as_null(as_labels(distinct))
        if labels.null_count:
            missing = np.isin(label_of_row, np.flatnonzero(labels.is_null())).sum()
            raise UnitdeltaError(
                f"{self.source.name}, column {self.time_column} is missing in {missing:,} rows.",
                "Fill in their time, or remove them.",
            )
        return label_of_row, labels

    def name_zone(self, notes: Notes) -> None:
        """Say in which zone a query's times were cut, since its connection chose that zone."""
        time_type = self.source.type_of(self.time_column)
        if self.source.is_query and pa.types.is_timestamp(time_type) and time_type.tz:
            notes.assume(f"{self.time_column}: in the time zone {time_type.tz}")

    @cached_property
    def days(self) -> pd.DatetimeIndex:
        """The calendar day of each label. It is an error if they are no dates."""
        # For periods of a month or more, 2024-03 is precise enough.
        takes_months = self.period in _PERIODS_OF_MONTHS
        days = calendar_days(self._labels, self.source, self.time_column, takes_months=takes_months)
        if days is not None:
            return days
        refuse_total_among(self._labels, self.source, self.time_column)
        fault = "is no date, which --period needs"
        fix = "Drop --period or, if it is a date, give --date-format, as in '%Y%m%d'."
        if not self.period:
            fault = "is no date, which a range of days needs"
            fix = self.choices
        raise bad_cell(self.source, self.time_column, self._labels[0], fault, fix)

    @property
    def distinct_days(self) -> pd.DatetimeIndex:
        """The days on which the file has rows, in order."""
        return self.days.unique().sort_values()

    def find_time(self, wanted: str) -> str | None:
        """The one of the `times` that the user typed, if it is there."""
        return find(wanted, self.times) or find(_respelled(wanted), self.times)

    def no_rows_for(self, wanted: str) -> UnitdeltaError:
        """The error for a time that is not there, with those that are."""
        fix = self.choices
        # So many times are probably single dates, of which the user meant a whole month.
        if len(self.times) > _DAYS_IN_MONTH and not self.period:
            fix += " To cut dates into months, add --period month."
        return UnitdeltaError(
            f"{self.source.name}, column {self.time_column} has no rows for {wanted}.", fix
        )

    @property
    def choices(self) -> str:
        """A sentence that lists the times, or the first and the last of many."""
        times = chronological(self.times) or sorted(self.times)
        if len(times) > _MOST_TIMES_LISTED:
            last_ones = _MOST_TIMES_LISTED - _FIRST_TIMES_LISTED
            times = [*times[:_FIRST_TIMES_LISTED], "...", *times[-last_ones:]]
        return f"It has: {listing(times, len(times))}."

    @property
    def is_monthly(self) -> bool:
        """Whether each date stands for a whole month, as a budget's do."""
        if self.period not in _PERIODS_OF_MONTHS:
            return False
        return bool(self.days.is_month_start.all() or self.days.is_month_end.all())

    @property
    def day_reached(self) -> pd.Timestamp:
        """The last day that the file covers."""
        last_date = self.days.max()
        return last_day(last_date, "month") if self.is_monthly else last_date

    def labels_at(self, *times: str) -> Bools:
        """For each label, whether it belongs to one of these `times`."""
        return np.isin(self._time_of_label, [self.times.index(time) for time in times])

    def rows_with(self, has_label: Bools) -> Bools:
        """For each row, whether its label is one of those that `has_label` marks."""
        return has_label[self._label_of_row]

    def snapshot(self, name: str, has_label: Bools) -> Source:
        """Cut out the rows whose labels are marked, as a source of their own."""
        is_chosen = self.rows_with(has_label)
        rows = int(np.count_nonzero(is_chosen))
        first = int(is_chosen.argmax())
        are_consecutive = is_chosen[first : first + rows].all()
        mask = pa.array(is_chosen)

        def read(position: int) -> pa.ChunkedArray:
            column = self._column(position)
            # In a file that is sorted by time, a slice spares a copy.
            return column.slice(first, rows) if are_consecutive else column.filter(mask)

        full_name = f"{self.source.name} ({self.time_column} {name})"
        part = replace(self.source, name=full_name, label=name, rows=rows, read=read, pieces=())
        return part.renumbered(has_gaps=self.source.kept is not None)

    def _column(self, position: int) -> pa.ChunkedArray:
        with self._reading[position]:  # or each snapshot's thread would read it for itself
            if position not in self._columns:
                self._columns[position] = self.source.read(position)
        return self._columns[position]

    def ordered_times(self, notes: Notes) -> list[str]:
        """Sort the times by their spelling or else by their Stata codes. Raise if neither tells."""
        ordered = chronological(self.times)
        if ordered:
            if wraps_round(ordered):
                notes.warn(
                    f"The times are put in the order {listing(ordered, _MOST_TIMES_LISTED)}. If "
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


def _respelled(time: str) -> str:
    """Spell a time that the user typed as a label is spelled: 2024 for 2024.0, and no midnight."""
    try:
        return label_of(float(time))
    except ValueError:
        return re.sub(r"[ T]00:00:00$", "", tidy(time))
