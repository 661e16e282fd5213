"""Match the rows of two snapshots by id."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Ints
from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.snapshots.snapshot import Snapshot


@dataclass(frozen=True)
class Pair:
    """Some units, with the same unit at the same position in every frame."""

    ids: pd.DataFrame
    bg: pd.DataFrame  # without columns when the units have no past
    fg: pd.DataFrame
    segments: pd.DataFrame

    def __len__(self) -> int:
        return len(self.ids)

    def joined(self, other: "Pair") -> "Pair":
        frames = zip(vars(self).values(), vars(other).values(), strict=True)
        return Pair(*(pd.concat(both, ignore_index=True) for both in frames))

    def take(self, rows: Ints | Bools) -> "Pair":
        return Pair(*(take(frame, rows) for frame in (self.ids, self.bg, self.fg, self.segments)))


@dataclass(frozen=True)
class Pairing:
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
        return Pair(
            take(self.fg.ids, rows), bg, take(self.fg.frame, rows), take(self.fg.segments, rows)
        )


def column_values(column: pd.Series) -> Any:
    """A NumPy array where the column is one, and otherwise its extension array."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def take(frame: pd.DataFrame, rows: Ints | Bools) -> pd.DataFrame:
    """Rows by position, renumbered from 0."""
    positions = np.flatnonzero(rows) if rows.dtype == bool else rows
    if len(positions) > 1 and (np.diff(positions) == 1).all():
        return frame.iloc[positions[0] : positions[-1] + 1].reset_index(drop=True)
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
    for snapshot, own in zip(snapshots, split, strict=True):
        if len(own) and np.bincount(own).max() > 1:
            repeated = repeated_ids(snapshot.ids)
            raise duplicates_error(snapshot.name, repeated, len(repeated))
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


def near_misses(pairing: Pairing) -> str | None:
    """A warning if units that left and entered look like the same units, spelled differently."""
    one_spelling = all(dtype.kind == "i" for dtype in pairing.bg.ids.dtypes)
    if one_spelling or not (len(pairing.left) and len(pairing.entered)):
        return None
    left, entered = (
        {_loosely(text): text for text in id_text(take(snapshot.ids, rows[:100_000]))}
        for snapshot, rows in ((pairing.bg, pairing.left), (pairing.fg, pairing.entered))
    )
    key = next((key for key in left if key in entered), None)
    if key is None:
        return None
    return (
        f"Ids such as {left[key]} in {pairing.bg.name} and {entered[key]} in {pairing.fg.name} "
        "differ only in case or in how a number is written, and count as different units."
    )


def _loosely(text: str) -> Any:
    """The same for 0100000, 100,000 and R's 1e+05."""
    number = re.fullmatch(r"\d[\d,]*|\d(\.\d+)?[eE]\+\d\d", text)
    return Decimal(text.replace(",", "")) if number else text.casefold().lstrip("0")


def repeated_ids(ids: pd.DataFrame) -> pd.DataFrame:
    return ids[ids.duplicated()].drop_duplicates()


def duplicates_error(name: str, examples: pd.DataFrame, count: int) -> UnitdeltaError:
    return UnitdeltaError(
        f"{counted(count, 'id')} {'appears' if count == 1 else 'appear'} more than once in {name} "
        f"(column {listing(examples.columns)}): {listing(id_text(examples.head(7)))}.",
        "Remove the duplicates. If a unit needs several columns to identify it, repeat --id; "
        "if the file holds several periods, use --time.",
    )
