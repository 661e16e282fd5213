"""The effects on a performance metric: of the inputs, the outcome and the model.

The change from one snapshot's rows and outcomes to the other's is divided with the model held
fixed. If there are two models, that is done for each, and averaged. What the change of model does
needs no outcome model: both can be tried on the same rows, against the real outcomes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unitdelta.arrays import BG, FG, Floats
from unitdelta.comparing.bins.explainer import BinsEffects
from unitdelta.comparing.bins.fit import BinsFit
from unitdelta.comparing.effects import Effects, Explainer
from unitdelta.comparing.models.loaded import LoadedExplainer
from unitdelta.comparing.models.pairs import pair_effects
from unitdelta.comparing.outcomes.drift import drift_between
from unitdelta.comparing.outcomes.expectation import game_of_expectation
from unitdelta.comparing.outcomes.models import OutcomeModels, fit_outcome_models
from unitdelta.comparing.outcomes.refits import Refits
from unitdelta.comparing.populations import InMemory
from unitdelta.comparing.row_set import RowSet
from unitdelta.comparing.rows import Rows
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.games.base import Models, other_side
from unitdelta.metrics.performance.base import PerformanceMetric
from unitdelta.metrics.performance.scored import Scored
from unitdelta.metrics.performance.task import Task
from unitdelta.notes import Notes
from unitdelta.solvers.game import MECHANISM


@dataclass(frozen=True)
class OutcomeExplainer(Explainer):
    """Explains how well loaded models predict. Every row that it is given has a target."""

    loaded: LoadedExplainer
    metric: PerformanceMetric
    task: Task

    def __post_init__(self) -> None:
        """Refuse two models of which neither can score both snapshots."""
        if not self._models_for_both:
            raise UnitdeltaError(
                f"Each model reads a column that the other's snapshot lacks "
                f"({listing(self._models.held)}), so the change in {self.metric.label} "
                "cannot be divided.",
                "Add one of those columns to both snapshots, or drop --metric.",
            )

    @property
    def _models(self) -> Models:
        return self.loaded.two_ways.forwards

    @property
    def _models_for_both(self) -> list[int]:
        """The sides of the models that have all their columns in both snapshots."""
        sides = (BG, FG) if self._models.changed else (BG,)
        return [side for side in sides if not self._models.held_at(side)]

    def usable(self, rows: RowSet) -> RowSet:
        return self.loaded.usable(rows)

    def effects(self, rows: RowSet, notes: Notes) -> Effects:
        # The fits take many passes over the rows, and the pairs need them on one machine anyway.
        snapshots = rows.populations.gather(_themselves)
        by_model = [
            self._with_model(side, snapshots, rows, notes) for side in self._models_for_both
        ]
        variances = np.mean([effects.variances for effects in by_model], axis=0)
        variances[MECHANISM] /= len(by_model)  # each model's estimate of it is from other rows
        return Effects(
            values=np.mean([effects.values for effects in by_model], axis=0),
            variances=variances,
            solver=by_model[0].solver,
            unexplained_variance=max(effects.unexplained_variance for effects in by_model),
        )

    def _with_model(
        self, side: int, snapshots: Sequence[Rows], rows: RowSet, notes: Notes
    ) -> Effects:
        """The effects if the rows change under one side's model, and the model at the other end."""
        model = self._models.guarded[side]
        elsewhere = snapshots[other_side(side)]
        scored = list(snapshots)
        if self._models.changed:
            scored[elsewhere.side] = replace(elsewhere, values=model.score(elsewhere.frame))
        local = replace(rows, populations=InMemory(scored[BG].blocks() + scored[FG].blocks()))
        contribution = local.rule.against_target
        assert contribution is not None

        players = self.loaded.two_ways.players
        method = self.loaded.method
        bins = BinsFit.of(local.restated)
        outcomes = fit_outcome_models(self.task, self.metric, contribution, bins.layout, scored)
        has_structure = bool(self._models.structures)
        game = game_of_expectation(model, outcomes, players, has_structure=has_structure)
        of_inputs = pair_effects(rows, game, None, method, notes)
        refits = Refits.of(outcomes, scored, method.seed)
        drift = drift_between(scored, outcomes, players, refits)

        # The pairs take the outcome models as given. The refits show their noise only for all the
        # inputs together. A bins fit has a formula for each, but overstates a large shift's.
        by_bins = BinsEffects(bins, players).variances().of_coefficients
        of_fits = np.minimum(by_bins, refits.variance_of_inputs())
        values = np.append(of_inputs.values, drift.values)
        variances = np.append(of_inputs.variances + of_fits, drift.variances)
        if side == BG:
            old, new = scored[FG], elsewhere
        else:
            old, new = elsewhere, scored[BG]
        values[MECHANISM], variances[MECHANISM] = self._change_of_model(old, new)
        return Effects(values, variances, of_inputs.solver, _variance_of_misses(outcomes, scored))

    def _change_of_model(self, old: Rows, new: Rows) -> tuple[float, float]:
        """The metric's change between two models' outputs on the same rows, and its variance."""
        before, after = (
            self.metric.assess(Scored(rows.values, rows.outcomes, rows.weights))
            for rows in (old, new)
        )
        variance = np.nansum((after.pulls - before.pulls) ** 2)
        return float(after.figures[0] - before.figures[0]), float(variance)


def _themselves(rows: Rows) -> Rows:
    return rows


def _variance_of_misses(outcomes: OutcomeModels, snapshots: Sequence[Rows]) -> float:
    """The variance of the change that the expectations miss. The fits absorb some of it."""
    variance = 0.0
    for rows, coefficients in zip(snapshots, outcomes.coefficients, strict=True):
        corrections: Floats = outcomes.layout.level_rows(rows).times(coefficients.T).T
        expected = outcomes.expectation(rows.values)(corrections)
        misses = outcomes.contribution(rows.values, rows.outcomes) - expected
        shares = rows.weights / rows.weights.sum()
        variance += shares**2 @ (misses - shares @ misses) ** 2
    return variance
