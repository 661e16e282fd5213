"""Solve games whose models are known inside: sums of terms, forests, or one of each.

Shapley values are linear in the game. So the game splits into one part per model, which is
that model's output while the mechanism is on its side and 0 otherwise, and each part takes
its own exact route.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.solvers.game import MECHANISM, Solution, Stage

# Owners of the features that belong to no player, because only one snapshot has them.
HELD_AT_BG, HELD_AT_FG = -1, -2
_CELLS_PER_BLOCK = 2**19


class Divider(Protocol):
    """A model as plain arrays, whose features are each owned by one player."""

    @property
    def owners(self) -> Ints: ...

    def divide(self, start: Floats, end: Floats, side: int, players: int) -> Solution:
        """Shapley values of moving the features from `start` to `end`, both (features, units).

        `side` is −1 for the background model, +1 for the foreground model, and 0 when the
        mechanism does not move. The solution's start and end are this model's outputs.
        """

    @property
    def size(self) -> int:
        """Its number of tree nodes."""

    def expand(self, start: Floats, end: Floats, constant: Floats, linear: Floats) -> Any:
        """Add each unit's polynomial to `constant` and `linear`, and return its other terms."""

    @property
    def summarises(self) -> bool:
        """Whether the next two methods apply."""

    def summarise(self, features: Floats, weights: Floats) -> Floats:
        """All that it needs to know of a population. The summaries of parts add up."""

    def against(self, summary: Floats, features: Floats, side: int, stage: Stage) -> Solution:
        """As `divide`, from a population whose weights sum to 1."""


@dataclass(frozen=True)
class Addend:
    """One summand of a model, with some units' features."""

    divider: Divider
    side: int
    margin: int  # which of its model's margins it adds to
    bg: Floats  # (features, units); (features, references) with `weights`; or a 1-D summary
    fg: Floats  # (features, units)
    weights: Floats | None = None  # every unit meets every reference row, with this weight


def solve_parts(parts: Sequence[Addend], stage: Stage) -> Solution:
    if not stage.free[MECHANISM]:
        side = 1 if stage.switched[MECHANISM] else -1
        parts = [replace(part, side=0) for part in parts if part.side != -side]
    contributions: Any = None
    start: Any = 0.0
    end: Any = 0.0
    for part in parts:
        own = _solve_part(part, stage)
        contributions = (
            own.contributions
            if contributions is None
            else np.add(contributions, own.contributions, out=contributions)
        )
        start, end = start + own.start * (part.side <= 0), end + own.end * (part.side >= 0)
    return Solution(contributions, start, end)


def ends_of(divider: Divider, bg: Floats, fg: Floats, stage: Stage) -> tuple[Floats, Floats]:
    """The features before the stage's free players move, and after."""
    # The two extra entries are what HELD_AT_FG and HELD_AT_BG index.
    starts_fg = np.append(stage.switched, [True, False])[divider.owners]
    ends_fg = np.append(stage.switched | stage.free, [True, False])[divider.owners]
    return _mix(starts_fg, bg, fg), _mix(ends_fg, bg, fg)


def _solve_part(part: Addend, stage: Stage) -> Solution:
    def divide(bg: Floats, fg: Floats) -> Solution:
        return part.divider.divide(
            *ends_of(part.divider, bg, fg, stage), part.side, len(stage.free)
        )

    if part.bg.ndim == 1:
        return part.divider.against(part.bg, part.fg, part.side, stage)
    if part.weights is None:
        return divide(part.bg, part.fg)
    references, blocks = len(part.weights), []
    step = max(1, _CELLS_PER_BLOCK // (references * max(len(part.fg), len(stage.free))))
    for first in range(0, part.fg.shape[1], step):
        fg = part.fg[:, first : first + step]
        pairs = divide(np.tile(part.bg, fg.shape[1]), fg.repeat(references, axis=1))
        blocks.append(over_references(pairs, part.weights))
    return Solution.joined(blocks)


def over_references(pairs: Solution, weights: Floats) -> Solution:
    """Each unit's mean over its pairs, which come one after another."""

    def mean(values: Floats, weights: Floats = weights) -> Floats:
        return values.reshape(*values.shape[:-1], -1, len(weights)) @ weights

    errors = None if pairs.errors is None else np.sqrt(mean(pairs.errors**2, weights**2))
    sampled = 0 if errors is None else int(errors.any(axis=0).sum())
    return Solution(mean(pairs.contributions), mean(pairs.start), mean(pairs.end), errors, sampled)


def _mix(at_fg: Bools, bg: Floats, fg: Floats) -> Floats:
    if at_fg.all() or not at_fg.any():
        return fg if at_fg.any() else bg
    return np.where(at_fg[:, None], fg, bg)
