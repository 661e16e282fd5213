"""A metric's change from one model or snapshot to another, with an interval and a verdict."""

from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Bools, Floats, Objects
from unitdelta.metrics.performance.base import Assessment, PerformanceMetric
from unitdelta.metrics.performance.scored import Scored

BETTER = "better"
WORSE = "worse"
UNCLEAR = "unclear"  # the difference could be chance
TOO_FEW = "too few"  # rows to judge by, or none at all

_LEAST_EVIDENCE = 10  # draws; on fewer, an interval is often too narrow
_ROUNDING = 1e-12  # of the figures' size


@dataclass(frozen=True)
class Change:
    """One metric, before and after. Each array has an entry per segment, and NaN for a blank."""

    bg: Floats
    fg: Floats
    margins: Floats  # how far the interval of the change reaches on either side
    verdicts: Objects

    @classmethod
    def between(
        cls, metric: PerformanceMetric, bg: Scored, fg: Scored, confidence: float, *, paired: bool
    ) -> "Change":
        """The change from `bg` to `fg`. If they are `paired`, a position is one unit in both."""
        before = metric.assess(bg)
        after = metric.assess(fg)
        evidence = np.minimum(before.evidence, after.evidence)
        factors = _interval_factors(metric, evidence, confidence)

        def margins_of(sign: int) -> Floats:
            """Those of the new figure plus `sign` times the old one."""
            return factors * np.sqrt(_variances(bg, fg, before, after, sign, paired=paired))

        margins = margins_of(sign=-1)
        rounding = _ROUNDING * (abs(before.figures) + abs(after.figures))
        changes = after.figures - before.figures
        is_clear = abs(changes) > margins + rounding
        improved: Bools = changes > 0 if metric.best == "highest" else changes < 0
        if metric.best == "zero":
            # A figure came closer to 0 if its change and the sum of its two values differ in sign.
            totals = after.figures + before.figures
            is_clear &= abs(totals) > margins_of(sign=1) + rounding
            improved = changes * totals < 0

        has_too_few = ~(evidence >= _LEAST_EVIDENCE) | np.isnan(changes)
        verdicts = np.select([has_too_few, ~is_clear, improved], [TOO_FEW, UNCLEAR, BETTER], WORSE)
        margins = np.where(np.isfinite(margins + changes), margins, np.nan)
        return cls(before.figures, after.figures, margins, verdicts.astype(object))


def _interval_factors(metric: PerformanceMetric, evidence: Floats, confidence: float) -> Floats:
    """How many standard errors an interval reaches on either side."""
    from scipy.special import ndtri, stdtrit  # most runs need not wait for this import

    level = (1 + confidence) / 2
    if metric.uses_t:
        return stdtrit(evidence - 1, level)
    return np.full(len(evidence), ndtri(level))


def _variances(
    bg: Scored, fg: Scored, before: Assessment, after: Assessment, sign: int, *, paired: bool
) -> Floats:
    """(segments,): the variances of the new figures plus `sign` times the old ones."""
    if paired:
        return fg.sums((after.pulls + sign * before.pulls) ** 2)
    return bg.sums(before.pulls**2) + fg.sums(after.pulls**2)
