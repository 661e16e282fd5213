"""The effects of any two models, as the mean Shapley values of pairs of rows.

Snapshots with few distinct rows have all their pairs solved, which is exact. Others have a sample
of pairs in which every row is used in full, so that the effects still add up exactly.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from unitdelta.arrays import BG, FG, Floats
from unitdelta.comparing.draws import Draws
from unitdelta.comparing.effects import Effects, with_all_inputs
from unitdelta.comparing.models.pair_layout import (
    Pairs,
    every_pair,
    pairs_per_round,
    shifted_pairs,
)
from unitdelta.comparing.models.pair_solvers import Batch, PairSolver
from unitdelta.comparing.models.two_ways import TwoWays
from unitdelta.comparing.row_set import RowSet
from unitdelta.comparing.rows import Rows
from unitdelta.errors import UnitdeltaError
from unitdelta.games.base import other_side
from unitdelta.notes import Notes
from unitdelta.options import MethodOptions
from unitdelta.snapshots.pairing import take
from unitdelta.snapshots.value_keys import hash_values, keys_from_values

# For each unit of --budget:
_CALLS_PER_BUDGET = 2**12  # what exact solutions may cost in all, in calls of a model on one row
_PAIRS_PER_BUDGET = 2**6  # the least number of pairs in a sample
_MOST_ROUNDS = 512
_BATCH_PAIRS = 2**13


@dataclass(frozen=True)
class _Side:
    """One snapshot's rows, as far as the models read them."""

    frame: pd.DataFrame
    weights: Floats
    squared_weights: Floats  # summed over the draws that a row stands for

    @classmethod
    def of(cls, table: pd.DataFrame, inputs: list[str], draws: Draws, seed: int) -> "_Side":
        """From a `_table`. The rows come in a random order that follows from their contents."""
        order = np.argsort(keys_from_values(table, table[[]], seed))
        table = take(table, order)
        weights = table.iloc[:, -1].to_numpy()
        frame = table.iloc[:, :-1].set_axis(inputs, axis=1)
        return cls(frame, weights, draws.squared_weights(weights))

    def distinct(self) -> "_Side":
        """The same, with equal rows joined into one."""
        _, firsts, codes = np.unique(
            hash_values(self.frame), return_index=True, return_inverse=True
        )
        weights = np.bincount(codes, self.weights).astype(float)
        squared_weights = np.bincount(codes, self.squared_weights).astype(float)
        return _Side(take(self.frame, firsts), weights, squared_weights)

    @property
    def per_draw(self) -> Floats:
        """Per row, 1 over the number of independent draws that it stands for."""
        return self.squared_weights / self.weights**2


def pair_effects(
    rows: RowSet,
    two_ways: TwoWays,
    restate: Callable[[Floats], Floats] | None,
    method: MethodOptions,
    notes: Notes,
) -> Effects:
    """The effects on the mean of the models' outputs, once those are restated."""
    if rows.totals.has_negative_weights:
        raise UnitdeltaError(
            "Some weights are negative, and this model's effects come from pairs of rows that are "
            "drawn by weight.",
            "Leave out the returns, or use a model that is a sum of terms or of trees.",
        )
    inputs = two_ways.forwards.inputs
    tables = rows.populations.gather(partial(_table, inputs))
    sides = [_Side.of(table, inputs, rows.draws, method.seed) for table in tables]
    solver = PairSolver(two_ways, restate)
    affordable_pairs = _CALLS_PER_BUDGET * method.budget / solver.exact_cost

    distinct = [side.distinct() for side in sides]
    is_exact = len(distinct[BG].frame) * len(distinct[FG].frame) <= affordable_pairs
    if is_exact:
        sides = distinct
        directions = [every_pair([side.weights for side in sides])]
    else:
        directions = _sample_of_pairs([side.weights for side in sides], method)
    pair_count = sum(len(pairs.shares) for pairs in directions)
    solver = replace(solver, exactly=pair_count <= affordable_pairs)

    sums = _PairSums(sides, effect_count=len(two_ways.players) + 1)
    cuts = [pairs.cut(_BATCH_PAIRS) for pairs in directions]
    numbered = [(number, pairs) for cut in cuts for number, pairs in enumerate(cut)]
    batches = (_batch(pairs, sides, (method.seed, number)) for number, pairs in numbered)
    solved = rows.populations.spread(
        solver, batches, len(numbered), threads=not solver.calls_models
    )
    for done, contributions in enumerate(solved):
        _, pairs = numbered[done]
        sums.add(pairs, contributions)
        notes.progress("Solving pairs of rows", done + 1, len(numbered))

    if sums.undefined_share:
        notes.warn(
            f"A model is undefined on a mix of two rows in {sums.undefined_share:.1%} of the "
            "pairs of rows. Their change counts as unexplained."
        )
    variances = sums.variances(of_all_pairs=is_exact)
    return Effects(sums.means, variances, "exact" if is_exact else "sampled")


def _table(inputs: list[str], rows: Rows) -> pd.DataFrame:
    """The rows' inputs and then their weights, with positions for names."""
    return pd.concat([rows.frame[inputs], pd.Series(rows.weights)], axis=1, ignore_index=True)


def _sample_of_pairs(weights: Sequence[Floats], method: MethodOptions) -> list[Pairs]:
    """As many rounds of pairs as the budget asks for, and at least one."""
    rounds = round(_PAIRS_PER_BUDGET * method.budget / pairs_per_round(weights))
    return list(shifted_pairs(weights, int(np.clip(rounds, 1, _MOST_ROUNDS)), method.seed))


def _batch(pairs: Pairs, sides: Sequence[_Side], seed: tuple[int, int]) -> Batch:
    starts = take(sides[pairs.start_side].frame, pairs.starts)
    ends = take(sides[other_side(pairs.start_side)].frame, pairs.ends)
    return Batch(pairs.start_side, starts, ends, seed)


class _PairSums:
    """Sums of the pairs' values, from which their means and the means' variances follow.

    Two pairs are independent unless they share a row. So the variance is the one that the sums per
    background row give, plus that of the sums per foreground row, less that of the single pairs,
    which both have counted. The solver's own error is part of every pair's value, and so is in it.
    """

    def __init__(self, sides: Sequence[_Side], effect_count: int) -> None:
        self.undefined_share = 0.0
        self._sides = sides
        self._per_draw = [side.per_draw for side in sides]
        self._by_direction = np.zeros((2, effect_count))
        self._by_row = [np.zeros((len(side.weights), effect_count)) for side in sides]
        # The sums of the values' powers 0, 1 and 2, under the weights that `add` explains.
        self._twice_counted = np.zeros((3, effect_count))

    def add(self, pairs: Pairs, contributions: Floats) -> None:
        """Add some pairs, with their contributions (players, pairs) in their own direction."""
        is_defined = np.isfinite(contributions.sum(axis=0))
        self.undefined_share += pairs.shares[~is_defined].sum()
        values = with_all_inputs(np.where(is_defined, contributions, 0.0)).T
        if pairs.start_side == FG:
            values = -values
        self._by_direction[pairs.start_side] += pairs.shares @ values

        times_counted = np.zeros(len(values))
        for side in (BG, FG):
            rows, positions = np.unique(pairs.rows_in(side), return_inverse=True)
            shares_by_row = csr_matrix((pairs.shares, (positions, np.arange(len(values)))))
            self._by_row[side][rows] += shares_by_row @ values
            times_counted += self._per_draw[side][pairs.rows_in(side)]
        # Each pair has to count once, and the sums by row have counted it this many times.
        surplus = (times_counted - 1) * pairs.shares**2
        self._twice_counted += [surplus @ values**power for power in range(3)]

    @property
    def means(self) -> Floats:
        return self._by_direction.sum(axis=0)

    def variances(self, *, of_all_pairs: bool) -> Floats:
        """The means' variances. With all pairs solved, only the rows themselves are a sample."""
        means = self.means
        by_side = []
        for side, by_row, per_draw in zip(self._sides, self._by_row, self._per_draw, strict=True):
            deviations = by_row - np.outer(side.weights / side.weights.sum(), means)
            by_side.append(per_draw @ deviations**2)
        if of_all_pairs:
            return np.sum(by_side, axis=0)
        weights, values, squares = self._twice_counted
        twice_counted = squares - 2 * means * values + means**2 * weights
        # Chance can make the difference smaller than either side's own, which it cannot truly be.
        return np.maximum(np.sum(by_side, axis=0) - twice_counted, np.max(by_side, axis=0))
