"""The outcome models: what outcomes to expect at a row, given the loaded model's output there.

Each snapshot has its own *corrections* of that output, and each correction is a sum of terms. For
classes there is one, to the log-odds. For numbers there are two: to the mean, and to the logarithm
of the errors' size.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import expit, logit

from unitdelta.arrays import BG, FG, Floats
from unitdelta.comparing.bins.level_rows import CONSTANT, Layout, LevelRows
from unitdelta.comparing.outcomes.ridge import (
    LEAST_SQUARES,
    LOGISTIC,
    MULTIPLICATIVE,
    Terms,
    fit_terms,
)
from unitdelta.comparing.rows import Rows
from unitdelta.metrics.performance.base import Contribution, PerformanceMetric
from unitdelta.metrics.performance.task import Task, safe_range

# Gives some rows' expected contributions to the metric, from their (corrections, rows).
Expected: TypeAlias = Callable[[Floats], Floats]

_ERROR_GROUPS = 8  # the errors' shape is held as two points for each
# A miss is wild if it is this many times as large as any that enough rows reach to be a pattern.
_WILD = 2
_FEWEST_FOR_A_PATTERN = 10
_SHARE_FOR_A_PATTERN = 0.002
_TINY = 1e-30


@dataclass(frozen=True)
class OutcomeModels(ABC):
    """Both snapshots' outcome models."""

    contribution: Contribution  # of a row to the metric
    layout: Layout
    terms: Sequence[Sequence[Terms]]  # per snapshot, of each correction

    @property
    def coefficients(self) -> Floats:
        """(snapshots, corrections, width)."""
        return np.array([[terms.coefficients for terms in snapshot] for snapshot in self.terms])

    @abstractmethod
    def expectation(self, outputs: Floats) -> Expected:
        """What to expect of rows that have these outputs."""


def fit_outcome_models(
    task: Task,
    metric: PerformanceMetric,
    contribution: Contribution,
    layout: Layout,
    snapshots: Sequence[Rows],
) -> OutcomeModels:
    """Fit each snapshot's outcomes. The rows' values are the loaded model's outputs."""
    levels = [layout.level_rows(rows) for rows in snapshots]
    if task.has_classes and (task.output != "value" or metric.needs_classes):
        return _OfClasses.fitted(contribution, layout, levels, task.output == "probability")
    return _OfNumbers.fitted(contribution, layout, levels, metric.error_power)


@dataclass(frozen=True)
class _LogOdds:
    """Turns outputs into the log-odds that they stand for, before any correction."""

    bounds: tuple[float, float] | None  # of a probability; None for any other score
    slope: float = 1.0
    shift: float = 0.0

    @classmethod
    def of_scores(cls, scores: Floats, targets: Floats, weights: Floats) -> "_LogOdds":
        """The straight line that is right if each class's scores are normal, with one variance."""
        share = np.average(targets, weights=weights)
        negative_mean = np.average(scores, weights=weights * (1 - targets))
        positive_mean = np.average(scores, weights=weights * targets)
        deviations = scores - np.where(targets == 1, positive_mean, negative_mean)
        variance = np.average(deviations**2, weights=weights)
        slope = float((positive_mean - negative_mean) / variance) if variance else 0.0
        return cls(None, slope, logit(share) - slope * (positive_mean + negative_mean) / 2)

    def __call__(self, outputs: Floats) -> Floats:
        if self.bounds is None:
            return self.slope * outputs + self.shift
        return logit(outputs.clip(*self.bounds))


@dataclass(frozen=True)
class _OfClasses(OutcomeModels):
    """Logistic models of an outcome that is 1 or 0."""

    log_odds: _LogOdds

    @classmethod
    def fitted(
        cls,
        contribution: Contribution,
        layout: Layout,
        snapshots: Sequence[LevelRows],
        are_probabilities: bool,
    ) -> "_OfClasses":
        everyone = Rows.stacked([levels.rows.without_columns() for levels in snapshots])
        if are_probabilities:
            log_odds = _LogOdds(safe_range(everyone.outcomes))
        else:
            log_odds = _LogOdds.of_scores(everyone.values, everyone.outcomes, everyone.weights)
        outcomes = [levels.rows.outcomes for levels in snapshots]
        offsets = [log_odds(levels.rows.values) for levels in snapshots]
        terms = [[own] for own in fit_terms(LOGISTIC, layout, snapshots, outcomes, offsets)]
        return cls(contribution, layout, terms, log_odds)

    def expectation(self, outputs: Floats) -> Expected:
        log_odds = self.log_odds(outputs)
        if_negative = self.contribution(outputs, np.zeros(len(outputs)))
        gain_if_positive = self.contribution(outputs, np.ones(len(outputs))) - if_negative

        def expected(corrections: Floats) -> Floats:
            return if_negative + expit(log_odds + corrections[0]) * gain_if_positive

        return expected


@dataclass(frozen=True)
class _OfNumbers(OutcomeModels):
    """Models of a number's mean, and of the size of its errors. Those have one shape throughout."""

    unit: float  # a typical miss of the loaded model, in which the corrections are measured
    power: int  # the second correction is the logarithm of an error's mean size to this power
    shape: Floats  # equally likely errors, of size 1

    @classmethod
    def fitted(
        cls, contribution: Contribution, layout: Layout, snapshots: Sequence[LevelRows], power: int
    ) -> "_OfNumbers":
        misses = _tamed([levels.rows.outcomes - levels.rows.values for levels in snapshots])
        unit = float(np.mean(abs(np.concatenate(misses))))
        in_units = [own / (unit or 1) for own in misses]
        of_means = fit_terms(LEAST_SQUARES, layout, snapshots, in_units)
        errors = [in_units[side] - _sums(snapshots[side], of_means[side]) for side in (BG, FG)]
        of_sizes = _fit_sizes(layout, snapshots, [abs(own) ** power for own in errors])

        errors_of_size_1 = []
        weights = []
        for side, levels in enumerate(snapshots):
            sizes = np.exp(_sums(levels, of_sizes[side]) / power)
            errors_of_size_1.append(errors[side] / sizes)
            # A row counts as much as its errors do in the metric.
            weights.append(levels.rows.weights / levels.rows.weights.sum() * sizes**power)
        shape = _shape_of(np.concatenate(errors_of_size_1), np.concatenate(weights))
        terms = list(zip(of_means, of_sizes, strict=True))
        return cls(contribution, layout, terms, unit, power, shape)

    def expectation(self, outputs: Floats) -> Expected:
        def expected(corrections: Floats) -> Floats:
            means = outputs + self.unit * corrections[0]
            sizes = self.unit * np.exp(corrections[1] / self.power)
            total = np.zeros(len(outputs))
            for error in self.shape:
                total += self.contribution(outputs, means + error * sizes)
            return total / len(self.shape)

        return expected


def _tamed(misses: Sequence[Floats]) -> list[Floats]:
    """Each snapshot's misses, with the few that lie far beyond all others cut back.

    One wild row would raise the term of its own level in every input, and so pass for a pattern.
    What is cut off stays unexplained.
    """
    pooled = np.concatenate(misses)
    middle = np.median(pooled)
    distances = np.sort(abs(pooled - middle))
    fewest_for_a_pattern = int(np.clip(len(pooled) // 20, 1, _FEWEST_FOR_A_PATTERN))
    rank = max(fewest_for_a_pattern, round(_SHARE_FOR_A_PATTERN * len(pooled)))
    reach = _WILD * distances[-1 - rank]
    return [own.clip(middle - reach, middle + reach) for own in misses]


def _fit_sizes(
    layout: Layout, snapshots: Sequence[LevelRows], sizes: Sequence[Floats]
) -> list[Terms]:
    """The terms of the logarithm of each snapshot's mean size."""
    means = [max(own.mean(), _TINY) for own in sizes]
    relative = [own / mean for own, mean in zip(sizes, means, strict=True)]
    # Sizes with a heavy tail say less than their number suggests, so the ridge holds them more.
    dispersion = max(1.0, *(own.var() for own in relative))
    fits = fit_terms(MULTIPLICATIVE, layout, snapshots, relative, dispersion=dispersion)
    for terms, mean in zip(fits, means, strict=True):
        terms.coefficients[CONSTANT] += np.log(mean)
    return fits


def _sums(levels: LevelRows, terms: Terms) -> Floats:
    return levels.times(terms.coefficients)


def _shape_of(errors: Floats, weights: Floats) -> Floats:
    """A few equally likely errors that stand for all, with their variance and a mean of 0.

    The errors are cut into groups of equal weight. Each group becomes two points: its mean, less
    and plus its standard deviation.
    """
    order = np.argsort(errors)
    errors = errors[order]
    shares = weights[order] / weights.sum()
    # Reading the running sums at even steps lets a heavy row count in two groups.
    running_share = np.append(0, np.cumsum(shares))
    steps = np.linspace(0, 1, _ERROR_GROUPS + 1)

    def group_means(values: Floats) -> Floats:
        running_sum = np.append(0, np.cumsum(shares * values))
        return np.diff(np.interp(steps, running_share, running_sum)) * _ERROR_GROUPS

    means = group_means(errors)
    deviations = np.sqrt(np.maximum(group_means(errors**2) - means**2, 0))
    return np.concatenate([means - deviations, means + deviations]) - means.mean()
