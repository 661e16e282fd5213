"""--fail-if rules: parsed, checked against the run before it starts, and judged after it."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from unitdelta.errors import UnitdeltaError, suggestion
from unitdelta.notes import Notes
from unitdelta.results.layout import INTERVAL, STATISTICS, TOTALS, Layout
from unitdelta.snapshots.names import find, fold

_OPERATORS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_COMPARISON = re.compile(
    r"\s*(\w+)\s*\(((?:[^()]|\([^()]*\))+)\)\s*(<=|>=|<|>)\s*"
    r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)\s*(?:and\s+(?=\S)|$)",
    re.IGNORECASE,
)
_FRACTIONS = ("entered", "left", "skipped")
_UNIT_RANGE = ("gross_share", "p_value", "fraction")


@dataclass(frozen=True)
class Comparison:
    statistic: str
    subject: str
    operator: str
    threshold: float


@dataclass(frozen=True)
class Gate:
    rule: str
    comparisons: tuple[Comparison, ...]

    @classmethod
    def parse(cls, rule: str) -> "Gate":
        comparisons: list[Comparison] = []
        position = 0
        while position < len(rule) or not comparisons:
            match = _COMPARISON.match(rule, position)
            if match is None:
                raise UnitdeltaError(
                    f"--fail-if '{rule}' cannot be read.",
                    "Join comparisons such as 'mean_abs(mechanism) > 0.05' with `and`. "
                    "For `or`, repeat --fail-if.",
                )
            statistic, known = match[1].lower(), (*STATISTICS, *INTERVAL, "p_value", "fraction")
            if statistic not in known:
                raise UnitdeltaError(
                    f"--fail-if '{rule}': {match[1]} is no statistic.", suggestion(statistic, known)
                )
            threshold = float(match[4]) / (100 if match[5] else 1)
            comparisons.append(Comparison(statistic, match[2].strip(), match[3], threshold))
            position = match.end()
        return cls(rule, tuple(comparisons))

    @property
    def needs_p_value(self) -> bool:
        return any(comparison.statistic == "p_value" for comparison in self.comparisons)

    def check(self, layout: Layout, unavailable: Mapping[str, str], notes: Notes) -> None:
        """`unavailable` says why this run lacks a statistic, or a statistic(subject)."""
        for comparison in self.comparisons:
            statistic, subject = comparison.statistic, comparison.subject
            why = unavailable.get(statistic) or unavailable.get(f"{statistic}({fold(subject)})")
            if why:
                raise UnitdeltaError(
                    f"--fail-if '{self.rule}': this run has no {statistic}({subject}).", why
                )
            if not _subjects(comparison, layout):
                raise UnitdeltaError(
                    f"--fail-if '{self.rule}': this run has no {statistic}({subject}).",
                    suggestion(subject, _possible_subjects(statistic, layout)),
                )
            test = _OPERATORS[comparison.operator]
            if statistic in _UNIT_RANGE and not any(
                test(end, comparison.threshold) for end in (0, 1)
            ):
                notes.warn(
                    f"The rule '{self.rule}' can never hold: {statistic} lies between 0 and 1."
                )
            if statistic == "share" and abs(comparison.threshold) >= 10:
                notes.warn(f"In the rule '{self.rule}', a share of 1 is 100%. Is a % missing?")

    def judge(
        self, layout: Layout, values: Mapping[tuple[str, str], float | None]
    ) -> dict[str, Any]:
        """The verdict, with the values of the reading that holds or else comes closest."""

        reads_target = any(fold(c.subject) == "unexplained" for c in self.comparisons)
        if reads_target and values["mean", "unexplained"] is None:
            raise UnitdeltaError(
                f"--fail-if '{self.rule}' cannot be judged: no unit has both targets.",
                "Fill in the target, or drop the rule.",
            )

        def closeness(reading: list[dict[str, Any]]) -> tuple[int, float]:
            first, comparison = reading[0]["value"], self.comparisons[0]
            toward = 1 if ">" in comparison.operator else -1
            return sum(entry["holds"] for entry in reading), toward * (first or 0)

        reading = max(self._readings(layout, values), key=closeness)
        failed = all(entry["holds"] for entry in reading)
        return {
            "rule": self.rule,
            "failed": failed,
            "value": reading[0]["value"],
            "comparisons": reading,
        }

    def _readings(
        self, layout: Layout, values: Mapping[tuple[str, str], float | None]
    ) -> Iterator[list[dict[str, Any]]]:
        """A pattern that appears twice in a rule means the same cause both times."""
        choices = {fold(c.subject): _subjects(c, layout) for c in self.comparisons}
        for picked in product(*choices.values()):
            subject_of = dict(zip(choices, picked, strict=True))
            reading = []
            for comparison in self.comparisons:
                subject = subject_of[fold(comparison.subject)]
                value = values[comparison.statistic, subject]
                holds = value is not None and _OPERATORS[comparison.operator](
                    value, comparison.threshold
                )
                reading.append(
                    {
                        "statistic": comparison.statistic,
                        "cause": subject,
                        "value": value,
                        "holds": bool(holds),
                    }
                )
            yield reading


def gate_values(
    summary: Sequence[Mapping[str, Any]], counts: Mapping[str, int], p_value: float | None
) -> dict[tuple[str, str], float | None]:
    values = {
        (statistic, row["cause"]): value for row in summary for statistic, value in row.items()
    }
    values |= {("fraction", kind): counts[kind] / sum(counts.values()) for kind in _FRACTIONS}
    return values | {("p_value", "mechanism"): p_value}


def _possible_subjects(statistic: str, layout: Layout) -> Sequence[str]:
    if statistic == "gross_share":
        return [cause for cause in layout.causes if cause not in TOTALS]
    return {"fraction": _FRACTIONS, "p_value": ("mechanism",)}.get(statistic, layout.causes)


def _subjects(comparison: Comparison, layout: Layout) -> list[str]:
    possible = _possible_subjects(comparison.statistic, layout)
    if exact := find(comparison.subject, possible):
        return [exact]
    if "*" not in comparison.subject:
        return []
    pattern = ".*".join(map(re.escape, fold(comparison.subject).split("*")))
    return [name for name in possible if re.fullmatch(pattern, fold(name), re.DOTALL)]
