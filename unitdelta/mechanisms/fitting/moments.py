"""A snapshot reduced to the small triangular factor that least squares needs.

R from the QR decomposition of [1 | X | y] gives the same fit as the rows themselves. Factors
of separate blocks merge by stacking, so memory does not grow with the rows, and workers can
each reduce their own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.mechanisms.fitting.base import check_size
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.merging import merged

_BLOCK_ROWS = 2**16
_CELLS_IN_CACHE = 2**15


@dataclass(frozen=True)
class Moments:
    """All that least squares needs to know of some rows."""

    factor: Floats  # square, upper triangular
    rows: int
    level_weights: tuple[Floats, ...]  # per factor of the design

    @classmethod
    def of(
        cls,
        design: Design,
        frame: pd.DataFrame,
        target: Floats,
        weights: Floats | None = None,
        frequencies: Floats | None = None,
    ) -> "Moments":
        """`weights` weigh the squares; `frequencies` say how often each row was drawn."""
        stack: list[Floats] = [np.zeros((0, design.width + 2))]
        rows = 0
        counts = [np.zeros(len(factor.levels)) for factor in design.factors]
        gram = _Gram()
        # Measured from one of its values, a target's large constant costs the slopes no digits.
        origin = next(iter(target[:1000][np.isfinite(target[:1000])]), 0.0)
        for block, matrix, usable in blocks(design, frame, target - origin):
            if design.sparse:
                check_size("The data", matrix.data)
            roots = None if weights is None else np.sqrt(weights[block][usable])
            if design.sparse:
                gram.add(matrix, roots)
            else:
                stack.append(_triangle(matrix if roots is None else matrix * roots[:, None]))
            rows += len(usable)
            drawn = None if frequencies is None else frequencies[block][usable]
            for count, factor in zip(counts, design.factors, strict=True):
                count += np.bincount(factor.codes(frame.iloc[block])[usable], drawn, len(count))
        triangle = _r_factor(np.vstack(stack + gram.factor()))
        triangle = np.pad(triangle, ((0, design.width + 2 - len(triangle)), (0, 0)))
        triangle[0, -1] += origin * triangle[0, 0]
        return cls(triangle, rows, tuple(counts))

    def merge(self, other: "Moments") -> "Moments":
        factor = _r_factor(np.vstack([self.factor, other.factor]))
        return Moments(
            factor, self.rows + other.rows, merged(self.level_weights, other.level_weights)
        )

    @property
    def weight(self) -> float:
        return float(self.factor[0, 0] ** 2)

    @property
    def means(self) -> Floats:
        """Of X's columns, then of y."""
        return self.factor[0, 1:] / self.factor[0, 0]


def blocks(
    design: Design, frame: pd.DataFrame, target: Floats
) -> Iterator[tuple[slice, Any, Ints]]:
    """Each block's place, its [1 | X | y], and the rows of the block that this holds."""
    step = (
        _BLOCK_ROWS
        if design.sparse
        else max(4 * design.width, min(_BLOCK_ROWS, 2**22 // (design.width + 2)))
    )
    for first in range(0, len(frame), step):
        block = slice(first, first + step)
        matrix, usable = design.matrix(
            frame if len(frame) <= step else frame.iloc[block], target[block]
        )
        if len(usable):
            yield block, matrix, usable


def _r_factor(matrix: Floats) -> Any:
    return np.linalg.qr(matrix, mode="r")


def _triangle(matrix: Floats) -> Floats:
    """In slices that stay in the cache, which is several times faster than one tall QR."""
    if len(matrix) > _CELLS_IN_CACHE and (factor := _by_cholesky(matrix)) is not None:
        return factor
    step = max(8 * matrix.shape[1], _CELLS_IN_CACHE // matrix.shape[1])
    parts = [_r_factor(matrix[n : n + step]) for n in range(0, len(matrix), step)]
    return parts[0] if len(parts) == 1 else _r_factor(np.vstack(parts))


def _by_cholesky(matrix: Floats) -> Floats | None:
    """Ten times faster than QR, and as accurate where the columns are far from collinear."""
    gram = matrix.T @ matrix
    norms = np.sqrt(np.diag(gram))
    if not (norms.all() and np.isfinite(norms).all()):
        return None
    strengths = np.linalg.eigvalsh(gram / np.outer(norms, norms))
    return np.linalg.cholesky(gram).T if strengths[0] > 1e-3 * strengths[-1] else None


class _Gram:
    """The same factor from XᵀX, which for a sparse design costs next to nothing per level."""

    def __init__(self) -> None:
        self.total: Any = None
        self.shift: Any = None

    def add(self, matrix: Any, roots: Floats | None) -> None:
        # Squaring loses a column's spread to its offset, so full columns are measured from a row.
        if self.shift is None:
            full = np.bincount(matrix.indices, minlength=matrix.shape[1]) == matrix.shape[0]
            self.shift = np.where(full, matrix[0].toarray()[0], 0.0)
            self.shift[0] = 0
        from scipy.sparse import csr_matrix

        shifted = matrix - csr_matrix(np.ones((matrix.shape[0], 1))) @ csr_matrix(self.shift)
        if roots is not None:
            shifted = shifted.multiply(roots[:, None]).tocsr()
        product = shifted.T @ shifted
        self.total = product if self.total is None else self.total + product

    def factor(self) -> list[Floats]:
        if self.total is None:
            return []
        from scipy.linalg.lapack import dpstrf

        gram = self.total.toarray()
        norms = np.sqrt(np.diag(gram))
        scale = np.where(norms > 0, norms, 1)
        # With pivots, Cholesky's method stops at the rank, and is many times faster than eigh.
        upper, pivots, rank, _ = dpstrf(gram / np.outer(scale, scale), tol=1e-12)
        factor = np.triu(upper[:rank])[:, np.argsort(pivots)] * norms
        return [factor + np.outer(factor[:, 0], self.shift)]
