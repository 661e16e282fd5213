"""The effect of the outcome: what its changed relation to the inputs does to the metric.

At one row, that is the foreground's expectation less the background's. Its part via an input is
the change in that input's centred terms, times the row's slope. The level is what remains. Each is
averaged over the rows of both snapshots.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import BG, FG, Floats
from unitdelta.comparing.bins.level_rows import LevelRows
from unitdelta.comparing.outcomes.models import OutcomeModels
from unitdelta.comparing.rows import Rows
from unitdelta.games.players import Players
from unitdelta.snapshots.ids import chances
from unitdelta.solvers.game import MECHANISM

# The rows of an array of effects.
_WHOLE = 0
_LEVEL = 1
_VIAS = slice(2, None)

_REDRAWS = 40  # of the coefficients' errors, each of which is taken in four variants
_REDRAWN_ROWS = 2_000  # of each snapshot


@dataclass(frozen=True)
class Drift:
    """The outcome's effect, its level, and its part via each input, with their variances."""

    values: Floats
    variances: Floats


def drift_between(
    snapshots: Sequence[Rows], outcomes: OutcomeModels, players: Players, seed: int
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

    errors = splitter.errors_of_refits([_some_of(rows, seed) for rows in snapshots], seed)
    # A term's own noise makes the model look worse, and more so in a short snapshot. Refits show
    # by how much. That is taken from each input's part, and so stays in the level.
    from_noise = errors.mean(axis=0)
    values[_VIAS] -= from_noise[_VIAS]
    values[_LEVEL] += from_noise[_VIAS].sum()
    return Drift(values, variances + errors.var(axis=0))


def _some_of(rows: Rows, seed: int) -> Rows:
    """A few of the rows, chosen by their contents."""
    return rows.take(chances(rows.keys, seed) * len(rows) < _REDRAWN_ROWS)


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
        means = np.zeros(1 + len(self.players))
        by_power = np.zeros((3, 1 + len(self.players)))  # of the effects, under squared shares
        for block in blocks:
            effects = self._at(block, self.outcomes.expectation(block.rows.values), coefficients)
            shares = block.rows.weights / weight
            means += effects @ shares
            by_power += [effects**power @ shares**2 for power in range(3)]
        squares = by_power[2] - 2 * means * by_power[1] + means**2 * by_power[0]
        return means, np.maximum(squares, 0)

    def errors_of_refits(self, samples: Sequence[Rows], seed: int) -> Floats:
        """(refits, effects): how far the effects move if the coefficients err as a fit's may."""
        levels = [self.outcomes.layout.level_rows(rows) for rows in samples]
        expectations = [self.outcomes.expectation(rows.values) for rows in samples]

        def mean_effects(coefficients: Floats) -> Floats:
            means = [
                np.average(self._at(block, expected, coefficients), 1, block.rows.weights)
                for block, expected in zip(levels, expectations, strict=True)
            ]
            return np.mean(means, axis=0)

        fitted = self.outcomes.coefficients
        as_fitted = mean_effects(fitted)
        noise = np.array([[terms.noise for terms in snapshot] for snapshot in self.outcomes.terms])
        rng = np.random.default_rng(seed)
        errors = []
        for _ in range(_REDRAWS):
            draws = rng.standard_normal(fitted.shape)
            # With the snapshots' draws swapped too, the errors of two equal snapshots cancel.
            for variant in (draws, -draws, draws[::-1], -draws[::-1]):
                error = np.einsum("scij,scj->sci", noise, variant)
                errors.append(mean_effects(fitted + error) - as_fitted)
        return np.array(errors)

    def _at(
        self, block: LevelRows, expected: Callable[[Floats], Floats], coefficients: Floats
    ) -> Floats:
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


def _gaps_and_slopes(
    expected: Callable[[Floats], Floats], old: Floats, new: Floats
) -> tuple[Floats, Floats]:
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
