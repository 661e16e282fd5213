"""The gap between two models at some rows, in parts that can be added to the old one in any set.

That makes a game of any figure of the outputs. Its players are the parts, and a coalition is worth
the figure of the old model with those parts added. No model has to be called.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from unitdelta.arrays import BG, FG, Bools, Floats, Ints
from unitdelta.solvers.blackbox import BlackBoxSolver
from unitdelta.solvers.heads import Head
from unitdelta.solvers.ordered import stages

_CELLS_PER_BUDGET = 2**13  # coalitions × rows, for each unit of --budget
_TIE_DECIMALS = 10


@dataclass(frozen=True)
class MarginGap:
    """The old model's margins (raw scores), and the steps that lead to the new model's.

    The parts are the steps and, after them, the change of head.
    """

    start: Floats  # (margins, rows)
    steps: Floats  # (steps, margins, rows): the level, and then the part via each input
    heads: Sequence[Head]  # the old and the new one; none if the one margin is the output
    bounds: tuple[Floats, Floats] | None = None  # of each row's output
    # Round the margins, so that rows which tie in the new model still do after all its steps.
    keeps_ties: bool = False

    @classmethod
    def joined(cls, gaps: Sequence["MarginGap"]) -> "MarginGap":
        """The rows of several gaps between the same two models, end to end."""
        start = np.concatenate([gap.start for gap in gaps], axis=-1)
        steps = np.concatenate([gap.steps for gap in gaps], axis=-1)
        return cls(start, steps, gaps[0].heads)

    def take(self, is_kept: Bools) -> "MarginGap":
        if is_kept.all():
            return self
        return MarginGap(self.start[..., is_kept], self.steps[..., is_kept], self.heads)

    def kept_within(self, low: float, high: float) -> "MarginGap":
        """The gap between models without heads, with no output further out than they or these are.

        Without a head, some of the steps alone can take a probability below 0.
        """
        old = self.start[0]
        new = old + self.steps[:, 0].sum(axis=0)
        lows = np.minimum(np.minimum(old, new), low)
        highs = np.maximum(np.maximum(old, new), high)
        return replace(self, bounds=(lows, highs))

    def outputs(self, members: Bools) -> Floats:
        """(rows,): the outputs with the parts that are `members` (parts,) taken from the new."""
        *has_step, has_new_head = members
        margins = self.start.copy()
        for step in np.flatnonzero(has_step):
            margins += self.steps[step]
        if self.keeps_ties:
            margins.round(_TIE_DECIMALS, out=margins)
        if self.heads:
            return self.heads[FG if has_new_head else BG](margins)
        return margins[0] if self.bounds is None else margins[0].clip(*self.bounds)


@dataclass(frozen=True)
class _PartsGame:
    """The game as a `BlackBox`, in which all the rows together are a single unit."""

    gap: MarginGap
    figure_of: Callable[[Floats], float]
    active: Bools

    cost = 1
    has_mechanism = False

    def value(self, units: Ints, coalitions: Bools) -> Floats:
        return np.array([self.figure_of(self.gap.outputs(members)) for members in coalitions.T])


def divide_among_parts(
    gap: MarginGap, is_active: Bools, figure_of: Callable[[Floats], float], budget: int, seed: int
) -> tuple[Floats, bool]:
    """Each part's Shapley value for a figure of the outputs, and whether those are exact.

    A part that is not active gets 0. The more rows there are, the fewer coalitions are valued.
    """
    game = _PartsGame(gap, figure_of, is_active[:, np.newaxis])
    row_count = max(gap.start.shape[-1], 1)
    coalitions = min(budget, _CELLS_PER_BUDGET * budget // row_count)
    (all_at_once,) = stages(len(is_active), order=())
    solution = BlackBoxSolver(max(coalitions, 1), seed).solve(game, all_at_once)
    return solution.contributions[:, 0], not solution.sampled_units
