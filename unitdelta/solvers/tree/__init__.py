"""Exact Shapley values for a forest.

`TreeWalk` lays a forest out once (node_layout.py, path_slots.py, recoding.py), and then serves
four purposes:

    divide                  Shapley values between a unit's rows  forking.py, leaf_credit.py
    expand                  that game as a polynomial, for heads  forking.py, monomials.py
    add_jumps               that game along one order, for heads  one_order.py
    divide_from_population  Shapley values against many rows      groves.py, patterns.py,
                                                                  pattern_tables.py

Start with forking.py. The kernels of the last three are imported only when they are needed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.forest import Forest
from unitdelta.solvers.game import MECHANISM, Solution, Stage
from unitdelta.solvers.polynomials import Terms
from unitdelta.solvers.structured import FG_MODEL, ONLY_MODEL
from unitdelta.solvers.tree.leaf_credit import END, START, walk
from unitdelta.solvers.tree.node_layout import Layout, lay_out
from unitdelta.solvers.tree.recoding import Recoding, recoded

if TYPE_CHECKING:
    from unitdelta.solvers.tree.groves import Grove


@dataclass(frozen=True)
class TreeWalk:
    """The `Divider` for a forest: it finds exact Shapley values by walking the trees.

    A `side` says which model the forest belongs to: −1 for the background's, +1 for the
    foreground's, or ONLY_MODEL (0) if both snapshots have the same.

    A population is summarised by patterns. A row's pattern at a leaf says which of the players on
    the way there have a split that sends the row elsewhere.
    """

    owners: Ints  # (features,): each one's player, or a negative number if it has none
    constant: float  # what the forest adds to its trees' sum
    layout: Layout
    recoding: Recoding

    @classmethod
    def of(cls, forest: Forest, owners: Ints) -> "TreeWalk":
        layout, recoding = lay_out(forest, owners)
        return cls(owners, forest.constant, layout, recoding)

    @property
    def node_count(self) -> int:
        return len(self.layout.nodes)

    def divide(self, start: Floats, end: Floats, side: int, players: int) -> Solution:
        """Shapley values of moving the features from `start` to `end`, both (features, units)."""
        contributions, outputs = walk(self.layout, self.recoding, start, end, side, players)
        # The mechanism's switch brings in the new model's constant, and takes away the old one's.
        contributions[MECHANISM] += side * self.constant
        return Solution(contributions, outputs[START] + self.constant, outputs[END] + self.constant)

    def expand(self, start: Floats, end: Floats, constant: Floats, linear: Floats) -> Terms | None:
        """Write each unit's output as a polynomial in which players are at `end`, not `start`.

        Both are (features, units). Adds to `constant` (units,) and `linear` (units, players), and
        returns the terms of two players or more, or None if no player moves.
        """
        if np.array_equal(start, end, equal_nan=True):
            # Nothing moves in a `review`. This spares its first run the compiling of monomials.py.
            constant += self.divide(start, end, ONLY_MODEL, players=linear.shape[1]).end
            return None

        from unitdelta.solvers.tree import monomials

        constant += self.constant
        return monomials.expand(self.layout, self.recoding, start, end, constant, linear)

    def add_jumps(self, start: Floats, end: Floats, turns: Ints, jumps: Floats) -> None:
        """Add the output at `start` to step 0, and its change to the step of each player's turn."""
        from unitdelta.solvers.tree import one_order

        jumps[:, 0] += self.constant
        one_order.add_jumps(self.layout, self.recoding, start, end, turns, jumps)

    @property
    def can_summarise(self) -> bool:
        """Whether the trees are shallow enough for tables of patterns."""
        return self._groves is not None

    def summarise(self, features: Floats, weights: Floats) -> Floats:
        """The weight of each pattern at each leaf, in a population (features, rows)."""
        from unitdelta.solvers.tree.patterns import count_patterns

        assert self._groves is not None
        columns = recoded(self.recoding, features)
        return count_patterns(self._groves, columns, weights)

    def divide_from_population(
        self, summary: Floats, features: Floats, side: int, stage: Stage
    ) -> Solution:
        """As `divide`, to `features` (features, units) from a summarised population."""
        from unitdelta.solvers.tree.pattern_tables import solve_against

        assert self._groves is not None
        columns = recoded(self.recoding, features)
        of_trees = solve_against(self._groves, summary, columns, side, stage)
        contributions = of_trees.contributions
        start = of_trees.start + self.constant
        end = of_trees.end + self.constant
        if side != ONLY_MODEL:
            # This model counts only on its own side of the mechanism, and is 0 on the other. So its
            # game runs from 0 to `end`, or from `start` to 0. The mechanism gets what the inputs
            # leave of that change.
            change = end if side == FG_MODEL else -start
            contributions[MECHANISM] = change - contributions.sum(axis=0)
        return Solution(contributions, start, end)

    @cached_property
    def _groves(self) -> "list[Grove] | None":
        """The trees with their tables of patterns, or None if they are too deep for those."""
        from unitdelta.solvers.tree.groves import affordable_groves

        return affordable_groves(self.layout, self.owners, self.recoding.features)
