"""Heads: the cheap functions that turn a model's margins, (margins, cells), into its output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from unitdelta.arrays import Floats

Head = Callable[[Floats], Floats]


def expit(margin: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -margin))


def exp(margin: Floats) -> Floats:
    """Several times faster than NumPy's without AVX-512, and worth numba's import for a head."""
    from unitdelta.solvers.exponential import exponentials

    return exponentials(np.ravel(margin).astype(float, copy=False), False).reshape(margin.shape)


def sigmoid(margin: Floats) -> Floats:
    from unitdelta.solvers.exponential import exponentials

    return exponentials(np.ravel(margin).astype(float, copy=False), True).reshape(margin.shape)


@dataclass(frozen=True)
class Curve:
    """function(scale × margin + shift), of a single margin."""

    function: Callable[[Floats], Floats]
    scale: float = 1.0
    shift: float = 0.0

    def __call__(self, margins: Floats) -> Floats:
        plain = (self.scale, self.shift) == (1, 0)
        return self.function(margins[0] if plain else self.scale * margins[0] + self.shift)


IDENTITY, OPPOSITE = Curve(np.positive), Curve(np.positive, -1.0, 1.0)
INVERSE_LINKS = {"identity": IDENTITY, "logit": Curve(sigmoid), "log": Curve(exp)}


@dataclass(frozen=True)
class Softmax:
    """One class's probability."""

    column: int

    def __call__(self, margins: Floats) -> Floats:
        return 1 / exp(margins - margins[self.column]).sum(axis=0)


@dataclass(frozen=True)
class Then:
    """A curve applied to another head's output."""

    first: Head
    curve: Head

    def __call__(self, margins: Floats) -> Floats:
        return self.curve(self.first(margins)[None])


@dataclass(frozen=True)
class Mixture:
    """The weighted sum of several heads, each on its own run of margins."""

    heads: Sequence[Head]
    widths: Sequence[int]
    weights: Sequence[float]

    def __call__(self, margins: Floats) -> Floats:
        spans, total = pairwise(accumulate(self.widths, initial=0)), np.zeros(margins.shape[1:])
        for head, (start, end), weight in zip(self.heads, spans, self.weights, strict=True):
            total += weight * head(margins[start:end])
        return total
