"""--fit ols and --fit logit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.execution.local import on_threads
from unitdelta.mechanisms.base import Structure, Summand
from unitdelta.mechanisms.fitting.base import (
    Fits,
    Training,
    TrainingRows,
    check_size,
    no_usable_rows,
)
from unitdelta.mechanisms.fitting.design import Design, Evaluated
from unitdelta.mechanisms.fitting.diagnosis import Estimate, diagnose
from unitdelta.mechanisms.fitting.least_squares import (
    System,
    average_unseen_levels,
    common_scale,
)
from unitdelta.mechanisms.fitting.moments import Moments
from unitdelta.mechanisms.offset import Offsets
from unitdelta.merging import merged
from unitdelta.notes import Notes
from unitdelta.snapshots.partitions import Part, Partitions
from unitdelta.solvers.additive import Sum
from unitdelta.solvers.heads import INVERSE_LINKS, expit

_MOST_ITERATIONS = 50
_CERTAIN = 15  # log-odds


@dataclass(frozen=True)
class LinearMechanism:
    """A design with its coefficients."""

    name: str
    design: Design
    coefficients: Floats  # the intercept first
    offsets: Offsets
    probability: bool = False
    levels: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.design.inputs + self.offsets.columns))

    def terms(self, rows: pd.DataFrame | Evaluated) -> Floats:
        rows = rows if isinstance(rows, Evaluated) else self.design.evaluate(rows)
        effects = self.design.effects(rows, self.coefficients[1:])
        return (
            np.vstack([effects, self.offsets.terms(rows.frame)]) if self.offsets.plain else effects
        )

    def predict(self, frame: pd.DataFrame) -> Floats:
        starts = range(0, len(frame), 2**16)
        parts = [frame] if len(starts) < 2 else [frame.iloc[n : n + 2**16] for n in starts]
        margin = self.coefficients[0] + np.concatenate([self.terms(p).sum(axis=0) for p in parts])
        return expit(margin) if self.probability else margin

    def structure(self) -> Structure:
        sources = [*(term.sources for term in self.design.terms), *zip(self.offsets.columns)]
        columns = tuple(map(frozenset, sources))
        summands = (Summand(Sum(self.coefficients[0]), columns, self.terms, None),)
        if self.probability:
            return Structure(summands, INVERSE_LINKS["logit"], "logit")
        return Structure(summands)


@dataclass(frozen=True)
class LinearFitter:
    """Least squares, or a logit by repeating it. Each pass over the rows merges across parts."""

    design: Design
    offsets: Offsets = Offsets()
    logit: bool = False
    margin: bool = False
    owner: Mapping[str, int] = field(default_factory=dict)  # columns that share a cause

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.design.inputs + self.offsets.columns))

    def prepare(self, frame: pd.DataFrame) -> Evaluated:
        return self.design.evaluate(frame)

    def fit(self, data: Partitions, trainings: Sequence[Training], notes: Notes | None) -> Fits:
        moments = self.moments(data, trainings)
        scale = common_scale(moments, self.design.intercept)
        if self.logit:
            estimates = on_threads(lambda own: self.logistic(data, own, scale), trainings)
        else:
            estimates = on_threads(lambda own: self.ordinary(own, scale), moments)
        mechanisms: list[LinearMechanism] = []
        for training, own, estimate in zip(trainings, moments, estimates, strict=True):
            found = average_unseen_levels(self.design, own, estimate.coefficients)
            twins = (m for m in mechanisms[::-1] if _alike(m.coefficients, found, moments))
            name, linked = f"fitted to {training.name}", self.logit and not self.margin
            mechanisms.append(
                next(twins, LinearMechanism(name, self.design, found, self.offsets, linked))
            )
        reports = [
            diagnose(training.name, self.design, own, estimate, scale, self.owner, notes)
            for training, own, estimate in zip(trainings, moments, estimates, strict=True)
            if notes is not None
        ]
        return Fits(list(mechanisms), reports)

    def moments(self, data: Partitions, trainings: Sequence[Training]) -> list[Moments]:
        def of(part: Part, training: Training) -> Moments:
            pieces = (
                Moments.of(self.design, r.frame, self.shifted(r, r.target), r.counts, r.counts)
                for r in training.rows(part)
            )
            return reduce(Moments.merge, pieces)

        moments = data.gather(lambda part: on_threads(partial(of, part), trainings))
        for training, own in zip(trainings, moments, strict=True):
            check_size(training.name, own.factor)
            if not own.weight:
                raise no_usable_rows(training.name)
        return moments

    def shifted(self, rows: TrainingRows, target: Floats) -> Floats:
        return target - self.offsets.terms(rows.frame)[0] if self.offsets.plain else target

    def margins(self, rows: TrainingRows, coefficients: Floats) -> Floats:
        return LinearMechanism("", self.design, coefficients, self.offsets).predict(rows.frame)

    def ordinary(self, moments: Moments, scale: Floats) -> Estimate:
        system = System.of(moments, scale, self.design.intercept)
        coefficients, squares = system.solve()
        total = float((moments.factor[int(self.design.intercept) :, -1] ** 2).sum())
        spare = moments.rows - system.rank
        r2 = 1 - squares / total if total > 1e-30 * (moments.factor[:, -1] ** 2).sum() else np.nan
        kind = "centred" if self.design.intercept else "uncentred"
        return Estimate(system, coefficients, r2, kind, squares / spare if spare > 0 else np.nan)

    def logistic(self, data: Partitions, training: Training, scale: Floats) -> Estimate:
        """Maximum likelihood, by reweighted least squares."""
        coefficients: Floats = np.zeros(self.design.width + 1)
        deviance = np.inf
        for _ in range(_MOST_ITERATIONS):
            previous, work = deviance, partial(self._reweighted, training, coefficients)
            moments, (deviance, cases, rows, certain) = data.gather(work)
            if not 0 < cases < rows:
                raise UnitdeltaError(
                    f"The target has only one class in {training.name}.", "A logit needs both."
                )
            system = System.of(moments, scale, self.design.intercept)
            coefficients = system.solve()[0]
            if abs(previous - deviance) < 1e-10 * (deviance + 1):
                break
        share = cases / rows
        baseline = -rows * (share * np.log(share) + (1 - share) * np.log1p(-share))
        return Estimate(system, coefficients, 1 - deviance / baseline, "McFadden", 1.0, certain > 0)

    def _reweighted(self, training: Training, coefficients: Floats, part: Part) -> Any:
        """The next step's moments; then the deviance, cases, rows and rows that are certain."""
        found = None
        for rows in training.rows(part):
            margin = self.margins(rows, coefficients)
            draws = np.where(np.isnan(margin + rows.target), 0, 1.0)
            draws *= 1 if rows.counts is None else rows.counts
            chance = expit(margin)
            spread = np.maximum(chance * (1 - chance), 1e-10)
            working = self.shifted(rows, margin + (rows.target - chance) / spread)
            losses = rows.target * np.logaddexp(0, -margin) + (1 - rows.target) * np.logaddexp(
                0, margin
            )
            sums = [np.nansum(draws * v) for v in (losses, rows.target, 1, abs(margin) > _CERTAIN)]
            moments = Moments.of(self.design, rows.frame, working, spread * draws)
            found = merged(found, (moments, np.array(sums)))
        return found


def _alike(one: Floats, other: Floats, moments: Sequence[Moments]) -> bool:
    """The factors stand for every snapshot's rows, so this compares all their predictions.

    Their first rows hold the means. A large mean blurs only the last few digits of its own size.
    """
    gap = allowed = 0.0
    for factor in (own.factor for own in moments):
        sizes = abs(factor[:, :-1]) @ abs(one)
        spread = np.linalg.norm(sizes[1:]) + np.linalg.norm(factor[1:, -1])
        gap += float(np.linalg.norm(factor[:, :-1] @ (one - other)))
        allowed += 1e-12 * spread + 4e-15 * sizes[0]
    return gap <= allowed
