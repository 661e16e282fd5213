"""How closely the models' delta follows the change that was observed in the target."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from unitdelta.findings.base import Finding, Meter
from unitdelta.findings.means import Means
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.comoments import Comoments
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.summary import Summary
from unitdelta.options import Options
from unitdelta.records import Record
from unitdelta.sections.blocks import Fact
from unitdelta.sections.room import Room
from unitdelta.sections.text import safe

_ROUNDING = 1e-14  # of the outputs' level; a smaller spread is no variation


@dataclass(frozen=True)
class Observed(Finding):
    """The observed change of the attributed units that have a target in both snapshots."""

    units: int
    mean: float  # of the change
    correlation: float  # of the change with delta; NaN if either does not vary
    mean_bg: float | None = None  # of the target; format 1 did not record it

    key = "observed"

    @classmethod
    def absent(cls) -> Record:
        return {"observed": None}

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "ObservedMeter":
        return ObservedMeter()

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Fact]:
        # One file has no observed change to miss.
        if "unexplained" in run.causes and not run.same_rows:
            yield Fact("Unexplained", _what_the_models_miss(run))


def _what_the_models_miss(run: FinishedRun) -> str:
    """How large `unexplained` is for a unit, and how well the models track the target."""
    steps = [step for step in run.steps if step.find(Observed)]
    if not steps:
        return "No unit has the target in both snapshots."
    mean_miss = fmean(step.get(Summary)["unexplained"].mean_abs for step in steps)
    miss = run.unit_numbers.size_in_words(mean_miss)
    text = "The models miss a unit's observed change"
    if len(run.steps) > 1:
        text += " per step"
    # The change and the correlation are not weighted, and could contradict the bridge.
    if run.figure.is_weighted:
        return safe(f"{text} by {miss} on average, weighted by {run.figure.weight}.")
    observed = [step.get(Observed) for step in steps]
    change = run.unit_numbers.change(fmean(step.mean for step in observed))
    return f"{text} (mean {change}) by {miss} on average{_tracking(observed)}."


def _tracking(steps: Sequence[Observed]) -> str:
    """How well the models track the observed change, as the end of a sentence."""
    correlations = [step.correlation for step in steps if not math.isnan(step.correlation)]
    if not correlations:
        return ""
    correlation = fmean(correlations)
    if correlation > 0.8:
        how = "closely"
    elif correlation > 0.3:
        how = "in part"
    else:
        how = "hardly at all"
    return f", and track it {how} (correlation {correlation:.2f})"


class ObservedMeter(Meter[Comoments | None]):
    """Sums up delta, the observed change and the background's target."""

    def measure(self, chunk: Chunk) -> Comoments | None:
        if chunk.observed is None:
            return None
        target_bg, target_fg = chunk.observed
        return Comoments.of(chunk.causes["delta"], target_fg - target_bg, target_bg)

    def finish(self, tally: Comoments | None, results: StepResults) -> Observed | None:
        """The observed means and the correlation. None if no unit has both targets."""
        if tally is None:
            return None
        _, mean_change, mean_bg = tally.means
        means = results.get(Means)
        # The larger of the two mean outputs sets the scale of what is only rounding.
        level = max(abs(means.attributed_bg), abs(means.attributed_bg + means.attributed))
        return Observed(tally.count, mean_change, _correlation(tally, level), mean_bg)


def _correlation(moments: Comoments, level: float) -> float:
    """The correlation of the first two variables: delta and the observed change.

    It is NaN if either varies by no more than the rounding of outputs as large as `level`.
    """
    first_squares = moments.products[0, 0]
    second_squares = moments.products[1, 1]
    rounding = moments.count * (_ROUNDING * level) ** 2
    if min(first_squares, second_squares) <= rounding:
        return math.nan
    return moments.products[0, 1] / math.sqrt(first_squares) / math.sqrt(second_squares)
