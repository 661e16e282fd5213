"""Match the rows of two snapshots by id."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Ints
from unitdelta.merging import merged
from unitdelta.snapshots.ids import hash_ids
from unitdelta.snapshots.snapshot import Snapshot

_FRAMES = ("ids", "bg", "fg", "segments")
_FEW_ROWS = 4096  # past this, NumPy takes rows faster than pandas, in spite of a step per column


class DuplicateIds(Exception):
    """Counted and worded by the survey, once it has seen every part."""


@dataclass(frozen=True)
class Pair:
    """Some units, with the same unit at the same position in every frame."""

    ids: pd.DataFrame
    bg: pd.DataFrame  # without columns when the units have no past
    fg: pd.DataFrame
    segments: pd.DataFrame
    apart: int | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def keys(self) -> Ints:
        return hash_ids(self.ids, self.apart)

    def merge(self, other: "Pair") -> "Pair":
        return replace(self, **{n: merged(getattr(self, n), getattr(other, n)) for n in _FRAMES})

    def take(self, rows: Ints | Bools) -> "Pair":
        return replace(self, **{name: take(getattr(self, name), rows) for name in _FRAMES})


@dataclass(frozen=True)
class Pairing:
    """Which rows of two snapshots are the same unit, and which have no partner."""

    bg: Snapshot
    fg: Snapshot
    bg_rows: Ints | None  # None when the units have no past
    fg_rows: Ints
    left: Ints
    entered: Ints

    def __len__(self) -> int:
        return len(self.fg_rows)

    def pair(self, units: slice | Ints) -> Pair:
        rows = self.fg_rows[units]
        if self.bg_rows is None:
            bg = pd.DataFrame(index=pd.RangeIndex(len(rows)))
        else:
            bg = take(self.bg.frame, self.bg_rows[units])
        ids, fg, segments = (take(f, rows) for f in (self.fg.ids, self.fg.frame, self.fg.segments))
        return Pair(ids, bg, fg, segments, self.fg.apart)

    def alone(self, side: int, rows: Ints) -> Pair:
        """Rows of one snapshot, with no columns for the other."""
        snapshot = (self.bg, self.fg)[side]
        ids, own = take(snapshot.ids, rows), take(snapshot.frame, rows)
        frames = (ids[[]], own) if side else (own, ids[[]])
        return Pair(ids, *frames, take(snapshot.segments, rows), snapshot.apart)


def column_values(column: pd.Series) -> Any:
    """A NumPy array where the column is one, and otherwise its extension array."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def take(frame: pd.DataFrame, rows: Ints | Bools) -> pd.DataFrame:
    """Rows by position, renumbered from 0."""
    positions = np.flatnonzero(rows) if rows.dtype == bool else rows
    if len(positions) > 1 and (np.diff(positions) == 1).all():
        return frame.iloc[positions[0] : positions[-1] + 1].reset_index(drop=True)
    if len(positions) < _FEW_ROWS:
        return frame.take(positions).set_axis(pd.RangeIndex(len(positions)))
    columns = {name: column_values(column).take(positions) for name, column in frame.items()}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(positions)), copy=False)


def unit_numbers(snapshots: Sequence[Snapshot]) -> list[Ints]:
    """A small number for each distinct id. Refuses duplicates."""
    numbers = None
    for name in snapshots[0].ids.columns:
        codes = _codes(pd.concat([snapshot.ids[name] for snapshot in snapshots], ignore_index=True))
        numbers = (
            codes
            if numbers is None
            else pd.factorize(numbers * (codes.max(initial=0) + 1) + codes)[0]
        )
    assert numbers is not None
    split = np.split(numbers, np.cumsum([len(snapshot.ids) for snapshot in snapshots[:-1]]))
    if any(len(own) and np.bincount(own).max() > 1 for own in split):
        raise DuplicateIds
    return split


def _codes(ids: pd.Series) -> Ints:
    """Whole numbers that lie close together need no hash table."""
    if ids.dtype == np.int64 and len(ids) and int(ids.max()) - int(ids.min()) < 2 * len(ids):
        return ids.to_numpy() - ids.min()
    return pd.factorize(ids)[0]


def pair_up(bg: Snapshot, fg: Snapshot) -> Pairing:
    bg_units, fg_units = unit_numbers([bg, fg])
    fg_row = np.full(max(bg_units.max(initial=0), fg_units.max(initial=0)) + 1, -1)
    fg_row[fg_units] = np.arange(len(fg_units))
    partner = fg_row[bg_units]
    stayed = np.flatnonzero(partner >= 0)
    entered = np.ones(len(fg_units), dtype=bool)
    entered[partner[stayed]] = False
    return Pairing(
        bg, fg, stayed, partner[stayed], np.flatnonzero(partner < 0), np.flatnonzero(entered)
    )


def without_past(bg: Snapshot, fg: Snapshot) -> Pairing:
    unit_numbers([fg])
    nobody = np.empty(0, dtype=np.int64)
    return Pairing(bg, fg, None, np.arange(len(fg.ids)), nobody, nobody)


def id_text(ids: pd.DataFrame) -> list[str]:
    return [" / ".join(map(str, row)) for row in ids.itertuples(index=False)]
