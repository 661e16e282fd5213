"""Some rows' outputs, beside the outcomes that they predict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unitdelta.arrays import Floats, Ints


@dataclass(frozen=True)
class Scored:
    """One model's outputs for some rows, which may fall into segments.

    A row of weight 0 does not count. It only keeps its place, so that the rows of two models can
    stand side by side. No weight is negative, and nothing is NaN.
    """

    outputs: Floats
    targets: Floats  # for a class, 1 or 0
    weights: Floats
    segments: Ints | None = None  # each row's, numbered from 0; None if all rows are in one
    segment_count: int = 1

    @classmethod
    def of(cls, outputs: Floats, targets: Floats, weights: Floats) -> "Scored":
        """The rows, of which those with NaN for an output or a target do not count."""
        is_unknown = np.isnan(outputs) | np.isnan(targets)
        if not is_unknown.any():
            return cls(outputs, targets, abs(weights))
        known = [np.where(is_unknown, 0.0, values) for values in (outputs, targets, abs(weights))]
        return cls(known[0], known[1], known[2])

    def sums(self, values: Floats) -> Floats:
        """From (rows,) to (segments,), without any weights."""
        if self.segments is None:
            return np.array([values.sum()], dtype=float)
        return np.bincount(self.segments, values, self.segment_count).astype(float)

    def means(self, values: Floats) -> Floats:
        """(segments,): the weighted means. It is NaN for a segment in which no row counts."""
        return self.sums(self.weights * values) / self.weight

    def per_row(self, by_segment: Floats) -> Floats:
        """Each row's entry of a (segments,) array, in a form that broadcasts against the rows."""
        return by_segment if self.segments is None else by_segment[self.segments]

    @cached_property
    def weight(self) -> Floats:
        """(segments,): the sum of the weights."""
        return self.sums(self.weights)

    @cached_property
    def counts(self) -> Floats:
        """Per row, 1 if it counts and 0 if not. A row is one draw, whatever its weight."""
        return np.sign(self.weights)
