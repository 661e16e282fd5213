"""Cut one long file into snapshots by its time column."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from unitdelta import limits
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.notes import Notes
from unitdelta.options import DataOptions
from unitdelta.snapshots.cells import markers_as_null
from unitdelta.snapshots.chronology import chronological, wraps_round
from unitdelta.snapshots.labels import as_labels, label_of
from unitdelta.snapshots.names import find, tidy
from unitdelta.snapshots.roles import require
from unitdelta.snapshots.source import Source


class _LongFile:
    """Reads each column once, however many snapshots are cut from it."""

    def __init__(self, source: Source, time: str) -> None:
        self.source, self.time = source, require(time, [source], "--time")
        self.times = markers_as_null(as_labels(source.column(self.time)))
        if self.times.null_count:
            raise UnitdeltaError(
                f"{source.name}, column {self.time} is missing in {self.times.null_count:,} rows.",
                "Fill in their time, or remove them.",
            )
        self.values: list[str] = pc.unique(self.times).to_pylist()
        self._columns: dict[int, pa.ChunkedArray] = {}

    def at(self, wanted: str) -> Source:
        value = find(wanted, self.values) or find(_respelled(wanted), self.values)
        if value is None:
            raise UnitdeltaError(
                f"{self.source.name}, column {self.time} has no rows for {wanted}.",
                f"It has: {listing(sorted(self.values), 12)}.",
            )
        rows = pc.indices_nonzero(pc.equal(self.times, value).combine_chunks())

        def read(position: int) -> pa.ChunkedArray:
            if position not in self._columns:
                self._columns[position] = self.source.read(position)
            return self._columns[position].take(rows)

        name = f"{self.source.name} ({self.time} {value})"
        return replace(self.source, name=name, label=value, rows=len(rows), read=read, pieces=())

    def ordered(self, notes: Notes) -> list[str]:
        if ordered := chronological(self.values):
            if wraps_round(ordered):
                notes.warn(
                    f"The times are put in the order {listing(ordered, 12)}. If they run over "
                    "New Year, that is wrong: write them with their year, as in 2024-W52."
                )
            return ordered
        raise UnitdeltaError(
            f"{self.source.name}, column {self.time}: "
            f"the order of {listing(self.values)} is unclear.",
            "Use whole numbers, or dates that start with the year, such as 2024-03-31 or 2024Q1.",
        )


def _respelled(value: str) -> str:
    try:
        return label_of(float(value))
    except ValueError:
        return re.sub(r"[ T]00:00:00$", "", tidy(value))


def two_periods(sources: Sequence[Source], options: DataOptions, notes: Notes) -> list[Source]:
    assert options.time is not None
    files = [_LongFile(source, options.time) for source in sources]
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
    bg, fg = files[0].at(times[0]), files[-1].at(times[1])
    if bg.name == fg.name:
        notes.warn(f"--bg-time and --fg-time are both {bg.label}, so no input can have changed.")
    return [bg, fg]


def all_periods(source: Source, time: str, notes: Notes) -> list[Source]:
    file = _LongFile(source, time)
    if len(file.values) > limits.SNAPSHOTS:
        raise UnitdeltaError(
            f"{source.name}, column {file.time} has {len(file.values):,} values; "
            f"the limit is {limits.SNAPSHOTS:,} snapshots.",
            "Check --time, or round the times.",
        )
    return [file.at(value) for value in file.ordered(notes)]
