"""From two snapshots' rows to the bridge between their figures, and an interval for each effect.

The rows are narrowed in three moves, and each move that changes the figure is a step of the bridge:

    all rows  →  those with a known amount  →  those with a rate  →  those that the models score
              skipped                       unpriced              skipped
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from unitdelta.arrays import BG, FG, Bools, Floats
from unitdelta.causes import Causes
from unitdelta.comparing.effects import Effects, Explainer
from unitdelta.comparing.row_set import RowSet
from unitdelta.comparing.rows import Rows
from unitdelta.errors import UnitdeltaError
from unitdelta.figures.of_population import PopulationFigure
from unitdelta.figures.weighting import cancel
from unitdelta.games.base import SIDE_NAMES
from unitdelta.metrics.base import RowRule
from unitdelta.metrics.performance.base import PerformanceMetric
from unitdelta.metrics.performance.change import Change
from unitdelta.notes import Notes


@dataclass(frozen=True)
class Estimate:
    """An effect, with the two ends of its interval."""

    effect: float
    low: float
    high: float


@dataclass(frozen=True)
class NarrowedRows:
    """The rows at each stage. A stage that drops no row is the very set of the one before."""

    everyone: RowSet  # all that count in the figure
    known: RowSet  # less those whose --amount is missing
    priced: RowSet  # less those that have an amount but no rate, such as a fee with no quantity
    usable: RowSet  # less those that a model cannot score

    @classmethod
    def of(cls, everyone: RowSet, explainer: Explainer) -> "NarrowedRows":
        """Narrow the rows. Raises if a snapshot has no figure, or nothing to explain it with."""
        _require_weight(everyone, "")
        known = everyone.where(_has_known_amount)
        priced = explainer.priced(known.where(lambda rows: rows.weights != 0))
        _require_weight(priced, " that have a rate")
        usable = explainer.usable(priced)
        _require_weight(usable, " that both models can score")
        return cls(everyone, known, priced, usable)

    def labelled(self) -> "NarrowedRows":
        """The rows at each stage that have a target. A snapshot may be left with none."""
        # Such a run has no amounts and no weights of 0, so the first three stages are one.
        everyone = self.everyone.where(_has_target)
        usable = everyone if self.usable is self.everyone else self.usable.where(_has_target)
        return NarrowedRows(everyone, everyone, everyone, usable)


def _has_target(rows: Rows) -> Bools:
    return ~np.isnan(rows.outcomes)


def _has_known_amount(rows: Rows) -> Bools:
    if rows.amounts is None:
        return np.ones(len(rows), dtype=bool)
    return ~np.isnan(rows.amounts)


def _require_weight(rows: RowSet, which: str) -> None:
    """Raise if a snapshot has none of these rows, or if their weights add up to nothing."""
    totals = rows.totals
    for side in (BG, FG):
        if not totals.rows[side]:
            raise UnitdeltaError(
                f"There are no rows{which} in {SIDE_NAMES[side]}.",
                "Look for a column that is mostly missing, or for weights that cancel.",
            )
        if cancel(totals.weight[side], totals.absolute_weight[side]):
            raise UnitdeltaError(
                f"In {SIDE_NAMES[side]}, the weights of the rows{which} add up to nothing, "
                "so there is no average to explain.",
                "Check --weight, or take a period with more sales than returns.",
            )


@dataclass(frozen=True)
class Decomposition:
    """One change, divided among its causes."""

    rows: NarrowedRows
    effects: Effects  # on the mean, as the explainer gave them
    estimates: dict[str, Estimate]  # on the figure, by cause, in the order of summary.csv
    steps: dict[str, float]  # of the bridge

    @property
    def is_blank(self) -> bool:
        """Whether a snapshot has no figure, as one with a single class has no AUC."""
        return math.isnan(self.estimates["delta"].effect)


@dataclass(frozen=True)
class Decomposer:
    """Divides the change in a figure, for all the rows or for any segment of them."""

    figure: PopulationFigure
    causes: Causes
    explainer: Explainer
    confidence: float

    def decompose(self, rows: NarrowedRows, notes: Notes) -> Decomposition:
        if np.isnan(rows.usable.figures).any():
            return self._blank(rows)
        effects = self.explainer.effects(rows.usable, notes)
        estimates = self._estimates(rows.usable, effects)
        return Decomposition(rows, effects, estimates, self._steps(rows, estimates))

    def figures(self, rows: RowSet) -> Floats:
        """Each snapshot's figure over these rows."""
        return rows.restated.totals.amount if self.figure.is_total else rows.figures

    @property
    def _names(self) -> list[str]:
        """The causes, in the order of summary.csv."""
        return ["delta", *self.causes.contributions, "unexplained"]

    def _blank(self, rows: NarrowedRows) -> Decomposition:
        """No effects and no steps, between whichever ends have a figure."""
        estimates = dict.fromkeys(self._names, Estimate(math.nan, math.nan, math.nan))
        steps = dict.fromkeys(self.figure.steps(self.causes.bridged), math.nan)
        steps["bg"], steps["fg"] = self.figures(rows.everyone).tolist()
        no_effects = Effects(np.empty(0), np.empty(0), solver="none")
        return Decomposition(rows, no_effects, estimates, steps)

    def _estimates(self, rows: RowSet, effects: Effects) -> dict[str, Estimate]:
        """Each cause's effect on the figure, between delta and unexplained."""
        restated = rows.restated
        delta = rows.figures[FG] - rows.figures[BG]
        by_cause = dict(zip(self.causes.contributions, effects.values, strict=True))
        explained = by_cause["mechanism"] + by_cause["inputs"] + by_cause.get("outcome", 0.0)
        unexplained = delta - explained
        values = np.array([delta, *effects.values, unexplained])
        values[abs(values) <= restated.rounding] = 0.0
        of_delta = max(restated.mean_variances.sum(), rows.rule.delta_variance)
        of_effects = _variances_under(rows.rule, effects, delta)
        of_unexplained = effects.unexplained_variance
        if abs(unexplained) > restated.rounding:  # an error in the rule's slope then shows there
            of_unexplained += explained**2 * rows.rule.relative_slope_variance
        variances = np.array([of_delta, *of_effects, of_unexplained])

        freedom = max(restated.effective_draws.min() - 1, 1)
        margins = stdtrit(freedom, (1 + self.confidence) / 2) * np.sqrt(variances)
        if isinstance(rows.metric, PerformanceMetric):  # delta is then a row of performance.csv too
            change = Change.between(
                rows.metric, rows.scored[BG], rows.scored[FG], self.confidence, paired=False
            )
            margins[self._names.index("delta")] = np.nan_to_num(change.margins[0])
        margins[margins <= restated.rounding] = 0.0
        if self.figure.is_total:  # an effect on the mean acts on the two snapshots' mean weight
            mean_weight = rows.totals.weight.mean()
            values = values * mean_weight + 0.0
            margins = margins * abs(mean_weight)
        return {
            name: Estimate(float(value), float(value - margin), float(value + margin))
            for name, value, margin in zip(self._names, values, margins, strict=True)
        }

    def _steps(self, rows: NarrowedRows, estimates: dict[str, Estimate]) -> dict[str, float]:
        """The bridge from the background's figure to the foreground's."""
        everyone, known, priced, usable = (
            self.figures(stage) for stage in (rows.everyone, rows.known, rows.priced, rows.usable)
        )
        steps = {name: estimates[name].effect for name in self.causes.bridged}
        steps["bg"], steps["fg"] = everyone
        steps["volume"] = _change(rows.usable.totals.weight) * rows.usable.figures.mean()
        steps["unpriced"] = _change(known - priced)
        steps["skipped"] = _change(everyone - known) + _change(priced - usable)
        if not self.figure.amount:  # only a run with --amount has the step `unpriced`
            steps["skipped"] += steps["unpriced"]
        # Adding 0 turns a negative zero into a plain one.
        return {name: float(steps[name]) + 0.0 for name in self.figure.steps(self.causes.bridged)}


def _variances_under(rule: RowRule, effects: Effects, delta: float) -> Floats:
    """The effects' variances, given that the metric's rule may itself be an estimate."""
    errors = np.sqrt(effects.variances)
    if rule.scaling_variance:
        # Each cause bears its share of the scaling. That may well err in the same direction
        # as the effect itself, and so the errors add up, and not their squares.
        errors = errors + abs(effects.values / delta) * np.sqrt(rule.scaling_variance)
    return errors**2 + effects.values**2 * rule.relative_slope_variance


def _change(per_snapshot: Floats) -> float:
    return float(per_snapshot[FG] - per_snapshot[BG])
