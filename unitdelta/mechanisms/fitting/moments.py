"""A snapshot reduced to the small triangle that least squares needs.

R from the QR decomposition of [1 | X | y] gives the same fit as the rows themselves. Triangles
of separate blocks merge by stacking, so memory does not grow with the rows, and workers can
each reduce their own.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.mechanisms.fitting.design_matrix import blocks
from unitdelta.mechanisms.fitting.reducers import DenseReducer, SparseReducer, qr_triangle
from unitdelta.merging import merged

_ROWS_SEARCHED_FOR_ORIGIN = 1000


class ReducedRows(NamedTuple):
    """A few rows with the same sums of squares and products as all the real ones."""

    X: Floats  # (reduced rows, design.width)
    y: Floats  # (reduced rows,)


@dataclass(frozen=True)
class Moments:
    """All that least squares needs to know of some rows.

    That is the triangle R from the QR decomposition of [1 | X | y]: a constant, the design's
    columns and the target. Its few rows give the same fit as all the real ones.
    """

    # Square and upper triangular, with the columns of [1 | X | y]. Its first row is the means
    # times [0, 0], which is ±√(total weight). The others stand for the deviations from the means.
    triangle: Floats
    rows: int  # how many were usable
    level_weights: tuple[Floats, ...]  # per factor of the design, how often each level occurs

    @classmethod
    def of(
        cls,
        design: Design,
        frame: pd.DataFrame,
        target: Floats,
        weights: Floats | None = None,
        frequencies: Floats | None = None,
    ) -> "Moments":
        """Reduce the frame's usable rows.

        `weights` weigh the rows' squares, and `frequencies` say how much each row counts towards
        its levels. Like `target`, each has a value per row.
        """
        reducer = SparseReducer() if design.sparse else DenseReducer()
        rows = 0
        level_weights = tuple(np.zeros(len(factor.levels)) for factor in design.level_factors)
        # Take one of the target's own values off it. Otherwise a target such as 1e9 ± 1 would spend
        # its digits on the constant, and leave few for the slopes.
        origin = _early_value(target)
        for block in blocks(design, frame, target - origin):
            root_weights = None if weights is None else np.sqrt(block.select(weights))
            reducer.add(block.matrix, root_weights)
            rows += len(block.usable)
            block_frequencies = None if frequencies is None else block.select(frequencies)
            for factor, totals in zip(design.level_factors, level_weights, strict=True):
                codes = factor.codes(frame.iloc[block.span])[block.usable]
                totals += np.bincount(codes, block_frequencies, minlength=len(totals))

        triangle = _square_triangle(reducer.reduced_rows(), size=design.width + 2)
        triangle[0, -1] += origin * triangle[0, 0]  # gives the target its own mean back
        return cls(triangle, rows, level_weights)

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows together."""
        triangle = qr_triangle(np.vstack([self.triangle, other.triangle]))
        level_weights = merged(self.level_weights, other.level_weights)
        return Moments(triangle, self.rows + other.rows, level_weights)

    def reduced(self, *, centred: bool) -> ReducedRows:
        """Rows that stand for X and y or, if `centred`, for their deviations from their means."""
        rows = self.triangle[1:] if centred else self.triangle
        return ReducedRows(X=rows[:, 1:-1], y=rows[:, -1])

    @property
    def predictors(self) -> Floats:
        """Rows that stand for [1 | X], and so multiply the intercept and the slopes."""
        return self.triangle[:, :-1]

    @property
    def weight(self) -> float:
        """The sum of the rows' weights."""
        return float(self.triangle[0, 0] ** 2)

    @property
    def column_means(self) -> Floats:
        """The weighted mean of each column of X."""
        return self.triangle[0, 1:-1] / self.triangle[0, 0]

    @property
    def target_mean(self) -> float:
        """The weighted mean of y."""
        return self.triangle[0, -1] / self.triangle[0, 0]


def _early_value(target: Floats) -> float:
    """The first finite value among the target's first rows, or else 0."""
    early = target[:_ROWS_SEARCHED_FOR_ORIGIN]
    finite = early[np.isfinite(early)]
    return finite[0] if len(finite) else 0.0


def _square_triangle(matrices: list[Floats], size: int) -> Floats:
    """One (size, size) triangle that stands for the rows of all these matrices, however few."""
    no_rows = np.zeros((0, size))
    rows = np.vstack([no_rows, *matrices])
    is_triangle = len(rows) <= size and not np.tril(rows, -1).any()  # as one dense block's is
    triangle = rows if is_triangle else qr_triangle(rows)
    missing_rows = size - len(triangle)
    return np.pad(triangle, ((0, missing_rows), (0, 0)))
