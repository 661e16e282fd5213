"""Two snapshots' rows, with the few things about them that every later stage asks for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats
from unitdelta.comparing.draws import Draws, choose_draws
from unitdelta.comparing.populations import Populations
from unitdelta.comparing.rows import Rows
from unitdelta.metrics.base import Metric, RowRule
from unitdelta.metrics.distribution import Distribution
from unitdelta.metrics.mean import Average
from unitdelta.metrics.performance.scored import Scored
from unitdelta.snapshots.ids import chances

_SAMPLE_ROWS = 50_000  # of each snapshot


@dataclass(frozen=True)
class Totals:
    """The sums over some rows. Where they are of both snapshots, each field has two entries."""

    rows: Floats
    weight: Floats
    absolute_weight: Floats
    amount: Floats  # of weight × value, or of --amount

    @classmethod
    def of(cls, rows: Rows) -> "Totals":
        amounts = rows.weights * rows.values if rows.amounts is None else rows.amounts
        sums = [len(rows), rows.weights.sum(), abs(rows.weights).sum(), np.nansum(amounts)]
        return cls(*np.array(sums))

    @property
    def means(self) -> Floats:
        return self.amount / self.weight

    @property
    def has_negative_weights(self) -> bool:
        return bool((self.weight != self.absolute_weight).any())


@dataclass(frozen=True)
class Sample:
    """Some of a snapshot's rows, which stand for all. A short snapshot is its own sample."""

    rows: Rows
    stands_for: Floats  # per row, how many of the snapshot's

    @property
    def shares(self) -> Floats:
        """The share of the snapshot's weight that each row stands for, without its sign."""
        weights = abs(self.rows.weights) * self.stands_for
        return weights / weights.sum()


@dataclass(frozen=True)
class RowSet:
    """The background's and the foreground's rows. Each property is worked out once, if asked for.

    It has the `Values` protocol, by which its metric looks at it.
    """

    populations: Populations[Rows]
    inputs: Sequence[str]  # the columns along which the rows are described
    metric: Metric
    is_weighted: bool
    may_be_cells: bool = True  # of a table of counts; if not, each row is one draw

    @cached_property
    def totals(self) -> Totals:
        bg, fg = self.populations.gather(Totals.of)
        return Totals(*np.column_stack([list(vars(bg).values()), list(vars(fg).values())]))

    def where(self, holds: Callable[[Rows], Bools]) -> "RowSet":
        """The rows for which something holds. If that is all of them, it is this very set."""
        dropped = self.populations.gather(lambda rows: int(np.count_nonzero(~holds(rows))))
        if not any(dropped):
            return self
        kept = self.populations.changed(lambda rows: rows.take(holds(rows)))
        return replace(self, populations=kept)

    @cached_property
    def figures(self) -> Floats:
        """The metric in each snapshot."""
        return self.metric.figures(self)

    @cached_property
    def rule(self) -> RowRule:
        return self.metric.rule(self)

    @cached_property
    def restated(self) -> "RowSet":
        """The rows with values whose mean moves as the metric does."""
        return self.under(self.rule)

    def under(self, rule: RowRule) -> "RowSet":
        """The rows with their values restated by a rule, and the mean for their metric."""
        if rule.restate is None and rule.against_target is None:
            return self
        restated = self.populations.changed(partial(_restated, rule))
        return replace(self, populations=restated, metric=Average())

    @property
    def restated_means(self) -> Floats:
        return self.restated.totals.means

    @cached_property
    def distributions(self) -> list[Distribution]:
        """Each snapshot's values in order."""
        distributions = []
        for table in self.populations.gather(partial(_values_and_weights, self.is_weighted)):
            weights = table["weight"].to_numpy() if self.is_weighted else None
            values = table["value"].to_numpy()
            distributions.append(Distribution.of(values, weights, are_counts=self.draws.are_counts))
        return distributions

    @cached_property
    def scored(self) -> list[Scored]:
        """Each snapshot's values beside their targets."""
        tables = self.populations.gather(_values_and_targets)
        return [
            Scored(
                outputs=table["value"].to_numpy(),
                targets=table["target"].to_numpy(),
                weights=table["weight"].to_numpy(),
            )
            for table in tables
        ]

    @cached_property
    def samples(self) -> list[Sample]:
        """A sample of each snapshot, which depends on neither the rows' order nor their blocks."""
        chance_of = partial(_chance_of_being_sampled, self.totals)
        drawn = self.populations.gather(
            lambda rows: rows.take(chances(rows.keys, 0) < chance_of(rows))
        )
        in_order = [rows.take(np.argsort(rows.keys)) for rows in drawn]
        return [Sample(rows, 1 / chance_of(rows)) for rows in in_order]

    @cached_property
    def draws(self) -> Draws:
        """What counts as one independent draw."""
        if not self.may_be_cells:
            return Draws()
        is_whole = bool((self.totals.rows <= _SAMPLE_ROWS).all())
        return choose_draws([sample.rows for sample in self.samples], self.inputs, whole=is_whole)

    @cached_property
    def mean_variances(self) -> Floats:
        """The variance of each snapshot's mean, from the chance in which rows it got."""
        means = self.totals.means
        draws = self.draws
        noise = self.populations.gather(
            lambda rows: draws.noise(rows, rows.values - means[rows.side]).sum()
        )
        return np.array(noise) / self.totals.weight**2

    @cached_property
    def effective_draws(self) -> Floats:
        """Per snapshot, how many draws of equal weight would give as precise a mean."""
        draws = self.draws
        squares = self.populations.gather(lambda rows: draws.squared_weights(rows.weights).sum())
        return self.totals.absolute_weight**2 / np.array(squares)

    @property
    def rounding(self) -> float:
        """How large a difference of two means can be from rounding alone."""
        spread = np.sqrt(self.mean_variances * self.effective_draws).max()
        return float(1e-12 * spread + 4e-15 * abs(self.totals.means).max())

    @property
    def rounding_after_fit(self) -> float:
        """The same for what comes out of a fit, whose equations lose a few more digits."""
        return 1e3 * self.rounding


def _restated(rule: RowRule, rows: Rows) -> Rows:
    if rule.against_target is not None:
        return replace(rows, values=rule.against_target(rows.values, rows.outcomes))
    assert rule.restate is not None
    return replace(rows, values=rule.restate(rows.values))


def _values_and_weights(is_weighted: bool, rows: Rows) -> pd.DataFrame:
    """The rows' values, and any weights, in a frame because frames merge by rows."""
    if is_weighted:
        return pd.DataFrame({"value": rows.values, "weight": rows.weights})
    return pd.DataFrame({"value": rows.values})


def _values_and_targets(rows: Rows) -> pd.DataFrame:
    """What a performance metric needs of some rows, in a form that merges."""
    return pd.DataFrame({"value": rows.values, "target": rows.targets, "weight": rows.weights})


def _chance_of_being_sampled(totals: Totals, rows: Rows) -> Floats:
    """Each row's chance. It is higher for a heavy row, which may be a large cell of counts."""
    by_count = _SAMPLE_ROWS / totals.rows[rows.side]
    by_weight = _SAMPLE_ROWS * abs(rows.weights) / totals.absolute_weight[rows.side]
    return np.clip(by_weight, min(by_count, 1), 1)
