"""Divide the change in a metric among the parts of the gap between two models.

Few rows and parts have all their coalitions valued. Many rows are dealt into *folds* that are each
like the whole. Every fold is solved along its own random orders of the parts, so all the rows and
many orders count, at the cost of only two orders.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.execution.local import on_threads
from unitdelta.metrics.performance.base import PerformanceMetric
from unitdelta.metrics.performance.scored import Scored
from unitdelta.metrics.performance.task import Task, safe_range
from unitdelta.solvers.margin_gap import MarginGap, PartsGame

_CELLS_PER_BUDGET = 2**13  # coalitions × rows, for each unit of --budget
_LEAST_COST = 2_000  # of a coalition, in rows
_FOLD_ROWS = 2**15  # few enough to stay in the processor's cache
_RAREST_IN_A_FOLD = 500  # rows of the rarer class


@dataclass(frozen=True)
class LabelledGap:
    """The gap between the two models at some units, with those units' outcomes."""

    gap: MarginGap
    outcomes: Floats
    weights: Floats

    @classmethod
    def joined(cls, blocks: Sequence["LabelledGap"]) -> "LabelledGap":
        gap = MarginGap.joined([block.gap for block in blocks])
        outcomes = np.concatenate([block.outcomes for block in blocks])
        weights = np.concatenate([block.weights for block in blocks])
        return cls(gap, outcomes, weights)

    def take(self, rows: Ints) -> "LabelledGap":
        return LabelledGap(self.gap.take(rows), self.outcomes[rows], self.weights[rows])


@dataclass(frozen=True)
class MetricDivider:
    """Finds each part's Shapley value for one metric."""

    metric: PerformanceMetric
    task: Task
    is_active: Bools  # per part
    budget: int
    seed: int

    def enumerates(self, rows: LabelledGap) -> bool:
        """Whether --budget allows for all the coalitions."""
        return 2 ** int(self.is_active.sum()) <= self._affordable_coalitions(rows)

    def effects(self, rows: LabelledGap) -> Floats:
        """(parts,): the Shapley values, or an estimate of them."""
        if self.enumerates(rows):
            return self._game(rows).exact_values()
        coalitions_per_order = 2 * (int(self.is_active.sum()) + 1)
        orders = max(self._affordable_coalitions(rows) // coalitions_per_order // 2, 1)
        folds = self._folds(rows)

        def solve(number: int) -> Floats:
            game = self._game(rows.take(folds[number]))
            return game.sampled_values(orders, np.random.default_rng([self.seed, number]))

        by_fold = on_threads(solve, range(len(folds)))
        return np.average(by_fold, axis=0, weights=[rows.weights[fold].sum() for fold in folds])

    def _affordable_coalitions(self, rows: LabelledGap) -> int:
        return _CELLS_PER_BUDGET * self.budget // max(len(rows.gap), _LEAST_COST)

    def _folds(self, rows: LabelledGap) -> list[Ints]:
        """The positions of each fold's rows. They follow from the rows' values, not their order."""
        count = len(rows.gap) // _FOLD_ROWS
        if self.task.has_classes:
            positives = int(rows.outcomes.sum())
            count = min(count, min(positives, len(rows.gap) - positives) // _RAREST_IN_A_FOLD)
        if count <= 1:
            return [np.arange(len(rows.gap))]

        # Only rows that are alike in every way have the same key.
        step_factors = np.sqrt(np.arange(2, 2 + len(rows.gap.steps)))
        keys = rows.gap.start[0] + step_factors @ rows.gap.steps[:, 0] + np.pi * rows.outcomes
        order = np.argsort(keys + rows.weights / rows.weights.max())
        if self.task.has_classes:  # so that every fold gets its share of each class
            is_positive = rows.outcomes[order] == 1
            order = np.concatenate([order[is_positive], order[~is_positive]])
        return [np.sort(order[first::count]) for first in range(count)]

    def _game(self, rows: LabelledGap) -> PartsGame:
        gap = rows.gap
        if self.task.output == "probability" and not gap.heads:
            gap = gap.kept_within(*safe_range(rows.outcomes))
        gap = replace(gap, keeps_ties=self.task.has_classes)

        def metric_of(outputs: Floats) -> float:
            return float(self.metric.measure(Scored(outputs, rows.outcomes, rows.weights))[0])

        return PartsGame(gap, metric_of, self.is_active)
