"""What solvers take and return.

Arrays put players (or features) first and units last.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from unitdelta.arrays import Bools, Floats, Ints

MECHANISM = 0  # its place among the players, in the games that have one
SPARE = -1  # holds a place in a design that a unit has no player for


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
    """A game within a game: `switched` players start at foreground, and only `free` ones move."""

    switched: Bools
    free: Bools


@dataclass(frozen=True)
class Solution:
    """Some units' Shapley values."""

    contributions: Floats  # (players, units)
    start: Floats  # the value before any free player moves
    end: Floats  # the value after all of them have
    errors: Floats | None = None  # standard errors, if any unit was sampled
    sampled: int = 0

    @classmethod
    def joined(cls, blocks: Sequence["Solution"]) -> "Solution":
        if len(blocks) == 1:
            return blocks[0]
        fields = zip(*((own.contributions, own.start, own.end) for own in blocks), strict=True)
        contributions, start, end = map(np.hstack, fields)
        sampled = sum(own.sampled for own in blocks)
        errors = [
            0 * abs(own.contributions) if own.errors is None else own.errors for own in blocks
        ]
        return cls(contributions, start, end, np.hstack(errors) if sampled else None, sampled)


StageSolver = Callable[[Stage], Solution]

_CELLS_PER_CALL = 2**21


def rows_per_call(game: BlackBox) -> int:
    """How many coalitions to value at once: enough to amortise a call, few enough to stay small."""
    return max(1, min(2**16, _CELLS_PER_CALL // len(game.active)) // game.cost)


@dataclass(frozen=True)
class UnitBatch:
    """Units that share one design."""

    game: BlackBox
    switched: Bools
    units: Ints
    moved: Ints  # (size, units): which player holds each place in the design

    def values(self, design: Bools) -> Floats:
        """(units, coalitions): the values of the columns of `design` (size, coalitions)."""
        step = rows_per_call(self.game)
        values = np.empty((len(self.units), design.shape[1]))
        for first in range(0, design.shape[1], step):
            block = design[:, first : first + step]
            width = block.shape[1]
            coalitions = np.empty((len(self.switched) + 1, len(self.units), width), dtype=bool)
            coalitions[:SPARE] = self.switched[:, None, None]
            coalitions[self.moved, np.arange(len(self.units))] = block[:, None, :]
            flat = coalitions[:SPARE].reshape(len(self.switched), -1)
            worth = self.game.value(self.units.repeat(width), flat)
            values[:, first : first + width] = worth.reshape(-1, width)
        return values


@dataclass(frozen=True)
class Shares:
    """A batch's solution, by place in its design."""

    moved: Ints
    contributions: Floats
    start: Floats
    end: Floats
    errors: Floats | None = None


def error_scales(rough: Solution, fine: Solution, has_mechanism: bool) -> tuple[float, float]:
    """What makes 95% intervals of `rough` cover `fine`: for the first player, and for the others.

    The mechanism's errors have a scale of their own, since they do not shrink with the inputs'.
    """
    assert rough.errors is not None
    # Errors at rounding level, as on an additive game, say nothing about the scale.
    telling = rough.errors > 1e-9 * abs(rough.contributions).sum(axis=0)
    ratios = np.where(telling, abs(rough.contributions - fine.contributions) / rough.errors, np.nan)
    groups = (ratios[:1], ratios[1:]) if has_mechanism else (ratios, ratios)
    first, others = (
        float(np.quantile(known, 0.95, method="weibull")) / 1.96 if known.size else 1.0
        for known in (own[np.isfinite(own)] for own in groups)
    )
    return first, others
