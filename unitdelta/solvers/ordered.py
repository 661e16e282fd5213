"""Switch some players first, in a given order; the rest share what remains by Shapley value."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unitdelta.solvers.game import Solution, Stage, StageSolver


def stages(players: int, order: Sequence[int]) -> list[Stage]:
    """One one-player game per listed player, then the game of the others."""
    everyone = np.arange(players)
    listed = [
        Stage(np.isin(everyone, order[:turn]), everyone == player)
        for turn, player in enumerate(order)
    ]
    switched = np.isin(everyone, order)
    return listed if order and switched.all() else [*listed, Stage(switched, ~switched)]


def solve_in_order(solve: StageSolver, players: int, order: Sequence[int]) -> Solution:
    first, *later = stages(players, order)
    whole = solve(first)
    for stage in later:
        step = solve(stage)
        contributions = whole.contributions + step.contributions
        whole = replace(step, contributions=contributions, start=whole.start)
    return whole
