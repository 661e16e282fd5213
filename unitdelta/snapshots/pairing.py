"""Match the rows of two snapshots by id."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, Bools, Ints
from unitdelta.merging import merged
from unitdelta.snapshots.ids import hash_ids, joint_codes
from unitdelta.snapshots.snapshot import ColumnValues, Snapshot

_FEW_ROWS = 4096  # past this, NumPy takes rows faster than pandas, in spite of a step per column
_NO_ROW = -1
_ONE_THREAD_HASHES = threading.Lock()  # or else each would compute a whole snapshot's keys


class DuplicateIds(Exception):
    """An id appears twice in a snapshot.

    It has no message: the survey counts the duplicates once it has seen every partition.
    """


@dataclass(frozen=True)
class _KnownKeys:
    """The keys of some rows that have no ids: pseudo-random numbers, made from their values."""

    keys: Ints

    def take(self, rows: Ints | Bools) -> "_KnownKeys":
        return _KnownKeys(self.keys[rows])


@dataclass(frozen=True)
class _DeferredKeys:
    """The keys of some rows that have no ids, computed only once they are asked for.

    A key is a pseudo-random number per row. Without ids, it takes a pass over the values of the
    whole snapshot, which then keeps the result.
    """

    snapshot: Snapshot
    rows: Ints  # their positions in it

    @classmethod
    def if_anonymous(cls, snapshot: Snapshot, rows: Ints) -> "_DeferredKeys | None":
        """Defer the keys of these rows, or give None if the snapshot's ids can supply them."""
        return cls(snapshot, rows) if snapshot.anonymous else None

    @property
    def keys(self) -> Ints:
        # Without the lock, every thread that asks at once would make that pass for itself.
        with _ONE_THREAD_HASHES:
            return self.snapshot.keys[self.rows]

    def take(self, rows: Ints | Bools) -> "_DeferredKeys":
        return _DeferredKeys(self.snapshot, self.rows[rows])

    def __reduce__(self) -> tuple[type[_KnownKeys], tuple[Ints]]:
        """Send another process only the keys, and not the whole snapshot."""
        return _KnownKeys, (self.keys,)


@dataclass(frozen=True)
class Pair:
    """Some units, with the same unit at the same position in every frame."""

    ids: pd.DataFrame
    bg: pd.DataFrame  # without columns when the units have no past
    fg: pd.DataFrame
    segments: pd.DataFrame
    # None if an id means the same unit in every snapshot, or else the position of their own one.
    id_space: int | None = None
    anonymous_keys: _KnownKeys | _DeferredKeys | None = None  # None where the ids give the keys

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def keys(self) -> Ints:
        """A stable pseudo-random number per unit."""
        if self.anonymous_keys is not None:
            return self.anonymous_keys.keys
        return hash_ids(self.ids, self.id_space)

    def merge(self, other: "Pair") -> "Pair":
        """Put the other pair's units after these."""
        anonymous_keys = None
        if self.anonymous_keys is not None:
            anonymous_keys = _KnownKeys(np.concatenate([self.keys, other.keys]))
        return replace(
            self,
            ids=merged(self.ids, other.ids),
            bg=merged(self.bg, other.bg),
            fg=merged(self.fg, other.fg),
            segments=merged(self.segments, other.segments),
            anonymous_keys=anonymous_keys,
        )

    def take(self, rows: Ints | Bools) -> "Pair":
        """Select some of the units, by position or by a mask."""
        anonymous_keys = None
        if self.anonymous_keys is not None:
            anonymous_keys = self.anonymous_keys.take(rows)
        return replace(
            self,
            ids=take(self.ids, rows),
            bg=take(self.bg, rows),
            fg=take(self.fg, rows),
            segments=take(self.segments, rows),
            anonymous_keys=anonymous_keys,
        )


@dataclass(frozen=True)
class Pairing:
    """Which rows of two snapshots are the same unit, and which have no partner."""

    bg: Snapshot
    fg: Snapshot
    bg_rows: Ints | None  # each paired unit's background row; None when the units have no past
    fg_rows: Ints  # each paired unit's foreground row
    left: Ints  # the background rows that have no partner
    entered: Ints  # the foreground rows that have no partner

    def __len__(self) -> int:
        return len(self.fg_rows)

    def pair(self, units: slice | Ints) -> Pair:
        """Gather both rows of some paired units, which are given by position in `fg_rows`."""
        fg_rows = self.fg_rows[units]
        if self.bg_rows is None:
            bg = pd.DataFrame(index=pd.RangeIndex(len(fg_rows)))
        else:
            bg = take(self.bg.frame, self.bg_rows[units])
        return Pair(
            ids=take(self.fg.ids, fg_rows),
            bg=bg,
            fg=take(self.fg.frame, fg_rows),
            segments=take(self.fg.segments, fg_rows),
            id_space=self.fg.id_space,
            anonymous_keys=_DeferredKeys.if_anonymous(self.fg, fg_rows),
        )

    def one_side(self, side: int, rows: Ints) -> Pair:
        """Gather rows of one snapshot, with no columns for the other. `side` is BG or FG."""
        is_background = side == BG
        snapshot = self.bg if is_background else self.fg
        ids = take(snapshot.ids, rows)
        frame = take(snapshot.frame, rows)
        no_columns = ids[[]]
        return Pair(
            ids=ids,
            bg=frame if is_background else no_columns,
            fg=no_columns if is_background else frame,
            segments=take(snapshot.segments, rows),
            id_space=snapshot.id_space,
            anonymous_keys=_DeferredKeys.if_anonymous(snapshot, rows),
        )


def column_values(column: pd.Series) -> ColumnValues:
    """Give a column's NumPy array where it is one, and otherwise its extension array."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def take(frame: pd.DataFrame, rows: Ints | Bools) -> pd.DataFrame:
    """Select rows by position or by a mask, and number them from 0."""
    positions = np.flatnonzero(rows) if rows.dtype == bool else rows
    are_consecutive = len(positions) > 1 and (np.diff(positions) == 1).all()
    if are_consecutive:  # a slice is far cheaper than gathering the rows one by one
        return frame.iloc[positions[0] : positions[-1] + 1].reset_index(drop=True)
    index = pd.RangeIndex(len(positions))
    if len(positions) < _FEW_ROWS:
        return frame.take(positions).set_axis(index)
    # For many rows, taking from each column's array is faster than pandas' own `take`.
    columns = {name: column_values(column).take(positions) for name, column in frame.items()}
    return pd.DataFrame(columns, index=index, copy=False)


def pair_up(bg: Snapshot, fg: Snapshot) -> Pairing:
    """Match two snapshots' rows by id, in the background's order. Raises DuplicateIds."""
    bg_units, fg_units = _unit_numbers([bg, fg])
    unit_count = max(bg_units.max(initial=0), fg_units.max(initial=0)) + 1
    fg_row_of_unit = np.full(unit_count, _NO_ROW)
    fg_row_of_unit[fg_units] = np.arange(len(fg_units))

    partner_of_bg_row = fg_row_of_unit[bg_units]
    bg_rows = np.flatnonzero(partner_of_bg_row != _NO_ROW)
    fg_rows = partner_of_bg_row[bg_rows]
    left = np.flatnonzero(partner_of_bg_row == _NO_ROW)
    has_entered = np.ones(len(fg_units), dtype=bool)
    has_entered[fg_rows] = False
    return Pairing(bg, fg, bg_rows, fg_rows, left, entered=np.flatnonzero(has_entered))


def without_past(bg: Snapshot, fg: Snapshot) -> Pairing:
    """Take every foreground row as a unit that has no background row. Raises DuplicateIds."""
    _unit_numbers([fg])  # only to refuse duplicates
    every_row = np.arange(len(fg.ids))
    no_rows = np.empty(0, dtype=np.int64)
    return Pairing(bg, fg, bg_rows=None, fg_rows=every_row, left=no_rows, entered=no_rows)


def _unit_numbers(snapshots: Sequence[Snapshot]) -> list[Ints]:
    """Give each snapshot's rows a small number per distinct id. Raises DuplicateIds."""
    first_name, *other_names = snapshots[0].ids.columns
    numbers = _stacked_codes(snapshots, first_name)
    for name in other_names:
        numbers = joint_codes(numbers, _stacked_codes(snapshots, name))
    boundaries = np.cumsum([len(snapshot.ids) for snapshot in snapshots[:-1]])
    by_snapshot = np.split(numbers, boundaries)
    for units in by_snapshot:
        if len(units) and np.bincount(units).max() > 1:
            raise DuplicateIds
    return by_snapshot


def _stacked_codes(snapshots: Sequence[Snapshot], name: str) -> Ints:
    """Give each value of an id column a small code, for the snapshots' rows end to end."""
    ids = pd.concat([snapshot.ids[name] for snapshot in snapshots], ignore_index=True)
    if ids.dtype == np.int64 and len(ids):
        smallest = ids.min()
        span = int(ids.max()) - int(smallest)
        if span < 2 * len(ids):  # whole numbers that lie close together need no hash table
            return ids.to_numpy() - smallest
    codes, _ = pd.factorize(ids)
    return codes


def id_text(ids: pd.DataFrame) -> list[str]:
    """Write each unit's id for a message, with slashes between its columns."""
    return [" / ".join(map(str, row)) for row in ids.itertuples(index=False)]
