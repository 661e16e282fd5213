"""A hotspot's rule: conditions that select rows here, read as words, and run in DataFrame.query."""

import keyword
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools
from unitdelta.errors import listing
from unitdelta.snapshots.bins import spelled
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.labels import PLAIN_NUMBER


@dataclass(frozen=True)
class Condition:
    """low <= value < high; or one of `levels`; or, with neither, a missing value."""

    column: str
    low: float = -np.inf
    high: float = np.inf
    levels: tuple[Any, ...] = ()
    dates: bool = False
    whole: bool = False  # the column holds whole numbers

    @property
    def ranged(self) -> bool:
        return bool(np.isfinite(self.low) or np.isfinite(self.high))

    def ending(self, end: str, at: float) -> "Condition":
        return replace(self, low=at) if end == "low" else replace(self, high=at)

    def holds(self, frame: pd.DataFrame) -> Bools:
        column = frame[self.column]
        if self.ranged:
            return (self.low <= (values := as_numbers(column))) & (values < self.high)
        return (column.isin(self.levels) if self.levels else column.isna()).to_numpy()

    def words(self) -> str:
        if not self.ranged:
            shown = (
                " or ".join(map(str, self.levels))
                if len(self.levels) < 4
                else f"one of {listing(self.levels, 8)}"
            )
            return f"{self.column} is {shown or 'missing'}"
        low, high = self._ends
        under, more = ("before", "or later") if self.dates else ("under", "or more")
        if low and high and self.whole and not self.dates:
            first, last = math.ceil(self.low), math.ceil(self.high) - 1
            return f"{self.column} is {first}" + f" to {last}" * (last > first)
        if low and high:
            return f"{self.column} is from {low} to {under} {high}"
        return f"{self.column} is {low} {more}" if low else f"{self.column} is {under} {high}"

    def query(self) -> str:
        plain = re.fullmatch(r"[A-Za-z]\w*", self.column, re.ASCII) and not keyword.iskeyword(
            self.column
        )
        name = self.column if plain else "`" + self.column.replace("`", "``") + "`"
        if not self.ranged:
            return (
                f"{name} in {[v for level in self.levels for v in _forms(level)]!r}"
                if self.levels
                else f"{name}.isna()"
            )
        low, high = self._ends
        if self.dates:  # as text, dates compare alike whether pandas has parsed them or not
            name, low, high = f"{name}.astype('str')", low and repr(low), repr(high or "9999")
        return " and ".join([f"{name} >= {low}"] * bool(low) + [f"{name} < {high}"] * bool(high))

    @property
    def _ends(self) -> list[str]:
        return [
            spelled(end, self.dates) if np.isfinite(end) else "" for end in (self.low, self.high)
        ]


def _forms(level: Any) -> list[Any]:
    """A label, and the number that pandas would read it as."""
    if isinstance(level, str) and re.match(PLAIN_NUMBER, level):
        return [level, int(level) if level.lstrip("+-").isdigit() else float(level)]
    return [level]


def selects(rule: Sequence[Condition], frame: pd.DataFrame) -> Bools:
    rows = np.ones(len(frame), dtype=bool)
    for condition in rule:
        rows &= condition.holds(frame)
    return rows
