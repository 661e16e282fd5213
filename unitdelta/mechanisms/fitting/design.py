"""The design matrix that all snapshots share. Every level has a column, so none is the base."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, Protocol

import numpy as np
import pandas as pd

from unitdelta import limits
from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import is_labels
from unitdelta.snapshots.checks import check_level_count
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.labels import label_of

_WIDE = 128  # columns past which a design with levels is kept sparse

Parts = tuple[Ints | None, Floats]  # see Term.parts


@dataclass(frozen=True)
class Evaluated:
    """Some rows with every term's parts worked out, for fits that differ only in coefficients."""

    frame: pd.DataFrame
    parts: list[Parts]


class Numeric(Protocol):
    """A factor that is one or more columns of numbers."""

    @property
    def sources(self) -> tuple[str, ...]: ...

    @property
    def labels(self) -> tuple[str, ...]: ...

    def values(self, frame: pd.DataFrame) -> Floats:
        """(labels, rows)"""


@dataclass(frozen=True)
class Column:
    """A numeric column as it is."""

    name: str

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.name,)

    labels = sources

    def values(self, frame: pd.DataFrame) -> Floats:
        return as_numbers(frame[self.name])[None]


@dataclass(frozen=True)
class Levels:
    """A factor with a coefficient per level."""

    name: str
    levels: tuple[Any, ...]

    @classmethod
    def of(cls, name: str, frames: Sequence[pd.DataFrame]) -> "Levels":
        if is_labels(frames[0][name]):
            levels = frames[0][name].cat.categories
        else:
            levels = np.unique(np.concatenate([frame[name].dropna().unique() for frame in frames]))
        check_level_count(name, len(levels))
        return cls(name, tuple(levels))

    def codes(self, frame: pd.DataFrame) -> Ints:
        column = frame[self.name]
        codes = column.cat.codes if is_labels(column) else pd.Index(self.levels).get_indexer(column)
        return np.asarray(codes, dtype=np.int64)


@dataclass(frozen=True)
class Term:
    """A product of factors: one block of the numeric ones' products per combination of levels."""

    levels: tuple[Levels, ...] = ()
    numeric: tuple[Numeric, ...] = ()

    @cached_property
    def sources(self) -> tuple[str, ...]:
        names = [f.name for f in self.levels] + [n for f in self.numeric for n in f.sources]
        return tuple(dict.fromkeys(names))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return (*(len(f.levels) for f in self.levels), prod(len(f.labels) for f in self.numeric))

    @property
    def labels(self) -> list[str]:
        parts = [[f"{f.name}[{label_of(level)}]" for level in f.levels] for f in self.levels]
        return [":".join(names) for names in product(*parts, *(f.labels for f in self.numeric))]

    def parts(self, frame: pd.DataFrame) -> Parts:
        """Each row's block, and its (block width, rows) values, NaN if anything is missing."""
        factors = [factor.values(frame) for factor in self.numeric]
        values = factors[0] if factors else np.ones((1, len(frame)))
        for factor in factors[1:]:
            values = (values[:, None] * factor[None]).reshape(-1, len(frame))
        if not self.levels:
            return None, values
        codes = np.array([factor.codes(frame) for factor in self.levels])
        blocks = np.ravel_multi_index(tuple(codes), self.shape[:-1], mode="clip")
        return np.asarray(blocks), np.where((codes < 0).any(axis=0), np.nan, values)


@dataclass(frozen=True)
class Design:
    """The terms of a linear fit."""

    terms: tuple[Term, ...]
    intercept: bool

    def __post_init__(self) -> None:
        if self.width > limits.DESIGN_COLUMNS:
            raise UnitdeltaError(
                f"The fit would have {self.width:,} coefficients; "
                f"the limit is {limits.DESIGN_COLUMNS:,}.",
                "Use fewer inputs or interactions, or merge rare levels.",
            )

    @classmethod
    def main_effects(
        cls, inputs: Sequence[str], frames: Sequence[pd.DataFrame], intercept: bool
    ) -> "Design":
        terms = [
            Term(levels=(Levels.of(name, frames),))
            if is_labels(frames[0][name])
            else Term(numeric=(Column(name),))
            for name in inputs
        ]
        return cls(tuple(terms), intercept)

    @cached_property
    def spans(self) -> list[slice]:
        ends = np.cumsum([0] + [prod(term.shape) for term in self.terms]).tolist()
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def width(self) -> int:
        return sum(prod(term.shape) for term in self.terms)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for name in term.sources))

    @cached_property
    def factors(self) -> tuple[Levels, ...]:
        return tuple(dict.fromkeys(factor for term in self.terms for factor in term.levels))

    @property
    def sparse(self) -> bool:
        return self.width > _WIDE and bool(self.factors)

    def evaluate(self, frame: pd.DataFrame) -> Evaluated:
        return Evaluated(frame, [term.parts(frame) for term in self.terms])

    def effects(self, rows: Evaluated, coefficients: Floats) -> Floats:
        """(terms, rows). `coefficients` are without the intercept."""
        parts, effects = rows.parts, np.empty((len(self.terms), len(rows.frame)))
        for (blocks, values), span, out in zip(parts, self.spans, effects, strict=True):
            table = coefficients[span].reshape(-1, len(values)).T
            table = table if blocks is None else table[:, blocks]
            np.multiply(table[0], values[0], out=out)
            for place in range(1, len(values)):
                out += table[place] * values[place]
        return effects

    def matrix(self, frame: pd.DataFrame, target: Floats) -> tuple[Any, Ints]:
        """[1 | X | y] for the usable rows, and which rows those are."""
        parts = [term.parts(frame) for term in self.terms]
        values = np.vstack([np.ones(len(frame)), *(values for _, values in parts), target])
        usable = np.flatnonzero(np.isfinite(values.sum(axis=0)))
        if len(usable) < len(frame):
            values = values[:, usable]
        if not self.factors:
            return values.T, usable
        places = [np.zeros((1, len(usable)), dtype=np.int64)]
        for span, (blocks, own) in zip(self.spans, parts, strict=True):
            offsets = (
                np.zeros(len(usable), np.int64) if blocks is None else blocks[usable] * len(own)
            )
            places.append(1 + span.start + offsets + np.arange(len(own))[:, None])
        columns = np.vstack([*places, places[0] + self.width + 1])
        shape = (len(usable), self.width + 2)
        if self.sparse:
            from scipy.sparse import csr_matrix

            starts = np.arange(len(usable) + 1) * len(values)
            return csr_matrix((values.T.ravel(), columns.T.ravel(), starts), shape), usable
        matrix = np.zeros(shape, order="F")
        matrix[np.arange(len(usable)), columns] = values
        return matrix, usable
