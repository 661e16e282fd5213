"""A hotspot's rule: conditions that select rows here, read as words, and run in DataFrame.query."""

import keyword
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from unitdelta.arrays import Bools
from unitdelta.errors import listing
from unitdelta.snapshots.bins import edge_text
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.labels import PLAIN_NUMBER, all_match, is_text
from unitdelta.snapshots.source import Source

End = Literal["low", "high"]
# What the user's own pandas finds in a column, if that is not the type which it was given here.
StoredAs = Literal["plain", "other numbers", "flags as text"]

_MOST_LEVELS_WITH_OR = 3  # more of them read better as a list
_MOST_LEVELS_LISTED = 8
_AFTER_EVERY_DATE = "9999"  # as text it still comes before "NaT" and "nan", the missing dates


@dataclass(frozen=True)
class Condition:
    """A test of one column: low <= value < high; or one of `levels`; or, with neither, missing."""

    column: str
    low: float = -np.inf
    high: float = np.inf
    levels: tuple[object, ...] = ()
    dates: bool = False  # `low` and `high` count the days since 1970
    whole: bool = False  # the column holds whole numbers

    @property
    def finite_ends(self) -> list[End]:
        """The ends at which the condition has a threshold."""
        ends: list[End] = []
        if math.isfinite(self.low):
            ends.append("low")
        if math.isfinite(self.high):
            ends.append("high")
        return ends

    @property
    def is_range(self) -> bool:
        return bool(self.finite_ends)

    def with_threshold(self, end: End, threshold: float) -> "Condition":
        if end == "low":
            return replace(self, low=threshold)
        return replace(self, high=threshold)

    def holds(self, frame: pd.DataFrame) -> Bools:
        """Which rows meet the condition."""
        column = frame[self.column]
        if self.is_range:
            values = as_numbers(column)
            return (self.low <= values) & (values < self.high)
        if self.levels:
            return column.isin(self.levels).to_numpy()
        return column.isna().to_numpy()

    def words(self) -> str:
        """The condition in English, such as "age is under 30"."""
        if self.is_range:
            return f"{self.column} is {self._range_in_words()}"
        return f"{self.column} is {self._levels_in_words()}"

    def query(self, stored: StoredAs = "plain") -> str:
        """The condition as an expression for DataFrame.query, such as "age < 30"."""
        name = _name_in_query(self.column)
        if not self.is_range and not self.levels:
            return f"{name}.isna()"
        if stored == "flags as text":
            spellings = ["true" if level else "false" for level in self.levels]
            return f"{name}.str.lower() in {spellings!r}"
        if stored == "other numbers":
            name = f"{name}.astype('float')"
        if self.is_range:
            return self._range_query(name)
        accepted = []
        for level in self.levels:
            accepted += _readings(level)
        return f"{name} in {accepted!r}"

    def _levels_in_words(self) -> str:
        if len(self.levels) > _MOST_LEVELS_WITH_OR:
            return f"one of {listing(self.levels, _MOST_LEVELS_LISTED)}"
        return " or ".join(map(str, self.levels)) or "missing"

    def _range_in_words(self) -> str:
        """The end of a sentence that begins with "age is"."""
        low = self._spelled(self.low)
        high = self._spelled(self.high)
        under = "before" if self.dates else "under"
        or_more = "or later" if self.dates else "or more"
        if not high:
            return f"{low} {or_more}"
        if not low:
            return f"{under} {high}"
        if self.dates or not self.whole:
            return f"from {low} to {under} {high}"
        # Whole numbers read better with both ends included: "30 to 39", not "to under 40".
        first = math.ceil(self.low)
        last = math.ceil(self.high) - 1
        return f"{first} to {last}" if last > first else str(first)

    def _range_query(self, name: str) -> str:
        """The range as comparisons of the column that a query calls `name`."""
        low = self._spelled(self.low)
        high = self._spelled(self.high)
        if self.dates:
            # As text, dates compare alike whether pandas has parsed them or not.
            name = f"{name}.astype('str')"
            low = repr(low) if low else ""
            # A missing date reads "NaT", which as text is above any date. So even an open range
            # needs an upper end, to leave those out.
            high = repr(high or _AFTER_EVERY_DATE)
        comparisons = []
        if low:
            comparisons.append(f"{name} >= {low}")
        if high:
            comparisons.append(f"{name} < {high}")
        return " and ".join(comparisons)

    def _spelled(self, threshold: float) -> str:
        """A threshold as a number or a date. An open end gives no text."""
        return edge_text(threshold, dates=self.dates) if math.isfinite(threshold) else ""


Rule = tuple[Condition, ...]  # selects the rows that meet all of its conditions


def selects(rule: Sequence[Condition], frame: pd.DataFrame) -> Bools:
    """Which rows meet every condition. A rule without conditions selects them all."""
    rows = np.ones(len(frame), dtype=bool)
    for condition in rule:
        rows &= condition.holds(frame)
    return rows


def stored_as(name: str, settled: pd.Series, source: Source) -> StoredAs:
    """How a column is stored in a source, as far as a query has to allow for that.

    A query on numbers that are stored as text would fail, and one on float32 would round otherwise.
    """
    is_numbers_or_flags = settled.dtype.kind in "ifb"
    if not is_numbers_or_flags or not source.stores_type(name):
        return "plain"
    cells = source.column(name)
    if not is_text(cells):
        return "other numbers" if pa.types.is_float32(cells.type) else "plain"
    return "flags as text" if all_match(cells, "(?i)^(true|false)$") else "other numbers"


def _name_in_query(column: str) -> str:
    """A column's name, in backticks unless DataFrame.query can read it as it is."""
    is_identifier = re.fullmatch(r"[A-Za-z]\w*", column, re.ASCII)
    if is_identifier and not keyword.iskeyword(column):
        return column
    escaped = column.replace("`", "``")
    return f"`{escaped}`"


def _readings(level: object) -> list[object]:
    """A label, and the number that pandas would read it as, if there is one.

    A query has to accept both "7" and 7, since the user may have read the column either way.
    """
    if not isinstance(level, str) or not re.match(PLAIN_NUMBER, level):
        return [level]
    if level.lstrip("+-").isdigit():
        return [level, int(level)]
    return [level, float(level)]
