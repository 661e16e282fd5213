"""Switch some players first, in a given order; the rest share what remains by Shapley value."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unitdelta.solvers.game import Solution, Stage, StageSolver


def stages(players: int, order: Sequence[int]) -> list[Stage]:
    """A stage for each player in `order`, who moves alone, and then one for all the others."""
    everyone = np.arange(players)
    sequence = []
    for turn, player in enumerate(order):
        is_earlier = np.isin(everyone, order[:turn])
        sequence.append(Stage(switched=is_earlier, free=everyone == player))
    is_listed = np.isin(everyone, order)
    if order and is_listed.all():  # nobody is left for a last stage
        return sequence
    return [*sequence, Stage(switched=is_listed, free=~is_listed)]


def solve_in_order(solve: StageSolver, players: int, order: Sequence[int]) -> Solution:
    """Solve each of the order's stages, and add up their contributions.

    The standard errors are the last stage's, since a player that moves alone is never sampled.
    """
    first_stage, *later_stages = stages(players, order)
    so_far = solve(first_stage)
    for stage in later_stages:
        latest = solve(stage)
        contributions = so_far.contributions + latest.contributions
        so_far = replace(latest, contributions=contributions, start=so_far.start)
    return so_far
