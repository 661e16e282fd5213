"""With noise models and --cutoff: how many decisions retraining alone would flip."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import BG, FG, Floats
from unitdelta.findings.base import Finding, Meter
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.room import Room
from unitdelta.sections.text import percent


@dataclass(frozen=True)
class NoiseCrossings(Finding):
    """The mean share of decisions that retraining flips, per recipe. NaN for one not retrained."""

    bg: float
    fg: float

    key = "noise_crossings"
    commands = ("attribute", "review")

    @classmethod
    def wanted(cls, options: Options) -> bool:
        models = options.models
        has_noise_models = bool(models.noise_model or models.fg_noise_model)
        return has_noise_models and options.findings.cutoff is not None

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "NoiseCrossingsMeter":
        assert options.findings.cutoff is not None
        return NoiseCrossingsMeter(options.findings.cutoff)

    def show(self, run: FinishedRun, room: Room) -> Iterator[Section]:
        if not room.brief:
            text = f"Retraining the old model alone flips {percent(self.bg)} of the decisions."
            yield Section(text=text, topic=Topic.CROSSINGS)


@dataclass(frozen=True)
class FlipCounts:
    """Each array has an entry per recipe, summed over its noise models."""

    decisions: Floats
    flips: Floats


@dataclass(frozen=True)
class NoiseCrossingsMeter(Meter[FlipCounts]):
    """Has each model and its noise models decide on the same rows: those of the foreground."""

    cutoff: float

    def measure(self, chunk: Chunk) -> FlipCounts:
        assert chunk.predict is not None
        counts = FlipCounts(np.zeros(2), np.zeros(2))
        for side in {retrained.side for retrained in chunk.noise}:
            was_above = chunk.predict(side, FG, chunk.rows) >= self.cutoff
            for retrained in chunk.retrainings_of(side):
                assert retrained.predict is not None
                # In its own game, a noise model has the foreground's place.
                is_above = retrained.predict(FG, FG, chunk.rows) >= self.cutoff
                counts.decisions[side] += len(chunk)
                counts.flips[side] += np.count_nonzero(is_above != was_above)
        return counts

    def finish(self, tally: FlipCounts, results: StepResults) -> NoiseCrossings:
        shares = tally.flips / tally.decisions
        return NoiseCrossings(shares[BG], shares[FG])
