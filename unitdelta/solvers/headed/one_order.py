"""Switch each unit's inputs in one random order, and apply the heads along the way.

A single unit's values are then very rough. But they are unbiased, and independent from unit to
unit, so this is the cheapest way to their mean over many units.
"""

from collections.abc import Sequence

import numpy as np

from unitdelta.arrays import Floats, Ints
from unitdelta.solvers.game import MECHANISM, Solution, Stage
from unitdelta.solvers.heads import Head
from unitdelta.solvers.structured import Addend, ends_of


def solve_heads_in_one_order(
    addends: Sequence[Addend], heads: Sequence[Head], stage: Stage, rng: np.random.Generator
) -> Solution:
    """Give each input what its switch does. Every player is free, and each model has a head.

    The mechanism needs no place in the order, since all its places can be averaged over.
    """
    units = addends[0].bg.shape[1]
    players = len(stage.free)
    turns = np.tile(np.arange(players, dtype=np.uint32), (units, 1))
    turns[:, 1:] = rng.permuted(turns[:, 1:], axis=1)

    sides = sorted({addend.side for addend in addends})
    outputs = []
    for side, head in zip(sides, heads, strict=True):
        of_model = [addend for addend in addends if addend.side == side]
        margins = _margins_by_step(of_model, turns, stage)
        outputs.append(head(margins.reshape(len(margins), -1)).reshape(units, players))
    old = outputs[0]
    new = outputs[-1]

    # The input that switches at step k finds the new model in k of the mechanism's places.
    chance_of_new = np.arange(1, players) / players
    by_step = np.empty((units, players))
    by_step[:, 1:] = np.diff(old) + chance_of_new * np.diff(new - old)
    by_step[:, MECHANISM] = (new - old).mean(axis=1)
    contributions = np.take_along_axis(by_step, turns, axis=1).T
    return Solution(contributions, old[:, 0], new[:, -1])


def _margins_by_step(addends: Sequence[Addend], turns: Ints, stage: Stage) -> Floats:
    """(margins, units, steps): one model's margins at the start, and after each input's switch."""
    units, steps = turns.shape
    margin_count = 1 + max(addend.margin for addend in addends)
    jumps = np.zeros((margin_count, units, steps + 1))
    for addend in addends:
        start, end = ends_of(addend.divider, addend.bg, addend.fg, stage)
        addend.divider.add_jumps(start, end, turns, jumps[addend.margin])
    return jumps[..., :-1].cumsum(axis=-1)
