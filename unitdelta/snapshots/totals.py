"""Catch a spreadsheet's row of totals. If both files have one, it would pair up as a unit."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unitdelta.errors import listing
from unitdelta.notes import Notes
from unitdelta.snapshots.cells import bad_cell
from unitdelta.snapshots.names import fold
from unitdelta.snapshots.source import Source

_WORDS = r"(grand |sub)?(totals?|totale|sum|summe|gesamt|average|mean)\b"
_TOTAL = re.compile(_WORDS, re.IGNORECASE)
MOST_ROWS = 200_000  # rows of totals come from reports, and those are short
_WHOLES = ("world", "total", "grand total", "subtotal", "all countries", "all regions")
_FEWEST_ROWS = 5  # below this, one number is the sum of the others by chance


def refuse_totals(
    ids: pd.DataFrame, frame: pd.DataFrame, source: Source, trusted: Collection[str]
) -> None:
    """`trusted` are the columns that the user said hold labels."""
    if source.format != "csv":
        return
    for name, column in ids.select_dtypes(exclude="number").items():
        if name not in trusted:
            _check_ids(str(name), column, source)
    for row, place in ((-1, "last"), (0, "first")) if len(frame) > _FEWEST_ROWS else ():
        cells = [*ids.iloc[row], *frame.iloc[row]]
        named = any(isinstance(c, str) and (_TOTAL.match(c) or c == "All") for c in cells)
        for statistic in ("sum", "mean")[: 1 + named]:
            matches = _summarised(frame, row, statistic)
            if len(matches) > (0 if named else 1):
                fault = f"in the {place} row is the {statistic} of the other rows"
                raise bad_cell(source, *matches[0], fault, "Remove the row of totals.")


def _check_ids(name: str, ids: pd.Series, source: Source) -> None:
    """Among ids with digits a word stands out. Among names, only a bare Total at the end does."""
    words = ids[~ids.str.contains(r"\d")]
    suspects = words.tolist() if len(words) < min(100, len(ids) / 2) else []
    last = ids.iloc[-1]
    for value in suspects + ([last] if len(last.split()) < 2 or fold(last)[:6] == "grand " else []):
        if _TOTAL.match(value):
            fix = f"Remove that row or, if it is a unit, use --categorical '{name}'."
            raise bad_cell(source, name, value, "looks like a row of totals", fix)


def _summarised(frame: pd.DataFrame, row: int, statistic: str) -> list[tuple[str, float]]:
    """The cells of `row` that sum up their columns; none if some other number in it does not."""
    matches = []
    for name, values in frame.select_dtypes("number").items():
        own, others = values.iloc[row], values.iloc[:-1] if row else values.iloc[1:]
        if own == own and own != 0:
            if not np.isclose(own, others.agg(statistic), rtol=1e-4, atol=0):
                return []
            if others.fillna(0).astype(bool).sum() >= _FEWEST_ROWS and others.ne(own).any():
                matches.append((str(name), own))
    return matches


@dataclass(frozen=True)
class Extremes:
    """Per numeric column: its sum, how many cells are not 0, the largest, and its unit."""

    columns: dict[str, tuple[float, int, float, str]]
    named: frozenset[str]  # ids such as World

    @classmethod
    def of(cls, ids: pd.DataFrame, frame: pd.DataFrame) -> "Extremes":
        columns = {}
        for name, column in frame.items():
            if column.dtype.kind in "if" and len(values := np.nan_to_num(column.to_numpy(float))):
                row = abs(values).argmax()
                whose = " / ".join(str(ids[part].iat[row]) for part in ids)
                columns[str(name)] = values.sum(), int(np.count_nonzero(values)), values[row], whose
        text = (column for _, column in ids.items() if column.dtype.kind not in "if")
        return cls(columns, frozenset(v for c in text for v in c[c.str.lower().isin(_WHOLES)]))

    def merge(self, other: "Extremes") -> "Extremes":
        columns = self.columns | other.columns
        for name in self.columns.keys() & other.columns.keys():
            a, b = self.columns[name], other.columns[name]
            columns[name] = a[0] + b[0], a[1] + b[1], *max(a[2:], b[2:], key=lambda e: abs(e[0]))
        return Extremes(columns, self.named | other.named)


def warn_of_totals(snapshots: Sequence[Extremes], notes: Notes) -> None:
    """Anywhere in a file. One match may be chance; two, or a telling name, are not."""
    matches = Counter(
        whose
        for extremes in snapshots
        for total, filled, largest, whose in extremes.columns.values()
        if filled > 3 and abs(total - 2 * largest) <= (1e-3 if filled > 9 else 1e-9) * abs(largest)
    )
    summing = {whose for whose, count in matches.items() if count > 1}
    if suspects := sorted(summing.union(*(extremes.named for extremes in snapshots))):
        notes.warn(
            f"The unit {listing(suspects)} looks like a row of totals, and would count the others "
            "twice. Remove it if it is one."
        )
