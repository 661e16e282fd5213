"""Heads: the cheap functions that turn a model's margins into its output.

A margin is a score that is a sum of terms or of trees, such as a booster's log-odds. A head takes
(margins, cells) and returns (cells,), where a cell is any one row or coalition to be scored.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Floats

Head = Callable[[Floats], Floats]


def expit(margin: Floats) -> Floats:
    """The logistic function in plain NumPy, for callers that should not import numba."""
    return np.exp(-np.logaddexp(0, -margin))


def exp(margin: Floats) -> Floats:
    """The exponential function, compiled.

    It is several times faster than NumPy's without AVX-512. That repays numba's slow import where
    every coalition's margin has to be turned into an output.
    """
    from unitdelta.solvers.exponential import exponentials

    return exponentials(_flat(margin), sigmoid=False).reshape(margin.shape)


def sigmoid(margin: Floats) -> Floats:
    """The logistic function, compiled as `exp` is."""
    from unitdelta.solvers.exponential import exponentials

    return exponentials(_flat(margin), sigmoid=True).reshape(margin.shape)


def _flat(margin: Floats) -> Floats:
    return np.ravel(margin).astype(float, copy=False)


@dataclass(frozen=True)
class Curve:
    """Turns a model's one margin (its raw score) into function(scale × margin + shift).

    Like every head, it takes (margins, cells) and returns (cells,), a cell being one thing to
    score.
    """

    function: Callable[[Floats], Floats]
    scale: float = 1.0
    shift: float = 0.0

    def __call__(self, margins: Floats) -> Floats:
        margin = margins[0]
        if self.scale == 1 and self.shift == 0:  # saves two passes over a large array
            return self.function(margin)
        return self.function(self.scale * margin + self.shift)


IDENTITY = Curve(np.positive)
OPPOSITE = Curve(np.positive, scale=-1.0, shift=1.0)  # 1 − p, the other class's probability
INVERSE_LINKS = {"identity": IDENTITY, "logit": Curve(sigmoid), "log": Curve(exp)}


@dataclass(frozen=True)
class Softmax:
    """One class's probability, from a margin for each class."""

    column: int  # the class's place among the margins

    def __call__(self, margins: Floats) -> Floats:
        """(cells,): the class's probability, from `margins` (classes, cells)."""
        odds_against_class = exp(margins - margins[self.column])
        return 1 / odds_against_class.sum(axis=0)


@dataclass(frozen=True)
class Then:
    """A curve applied to another head's output.

    A head turns a model's raw scores (margins, cells) into its outputs (cells,).
    """

    first: Head
    curve: Head

    def __call__(self, margins: Floats) -> Floats:
        as_single_margin = self.first(margins)[None]
        return self.curve(as_single_margin)


@dataclass(frozen=True)
class Mixture:
    """The weighted sum of several heads, each on its own run of margins.

    A head turns a model's raw scores (margins, cells) into its outputs (cells,).
    """

    heads: Sequence[Head]
    widths: Sequence[int]  # how many margins each head takes
    weights: Sequence[float]

    def __call__(self, margins: Floats) -> Floats:
        """The heads take their margins in turn, from the first on."""
        total = np.zeros(margins.shape[1:])
        first = 0
        for head, width, weight in zip(self.heads, self.widths, self.weights, strict=True):
            total += weight * head(margins[first : first + width])
            first += width
        return total
