"""The terms of a linear fit, which all snapshots share.

A design is a sum of terms, and a term is a product of factors. A factor is either numeric or has
levels. Every level has a column of its own, so none is the base.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product
from math import prod
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from unitdelta import limits
from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import is_labels
from unitdelta.snapshots.checks import check_level_count
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.labels import label_of

_MOST_DENSE_COLUMNS = 128  # past this, a design with levels is kept sparse


class Numeric(Protocol):
    """A factor that is one or more columns of numbers."""

    @property
    def sources(self) -> tuple[str, ...]:
        """The snapshots' columns that it is made from."""

    @property
    def labels(self) -> tuple[str, ...]:
        """A name for each column that it gives."""

    def values(self, frame: pd.DataFrame) -> Floats:
        """Its numbers for these rows, as (labels, rows)."""


@dataclass(frozen=True)
class Column:
    """A factor that is a numeric column as it is."""

    name: str

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.name,)

    def values(self, frame: pd.DataFrame) -> Floats:
        return as_numbers(frame[self.name])[np.newaxis]


@dataclass(frozen=True)
class Levels:
    """A factor with a coefficient per level."""

    name: str
    levels: tuple[Hashable, ...]

    @classmethod
    def of(cls, name: str, frames: Sequence[pd.DataFrame]) -> "Levels":
        """The factor for a column, with the levels of all snapshots."""
        first_column = frames[0][name]
        if is_labels(first_column):
            levels = first_column.cat.categories  # which all snapshots share
        else:
            per_snapshot = [frame[name].dropna().unique() for frame in frames]
            levels = np.unique(np.concatenate(per_snapshot))
        check_level_count(name, len(levels))
        return cls(name, tuple(levels))

    @property
    def labels(self) -> list[str]:
        """A name for each level's column, such as region[north]."""
        return [f"{self.name}[{label_of(level)}]" for level in self.levels]

    def codes(self, frame: pd.DataFrame) -> Ints:
        """The position of each row's level in `levels`, or -1 where it has none."""
        column = frame[self.name]
        if is_labels(column):
            # All snapshots share one list of categories for a column of labels, and `Levels.of`
            # took `levels` from that list. So the column's own codes are the positions already.
            codes = column.cat.codes
        else:  # numbers or flags that are taken as levels, as in C(year)
            codes = pd.Index(self.levels).get_indexer(column)
        return np.asarray(codes, dtype=np.int64)


class TermValues(NamedTuple):
    """One term's entries for some rows, without the zeros in the columns of other levels."""

    combinations: Ints | None  # (rows,): each row's combination of levels, if the term has levels
    products: Floats  # (products, rows), with NaN where anything is missing


@dataclass(frozen=True)
class Term:
    """A product of factors.

    It takes one column from each numeric factor, in every way, and multiplies them. It has a
    coefficient for each such product in each combination of its other factors' levels.

    For example, region:price has one product, the price, and a coefficient for it per region.
    """

    levels: tuple[Levels, ...] = ()
    numeric: tuple[Numeric, ...] = ()

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The snapshots' columns that it is made from, each once."""
        names = [factor.name for factor in self.levels]
        for factor in self.numeric:
            names += factor.sources
        return tuple(dict.fromkeys(names))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of its coefficients: an axis per factor with levels, then the products."""
        level_counts = [len(factor.levels) for factor in self.levels]
        product_count = prod(len(factor.labels) for factor in self.numeric)
        return (*level_counts, product_count)

    @property
    def width(self) -> int:
        """How many coefficients it has."""
        return prod(self.shape)

    @property
    def labels(self) -> list[str]:
        """A name for each coefficient, such as region[north]:price."""
        level_labels = [factor.labels for factor in self.levels]
        numeric_labels = [factor.labels for factor in self.numeric]
        return [":".join(names) for names in product(*level_labels, *numeric_labels)]

    def evaluate(self, frame: pd.DataFrame) -> TermValues:
        """Work out each row's products, and which combination of levels the row has."""
        products = self._products(frame)
        if not self.levels:
            return TermValues(None, products)
        codes = np.array([factor.codes(frame) for factor in self.levels])  # (factors, rows)
        level_counts = self.shape[:-1]
        # Number each row's combination of levels. A missing level, -1, is clipped to the first one
        # to keep that number valid, and its row's products become NaN.
        combinations = np.ravel_multi_index(tuple(codes), level_counts, mode="clip")
        lacks_level = (codes < 0).any(axis=0)
        return TermValues(np.asarray(combinations), np.where(lacks_level, np.nan, products))

    def _products(self, frame: pd.DataFrame) -> Floats:
        """The numeric factors multiplied out, as (products, rows). No factor gives a row of 1."""
        if not self.numeric:
            return np.ones((1, len(frame)))
        products = self.numeric[0].values(frame)
        for factor in self.numeric[1:]:
            every_pair = products[:, np.newaxis] * factor.values(frame)[np.newaxis]
            products = every_pair.reshape(-1, len(frame))
        return products


@dataclass(frozen=True)
class EvaluatedRows:
    """Some rows with every term worked out, for fits that differ only in their coefficients."""

    frame: pd.DataFrame
    terms: list[TermValues]


@dataclass(frozen=True)
class Design:
    """The terms of a linear fit. Their columns, side by side, are the matrix X."""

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
        cls, inputs: Sequence[str], frames: Sequence[pd.DataFrame], *, intercept: bool
    ) -> "Design":
        """The design with one term per input, and no interactions."""
        terms = []
        for name in inputs:
            if is_labels(frames[0][name]):
                terms.append(Term(levels=(Levels.of(name, frames),)))
            else:
                terms.append(Term(numeric=(Column(name),)))
        return cls(tuple(terms), intercept)

    @cached_property
    def spans(self) -> list[slice]:
        """The columns of X that belong to each term."""
        spans = []
        start = 0
        for term in self.terms:
            spans.append(slice(start, start + term.width))
            start += term.width
        return spans

    @cached_property
    def width(self) -> int:
        """How many columns X has. The intercept is not one of them."""
        return sum(term.width for term in self.terms)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The snapshots' columns that the terms are made from, each once."""
        names = chain.from_iterable(term.sources for term in self.terms)
        return tuple(dict.fromkeys(names))

    @cached_property
    def level_factors(self) -> tuple[Levels, ...]:
        """The factors that have levels, each once."""
        factors = chain.from_iterable(term.levels for term in self.terms)
        return tuple(dict.fromkeys(factors))

    @property
    def sparse(self) -> bool:
        """Whether X is held as a sparse matrix."""
        return self.width > _MOST_DENSE_COLUMNS and bool(self.level_factors)

    def evaluate(self, frame: pd.DataFrame) -> EvaluatedRows:
        """Work out every term for these rows."""
        return EvaluatedRows(frame, [term.evaluate(frame) for term in self.terms])

    def effects(self, rows: EvaluatedRows, slopes: Floats) -> Floats:
        """What each term adds to each row's margin, as (terms, rows).

        `slopes` are the coefficients without the intercept.
        """
        effects = np.empty((len(self.terms), len(rows.frame)))
        for values, span, effect in zip(rows.terms, self.spans, effects, strict=True):
            _write_effect(values, slopes[span], out=effect)
        return effects


def _write_effect(values: TermValues, term_slopes: Floats, out: Floats) -> None:
    """Fill `out` with each row's products times the slopes of its combination of levels.

    That is what one term adds to each row's prediction. `term_slopes` are its coefficients,
    flattened from (combinations, products), and `out` is (rows,).
    """
    combinations, products = values
    slopes = term_slopes.reshape(-1, len(products)).T  # (products, combinations)
    if combinations is not None:
        slopes = slopes[:, combinations]  # (products, rows)
    np.multiply(slopes[0], products[0], out=out)
    for position in range(1, len(products)):
        out += slopes[position] * products[position]
