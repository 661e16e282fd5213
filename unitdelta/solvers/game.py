"""What solvers take and return.

A game has players, each of which is either at background or at foreground. A coalition is the set
of players at foreground, and its value is the output in that state. Many units play at once, so
arrays put players (or features) first and units last.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from unitdelta.arrays import Bools, Floats, Ints

MECHANISM = 0  # its place among the players, in the games that have one


class BlackBox(Protocol):
    """A game that can only be asked what a coalition is worth."""

    @property
    def active(self) -> Bools:
        """(players, units): whose two states differ. The others get exactly 0."""

    @property
    def cost(self) -> int:
        """Model evaluations behind one coalition's value."""

    @property
    def has_mechanism(self) -> bool:
        """Whether the first player is the mechanism, which moves for all units or for none."""

    def value(self, units: Ints, coalitions: Bools) -> Floats:
        """One value per column of `coalitions` (players, rows), for the unit in `units` (rows)."""


@dataclass(frozen=True)
class Stage:
    """A game within a game, in which only some players move.

    A player that is neither switched nor free stays at background.
    """

    switched: Bools  # (players,): at foreground from the start
    free: Bools  # (players,): these move, and share the change


@dataclass(frozen=True)
class Solution:
    """Some units' Shapley values, and the two values whose difference they add up to."""

    contributions: Floats  # (players, units)
    start: Floats  # (units,): the value before any free player moves
    end: Floats  # (units,): the value after all of them have
    errors: Floats | None = None  # (players, units): standard errors, if any unit was sampled
    sampled_units: int = 0  # how many were

    @classmethod
    def joined(cls, blocks: Sequence["Solution"]) -> "Solution":
        """One solution for the units of all the blocks, in their order."""
        if len(blocks) == 1:
            return blocks[0]
        contributions = np.hstack([block.contributions for block in blocks])
        start = np.hstack([block.start for block in blocks])
        end = np.hstack([block.end for block in blocks])
        sampled_units = sum(block.sampled_units for block in blocks)
        if not sampled_units:
            return cls(contributions, start, end)
        errors = np.hstack([block._errors_or_zeros() for block in blocks])
        return cls(contributions, start, end, errors, sampled_units)

    def _errors_or_zeros(self) -> Floats:
        """(players, units): the standard errors, which are 0 for an exact solution."""
        if self.errors is not None:
            return self.errors
        return 0 * abs(self.contributions)  # NaN where the contribution is not finite


StageSolver = Callable[[Stage], Solution]
