"""Switch each unit's players in one random order.

A single unit's values are then very rough. But they are unbiased, and independent from unit to
unit, so this is the cheapest way to their mean over many units.
"""

import numpy as np

from unitdelta.solvers.game import BlackBox, Solution


def solve_in_one_order(game: BlackBox, rng: np.random.Generator) -> Solution:
    """Give each player what its switch does, in an order that is drawn for each unit."""
    players, units = game.active.shape
    every_unit = np.arange(units)
    orders = rng.random((players, units)).argsort(axis=0)
    coalitions = np.zeros((players, units), dtype=bool)
    contributions = np.zeros((players, units))
    start = game.value(every_unit, coalitions)
    latest = start.copy()
    for switching in orders:  # per unit, the player whose turn it is
        coalitions[switching, every_unit] = True
        moved = np.flatnonzero(game.active[switching, every_unit])
        if len(moved):
            values = game.value(moved, coalitions[:, moved])
            contributions[switching[moved], moved] = values - latest[moved]
            latest[moved] = values
    return Solution(contributions, start, latest)
