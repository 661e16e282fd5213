"""--noise-model: whether the change of model is more than retraining alone would do."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from unitdelta.findings.base import TOP_LEVEL, Finding, GateValues, Meter, Statistic
from unitdelta.findings.shared.cause_sums import causes_with_noise
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.summary import CauseRow, CauseTotals, Summary
from unitdelta.options import Options
from unitdelta.records import unrecorded
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.room import Room
from unitdelta.sections.text import listed

_LEAST_SHARE = 0.05  # of the mechanism's size, for a part to be named


@dataclass(frozen=True)
class Noise(Finding):
    """How far retraining alone moves the mechanism and its parts, which is their *noise*.

    It holds the summary's rows for those causes, and stores nothing of its own.
    """

    rows: tuple[CauseRow, ...] = unrecorded(())

    key = TOP_LEVEL
    takes_room = True
    statistics = (Statistic("noise_ratio", advice="Add --noise-model SPEC.", scale="ratio"),)

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return bool(options.models.noise_model)

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "NoiseMeter":
        return NoiseMeter(causes_with_noise(schema.causes))

    @classmethod
    def subjects(cls, statistic: Statistic, options: Options, schema: Schema) -> Sequence[str]:
        return causes_with_noise(schema.causes)

    def gate_values(self) -> GateValues:
        return {
            ("noise_ratio", row.cause): np.divide(row.mean_abs, _noise(row)) for row in self.rows
        }

    def show(self, run: FinishedRun, room: Room) -> Iterator[Section]:
        yield Section(text=_sentence(run), topic=Topic.MODEL)


def _noise(row: CauseRow) -> float:
    """A cause's mean size under retraining alone, or NaN if the run did not measure that."""
    return math.nan if row.noise is None else row.noise


def _sentence(run: FinishedRun) -> str:
    """The mechanism's mean size against that of retraining, and which parts stand clear of it."""
    summary = run.get(Summary)
    size = summary["mechanism"].mean_abs
    noise = _noise(summary["mechanism"])
    if not noise:
        return "The noise models give the background model's outputs, so they measure nothing."
    numbers = run.unit_numbers
    text = (
        f"The change of model moves a unit {size / noise:.1f} times as far as "
        f"retraining alone does ({numbers.size(size)} against {numbers.size(noise)})."
    )
    if not run.causes.parts:
        return text
    clear = []
    for part in CauseTotals.of(run).by_size(run.causes.parts):
        row = summary[part]
        if row.mean_abs > max(2 * _noise(row), _LEAST_SHARE * size):
            clear.append(run.label(part))
    return f"{text} More than twice their noise: {listed(clear, 6) or 'no part'}."


@dataclass(frozen=True)
class NoiseMeter(Meter[None]):
    """Reads the noise off the summary, which has summed it up beside the causes."""

    causes: Sequence[str]

    def finish(self, tally: None, results: StepResults) -> Noise:
        summary = results.get(Summary)
        return Noise(tuple(summary[cause] for cause in self.causes))
