"""Heads: the cheap functions that turn a model's margins into its output."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Floats


def expit(margin: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -margin))


@dataclass(frozen=True)
class Curve:
    """function(scale × margin + shift), of a single margin."""

    function: Callable[[Floats], Floats]
    scale: float = 1.0
    shift: float = 0.0

    def __call__(self, margins: Floats) -> Floats:
        plain = (self.scale, self.shift) == (1, 0)
        return self.function(margins[0] if plain else self.scale * margins[0] + self.shift)


INVERSE_LINKS = {"identity": Curve(np.positive), "logit": Curve(expit), "log": Curve(np.exp)}
