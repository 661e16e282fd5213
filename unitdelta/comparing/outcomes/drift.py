"""The effect of the outcome: what its changed relation to the inputs does to the metric.

At one row, that is the foreground's expectation less the background's. Its part via an input is
the change in that input's centred terms, times the row's slope. The level is what remains. Each is
averaged over the rows of both snapshots.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import BG, FG, Floats
from unitdelta.comparing.bins.level_rows import LevelRows
from unitdelta.comparing.effects import ValueSums
from unitdelta.comparing.outcomes.models import Expected, OutcomeModels
from unitdelta.comparing.outcomes.refits import Refits
from unitdelta.comparing.rows import Rows
from unitdelta.games.players import Players
from unitdelta.merging import merged
from unitdelta.solvers.game import MECHANISM

# The rows of an array of effects.
_WHOLE = 0
_LEVEL = 1
_VIAS = slice(2, None)


@dataclass(frozen=True)
class Drift:
    """The outcome's effect, its level, and its part via each input, with their variances."""

    values: Floats
    variances: Floats


def drift_between(
    snapshots: Sequence[Rows], outcomes: OutcomeModels, players: Players, refits: Refits
) -> Drift:
    """The effects on the mean of the rows' contributions. The rows' values are the outputs."""
    layout = outcomes.layout
    blocks = [[layout.level_rows(block) for block in rows.blocks()] for rows in snapshots]
    column_means = np.zeros(layout.width)
    for rows, own_blocks in zip(snapshots, blocks, strict=True):
        for block in own_blocks:
            column_means += block.sums(block.rows.weights) / rows.weights.sum() / 2
    splitter = _Splitter(outcomes, players, column_means)

    values = np.zeros(1 + len(players))
    variances = np.zeros(1 + len(players))
    for rows, own_blocks in zip(snapshots, blocks, strict=True):
        means, of_means = splitter.means_and_variances(own_blocks, rows.weights.sum())
        values += means / 2
        variances += of_means / 4

    errors = refits.errors(splitter.effects_at).mean(axis=1)  # over the two snapshots
    # A term's own noise makes the model look worse, and more so in a short snapshot. Refits show
    # by how much. That is taken from each input's part, and so stays in the level.
    from_noise = errors.mean(axis=0)
    values[_VIAS] -= from_noise[_VIAS]
    values[_LEVEL] += from_noise[_VIAS].sum()
    return Drift(values, variances + errors.var(axis=0))


@dataclass(frozen=True)
class _Splitter:
    """Splits the gap between two outcome models at any rows."""

    outcomes: OutcomeModels
    players: Players
    column_means: Floats  # over both snapshots, at which the terms are centred

    def means_and_variances(
        self, blocks: Sequence[LevelRows], weight: float
    ) -> tuple[Floats, Floats]:
        """The effects' means over one snapshot, and their variances from which rows it has."""
        coefficients = self.outcomes.coefficients
        sums = None
        for block in blocks:
            effects = self.effects_at(
                block, self.outcomes.expectation(block.rows.values), coefficients
            )
            sums = merged(sums, ValueSums.of(effects, block.rows.weights, block.rows.weights**2))
        assert sums is not None
        return sums.weighted / weight, sums.variances(weight)

    def effects_at(self, block: LevelRows, expected: Expected, coefficients: Floats) -> Floats:
        """(effects, rows): the gap between the expectations, its level and its parts via inputs.

        `coefficients` is (snapshots, corrections, width).
        """
        old, new = (block.times(own.T).T for own in coefficients)
        gaps, slopes = _gaps_and_slopes(expected, old, new)
        effects = np.zeros((1 + len(self.players), len(block)))
        effects[_WHOLE] = gaps

        layout = self.outcomes.layout
        changes = (coefficients[FG] - coefficients[BG]).T  # (width, corrections)
        vias = effects[_VIAS]
        for levelling, factor in zip(layout.levellings, block.input_factors, strict=True):
            centre = sum(
                self.column_means[each.span] @ changes[each.span] for each in factor.columns
            )
            centred = factor.times(changes) - centre
            position = self.players.owner[levelling.column] - (MECHANISM + 1)
            vias[position] += (centred.T * slopes).sum(axis=0)
        effects[_LEVEL] = gaps - vias.sum(axis=0)
        return effects


def _gaps_and_slopes(expected: Expected, old: Floats, new: Floats) -> tuple[Floats, Floats]:
    """Each row's change in expectation, and how much of that a unit of each correction brings.

    `old`, `new` and the slopes are (corrections, rows). Two corrections are moved in both orders.
    """
    before = expected(old)
    after = expected(new)
    gaps = after - before
    shares = gaps[np.newaxis]
    if len(old) == 2:
        first_alone = expected(np.array([new[0], old[1]]))
        second_alone = expected(np.array([old[0], new[1]]))
        of_first = ((first_alone - before) + (after - second_alone)) / 2
        shares = np.array([of_first, gaps - of_first])
    moves = new - old
    return gaps, np.divide(shares, moves, out=np.zeros(moves.shape), where=moves != 0)
