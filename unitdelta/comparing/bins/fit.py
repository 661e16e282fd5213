"""The bins fit of two snapshots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from unitdelta.arrays import BG, FG, Floats
from unitdelta.comparing.bins.equations import Equations, Spectrum
from unitdelta.comparing.bins.level_rows import CONSTANT, Layout, LevelRows
from unitdelta.comparing.bins.levelling import levellings_to_fit
from unitdelta.comparing.bins.row_noise import ResidualSums, RowNoise
from unitdelta.comparing.populations import Populations
from unitdelta.comparing.row_set import RowSet


class LevelSums(NamedTuple):
    """All that the fit needs of one snapshot. Each axis runs over the columns of X."""

    cross_weights: Floats  # Xᵀ W X
    amounts: Floats  # Xᵀ W y, with y measured from the origin
    absolute_weights: Floats
    rows: Floats

    @classmethod
    def of(cls, origin: float, block: LevelRows) -> "LevelSums":
        weights = block.rows.weights
        cross_weights = block.cross_sums(weights)
        amounts = block.sums(weights * (block.rows.values - origin))
        # The constant's row of Xᵀ W X has the sum of the weights in each level.
        level_weights = cross_weights[CONSTANT].copy()
        absolute_weights = level_weights if (weights > 0).all() else block.sums(abs(weights))
        rows = level_weights if (weights == 1).all() else block.sums(np.ones(len(block)))
        return cls(cross_weights, amounts, absolute_weights, rows)


@dataclass(frozen=True)
class Residuals:
    """Some rows of X, and what their snapshot's fit leaves of their values."""

    levels: LevelRows
    residuals: Floats

    @property
    def side(self) -> int:
        return self.levels.side

    def __len__(self) -> int:
        return len(self.levels)


@dataclass(frozen=True)
class BinsFit:
    """Each snapshot's fit of its values on the levels of its inputs.

    Within a range, both snapshots share one slope. Without it, values that moved within their
    ranges would pass for a change of rate. In every sum, a snapshot's weights add up to 1.
    """

    rows: RowSet
    layout: Layout
    blocks: Populations[LevelRows]
    origin: float  # is taken off every value, so that a large constant costs no digits
    sums: Sequence[LevelSums]  # per snapshot, under its weights as they were given

    @classmethod
    def of(cls, rows: RowSet) -> "BinsFit":
        layout = Layout.of(levellings_to_fit(rows))
        blocks = rows.populations.changed(layout.level_rows)
        origin = float(rows.totals.means.mean())
        return cls(rows, layout, blocks, origin, blocks.gather(partial(LevelSums.of, origin)))

    @cached_property
    def column_means(self) -> Floats:
        """(snapshots, width): the mean of each column of X, which for a level is its share."""
        return np.array([cross[CONSTANT] for cross in self._cross_weights])

    @cached_property
    def level_sizes(self) -> Floats:
        """(snapshots, levels): each level's share of the absolute weight."""
        sizes = np.array([sums.absolute_weights[: self.layout.level_count] for sums in self.sums])
        return sizes / sizes[:, [CONSTANT]]

    @cached_property
    def _cross_weights(self) -> list[Floats]:
        weights = self.rows.totals.weight
        return [
            sums.cross_weights / weight for sums, weight in zip(self.sums, weights, strict=True)
        ]

    @cached_property
    def _amounts(self) -> list[Floats]:
        weights = self.rows.totals.weight
        return [sums.amounts / weight for sums, weight in zip(self.sums, weights, strict=True)]

    @cached_property
    def equations(self) -> Equations:
        return Equations.of(self._cross_weights, self.level_sizes, self.layout)

    @cached_property
    def coefficients(self) -> Floats:
        """(snapshots, width). A level that a snapshot lacks has 0 there."""
        return np.array(self.equations.solve(self._amounts))

    def shared_shares(self, span: slice) -> Floats:
        """The mean share of each of an input's levels, or 0 if only one snapshot has it."""
        sizes = self.level_sizes[:, span]
        return sizes.mean(axis=0) * sizes.all(axis=0)

    @cached_property
    def residuals(self) -> Populations[Residuals]:
        return self.blocks.changed(partial(_residuals, self.coefficients, self.origin))

    @cached_property
    def noise(self) -> list[RowNoise]:
        """How noisy each snapshot's rows are."""
        draws = self.rows.draws
        all_sums = self.residuals.gather(
            lambda block: ResidualSums.of(block.levels.rows, block.residuals, draws)
        )
        return [
            RowNoise.of(all_sums[side], draws, self.equations.ranks[side], self.level_sizes[side])
            for side in (BG, FG)
        ]

    def pooled_coefficients(self) -> Floats:
        """(snapshots, width): one fit of both snapshots, in which only the constant differs."""
        levels = slice(0, self.layout.level_count)
        slopes = slice(self.layout.level_count, self.layout.width)
        shared_slopes = self.coefficients[BG, slopes]
        bg_sums, fg_sums = (cross[levels, levels] for cross in self._cross_weights)
        bg_amounts, fg_amounts = (
            amounts[levels] - cross[levels, slopes] @ shared_slopes
            for amounts, cross in zip(self._amounts, self._cross_weights, strict=True)
        )

        # One more column is 1 in the foreground, so its sums are those of the constant there.
        in_fg = fg_sums[[CONSTANT]]
        sums = np.block([[bg_sums + fg_sums, in_fg.T], [in_fg, in_fg[:, [CONSTANT]]]])
        amounts = np.append(bg_amounts + fg_amounts, fg_amounts[CONSTANT])
        sizes = np.append(self.level_sizes.sum(axis=0), 1.0)
        solution = Spectrum.of(sums, sizes).inverse @ amounts

        coefficients = np.tile(np.append(solution[:-1], shared_slopes), (2, 1))
        coefficients[FG, CONSTANT] += solution[-1]
        return coefficients

    @cached_property
    def r2(self) -> Floats:
        """The share of each snapshot's variance that its fit explains, under absolute weights."""
        means = self.rows.totals.means

        def squares(block: Residuals) -> Floats:
            rows = block.levels.rows
            deviations = np.array([block.residuals, rows.values - means[rows.side]])
            return deviations**2 @ abs(rows.weights)

        left_over, whole = np.column_stack(self.residuals.gather(squares))
        return np.where(whole > 0, 1 - left_over / whole, np.nan)


def _residuals(coefficients: Floats, origin: float, block: LevelRows) -> Residuals:
    """What the block's snapshot's `coefficients` (snapshots, width) leave of its values."""
    fitted = block.times(coefficients[block.side])
    return Residuals(block, block.rows.values - origin - fitted)
