"""Refit on resamples, attribute the original units again, and keep what the intervals need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.engine.plan import Plan
from unitdelta.errors import UnitdeltaError
from unitdelta.execution.local import on_threads
from unitdelta.findings.shared.chunk import Chunk, Intervals
from unitdelta.findings.shared.replicate_sums import ReplicateSums
from unitdelta.mechanisms.fitting.base import Fitter, Resample
from unitdelta.notes import Notes
from unitdelta.snapshots.pairing import Pair

_REDRAWS = 20  # of a resample that cannot be fitted
_FEWEST_HELD = 64


@dataclass(frozen=True)
class ResampledBackground:
    """For `explain`, whose summary resamples the rows too, and not only the fits."""

    plan: Plan  # against the background as the resample draws it
    resample: Resample


@dataclass(frozen=True)
class Replicate:
    """One step's plan with the refitted mechanisms."""

    plan: Plan
    resampled: ResampledBackground | None = None


def draw_replicates(
    refit: Callable[[Resample], list[Replicate]],
    count: int,
    seed: int,
    in_parallel: bool,
    notes: Notes,
) -> list[Sequence[Replicate]]:
    """Refit on this many resamples, and return each step's replicates.

    `refit` gives one replicate of each step.
    """

    def replicate(number: int) -> list[Replicate]:
        """Refit on one resample, or on another in its place if it cannot be fitted."""
        notes.progress("Refitting", number, count)
        for attempt in range(_REDRAWS):
            try:
                # Steps of `count` keep a redraw's number apart from every other replicate's.
                return refit(Resample(seed, number + attempt * count))
            except UnitdeltaError as error:
                reason, _, _ = str(error).partition("\n")
            notes.warn(
                "Some resamples had too few rows or one class only, and were drawn again. "
                "With so little data the intervals are rough."
            )
        raise UnitdeltaError(f"The resamples cannot be fitted. {reason}", "Drop --bootstrap.")

    by_resample = on_threads(replicate, range(count), most_threads=None if in_parallel else 1)
    return list(zip(*by_resample, strict=True))


@dataclass(frozen=True)
class Bootstrap:
    """One step's replicates, and how to turn them into intervals for a chunk of units."""

    replicates: Sequence[Replicate]
    confidence: float
    encoder: Fitter | None  # it can encode a chunk's rows once, for all replicates

    @classmethod
    def of(
        cls, replicates: Sequence[Replicate], confidence: float, plan: Plan, fitter: Fitter | None
    ) -> "Bootstrap":
        """Set up the bootstrap of a plan, whose mechanisms `fitter` made.

        The fitter may encode the rows in advance only if no model is called on them, since a
        model's own `predict` expects them as they were read.
        """
        detail_calls_models = plan.detail is not None and not plan.detail.models.structures
        needs_plain_rows = plan.route.calls_models or detail_calls_models
        return cls(replicates, confidence, None if needs_plain_rows else fitter)

    @property
    def _rank(self) -> float:
        """Where an interval's end lies among the sorted replicates, from 0 and maybe in between.

        Of B replicates, the k-th lowest is expected at the quantile k / (B + 1).
        """
        return max(0, (len(self.replicates) + 1) * (1 - self.confidence) / 2 - 1)

    @property
    def _tail(self) -> int:
        """How many of the lowest replicates it takes to find an interval's lower end.

        The end lies between those at positions int(rank) and int(rank) + 1, counted from 0.
        """
        return int(self._rank) + 2

    @property
    def held(self) -> int:
        """How many replicates of each unit and cause are in memory at once.

        Only the two tails are needed. Room for several times as many means that they have to be
        sorted out less often.
        """
        return min(len(self.replicates), max(_FEWEST_HELD, 6 * self._tail))

    def intervals(self, chunk: Chunk) -> Intervals:
        """Each unit's intervals, and each replicate's sums for those of the summary.

        The sums have a leading axis of sides: two if units have a weight in each snapshot, and
        otherwise one.
        """
        names = chunk.schema.causes.names
        pair = self._encoded(chunk.rows)

        def solved(plan: Plan) -> Floats:
            """The chunk's contributions under this plan: (causes, units)."""
            causes = plan.attribution(pair, plan.solve(pair), chunk.observed).causes
            return np.array([causes[name] for name in names])

        def summed(values: Floats) -> Floats:
            """Weighted sums, from (causes, units) to (sides, causes, segments)."""
            return chunk.weights.sums(values, chunk.grouping.add_up)

        # A unit counts toward a cause's mean only where that cause is known.
        known = ~np.isnan([chunk.causes[name] for name in names])
        all_known = known.all()
        # Unless the rows are resampled, the replicates all share these weights.
        weights = summed(known)[:, np.newaxis]
        sides, _, *per_replicate = weights.shape
        totals = np.empty((sides, len(self.replicates), *per_replicate))
        if any(replicate.resampled for replicate in self.replicates):
            weights = weights.repeat(len(self.replicates), axis=1)

        extremes = _Extremes(np.empty((self.held, len(names), len(chunk))), self._tail)
        for number, replicate in enumerate(self.replicates):
            contributions = solved(replicate.plan)
            extremes.add(contributions)
            if replicate.resampled is None:
                counted = contributions if all_known else np.nan_to_num(contributions)
            else:
                # In `explain` the rows are resampled too, and not only the fits. So they are solved
                # against the resampled background, and each counts as often as it was drawn.
                draws = replicate.resampled.resample.draws(chunk.rows.keys)
                counted = np.nan_to_num(solved(replicate.resampled.plan) * draws)
                weights[:, number] = summed(known * draws)
            totals[:, number] = summed(counted)
        low, high = extremes.at_rank(self._rank)
        return Intervals(low, high, ReplicateSums(weights, totals))

    def _encoded(self, pair: Pair) -> Pair:
        """The units' rows in the form that the replicates' structures read, if there is one."""
        if self.encoder is None:
            return pair
        has_past = pair.bg.shape[1] > 0  # in `explain`, the background's frame has no columns
        bg = self.encoder.prepare(pair.bg) if has_past else pair.bg
        return replace(pair, bg=bg, fg=self.encoder.prepare(pair.fg))


@dataclass
class _Extremes:
    """The lowest and highest of many arrays, cell by cell. A percentile needs no others."""

    buffer: Floats  # (room for this many arrays, causes, units)
    tail: int  # how many to keep at each end
    filled: int = 0

    def add(self, values: Floats) -> None:
        """Take in one more array. When the buffer is full, all but its two tails are dropped."""
        if self.filled == len(self.buffer):
            _sort(self.buffer)
            self.filled = 2 * self.tail
            self.buffer[self.tail : self.filled] = self.buffer[-self.tail :]
        self.buffer[self.filled] = values
        self.filled += 1

    def at_rank(self, rank: float) -> tuple[Floats, Floats]:
        """Per cell, the values that are `rank` places from the lowest and from the highest.

        A rank of 0 is the extreme itself, and 1.5 lies halfway between the next two values.
        """
        ascending = self.buffer[: self.filled]
        _sort(ascending)
        descending = ascending[::-1]
        before = int(rank)

        def between(ordered: Floats) -> Floats:
            return ordered[before] + rank % 1 * (ordered[before + 1] - ordered[before])

        return between(ascending), between(descending)


def _sort(values: Floats) -> None:
    """Sort (arrays, causes, units) along the first axis, in place.

    NumPy sorts several times faster along the last axis. That takes a copy, which is small if it is
    of one cause at a time.
    """
    for of_one_cause in values.swapaxes(0, 1):
        by_unit = of_one_cause.T.copy()
        by_unit.sort()
        of_one_cause[:] = by_unit.T
