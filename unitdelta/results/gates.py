"""--fail-if rules: parsed, checked against the run before it starts, and judged after it."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from unitdelta.errors import UnitdeltaError, suggestion
from unitdelta.notes import Notes
from unitdelta.results.aggregates import AGGREGATES
from unitdelta.results.aggregates.base import Aggregate, Findings
from unitdelta.snapshots.names import find, fold

_OPERATORS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_COMPARISON = re.compile(
    r"\s*(\w+)\s*\(((?:[^()]|\([^()]*\))+)\)\s*(<=|>=|<|>)\s*"
    r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)\s*(?:and\s+(?=\S)|$)",
    re.IGNORECASE,
)
# What to do about each statistic, or statistic(subject), if a run lacks it.
_ADVICE = {gate: advice for kind in AGGREGATES for gate, advice in kind.gates.items()}
_ADVICE["p_value"] = "It compares the two fits of --fit ols or --fit logit."
_STATISTICS = list(dict.fromkeys(gate.partition("(")[0] for gate in _ADVICE))
Offers = Mapping[str, Sequence[str]]  # per statistic, its subjects in this run
_RATIOS = ("share", "gross_share", "p_value", "fraction", "relative", "noise_ratio")
_UNIT_RANGE = ("gross_share", "p_value", "fraction")


@dataclass(frozen=True)
class Comparison:
    """statistic(subject) against a number."""

    statistic: str
    subject: str
    operator: str
    threshold: float
    percent: bool


@dataclass(frozen=True)
class Gate:
    """Comparisons that fail the run if all of them hold."""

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
            statistic, known = match[1].lower(), _STATISTICS
            if statistic not in known:
                raise UnitdeltaError(
                    f"--fail-if '{rule}': {match[1]} is no statistic.", suggestion(statistic, known)
                )
            threshold = float(match[4]) / (100 if match[5] else 1)
            comparisons.append(
                Comparison(statistic, match[2].strip(), match[3], threshold, bool(match[5]))
            )
            position = match.end()
        return cls(rule, tuple(comparisons))

    @property
    def needs_p_value(self) -> bool:
        return any(comparison.statistic == "p_value" for comparison in self.comparisons)

    def check(self, offers: Offers, probability: bool, notes: Notes) -> None:
        for comparison in self.comparisons:
            statistic, subject = comparison.statistic, comparison.subject
            if not _subjects(comparison, offers):
                why = _ADVICE.get(f"{statistic}({fold(subject)})")
                possible = offers.get(statistic)
                raise UnitdeltaError(
                    f"--fail-if '{self.rule}': this run has no {statistic}({subject}).",
                    why or (suggestion(subject, possible) if possible else _ADVICE[statistic]),
                )
            test = _OPERATORS[comparison.operator]
            if statistic in _UNIT_RANGE and not any(
                test(end, comparison.threshold) for end in (0, 1)
            ):
                notes.warn(
                    f"The rule '{self.rule}' can never hold: {statistic} lies between 0 and 1."
                )
            if comparison.percent and not probability and statistic not in _RATIOS:
                notes.warn(
                    f"In the rule '{self.rule}', {100 * comparison.threshold:g}% is read as the "
                    f"amount {comparison.threshold:g}. For a change relative to the background, "
                    "use relative(change), or relative() of another step."
                )
            if statistic == "share" and abs(comparison.threshold) >= 10:
                notes.warn(f"In the rule '{self.rule}', a share of 1 is 100%. Is a % missing?")

    def judge(self, offers: Offers, found: Findings) -> dict[str, Any]:
        """The verdict, with the values of the reading that holds or else comes closest."""

        values = {key: None if value != value else value for key, value in found.values.items()}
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

        reading = max(self._readings(offers, values), key=closeness)
        failed = all(entry["holds"] for entry in reading)
        return {
            **found.step.times,
            "rule": self.rule,
            "failed": failed,
            "value": reading[0]["value"],
            "comparisons": reading,
        }

    def _readings(
        self, offers: Offers, values: Mapping[tuple[str, str], float | None]
    ) -> Iterator[list[dict[str, Any]]]:
        """A pattern that appears twice in a rule means the same cause both times."""
        choices = {fold(c.subject): _subjects(c, offers) for c in self.comparisons}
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


def offered(aggregates: Sequence[Aggregate], tests_mechanism: bool) -> Offers:
    offers = {"p_value": ["mechanism"] * tests_mechanism}
    for aggregate in aggregates:
        for statistic, subjects in aggregate.offers().items():
            offers.setdefault(statistic, []).extend(subjects)
    return offers


def _subjects(comparison: Comparison, offers: Offers) -> list[str]:
    possible = offers.get(comparison.statistic, ())
    if exact := find(comparison.subject, possible):
        return [exact]
    if "*" not in comparison.subject:
        return []
    pattern = ".*".join(map(re.escape, fold(comparison.subject).split("*")))
    return [name for name in possible if re.fullmatch(pattern, fold(name), re.DOTALL)]
