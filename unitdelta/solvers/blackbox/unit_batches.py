"""Units that are asked about the same coalitions, so that one call of the model serves many.

A design is a table of coalitions, (places, coalitions), that says which places are at foreground.
Each unit of a batch puts its own moving players in those places.
"""

from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.solvers.game import BlackBox

# Holds a place that a unit has no player for. Arrays that are indexed by a place's player get one
# row more than there are players, so what is written for a spare place lands there and is dropped.
SPARE = -1

_MOST_ROWS_PER_CALL = 2**16
_MOST_CELLS_PER_CALL = 2**21


def rows_per_call(game: BlackBox) -> int:
    """How many coalitions to value at once: enough to amortise a call, few enough to stay small."""
    players = len(game.active)
    model_rows = min(_MOST_ROWS_PER_CALL, _MOST_CELLS_PER_CALL // players)
    return max(1, model_rows // game.cost)


@dataclass(frozen=True)
class UnitBatch:
    """Units that share one design.

    A design is a table of coalitions, (places, coalitions), that says which places are at
    foreground. Each unit puts its own moving players in the places. A place that is left over holds
    SPARE, which is −1, and does nothing.
    """

    game: BlackBox
    switched: Bools  # (players,): at foreground in every coalition
    units: Ints  # (units,): their numbers in the game
    players: Ints  # (places, units): who holds each place in the design, or SPARE

    @property
    def places(self) -> int:
        return len(self.players)

    def values(self, design: Bools) -> Floats:
        """(units, coalitions): what each column of `design` (places, coalitions) is worth."""
        step = rows_per_call(self.game)
        values = np.empty((len(self.units), design.shape[1]))
        for first in range(0, design.shape[1], step):
            columns = slice(first, first + step)
            values[:, columns] = self._values_in_one_call(design[:, columns])
        return values

    def _values_in_one_call(self, design: Bools) -> Floats:
        """As `values`, for a design that is small enough to go to the game whole."""
        player_count = len(self.switched)
        unit_count = len(self.units)
        width = design.shape[1]
        # The extra last row takes what is written for SPARE, and `[:SPARE]` leaves it out.
        at_fg = np.empty((player_count + 1, unit_count, width), dtype=bool)
        at_fg[:SPARE] = self.switched[:, None, None]
        at_fg[self.players, np.arange(unit_count)] = design[:, None, :]
        coalitions = at_fg[:SPARE].reshape(player_count, -1)
        values = self.game.value(self.units.repeat(width), coalitions)
        return values.reshape(-1, width)


@dataclass(frozen=True)
class BatchSolution:
    """A batch's Shapley values, with a row for each row of its `UnitBatch.players`."""

    contributions: Floats  # (places, units)
    start: Floats  # (units,)
    end: Floats  # (units,)
    errors: Floats | None = None  # (places, units): standard errors, if it was sampled
