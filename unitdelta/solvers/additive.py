"""The closed form for f(x) = c + Σ g_j(x_j) (the paper's Eq. 8 and 9, with the intercept)."""

from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.game import MECHANISM, Solution, Stage
from unitdelta.solvers.structured import ONLY_MODEL, ends_of


@dataclass(frozen=True)
class Sum:
    """A model that adds its features to a constant. Its features are its terms' values."""

    constant: float


@dataclass(frozen=True)
class ClosedForm:
    """The `Divider` for a sum of terms, each owned by one player.

    Nothing interacts in a sum, so an input's Shapley value is the change in its own terms. A `side`
    says which model this is: −1 for the background's, +1 for the foreground's, or ONLY_MODEL (0) if
    both snapshots have the same.
    """

    model: Sum
    owners: Ints  # (terms,): each one's player, or a negative number if it has none and never moves

    node_count = 0
    can_summarise = True

    def divide(self, start: Floats, end: Floats, side: int, players: int) -> Solution:
        """Give each input the change in its terms, from `start` to `end`, both (terms, units).

        `side` is −1 for the background's model, +1 for the foreground's, or ONLY_MODEL (0). One of
        two models counts in only half of all orderings, so its inputs get half. The mechanism then
        gets `side` times the mean of that model's outputs at `start` and at `end`: its switch takes
        the old model away, and brings the new one in.
        """
        contributions = np.zeros((players, start.shape[1]))
        self._add_term_changes(start, end, contributions)
        before = self._output(start)
        # Derived from the changes, so that they add up even if huge terms cancel in the output.
        after = before + contributions.sum(axis=0)
        if side != ONLY_MODEL:
            contributions /= 2
            contributions[MECHANISM] = side * (before + after) / 2
        return Solution(contributions, before, after)

    def expand(self, start: Floats, end: Floats, constant: Floats, linear: Floats) -> None:
        """Add to each unit's polynomial, `constant` (units,) and `linear` (units, players)."""
        constant += self._output(start)
        self._add_term_changes(start, end, linear.T)

    def add_jumps(self, start: Floats, end: Floats, turns: Ints, jumps: Floats) -> None:
        """Add the output at `start` to step 0, and each input's change to the step of its turn."""
        changes = np.zeros(turns.shape)
        self._add_term_changes(start, end, changes.T)
        units = np.arange(len(turns))[:, np.newaxis]
        jumps[units, turns] += changes
        jumps[:, 0] += self._output(start)

    def summarise(self, features: Floats, weights: Floats) -> Floats:
        """(terms,): each term's weighted sum over a population (terms, rows)."""
        return features @ weights

    def divide_from_population(
        self, summary: Floats, features: Floats, side: int, stage: Stage
    ) -> Solution:
        """As `divide`, from the population's mean of each term."""
        means = np.broadcast_to(summary[:, None], features.shape)
        start, end = ends_of(self, means, features, stage)
        return self.divide(start, end, side, len(stage.free))

    def _output(self, terms: Floats) -> Floats:
        return self.model.constant + terms.sum(axis=0)

    def _add_term_changes(self, start: Floats, end: Floats, totals: Floats) -> None:
        """Add each term's change to its owner's row of `totals` (players, units)."""
        for owner, old, new in zip(self.owners, start, end, strict=True):
            is_held = owner < 0
            if not is_held:
                totals[owner] += new - old
