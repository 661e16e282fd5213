"""The closed form for f(x) = c + Σ g_j(x_j) (Eq. 8 and 9, with the intercept)."""

from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.game import MECHANISM, Solution, Stage
from unitdelta.solvers.structured import ends_of


@dataclass(frozen=True)
class Sum:
    """A model whose features are its terms' values."""

    constant: float


@dataclass(frozen=True)
class ClosedForm:
    """A sum of terms, each owned by one player."""

    model: Sum
    owners: Ints

    def divide(self, start: Floats, end: Floats, side: int, players: int) -> Solution:
        """An input gets its term's change, halved if this model counts in half of all orderings."""
        contributions = np.zeros((players, start.shape[1]))
        for owner, old, new in zip(self.owners, start, end, strict=True):
            if owner >= 0:
                contributions[owner] += new - old
        # Derived from the changes, so that they add up even if huge terms cancel in the output.
        before = self.model.constant + start.sum(axis=0)
        after = before + contributions.sum(axis=0)
        if side:
            contributions /= 2
            contributions[MECHANISM] = side * (before + after) / 2
        return Solution(contributions, before, after)

    size = 0
    summarises = True

    def expand(self, start: Floats, end: Floats, constant: Floats, linear: Floats) -> None:
        constant += self.model.constant + start.sum(axis=0)
        for owner, old, new in zip(self.owners, start, end, strict=True):
            if owner >= 0:
                linear[:, owner] += new - old

    def summarise(self, features: Floats, weights: Floats) -> Floats:
        return features @ weights

    def against(self, summary: Floats, features: Floats, side: int, stage: Stage) -> Solution:
        means = np.broadcast_to(summary[:, None], features.shape)
        return self.divide(*ends_of(self, means, features, stage), side, len(stage.free))
