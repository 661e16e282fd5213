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

    def __len__(self) -> int:
        return self.start.shape[-1]

    @classmethod
    def joined(cls, gaps: Sequence["MarginGap"]) -> "MarginGap":
        """The rows of several gaps between the same two models, end to end."""
        start = np.concatenate([gap.start for gap in gaps], axis=-1)
        steps = np.concatenate([gap.steps for gap in gaps], axis=-1)
        return cls(start, steps, gaps[0].heads)

    def take(self, rows: Ints) -> "MarginGap":
        """The gap at the rows in these positions."""
        return MarginGap(self.start.take(rows, -1), self.steps.take(rows, -1), self.heads)

    def kept_within(self, low: float, high: float) -> "MarginGap":
        """The gap between models without heads, with no output further out than they or these are.

        Without a head, some of the steps alone can take a probability below 0.
        """
        old = self.start[0]
        new = old + self.steps[:, 0].sum(axis=0)
        lows = np.minimum(np.minimum(old, new), low)
        highs = np.maximum(np.maximum(old, new), high)
        return replace(self, bounds=(lows, highs))

    def outputs(self, margins: Floats, *, has_new_head: bool) -> Floats:
        """(rows,): the outputs for the old margins with some of the steps added."""
        if self.keeps_ties:
            margins = margins.round(_TIE_DECIMALS)
        if self.heads:
            return self.heads[FG if has_new_head else BG](margins)
        return margins[0] if self.bounds is None else margins[0].clip(*self.bounds)


@dataclass(frozen=True)
class PartsGame:
    """The game of one figure. As a `BlackBox`, all its rows together are a single unit."""

    gap: MarginGap
    figure_of: Callable[[Floats], float]  # takes the rows' outputs
    is_active: Bools  # per part; the others do nothing, and get 0

    cost = 1
    has_mechanism = False

    @property
    def active(self) -> Bools:
        return self.is_active[:, np.newaxis]

    def value(self, units: Ints, coalitions: Bools) -> Floats:
        """The figure with each column of `coalitions` (parts, columns) taken from the new model."""
        figures = []
        for *has_step, has_new_head in coalitions.T:
            margins = self.gap.start + np.tensordot(has_step, self.gap.steps, axes=1)
            figures.append(self.figure_of(self.gap.outputs(margins, has_new_head=has_new_head)))
        return np.array(figures)

    def exact_values(self) -> Floats:
        """Each part's Shapley value, from all the coalitions."""
        (all_at_once,) = stages(len(self.is_active), order=())
        return BlackBoxSolver(budget=None).solve(self, all_at_once).contributions[:, 0]

    def sampled_values(self, orders: int, rng: np.random.Generator) -> Floats:
        """An estimate of those, from some random orders of the parts and each one's reverse.

        One such pair is exact if no more than two parts ever act jointly, which is nearly so.
        """
        gains = np.zeros(len(self.is_active))
        for _ in range(orders):
            order = rng.permutation(np.flatnonzero(self.is_active))
            for way in (order, order[::-1]):
                gains[way] += np.diff(self._figures_along(way))
        return gains / (2 * orders)

    def _figures_along(self, order: Ints) -> list[float]:
        """The old model's figure, and then that after each of these parts has joined."""
        margins = self.gap.start.copy()
        has_new_head = False
        figures = [self.figure_of(self.gap.outputs(margins, has_new_head=False))]
        for part in order:
            if part < len(self.gap.steps):
                margins += self.gap.steps[part]
            else:
                has_new_head = True
            figures.append(self.figure_of(self.gap.outputs(margins, has_new_head=has_new_head)))
        return figures
