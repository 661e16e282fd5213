"""Any settled column as numbers, and the few things that are known of it exactly."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.snapshots.columns import as_numbers

BLOCK_ROWS = 2**16  # few enough to stay in the processor's cache while all their totals are taken


@dataclass(frozen=True)
class NumberedColumn:
    """A column that gives its values as floats, with NaN for a gap. A label is its level's code."""

    stored: np.ndarray
    holds_codes: bool

    @classmethod
    def of(cls, column: pd.Series) -> "NumberedColumn":
        if isinstance(column.dtype, pd.CategoricalDtype):
            return cls(column.array.codes, holds_codes=True)
        is_dates = column.dtype.kind == "M"
        return cls(as_numbers(column) if is_dates else column.to_numpy(), holds_codes=False)

    def at(self, rows: Ints | slice) -> Floats:
        """The values of some rows. Only those are converted."""
        values = self.stored[rows]
        if self.holds_codes:
            return np.where(values < 0, np.nan, values)
        return values.astype(np.float64, copy=False)

    def totals(self) -> "Totals":
        totals = Totals.of(self.at(slice(0, BLOCK_ROWS)))
        for start in range(BLOCK_ROWS, len(self.stored), BLOCK_ROWS):
            totals = totals.merge(Totals.of(self.at(slice(start, start + BLOCK_ROWS))))
        return totals


@dataclass(frozen=True)
class Totals:
    """The counts, the extremes and the sums of some values."""

    rows: int
    missing: int
    lowest: float  # +inf if there is no value, and the highest is then -inf
    highest: float
    total: float
    squares: float

    @classmethod
    def of(cls, values: Floats) -> "Totals":
        known = values
        lowest = known.min(initial=np.inf)
        if np.isnan(lowest):  # one gap makes it so, which spares most columns a search for gaps
            known = values[~np.isnan(values)]
            lowest = known.min(initial=np.inf)
        return cls(
            rows=len(values),
            missing=len(values) - len(known),
            lowest=lowest,
            highest=known.max(initial=-np.inf),
            total=known.sum(),
            squares=float(known @ known),
        )

    def merge(self, other: "Totals") -> "Totals":
        return Totals(
            rows=self.rows + other.rows,
            missing=self.missing + other.missing,
            lowest=min(self.lowest, other.lowest),
            highest=max(self.highest, other.highest),
            total=self.total + other.total,
            squares=self.squares + other.squares,
        )
