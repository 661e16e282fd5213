"""The matrix X of a bins fit, which is never built: a row is held as the levels that it has.

X has a column for the constant, one for each level of each input, and then one for the slope
within each range. A row has a 1 under each of its levels. Under the slope of its range, it has its
offset from the range's centre.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.comparing.bins.levelling import Levelling
from unitdelta.comparing.rows import Rows

CONSTANT = 0  # its column of X


@dataclass(frozen=True)
class Layout:
    """Which columns of X belong to which input."""

    levellings: Sequence[Levelling]
    level_spans: Sequence[slice]  # per input
    slope_spans: Sequence[slice]  # per input; empty for one that has no slopes
    level_count: int  # with the constant; the slopes come after these
    width: int

    @classmethod
    def of(cls, levellings: Sequence[Levelling]) -> "Layout":
        level_sizes = [len(levelling) for levelling in levellings]
        slope_sizes = [0 if each.centres is None else len(each) for each in levellings]
        bounds = np.cumsum([CONSTANT + 1, *level_sizes, *slope_sizes]).tolist()
        spans = list(map(slice, bounds[:-1], bounds[1:]))
        inputs = len(levellings)
        return cls(levellings, spans[:inputs], spans[inputs:], bounds[inputs], bounds[-1])

    @property
    def separating_inputs(self) -> list[str]:
        """The inputs of which the snapshots share no values."""
        return [levelling.column for levelling in self.levellings if levelling.separates]

    def level_rows(self, rows: Rows) -> "LevelRows":
        """These rows of X."""
        constant = _Factor(np.zeros(len(rows), np.int16), 1, [_Columns(slice(0, 1), None)])
        return LevelRows(rows, [constant, *self._input_factors(rows.frame)], self.width)

    def terms(self, frame: pd.DataFrame, coefficients: Floats) -> Floats:
        """What each input adds at any rows: from (width, ...) to (inputs, rows, ...)."""
        terms = [factor.times(coefficients) for factor in self._input_factors(frame)]
        return np.reshape(terms, (len(terms), len(frame), *coefficients.shape[1:]))

    def _input_factors(self, frame: pd.DataFrame) -> list["_Factor"]:
        factors = []
        spans = zip(self.levellings, self.level_spans, self.slope_spans, strict=True)
        for levelling, level_span, slope_span in spans:
            codes = levelling.codes(frame)
            columns = [_Columns(level_span, None)]
            if levelling.centres is not None:
                columns.append(_Columns(slope_span, levelling.offsets(frame, codes)))
            factors.append(_Factor(codes, len(levelling), columns))
        return factors


class _Columns(NamedTuple):
    """A column of X for each level of an input. A row is 0 in all but that of its own level."""

    span: slice
    entries: Floats | None  # per row, what it has there; None stands for 1

    def times(self, numbers: Floats) -> Floats:
        """Each row's entry times its number."""
        return numbers if self.entries is None else self.entries * numbers


class _Factor(NamedTuple):
    """The constant or an input: each row's level, and the columns of X that go by those."""

    codes: Ints
    level_count: int
    columns: Sequence[_Columns]  # the levels', and then any slopes'

    def times(self, coefficients: Floats) -> Floats:
        """Its columns of X times their coefficients: from (width, ...) to (rows, ...)."""
        levels, *slopes = self.columns
        term = coefficients[levels.span].take(self.codes, axis=0)
        for columns in slopes:
            of_own_level = coefficients[columns.span].take(self.codes, axis=0)
            term += columns.times(of_own_level.T).T
        return term


@dataclass(frozen=True)
class LevelRows:
    """Some rows of X."""

    rows: Rows
    factors: Sequence[_Factor]
    width: int

    @property
    def side(self) -> int:
        return self.rows.side

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def input_factors(self) -> Sequence[_Factor]:
        return self.factors[CONSTANT + 1 :]

    def without_slopes(self, level_count: int) -> "LevelRows":
        """The same rows of X's first `level_count` columns."""
        factors = [factor._replace(columns=factor.columns[:1]) for factor in self.factors]
        return LevelRows(self.rows, factors, level_count)

    def times(self, coefficients: Floats) -> Floats:
        """X @ coefficients: from (width,) to (rows,), or from (width, n) to (rows, n)."""
        total = np.zeros((len(self), *coefficients.shape[1:]))
        for factor in self.factors:
            total += factor.times(coefficients)
        return total

    def sums(self, numbers: Floats) -> Floats:
        """Xᵀ @ numbers, from (rows,) to (width,): their sum in each level."""
        sums = np.zeros(self.width)
        for factor in self.factors:
            for columns in factor.columns:
                weighted = columns.times(numbers)
                sums[columns.span] = np.bincount(factor.codes, weighted, factor.level_count)
        return sums

    def cross_sums(self, weights: Floats) -> Floats:
        """Xᵀ diag(weights) X, as (width, width): the weights' sum in each pair of levels."""
        sums = np.zeros((self.width, self.width))
        for position, first in enumerate(self.factors):
            weighted = [columns.times(weights) for columns in first.columns]
            first_codes = first.codes.astype(np.intp)
            for second in self.factors[position:]:
                shape = (first.level_count, second.level_count)
                cells = first_codes * second.level_count + second.codes
                for down, numbers in zip(first.columns, weighted, strict=True):
                    for across in second.columns:
                        table = np.bincount(cells, across.times(numbers), shape[0] * shape[1])
                        sums[down.span, across.span] = table.reshape(shape)
                        sums[across.span, down.span] = table.reshape(shape).T
        return sums
