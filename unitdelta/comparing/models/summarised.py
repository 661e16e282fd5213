"""The exact effects of models that are sums of terms or of trees.

Each row is solved against a summary of the whole other snapshot, as `explain` does. The mean of
either snapshot's values is the effect, and their spread in both gives its variance.
"""

from collections.abc import Sequence
from functools import partial

from unitdelta.arrays import BG, FG, Floats
from unitdelta.comparing.draws import Draws
from unitdelta.comparing.effects import Effects, ValueSums, with_all_inputs
from unitdelta.comparing.models.two_ways import TwoWays
from unitdelta.comparing.row_set import RowSet
from unitdelta.comparing.rows import Rows
from unitdelta.games.base import other_side
from unitdelta.solvers.ordered import stages
from unitdelta.solvers.structured import solve_addends


def summarised_effects(rows: RowSet, two_ways: TwoWays) -> Effects:
    """The effects, from two passes over the rows."""
    weights = rows.totals.weight
    sums = rows.populations.gather(partial(_summaries, two_ways))
    summaries = [[summary / weights[side] for summary in sums[side]] for side in (BG, FG)]
    bg, fg = rows.populations.gather(partial(_value_sums, two_ways, summaries, rows.draws))
    variances = bg.variances(weights[BG]) + fg.variances(weights[FG])
    solver = "additive" if two_ways.forwards.additive else "tree"
    return Effects(fg.weighted / weights[FG], variances, solver)


def _summaries(two_ways: TwoWays, rows: Rows) -> list[Floats] | None:
    """Each summand's summary of these rows, in the game that starts from their snapshot."""
    if not len(rows):
        return None
    summands = two_ways.from_side[rows.side].summands
    return [
        summand.divider.summarise(summand.encode(rows.frame), rows.weights) for summand in summands
    ]


def _value_sums(
    two_ways: TwoWays, summaries: Sequence[Sequence[Floats]], draws: Draws, rows: Rows
) -> ValueSums | None:
    """Solve these rows in the game that starts from the other snapshot, and sum their values."""
    if not len(rows):
        return None
    start = other_side(rows.side)
    summands = two_ways.from_side[start].summands
    addends = [
        summand.addend(summary, summand.encode(rows.frame))
        for summand, summary in zip(summands, summaries[start], strict=True)
    ]
    (all_at_once,) = stages(len(two_ways.players), order=())
    values = with_all_inputs(solve_addends(addends, all_at_once).contributions)
    return ValueSums.of(values, rows.weights, draws.squared_weights(rows.weights))
