"""--fit ols and --fit logit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError, counted, listing
from unitdelta.execution.local import on_threads
from unitdelta.mechanisms.base import Mechanism, Structure
from unitdelta.mechanisms.fitting.base import Fits, Training, no_usable_rows
from unitdelta.mechanisms.fitting.design import Design
from unitdelta.mechanisms.fitting.least_squares import (
    System,
    average_unseen_levels,
    collinear_inputs,
    common_scale,
)
from unitdelta.mechanisms.fitting.moments import Moments
from unitdelta.notes import Notes
from unitdelta.snapshots.labels import label_of
from unitdelta.solvers.additive import Sum

_MOST_ITERATIONS = 50
_EXTREME_LOG_ODDS = 15


def expit(margin: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -margin))


@dataclass(frozen=True)
class LinearMechanism:
    name: str
    design: Design
    coefficients: Floats  # the intercept first
    probability: bool = False
    levels: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.design.inputs

    def terms(self, frame: pd.DataFrame) -> Floats:
        return self.design.effects(frame, self.coefficients[1:])

    def predict(self, frame: pd.DataFrame) -> Floats:
        starts = range(0, len(frame), 2**16)
        parts = [frame] if len(starts) < 2 else [frame.iloc[n : n + 2**16] for n in starts]
        margin = self.coefficients[0] + np.concatenate([self.terms(p).sum(axis=0) for p in parts])
        return expit(margin) if self.probability else margin

    def structure(self) -> Structure:
        sources = tuple(frozenset(term.sources) for term in self.design.terms)
        return Structure(Sum(self.coefficients[0]), sources, self.terms, None, self.probability)


@dataclass(frozen=True)
class Estimate:
    system: System
    coefficients: Floats
    r2: float
    variance: float  # of the noise, which scales the coefficients' covariance
    separated: bool = False


@dataclass(frozen=True)
class LinearFitter:
    design: Design
    logit: bool = False
    margin: bool = False

    def fit(self, snapshots: Sequence[Training], notes: Notes | None) -> Fits:
        moments = on_threads(self.moments, snapshots)
        return self.from_moments(
            [snapshot.name for snapshot in snapshots], moments, notes, snapshots
        )

    def moments(self, snapshot: Training) -> Moments:
        draws = snapshot.draws
        return Moments.of(self.design, snapshot.frame, snapshot.target, draws, draws)

    def from_moments(
        self,
        names: Sequence[str],
        moments: Sequence[Moments],
        notes: Notes | None,
        snapshots: Sequence[Training] = (),
    ) -> Fits:
        """A logit needs the `snapshots` too, since it goes over their rows again."""
        for name, own in zip(names, moments, strict=True):
            if not own.weight:
                raise no_usable_rows(name)
        scale = common_scale(moments, self.design.intercept)
        if self.logit:
            estimates = on_threads(lambda snapshot: self.logistic([snapshot], scale), snapshots)
        else:
            estimates = on_threads(lambda own: self.ordinary(own, scale), moments)
        pooled = np.vstack([own.factor[:, :-1] for own in moments])
        mechanisms: list[Mechanism] = []
        fitted: list[tuple[Floats, Mechanism]] = []
        for name, own, estimate in zip(names, moments, estimates, strict=True):
            coefficients = average_unseen_levels(self.design, own, estimate.coefficients)
            linked = self.logit and not self.margin
            mechanism = LinearMechanism(f"fitted to {name}", self.design, coefficients, linked)
            # The factor stands for every snapshot's rows, so this compares all their predictions.
            outputs = pooled @ coefficients
            rounding = 1e-12 * np.linalg.norm(abs(pooled) @ abs(coefficients))
            twins = (
                twin for other, twin in fitted[::-1] if np.linalg.norm(other - outputs) <= rounding
            )
            mechanisms.append(next(twins, mechanism))
            fitted.append((outputs, mechanisms[-1]))
        if notes is None:
            return Fits(mechanisms, [])
        entries = zip(names, moments, estimates, strict=True)
        return Fits(mechanisms, [self._report(*entry, scale, notes) for entry in entries])

    def ordinary(self, moments: Moments, scale: Floats) -> Estimate:
        system = System.of(moments, scale, self.design.intercept)
        coefficients, squares = system.solve()
        total = float((moments.factor[int(self.design.intercept) :, -1] ** 2).sum())
        spare = moments.rows - system.rank
        r2 = 1 - squares / total if total > 1e-24 * (moments.factor[:, -1] ** 2).sum() else np.nan
        return Estimate(system, coefficients, r2, squares / spare if spare > 0 else np.nan)

    def logistic(self, snapshots: Sequence[Training], scale: Floats) -> Estimate:
        """Maximum likelihood on all `snapshots` together, by reweighted least squares."""
        coefficients: Floats = np.zeros(self.design.width + 1)
        deviance = np.inf
        for _ in range(_MOST_ITERATIONS):
            parts, previous, deviance, extreme = [], deviance, 0.0, 0.0
            cases, rows = 0.0, 0.0
            for snapshot in snapshots:
                margin = LinearMechanism("", self.design, coefficients).predict(snapshot.frame)
                draws = np.where(np.isnan(margin + snapshot.target), 0, 1.0)
                draws *= 1 if snapshot.draws is None else snapshot.draws
                chance = expit(margin)
                spread = np.maximum(chance * (1 - chance), 1e-10)
                working = margin + (snapshot.target - chance) / spread
                parts.append(Moments.of(self.design, snapshot.frame, working, spread * draws))
                losses = np.logaddexp(0, (1 - 2 * snapshot.target) * margin)
                deviance += float(np.nansum(draws * losses))
                extreme = max(extreme, float(abs(margin[draws > 0]).max()))
                cases += float(np.nansum(draws * snapshot.target))
                rows += float(draws.sum())
            if not 0 < cases < rows:
                raise UnitdeltaError(
                    f"The target has only one class in {snapshots[0].name}.", "A logit needs both."
                )
            system = System.of(Moments.merge(parts), scale, self.design.intercept)
            coefficients = system.solve()[0]
            if abs(previous - deviance) < 1e-10 * (deviance + 1):
                break
        share = cases / rows
        baseline = -rows * (share * np.log(share) + (1 - share) * np.log1p(-share))
        return Estimate(
            system, coefficients, 1 - deviance / baseline, 1.0, extreme > _EXTREME_LOG_ODDS
        )

    def _report(
        self, name: str, moments: Moments, estimate: Estimate, scale: Floats, notes: Notes
    ) -> dict[str, Any]:
        design, system = self.design, estimate.system
        for factor, counts in zip(design.factors, moments.level_weights, strict=True):
            if unseen := [label_of(v) for v, n in zip(factor.levels, counts, strict=True) if not n]:
                notes.warn(
                    f"{name} has no usable row with {listing(unseen)} in {factor.name}, "
                    "so its fit scores that as its average level."
                )
        terms = zip(design.terms, design.spans, strict=True)
        if idle := [":".join(t.sources) for t, span in terms if not system.live[span].any()]:
            notes.warn(f"Constant in {name}, and so without effect in its fit: {listing(idle)}.")
        centred = (
            system if design.intercept or not design.factors else System.of(moments, scale, True)
        )
        if moments.rows <= system.rank:
            notes.warn(
                f"{name} has only {counted(moments.rows, 'usable row')}, which its fit "
                "reproduces exactly. The coefficients say nothing beyond those rows."
            )
        elif collinear := collinear_inputs(design, centred.null):
            notes.warn(
                "Exactly collinear, so the fit shares their effect evenly: "
                f"{listing(collinear, 12)}. "
                "Use --group to count them as one cause."
            )
        if estimate.separated:
            notes.warn(
                f"In {name} the inputs predict some rows' class with certainty, "
                "so the logit's log-odds there are arbitrarily large."
            )
        labels = ["(intercept)", *(label for term in design.terms for label in term.labels)]
        errors = np.sqrt(estimate.variance * (system.root() ** 2).sum(axis=1))
        shown = slice(0 if design.intercept else 1, None)
        coefficients = average_unseen_levels(design, moments, estimate.coefficients)
        return {
            "snapshot": name,
            "rows": moments.rows,
            "r2": estimate.r2,
            "r2_kind": "McFadden" if self.logit else "centred" if design.intercept else "uncentred",
            "coefficients": dict(zip(labels[shown], coefficients[shown].tolist(), strict=True)),
            "standard_errors": dict(zip(labels[shown], errors[shown].tolist(), strict=True)),
        }
