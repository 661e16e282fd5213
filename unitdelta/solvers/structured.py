"""Solve games whose models are known inside: sums of terms, forests, or one of each.

Shapley values are linear in the game. So the game splits into one part per model, which is
that model's output while the mechanism is on its side and 0 otherwise, and each part takes
its own exact route.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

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


@dataclass(frozen=True)
class Part:
    """One summand of a model, with some units' features."""

    divider: Divider
    side: int
    bg: Floats  # (features, units), or (features, references) with `weights`
    fg: Floats  # (features, units)
    weights: Floats | None = None  # every unit meets every reference row, with this weight


def solve_parts(parts: Sequence[Part], stage: Stage) -> Solution:
    if len(parts) == 1:
        return _solve_part(parts[0], 0, stage)
    if not stage.free[MECHANISM]:
        return _solve_part(parts[int(stage.switched[MECHANISM])], 0, stage)
    bg, fg = (_solve_part(part, part.side, stage) for part in parts)
    np.add(bg.contributions, fg.contributions, out=bg.contributions)
    return Solution(bg.contributions, bg.start, fg.end)


def _solve_part(part: Part, side: int, stage: Stage) -> Solution:
    players = len(stage.free)
    # The two extra entries are what HELD_AT_FG and HELD_AT_BG index.
    starts_fg = np.append(stage.switched, [True, False])[part.divider.owners]
    ends_fg = np.append(stage.switched | stage.free, [True, False])[part.divider.owners]

    def divide(bg: Floats, fg: Floats) -> Solution:
        return part.divider.divide(_mix(starts_fg, bg, fg), _mix(ends_fg, bg, fg), side, players)

    if part.weights is None:
        return divide(part.bg, part.fg)
    references, units = len(part.weights), part.fg.shape[1]
    contributions, (start, end) = np.empty((players, units)), np.empty((2, units))
    step = max(1, _CELLS_PER_BLOCK // (references * max(len(part.fg), players)))
    for first in range(0, units, step):
        block = slice(first, first + step)
        fg = part.fg[:, block]
        pairs = divide(np.tile(part.bg, fg.shape[1]), fg.repeat(references, axis=1))
        contributions[:, block] = (
            pairs.contributions.reshape(players, -1, references) @ part.weights
        )
        start[block] = pairs.start.reshape(-1, references) @ part.weights
        end[block] = pairs.end.reshape(-1, references) @ part.weights
    return Solution(contributions, start, end)


def _mix(at_fg: Bools, bg: Floats, fg: Floats) -> Floats:
    if at_fg.all() or not at_fg.any():
        return fg if at_fg.any() else bg
    return np.where(at_fg[:, None], fg, bg)
