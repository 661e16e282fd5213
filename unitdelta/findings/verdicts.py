"""Whether each --fail-if rule held, with the values that it was judged on."""

from collections.abc import Sequence
from dataclasses import dataclass

from unitdelta.errors import counted
from unitdelta.findings.base import TOP_LEVEL, Finding
from unitdelta.findings.shared.finished_run import in_period, period_between
from unitdelta.options.declaring import ALL_COMMANDS
from unitdelta.sections.document import GateLine
from unitdelta.sections.text import number, safe


@dataclass(frozen=True)
class Judged:
    """One comparison of a rule, with the value that it met."""

    statistic: str
    cause: str  # its subject
    value: float  # NaN if it is blank, and then the comparison does not hold
    holds: bool


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """One rule, judged on one step."""

    time_bg: str | None = None
    time_fg: str | None = None
    rule: str
    failed: bool
    value: float  # that of the first comparison
    comparisons: tuple[Judged, ...]

    def line(self) -> GateLine:
        """The rule with its values, and in a series with its step."""
        values = [
            f"{judged.statistic}({judged.cause}) = {number(judged.value, 4)}"
            for judged in self.comparisons
        ]
        text = safe(f"{self.rule}: {', '.join(values)}")
        return GateLine(in_period(text, period_between(self.time_bg, self.time_fg)), self.failed)


@dataclass(frozen=True)
class Verdicts(Finding):
    """A verdict for each rule and step."""

    gates: tuple[Verdict, ...]

    key = TOP_LEVEL
    commands = ALL_COMMANDS

    @property
    def failed(self) -> list[Verdict]:
        return [verdict for verdict in self.gates if verdict.failed]

    def lines(self, over_steps: bool) -> list[GateLine]:
        """A line for each verdict. Over many steps, the passes are only counted."""
        if not over_steps:
            return [verdict.line() for verdict in self.gates]
        lines = [verdict.line() for verdict in self.failed]
        passed = len(self.gates) - len(self.failed)
        if passed:
            rules = counted(len({verdict.rule for verdict in self.gates}), "rule")
            text = f"{passed:,} of {len(self.gates):,} checks, from {rules} on each step"
            lines.append(GateLine(text, failed=False, checks=passed))
        return lines

    @classmethod
    def over_steps(cls, steps: Sequence["Verdicts"]) -> "Verdicts":
        return Verdicts(tuple(verdict for step in steps for verdict in step.gates))
