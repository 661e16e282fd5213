"""summary.csv: each cause's effect on the figure, with its interval."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from unitdelta.findings.base import CSV, TOP_LEVEL, GateValues, Statistic
from unitdelta.findings.compare.common import PopulationFinding
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.sections.number_style import NumberStyle

if TYPE_CHECKING:
    from unitdelta.comparing.comparison import Comparison

_COLUMNS = ("effect", "low", "high")
_ONLY_IN_COMPARE = "Only compare has it."


@dataclass(frozen=True)
class Effect:
    """One row of summary.csv."""

    cause: str
    effect: float
    low: float
    high: float

    @property
    def is_beyond_chance(self) -> bool:
        return self.low > 0 or self.high < 0

    def interval(self, numbers: NumberStyle) -> str:
        """Its two ends in words, or nothing if it has no width."""
        if not self.low < self.high:
            return ""
        return f"{numbers.change(self.low)} to {numbers.change(self.high)}"


@dataclass(frozen=True)
class EffectSummary(PopulationFinding):
    """The effects. `mechanism`, `inputs`, any `outcome` and `unexplained` add up to `delta`."""

    summary: tuple[Effect, ...]

    key = TOP_LEVEL
    tables = {"summary": CSV}
    statistics = tuple(Statistic(name, advice=_ONLY_IN_COMPARE) for name in _COLUMNS)

    def __getitem__(self, cause: str) -> Effect:
        return next(row for row in self.summary if row.cause == cause)

    @property
    def is_blank(self) -> bool:
        """Whether a snapshot has no figure, as one with a single class has no AUC."""
        return math.isnan(self["delta"].effect)

    def largest_first(self, causes: Sequence[str]) -> list[Effect]:
        wanted = set(causes)
        rows = [row for row in self.summary if row.cause in wanted]
        return sorted(rows, key=lambda row: -abs(row.effect))

    @classmethod
    def of_comparison(
        cls, comparison: "Comparison", options: Options, schema: Schema, results: StepResults
    ) -> "EffectSummary":
        estimates = comparison.decomposition.estimates
        rows = [Effect(cause, **asdict(estimate)) for cause, estimate in estimates.items()]
        results.add_records("summary", Effect, rows)
        return cls(tuple(rows))

    @classmethod
    def subjects(cls, statistic: Statistic, options: Options, schema: Schema) -> Sequence[str]:
        return schema.causes.names

    def gate_values(self) -> GateValues:
        return {
            (statistic.name, row.cause): getattr(row, statistic.name)
            for row in self.summary
            for statistic in self.statistics
        }

    @classmethod
    def over_steps(cls, steps: Sequence["EffectSummary"]) -> "EffectSummary":
        """Every step starts at the first snapshot, so the last one spans them all."""
        return steps[-1]
