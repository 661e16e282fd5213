"""--offset and --exposure: columns that are added to a model's margin."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Mechanism, Structure, Summand, is_labels
from unitdelta.snapshots.columns import as_numbers
from unitdelta.solvers.additive import Sum
from unitdelta.solvers.heads import OPPOSITE, Curve, Then


@dataclass(frozen=True)
class Offsets:
    """The columns of --offset and --exposure."""

    plain: str | None = None
    logged: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.plain, self.logged)))

    def terms(self, frame: pd.DataFrame) -> Floats:
        """(columns, rows). An exposure of 0 or less has no logarithm, and gives NaN."""
        for name in self.columns:
            if is_labels(frame[name]):
                raise UnitdeltaError(f"The offset or exposure {name} is not numeric.")
        terms = [as_numbers(frame[name]) for name in self.columns]
        if self.logged:
            terms[-1] = np.log(np.where(terms[-1] > 0, terms[-1], np.nan))
        return np.reshape(terms, (len(terms), len(frame)))


@dataclass(frozen=True)
class Shifted:
    """A model's margin plus the offsets, and then its link."""

    margin: Mechanism
    offsets: Offsets
    head: Curve | None  # None on the margin's scale
    link: str
    opposite: bool = False  # a binary model's other class is explained

    @property
    def name(self) -> str:
        return self.margin.name

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.margin.inputs + self.offsets.columns))

    @property
    def levels(self) -> Mapping[str, tuple[Any, ...]]:
        return self.margin.levels

    def predict(self, frame: pd.DataFrame) -> Floats:
        margin = np.ravel(self.margin.predict(frame)) + self.offsets.terms(frame).sum(axis=0)
        if self.head is None:
            return -margin if self.opposite else margin
        return 1 - self.head(margin[None]) if self.opposite else self.head(margin[None])

    def structure(self) -> Structure:
        inner = self.margin.structure()
        sources = tuple(frozenset([name]) for name in self.offsets.columns)
        summands = (*inner.summands, Summand(Sum(0.0), sources, self.offsets.terms, None))
        if self.head is None:
            return Structure(summands, Curve(np.positive, -1.0) if self.opposite else None)
        return Structure(
            summands, Then(self.head, OPPOSITE) if self.opposite else self.head, self.link
        )
