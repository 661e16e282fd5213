"""Cut one long file into snapshots by its time column."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta import limits
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.notes import Notes
from unitdelta.options import DataOptions
from unitdelta.snapshots.cells import (
    as_dates,
    bad_cell,
    interpret,
    markers_as_null,
    refuse_total_among,
)
from unitdelta.snapshots.chronology import chronological, wraps_round
from unitdelta.snapshots.labels import as_labels, encoded, label_of
from unitdelta.snapshots.names import find, tidy
from unitdelta.snapshots.roles import require
from unitdelta.snapshots.source import Source

# Each period's pandas frequency, and its spelling where that is not pandas' own.
_PERIODS = {
    "day": ("D", ""),
    "week": ("W", "%G-W%V"),
    "month": ("M", ""),
    "quarter": ("Q", ""),
    "year": ("Y", ""),
}
_RELATIVE = {"latest": 1, "previous": 2}


class _LongFile:
    """Reads each column once, however many snapshots are cut from it."""

    def __init__(self, source: Source, options: DataOptions) -> None:
        self.source, self.time = source, require(options.time or "", [source], "--time")
        self.period = options.period
        self._columns: dict[int, pa.ChunkedArray] = {}
        column = source.column(self.time)
        if self.period and pa.types.is_timestamp(column.type):
            column = (pc.local_timestamp(column) if column.type.tz else column).cast(pa.date32())
        codes, distinct = encoded(column)
        labels = markers_as_null(as_labels(distinct))
        if labels.null_count:
            missing = np.isin(codes, np.flatnonzero(labels.is_null())).sum()
            raise UnitdeltaError(
                f"{source.name}, column {self.time} is missing in {missing:,} rows.",
                "Fill in their time, or remove them.",
            )
        if self.period:
            self.days = self._days(labels)
            frequency, pattern = _PERIODS[self.period]
            names = (
                self.days.strftime(pattern)
                if pattern
                else self.days.to_period(frequency).astype(str)
            )
            labels = pa.chunked_array([names.tolist()])
        places, values = encoded(labels)
        self.values: list[str] = values.to_pylist()
        self.places = places[codes]

    def _days(self, labels: pa.ChunkedArray) -> pd.DatetimeIndex:
        """The calendar day as it is written, whatever the time zone."""
        written = pc.replace_substring_regex(labels, r"^(\d{4}-\d\d-\d\d)[ T].*", r"\1")
        source = self.source
        form = source.notation.dates or ""
        if form.endswith("%z"):
            written, source = _without_offsets(written, source, form)
        months = pc.replace_substring_regex(written, r"^(\d{4}-\d\d)$", r"\1-01")
        dates = interpret(
            months if self.period not in ("day", "week") else written, source, self.time
        )
        if form and not pa.types.is_timestamp(dates.type):  # a form that would not be guessed
            dates = as_dates(written, source, self.time)
        if not pa.types.is_timestamp(dates.type):
            refuse_total_among(labels, source, self.time)
            fault = "is no date, which --period needs"
            raise bad_cell(self.source, self.time, labels[0], fault, "Drop --period.")
        return pd.DatetimeIndex(dates.to_numpy()).normalize()

    def named(self, wanted: str, notes: Notes) -> str:
        value = find(wanted, self.values) or find(_respelled(wanted), self.values)
        if value is None and (back := _RELATIVE.get(wanted.lower(), np.inf)) <= len(self.values):
            value = self.ordered(notes)[-int(back)]
            notes.assume(f"{wanted}: {value}")
        if value is None:
            raise UnitdeltaError(
                f"{self.source.name}, column {self.time} has no rows for {wanted}.",
                f"It has: {listing(sorted(self.values), 12)}."
                + " To cut dates into months, add --period month."
                * (len(self.values) > 31 and not self.period),
            )
        return value

    def at(self, value: str) -> Source:
        rows = np.flatnonzero(self.places == self.values.index(value))

        def read(position: int) -> pa.ChunkedArray:
            if position not in self._columns:
                self._columns[position] = self.source.read(position)
            return self._columns[position].take(rows)

        name = f"{self.source.name} ({self.time} {value})"
        return replace(self.source.selected(rows), name=name, label=value, read=read)

    def warn_if_incomplete(self, notes: Notes) -> None:
        """The latest time stops earlier than any pause in the dates explains, or is thin."""
        if len(self.values) < 2:
            return
        *_, previous, latest = self.ordered(notes)
        rows = [
            np.count_nonzero(self.places == self.values.index(own)) for own in (previous, latest)
        ]
        why = None
        if 2 * rows[1] < rows[0]:
            why = f"it has {rows[1]:,} rows against {rows[0]:,} in {previous}"
        if self.period:
            days = self.days.unique().sort_values()
            end = days[-1].to_period(_PERIODS[self.period][0]).end_time.normalize()
            if end - days[-1] >= (days[1:] - days[:-1])[-90:].max():
                why = f"its last date is {days[-1]:%Y-%m-%d}"
        if why:
            notes.warn(f"The latest period, {latest}, looks incomplete: {why}.")

    def ordered(self, notes: Notes) -> list[str]:
        if ordered := chronological(self.values):
            if wraps_round(ordered):
                notes.warn(
                    f"The times are put in the order {listing(ordered, 12)}. If they run over "
                    "New Year, that is wrong: write them with their year, as in 2024-W52."
                )
            return ordered
        if ordered := self._ordered_by_codes():
            notes.assume(f"{self.time}: in the order of its codes, {listing(ordered)}")
            return ordered
        refuse_total_among(pa.chunked_array([self.values]), self.source, self.time)
        raise UnitdeltaError(
            f"{self.source.name}, column {self.time}: "
            f"the order of {listing(self.values)} is unclear.",
            "Use whole numbers, or dates that start with the year, such as 2024-03-31 or 2024Q1.",
        )

    def _ordered_by_codes(self) -> list[str] | None:
        """The times in the order of their Stata codes, if each is a value label."""
        labels = self.source.labels_of(self.time)
        by_code = dict.fromkeys(tidy(labels[code]) for code in sorted(labels))
        if not set(self.values) <= set(by_code):
            return None
        return [label for label in by_code if label in self.values]


def _without_offsets(
    times: pa.ChunkedArray, source: Source, form: str
) -> tuple[pa.ChunkedArray, Source]:
    """The times and their source's --date-format, both less the offset from UTC at their end."""
    local_times = pc.replace_substring_regex(times, r"(:\d\d[.\d]*)\s*(Z|[-+][\d:]+)$", r"\1")
    notation = replace(source.notation, dates=form.removesuffix("%z").rstrip())
    return local_times, replace(source, notation=notation)


def _respelled(value: str) -> str:
    try:
        return label_of(float(value))
    except ValueError:
        return re.sub(r"[ T]00:00:00$", "", tidy(value))


def two_periods(sources: Sequence[Source], options: DataOptions, notes: Notes) -> list[Source]:
    files = [_LongFile(source, options) for source in sources]
    times = [options.bg_time, options.fg_time]
    if times == [None, None] and len(files) == 1 and len(files[0].values) == 2:
        times = list(files[0].ordered(notes))
        for side, time in zip(("bg", "fg"), times, strict=True):
            notes.assume(f"{side} time: {time}", f"--{side}-time {time}")
    if times[0] is None or times[1] is None:
        raise UnitdeltaError(
            "--time needs --bg-time and --fg-time.",
            f"Choose from: {listing(sorted(files[0].values), 12)}.",
        )
    bg, fg = (
        files[0].at(files[0].named(times[0], notes)),
        files[-1].at(files[-1].named(times[1], notes)),
    )
    relative = times[1].lower() == "latest" != fg.label.lower()
    if relative or (options.period and fg.label == max(files[-1].values)):
        files[-1].warn_if_incomplete(notes)
    if bg.name == fg.name:
        notes.warn(f"--bg-time and --fg-time are both {bg.label}, so no input can have changed.")
    return [bg, fg]


def all_periods(source: Source, options: DataOptions, notes: Notes) -> list[Source]:
    file = _LongFile(source, options)
    if len(file.values) > limits.SNAPSHOTS:
        raise UnitdeltaError(
            f"{source.name}, column {file.time} has {len(file.values):,} values; "
            f"the limit is {limits.SNAPSHOTS:,} snapshots.",
            "Check --time, or use --period.",
        )
    if options.period:
        file.warn_if_incomplete(notes)
    return [file.at(value) for value in file.ordered(notes)]
