"""Refit on resamples, attribute the original units again, and keep what the intervals need."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.execution.local import on_threads
from unitdelta.mechanisms.fitting.base import Fitter, Resample
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.results.chunk import Chunk, Intervals
from unitdelta.solving.plan import Plan

_REDRAWS = 20


class Replicate(NamedTuple):
    """One step's plan with the refitted mechanisms."""

    plan: Plan
    # Where the summary resamples the rows too: the plan against the resampled background.
    resampled: tuple[Plan, Resample] | None = None


def replicates(
    options: Options, rows: int, refit: Callable[[Resample], list[Replicate]], notes: Notes
) -> list[Sequence[Replicate]]:
    """Per step, its replicates."""
    count = options.method.bootstrap

    def replicate(number: int) -> list[Replicate]:
        notes.progress("Refitting", number, count)
        for attempt in range(_REDRAWS):
            with contextlib.suppress(UnitdeltaError):
                return refit(Resample(options.method.seed, number + attempt * count))
            notes.warn(
                "Some resamples had too few rows or one class only, and were drawn again. "
                "With so little data the intervals are rough."
            )
        raise UnitdeltaError("The resamples cannot be fitted.", "Drop --bootstrap.")

    # Small linear fits hold the GIL most of the time, and are faster one after another.
    small = rows < 20_000 and options.mechanism.fit != "gbm"
    return list(zip(*on_threads(replicate, range(count), most=1 if small else None), strict=True))


@dataclass(frozen=True)
class Bootstrap:
    """The replicates. Of their results only the tails are kept, which is all a percentile needs."""

    replicates: Sequence[Replicate]
    confidence: float
    prepare: Callable[[pd.DataFrame], Any] | None

    @classmethod
    def of(
        cls, replicates: Sequence[Replicate], options: Options, plan: Plan, fitter: Fitter | None
    ) -> "Bootstrap":
        encodes = not plan.route.calls_models and (
            not plan.detail or bool(plan.detail.models.structures)
        )
        return cls(
            replicates, options.method.confidence, fitter.prepare if fitter and encodes else None
        )

    @property
    def _position(self) -> float:
        # Of B replicates, the k-th lowest is expected at the quantile k / (B + 1).
        return max(0, (len(self.replicates) + 1) * (1 - self.confidence) / 2 - 1)

    @property
    def held(self) -> int:
        """How many replicates of each unit and cause are in memory at once."""
        return min(len(self.replicates), max(64, 6 * (int(self._position) + 2)))

    def intervals(self, chunk: Chunk, names: Sequence[str]) -> Intervals:
        pair, add = chunk.rows, chunk.add
        if self.prepare is not None:
            bg = self.prepare(pair.bg) if pair.bg.shape[1] else pair.bg
            pair = replace(pair, bg=bg, fg=self.prepare(pair.fg))

        def solved(plan: Plan) -> Floats:
            causes = plan.causes(pair, plan.route.solve(plan.game, pair), chunk.observed)[0]
            return np.array([causes[name] for name in names])

        known = ~np.isnan([chunk.causes[name] for name in names])
        counts, complete = add(known), known.all()
        sums = np.empty((len(counts), 2, len(self.replicates), *counts.shape[1:]))
        tail, filled = int(self._position) + 2, 0
        kept = np.empty((self.held, len(names), len(chunk)))
        for number, (plan, resampled) in enumerate(self.replicates):
            if filled == len(kept):
                ordered, filled = _sorted(kept), 2 * tail
                kept[:tail], kept[tail:filled] = ordered[:tail], ordered[-tail:]
            kept[filled] = values = solved(plan)
            filled += 1
            if resampled is not None:
                draws = resampled[1].draws(chunk.rows.keys)
                counts, values = add(known * draws), solved(resampled[0]) * draws
            sums[:, 0, number] = counts
            sums[:, 1, number] = add(values if complete else np.nan_to_num(values))
        ordered, share = _sorted(kept[:filled]), self._position % 1
        ends = ordered[tail - 2 : tail], ordered[::-1][tail - 2 : tail]
        return Intervals(np.array([near + share * (far - near) for near, far in ends]), sums)


def _sorted(values: Floats) -> Floats:
    """Along the first axis. NumPy sorts several times faster along the last."""
    return np.sort(values.reshape(len(values), -1).T.copy()).T.reshape(values.shape)
