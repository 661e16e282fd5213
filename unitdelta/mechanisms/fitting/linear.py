"""--fit ols and --fit logit: the fitter, and the mechanism that it gives."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial, reduce

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.execution.local import on_threads
from unitdelta.mechanisms.base import Structure, Summand
from unitdelta.mechanisms.fitting.base import (
    Fits,
    Training,
    TrainingRows,
    check_size,
    no_usable_rows,
)
from unitdelta.mechanisms.fitting.design import Design, EvaluatedRows
from unitdelta.mechanisms.fitting.diagnosis import Diagnosis
from unitdelta.mechanisms.fitting.least_squares import (
    Estimate,
    average_unseen_levels,
    common_scale,
    ordinary_estimate,
)
from unitdelta.mechanisms.fitting.logit import LogitPass, logit_estimate, working_rows
from unitdelta.mechanisms.fitting.moments import Moments
from unitdelta.mechanisms.offset import Offsets
from unitdelta.merging import merged
from unitdelta.notes import Notes
from unitdelta.snapshots.partitions import Partition, Partitions
from unitdelta.solvers.additive import Sum
from unitdelta.solvers.heads import INVERSE_LINKS, expit

_ROWS_SCORED_AT_ONCE = 2**16
# How far rounding may move a fit's predictions, relative to their spread and to their mean.
_ROUNDING_OF_SPREAD = 1e-12
_ROUNDING_OF_MEAN = 4e-15


@dataclass(frozen=True)
class LinearMechanism:
    """A design with its coefficients."""

    name: str
    design: Design
    coefficients: Floats  # the intercept, then a slope per column of the design
    offsets: Offsets
    probability: bool = False  # the margin is log-odds, and the output is their probability
    # Left empty, since the design has a coefficient for every level of every snapshot.
    levels: Mapping[str, tuple[Hashable, ...]] = field(default_factory=dict)

    @property
    def inputs(self) -> tuple[str, ...]:
        return _columns_read(self.design, self.offsets)

    def terms(self, rows: pd.DataFrame | EvaluatedRows) -> Floats:
        """What each term, and then each offset, adds to each row's margin: (terms, rows)."""
        if not isinstance(rows, EvaluatedRows):
            rows = self.design.evaluate(rows)
        effects = self.design.effects(rows, self.coefficients[1:])
        if not self.offsets.offset:
            return effects
        return np.vstack([effects, self.offsets.terms(rows.frame)])

    def predict(self, frame: pd.DataFrame) -> Floats:
        sums = [self.terms(batch).sum(axis=0) for batch in _batches(frame)]
        margins = self.coefficients[0] + np.concatenate(sums)
        return expit(margins) if self.probability else margins

    def structure(self) -> Structure:
        """The mechanism as the sum of its terms, with a logit's head if it has one."""
        sources = [frozenset(term.sources) for term in self.design.terms]
        sources += [frozenset([name]) for name in self.offsets.columns]
        intercept = self.coefficients[0]
        summand = Summand(Sum(intercept), tuple(sources), self.terms, precision=None)
        if self.probability:
            return Structure((summand,), INVERSE_LINKS["logit"], "logit")
        return Structure((summand,))


@dataclass(frozen=True)
class LinearFitter:
    """Fits by least squares, or a logit by repeating that. Each pass merges across partitions."""

    design: Design
    offsets: Offsets = Offsets()
    _: KW_ONLY
    logit: bool = False
    margin: bool = False  # explain a logit's log-odds, and not its probability
    group_of: Mapping[str, int] = field(default_factory=dict)  # each grouped input's --group

    @property
    def inputs(self) -> tuple[str, ...]:
        return _columns_read(self.design, self.offsets)

    def prepare(self, frame: pd.DataFrame) -> EvaluatedRows:
        return self.design.evaluate(frame)

    def fit(self, data: Partitions, trainings: Sequence[Training], notes: Notes | None) -> Fits:
        """Fit a mechanism to each training and, given `notes`, diagnose it.

        Fits that are equal within rounding become one object, so that the mechanism counts as
        unchanged and contributes exactly 0.
        """
        all_moments = self.moments(data, trainings)
        scale = common_scale(all_moments, intercept=self.design.intercept)
        if self.logit:
            estimates = on_threads(partial(self.logistic, data, scale=scale), trainings)
        else:
            estimates = on_threads(partial(self.ordinary, scale=scale), all_moments)

        mechanisms: list[LinearMechanism] = []
        reports = []
        for training, moments, estimate in zip(trainings, all_moments, estimates, strict=True):
            mechanism = self._mechanism(training.name, moments, estimate)
            twin = _latest_twin(mechanism, mechanisms, all_moments)
            mechanisms.append(twin or mechanism)
            if notes is not None:
                diagnosis = Diagnosis(
                    training.name, self.design, moments, estimate, scale, self.group_of
                )
                diagnosis.warn(notes)
                reports.append(diagnosis.report())
        return Fits(list(mechanisms), reports)

    def moments(self, data: Partitions, trainings: Sequence[Training]) -> list[Moments]:
        """Reduce each training's rows to their moments, in one pass over the partitions."""

        def of_partition(partition: Partition) -> list[Moments]:
            return on_threads(partial(self._moments_in, partition), trainings)

        all_moments = data.gather(of_partition)
        for training, moments in zip(trainings, all_moments, strict=True):
            check_size(training.name, moments.triangle)
            if not moments.weight:
                raise no_usable_rows(training.name)
        return all_moments

    def ordinary(self, moments: Moments, scale: Floats) -> Estimate:
        """Fit by ordinary least squares. `scale` is from `common_scale`."""
        return ordinary_estimate(moments, scale, intercept=self.design.intercept)

    def logistic(self, data: Partitions, training: Training, scale: Floats) -> Estimate:
        """Fit a logit, with one pass over the partitions per iteration."""

        def pass_at(coefficients: Floats) -> LogitPass:
            return data.gather(partial(self._logit_pass_in, training, coefficients))

        return logit_estimate(training.name, self.design, scale, pass_at)

    def margins(self, rows: TrainingRows, coefficients: Floats) -> Floats:
        """Each row's margin under these coefficients, with its offset."""
        mechanism = LinearMechanism("", self.design, coefficients, self.offsets)
        return mechanism.predict(rows.frame)

    def _moments_in(self, partition: Partition, training: Training) -> Moments:
        """The moments of a training's rows in one partition."""
        per_snapshot = []
        for rows in training.rows(partition):
            target = self._without_offset(rows.target, rows.frame)
            counts = rows.counts
            moments = Moments.of(self.design, rows.frame, target, counts, frequencies=counts)
            per_snapshot.append(moments)
        return reduce(Moments.merge, per_snapshot)

    def _logit_pass_in(
        self, training: Training, coefficients: Floats, partition: Partition
    ) -> LogitPass:
        """One partition's share of a logit's pass at these coefficients.

        It holds the moments of the weighted regression that gives the next coefficients, and the
        likelihood of the present ones.
        """
        per_snapshot = []
        for rows in training.rows(partition):
            working = working_rows(rows, self.margins(rows, coefficients))
            target = self._without_offset(working.target, rows.frame)
            moments = Moments.of(self.design, rows.frame, target, working.weights)
            per_snapshot.append(LogitPass(moments, working.likelihood))
        return reduce(merged, per_snapshot)

    def _without_offset(self, target: Floats, frame: pd.DataFrame) -> Floats:
        """What is left of the target for the design to explain, after --offset."""
        if not self.offsets.offset:
            return target
        return target - self.offsets.terms(frame)[0]

    def _mechanism(self, name: str, moments: Moments, estimate: Estimate) -> LinearMechanism:
        """The mechanism for a solved fit, which can also score the levels that it never saw."""
        coefficients = average_unseen_levels(self.design, moments, estimate.coefficients)
        probability = self.logit and not self.margin
        return LinearMechanism(
            f"fitted to {name}", self.design, coefficients, self.offsets, probability=probability
        )


def _columns_read(design: Design, offsets: Offsets) -> tuple[str, ...]:
    return tuple(dict.fromkeys(design.inputs + offsets.columns))


def _batches(frame: pd.DataFrame) -> list[pd.DataFrame]:
    """The rows in pieces that are small enough to hold every term's effect on each."""
    if len(frame) <= _ROWS_SCORED_AT_ONCE:
        return [frame]
    starts = range(0, len(frame), _ROWS_SCORED_AT_ONCE)
    return [frame.iloc[start : start + _ROWS_SCORED_AT_ONCE] for start in starts]


def _latest_twin(
    mechanism: LinearMechanism, earlier: Sequence[LinearMechanism], all_moments: Sequence[Moments]
) -> LinearMechanism | None:
    """The last of the earlier mechanisms that equals this one within rounding, if any does."""
    for candidate in reversed(earlier):
        if _predict_alike(candidate.coefficients, mechanism.coefficients, all_moments):
            return candidate
    return None


def _predict_alike(first: Floats, second: Floats, all_moments: Sequence[Moments]) -> bool:
    """Whether two sets of coefficients predict the same for every snapshot, within rounding.

    The moments stand for all the rows, so this compares all their predictions.
    """
    gap = 0.0
    allowed = 0.0
    for moments in all_moments:
        gap += float(np.linalg.norm(moments.predictors @ (first - second)))
        # Rounding grows with the size of what is added up. The first of the reduced rows stands for
        # the means, and the others for the deviations from them. The mean gets a much smaller
        # allowance, or a large constant in the target would hide a real change.
        sizes = abs(moments.predictors) @ abs(first)
        size_of_mean = sizes[0]
        target_spread = np.linalg.norm(moments.reduced(centred=True).y)
        spread = np.linalg.norm(sizes[1:]) + target_spread
        allowed += _ROUNDING_OF_SPREAD * spread + _ROUNDING_OF_MEAN * size_of_mean
    return gap <= allowed
