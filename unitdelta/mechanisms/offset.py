"""--offset and --exposure: columns that are added to a model's margin."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Levels, Mechanism, Structure, Summand, is_labels
from unitdelta.snapshots.columns import as_numbers
from unitdelta.solvers.additive import Sum
from unitdelta.solvers.heads import OPPOSITE, Curve, Then


@dataclass(frozen=True)
class Offsets:
    """The columns of --offset and --exposure."""

    offset: str | None = None  # --offset, which is added as it is
    exposure: str | None = None  # --exposure, whose logarithm is added

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in (self.offset, self.exposure) if name)

    def terms(self, frame: pd.DataFrame) -> Floats:
        """What each column adds to the margin, with shape (columns, rows).

        An exposure of 0 or less has no logarithm, and gives NaN.
        """
        for name in self.columns:
            if is_labels(frame[name]):
                raise UnitdeltaError(f"The offset or exposure {name} is not numeric.")
        terms = []
        if self.offset:
            terms.append(as_numbers(frame[self.offset]))
        if self.exposure:
            exposure = as_numbers(frame[self.exposure])
            positive_exposure = np.where(exposure > 0, exposure, np.nan)
            terms.append(np.log(positive_exposure))
        return np.reshape(terms, (len(terms), len(frame)))


@dataclass(frozen=True)
class OffsetModel:
    """A mechanism that adds the offsets to a model's margin, and then undoes the model's link."""

    margin: Mechanism  # the model, set to give its margin
    offsets: Offsets
    head: Curve | None  # the inverse of the link; None if the margin itself is explained
    link: str
    opposite: bool = False  # a binary model's first class is explained; the margin is the second's

    @property
    def name(self) -> str:
        return self.margin.name

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.margin.inputs + self.offsets.columns))

    @property
    def levels(self) -> Mapping[str, Levels]:
        return self.margin.levels

    def predict(self, frame: pd.DataFrame) -> Floats:
        """The output for each row, with its offsets."""
        model_margin = np.ravel(self.margin.predict(frame))
        total_offset = self.offsets.terms(frame).sum(axis=0)
        margin = model_margin + total_offset
        if self.head is None:
            return -margin if self.opposite else margin
        prediction = self.head(margin[np.newaxis])  # a head takes (margins, rows)
        return 1 - prediction if self.opposite else prediction

    def structure(self) -> Structure:
        """The model's summands, and one more that has a term for each offset."""
        sources = tuple(frozenset([name]) for name in self.offsets.columns)
        # It needs no check against predict (precision=None), which adds these very terms.
        offset_summand = Summand(Sum(0.0), sources, self.offsets.terms, precision=None)
        summands = (*self.margin.structure().summands, offset_summand)
        if self.head is None:
            negation = Curve(np.positive, scale=-1.0)
            return Structure(summands, negation if self.opposite else None)
        head = Then(self.head, OPPOSITE) if self.opposite else self.head
        return Structure(summands, head, self.link)
