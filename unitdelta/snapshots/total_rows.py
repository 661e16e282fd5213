"""Catch a spreadsheet's row of totals. If both files have one, it would pair up as a unit."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.errors import listing
from unitdelta.notes import Notes
from unitdelta.snapshots.names import fold
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.text_cells import bad_cell

MOST_ROWS = 200_000  # rows of totals come from reports, and those are short

_TOTAL_WORD = re.compile(
    r"(grand |sub)?(totals?|totale|sum|summe|gesamt|average|mean)\b", re.IGNORECASE
)
_NAMES_OF_WHOLES = ("world", "total", "grand total", "subtotal", "all countries", "all regions")
_FEWEST_ROWS = 5  # below this, one number is the sum of the others by chance
_FEW_WORDS = 100  # among ids with digits, fewer than this stand out
_END_ROWS = {"last": -1, "first": 0}

# For a total anywhere in a column: how many cells it must have that are not 0, and how many it
# takes before a sum that is only near, as rounded figures give, is unlikely to be chance.
_FEWEST_CELLS = 4
_FEWEST_ROUNDED_CELLS = 10


class _Cell(NamedTuple):
    """A number in a row that may be a row of totals."""

    column: str
    value: float


def refuse_totals(
    ids: pd.DataFrame, frame: pd.DataFrame, source: Source, trusted: Collection[str]
) -> None:
    """Raise if an id names a total, or if the first or last row sums up the others.

    `trusted` are the columns that the user said hold labels.
    """
    if source.format != "csv":  # totals come with reports: delimited text, or a workbook
        return
    for name, column in ids.select_dtypes(exclude="number").items():
        if name not in trusted:
            _refuse_total_as_id(str(name), column, source)
    if len(frame) > _FEWEST_ROWS:  # among fewer, one number may sum the others by chance
        for end in _END_ROWS:
            _refuse_total_at_end(end, ids, frame, source)


def _refuse_total_as_id(name: str, ids: pd.Series, source: Source) -> None:
    """Raise if an id is a word such as Total, and stands out from the others.

    Among ids with digits, any word stands out. Among names, only a bare Total at the end does.
    """
    suspects = []
    words = ids[~ids.str.contains(r"\d")]
    words_are_rare = len(words) < min(_FEW_WORDS, len(ids) / 2)
    if words_are_rare:
        suspects = words.tolist()
    last = ids.iloc[-1]
    # Total or Grand Total could be a row of totals, where Total Energies is a name.
    is_bare_word = len(last.split()) < 2 or fold(last).startswith("grand ")
    if is_bare_word:
        suspects.append(last)
    for suspect in suspects:
        if _TOTAL_WORD.match(suspect):
            fix = f"Remove that row or, if it is a unit, use --categorical '{name}'."
            raise bad_cell(source, name, suspect, "looks like a row of totals", fix)


def _refuse_total_at_end(end: str, ids: pd.DataFrame, frame: pd.DataFrame, source: Source) -> None:
    """Raise if the "first" or "last" row holds the sums of the other rows, or their means.

    A row with a label such as Total needs only one number that fits. Any other row needs two,
    and only sums count.
    """
    row = _END_ROWS[end]
    cells = [*ids.iloc[row], *frame.iloc[row]]
    is_labelled = any(map(_is_total_label, cells))
    statistics = ("sum", "mean") if is_labelled else ("sum",)
    fewest_matches = 1 if is_labelled else 2
    for statistic in statistics:
        matches = _summarising_cells(frame, row, statistic)
        if len(matches) >= fewest_matches:
            column, value = matches[0]
            fault = f"in the {end} row is the {statistic} of the other rows"
            raise bad_cell(source, column, value, fault, "Remove the row of totals.")


def _is_total_label(cell: object) -> bool:
    """Whether a cell starts with a word such as Total, or is the All of pandas' pivot tables."""
    if not isinstance(cell, str):
        return False
    return cell == "All" or bool(_TOTAL_WORD.match(cell))


def _summarising_cells(frame: pd.DataFrame, row: int, statistic: str) -> list[_Cell]:
    """List the cells of row 0 or -1 that are the "sum" or "mean" of the rest of their columns.

    The list is empty if any other number in that row is not.
    """
    matches = []
    for name, column in frame.select_dtypes("number").items():
        value = column.iloc[row]
        if pd.isna(value) or value == 0:  # a row of totals may leave some columns empty
            continue
        others = column.iloc[1:] if row == 0 else column.iloc[:-1]
        if not np.isclose(value, others.agg(statistic), rtol=1e-4, atol=0):
            return []
        filled_rows = others.fillna(0).astype(bool).sum()
        # A match means little among few values, or in a constant column, which is its own mean.
        if filled_rows >= _FEWEST_ROWS and others.ne(value).any():
            matches.append(_Cell(str(name), value))
    return matches


@dataclass(frozen=True)
class _ColumnSum:
    """A numeric column's sum, beside its largest cell."""

    total: float
    filled_cells: int  # that are not 0
    largest: float  # the cell that is furthest from 0, with its sign
    largest_unit: str  # that cell's id

    @classmethod
    def of(cls, column: pd.Series, ids: pd.DataFrame) -> "_ColumnSum":
        """Sum up a column that has at least one row. A gap counts as 0."""
        values = np.nan_to_num(column.to_numpy(float))
        row = abs(values).argmax()
        unit = " / ".join(str(ids[name].iat[row]) for name in ids)
        return cls(values.sum(), int(np.count_nonzero(values)), values[row], unit)

    def merge(self, other: "_ColumnSum") -> "_ColumnSum":
        """Join this with the same column's sum in another partition."""
        larger = other if abs(other.largest) > abs(self.largest) else self
        return _ColumnSum(
            total=self.total + other.total,
            filled_cells=self.filled_cells + other.filled_cells,
            largest=larger.largest,
            largest_unit=larger.largest_unit,
        )

    def largest_sums_the_rest(self) -> bool:
        """Whether the largest cell is the sum of all the others, and so half of the total."""
        if self.filled_cells < _FEWEST_CELLS:
            return False
        # Rounded figures only come near their total. Among few cells, that could be chance, so
        # there the sum has to be exact.
        tolerance = 1e-3 if self.filled_cells >= _FEWEST_ROUNDED_CELLS else 1e-9
        return abs(self.total - 2 * self.largest) <= tolerance * abs(self.largest)


@dataclass(frozen=True)
class TotalClues:
    """What would give away a row of totals anywhere in a snapshot, in a form that merges."""

    sums: dict[str, _ColumnSum]  # by numeric column
    telling_ids: frozenset[str]  # those that name a whole and not a unit, such as World

    @classmethod
    def of(cls, ids: pd.DataFrame, frame: pd.DataFrame) -> "TotalClues":
        """Collect the clues in some of a snapshot's rows."""
        sums = {}
        for name, column in frame.items():
            if column.dtype.kind in "if" and len(column):
                sums[str(name)] = _ColumnSum.of(column, ids)
        telling_ids: set[str] = set()
        for _, column in ids.items():
            if column.dtype.kind not in "if":  # ids that are not numbers are text
                names_a_whole = column.str.lower().isin(_NAMES_OF_WHOLES)
                telling_ids.update(column[names_a_whole])
        return cls(sums, frozenset(telling_ids))

    def merge(self, other: "TotalClues") -> "TotalClues":
        """Join these with the clues from another partition."""
        sums = self.sums | other.sums
        for name in self.sums.keys() & other.sums.keys():
            sums[name] = self.sums[name].merge(other.sums[name])
        return TotalClues(sums, self.telling_ids | other.telling_ids)


def warn_of_totals(clues_by_snapshot: Sequence[TotalClues], notes: Notes) -> None:
    """Warn of units that look like rows of totals, wherever they stand in their files.

    One column in which a unit sums the others may be chance. Two, or a telling name, are not.
    """
    suspects: set[str] = set()
    matches_by_unit: Counter[str] = Counter()
    for clues in clues_by_snapshot:
        suspects |= clues.telling_ids
        for column_sum in clues.sums.values():
            if column_sum.largest_sums_the_rest():
                matches_by_unit[column_sum.largest_unit] += 1
    suspects |= {unit for unit, matches in matches_by_unit.items() if matches > 1}
    if suspects:
        notes.warn(
            f"The unit {listing(sorted(suspects))} looks like a row of totals, and would count "
            "the others twice. Remove it if it is one."
        )
