"""Catch a spreadsheet's row of totals. If both files have one, it would pair up as a unit."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from unitdelta.snapshots.cells import bad_cell
from unitdelta.snapshots.names import fold
from unitdelta.snapshots.source import Source

_WORDS = r"(grand |sub)?(totals?|totale|sum|summe|gesamt|average|mean)\b"
_TOTAL = re.compile(_WORDS, re.IGNORECASE)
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
