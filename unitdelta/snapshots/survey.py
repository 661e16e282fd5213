"""The first pass over the parts: do the ids pair, and which rows shall models be checked on?"""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Ints
from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.notes import Notes
from unitdelta.snapshots import totals
from unitdelta.snapshots.pairing import DuplicateIds, Pair, id_text, take
from unitdelta.snapshots.partitions import Part, Partitions, Step
from unitdelta.snapshots.segments import count_switched

_CHECK_ROWS = 1000  # from each snapshot
_STRAYS = 100_000  # ids without a partner that are searched for near misses


class Meeting(NamedTuple):
    """How the two snapshots of a step pair."""

    units: int
    left: pd.DataFrame
    entered: pd.DataFrame


class _Seen(NamedTuple):
    """Per snapshot, but for the steps' meetings."""

    repeated: list[tuple[int, pd.DataFrame]] | None = None
    meetings: list[Meeting] | None = None
    samples: list[pd.DataFrame] | None = None
    extremes: list[Any] | None = None
    switched: int = 0  # units that changed segment, over all steps


class Survey(NamedTuple):
    """The steps that have units, with their number, and rows of each snapshot."""

    units: dict[Step, int]
    samples: list[pd.DataFrame]

    def sample(self, step: Step) -> Pair:
        """Its two sides need not be the same units."""
        frames = self.samples[step.bg], self.samples[step.fg]
        rows = np.arange(max(map(len, frames)))
        bg, fg = (take(frame, rows % len(frame)) for frame in frames)
        return Pair(bg[[]], bg, fg, bg[[]])


def survey(data: Partitions, steps: Sequence[Step], notes: Notes) -> Survey:
    small = max(data.rows) <= totals.MOST_ROWS
    columns = [set(source.positions) for source in data.sources]
    seen = data.gather(partial(_look, steps, len(data.parts), small, columns))
    for name, (count, examples) in zip(data.names, seen.repeated or (), strict=False):
        if count:
            raise UnitdeltaError(
                f"{counted(count, 'id')} {'appears' if count == 1 else 'appear'} more than once in "
                f"{name} (column {listing(examples.columns)}): {listing(id_text(examples[:7]))}.",
                "If the rows are transactions, add them up with --sum COL. If a unit needs several "
                "columns to identify it, repeat --id; if the file holds several periods, use "
                "--time. Otherwise remove the duplicates.",
            )
    units: dict[Step, int] = {}
    for step, meeting in zip(steps, seen.meetings or (), strict=True):
        names = data.names[step.bg], data.names[step.fg]
        hint = _near_miss(meeting, *names) if step.written else None
        if step.written and not meeting.units:
            raise UnitdeltaError(
                f"{names[0]} and {names[1]} have no ids in common. {hint or ''}".strip(),
                "Check --id. To compare different units with each other, use `unitdelta explain`.",
            )
        if hint:
            notes.warn(hint)
        units |= {step: meeting.units} if meeting.units else {}
    if seen.switched:
        remedy = " To keep the subtotals, add the --by columns to --id, beside the present id."
        when = ", over all steps" if len(steps) > 1 else ""
        notes.warn(
            f"{counted(seen.switched, 'unit')} changed segment{when}. A unit counts in its "
            "foreground segment at both ends, so a segment's starting total differs from the "
            f"background's own subtotal.{'' if data.ranges else remedy}"
        )
    totals.warn_of_totals(seen.extremes or (), notes)
    return Survey(units, seen.samples or [])


def _look(
    steps: Sequence[Step], parts: int, small: bool, columns: Sequence[set[str]], part: Part
) -> _Seen:
    try:
        pairings = [part.pairing(step) for step in steps]
    except DuplicateIds:
        repeated = (s.ids[s.ids.duplicated()].drop_duplicates() for s in part.snapshots)
        return _Seen([(len(ids), ids[:7]) for ids in repeated])
    most = _STRAYS // parts
    by = part.snapshots[0].segments.columns  # the first snapshot has them only under --total
    return _Seen(
        None,
        [
            Meeting(len(p), take(p.bg.ids, p.left[:most]), take(p.fg.ids, p.entered[:most]))
            for p in pairings
        ],
        [take(s.frame, check_rows(s.frame, -(-_CHECK_ROWS // parts))) for s in part.snapshots],
        [totals.Extremes.of(s.ids, s.frame) for s in part.snapshots] if small else None,
        sum(
            count_switched(pairing, [name for name in by if name in columns[step.bg]])
            for step, pairing in zip(steps, pairings, strict=True)
            if step.written
        ),
    )


def check_rows(frame: pd.DataFrame, most: int) -> Ints:
    """Evenly spaced rows, and the first with each gap and each level."""
    if len(frame) <= most:
        return np.arange(len(frame))
    special = [np.empty(0, dtype=np.int64)]
    for _, column in frame.items():
        if column.dtype == "category":
            special.append(column.cat.codes.drop_duplicates().index.to_numpy()[:50])
        if column.hasnans:
            special.append(np.flatnonzero(column.isna())[:10])
    rows = np.concatenate(special)[: most // 2]
    return np.union1d(rows, np.linspace(0, len(frame) - 1, most - len(rows)).astype(int))


def _near_miss(meeting: Meeting, bg: str, fg: str) -> str | None:
    """A warning if units that left and entered look like the same units, spelled differently."""
    if all(dtype.kind == "i" for dtype in meeting.left.dtypes):
        return None
    left, entered = ({_loosely(text): text for text in id_text(ids)} for ids in meeting[1:])
    alike = min(((left[key], entered[key]) for key in left if key in entered), default=None)
    return alike and (
        f"Ids such as {alike[0]} in {bg} and {alike[1]} in {fg} "
        "differ only in case or in how a number is written, and count as different units."
    )


def _loosely(text: str) -> Any:
    """The same for 0100000, 100,000 and R's 1e+05."""
    number = re.fullmatch(r"\d[\d,]*|\d(\.\d+)?[eE]\+\d\d", text)
    return Decimal(text.replace(",", "")) if number else text.casefold().lstrip("0")
