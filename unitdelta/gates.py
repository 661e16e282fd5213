"""--fail-if rules: parsed, checked against the run before it starts, and judged after it."""

import math
import operator
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from unitdelta import findings
from unitdelta.causes import Causes
from unitdelta.errors import UnitdeltaError, listing, suggestion
from unitdelta.findings.base import Finding, GateValues, Statistic
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.verdicts import Judged, Verdict
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.snapshots.names import find, fold

# The one statistic that comes from the fits, and from no finding.
P_VALUE = Statistic(
    "p_value",
    advice="It compares the fits of --fit ols or --fit logit, in attribute, series and explain.",
    scale="fraction",
)

_CAUSE_OF_WORD = {"mix": "inputs", "rate": "mechanism", "model": "mechanism"}  # of a summary
_RANGES = {"fraction": (0, 1), "difference": (-1, 1)}  # by a statistic's scale
_OPERATORS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_COMPARISON = re.compile(
    r"""
    \s* (?P<statistic> \w+ )
    \s* \( (?P<subject> (?: [^()] | \( [^()]* \) )+ ) \)  # a name may hold brackets of its own
    \s* (?P<operator> <= | >= | < | > )
    \s* (?P<number> [-+]? (?: \d+ \.? \d* | \. \d+ ) (?: e [-+]? \d+ )? )
    \s* (?P<percent> %? )
    \s* (?: and \s+ (?= \S ) | $ )
    """,
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Offer:
    """What a gate can ask of one run."""

    subjects: Mapping[str, Sequence[str]]  # per statistic
    causes: Causes
    is_probability: bool  # the output is, so a percentage of it makes sense

    @classmethod
    def of(
        cls, options: Options, schema: Schema, has_p_value: bool, is_probability: bool
    ) -> "Offer":
        """Collect the subjects that each of the run's findings offers."""
        subjects = {P_VALUE.name: ["mechanism"] if has_p_value else []}
        for finding in findings.wanted_findings(options):
            for statistic in finding.statistics:
                offered = finding.subjects(statistic, options, schema)
                subjects.setdefault(statistic.name, []).extend(offered)
        return cls(subjects, schema.causes, is_probability)


@dataclass(frozen=True)
class Comparison:
    """statistic(subject) against a number. A * in the subject stands for any text."""

    statistic: Statistic
    subject: str
    operator: str
    threshold: float
    in_percent: bool

    def holds(self, value: float) -> bool:
        """It never does for a blank value, which is NaN."""
        return bool(_OPERATORS[self.operator](value, self.threshold))

    def subjects(self, offer: Offer) -> list[str]:
        """The subjects of this run that the comparison can mean."""
        offered = offer.subjects.get(self.statistic.name, ())
        exact = find(self.subject, offered)
        if exact is not None:
            return [exact]
        if "*" not in self.subject:
            return []
        pattern = ".*".join(map(re.escape, fold(self.subject).split("*")))
        return [name for name in offered if re.fullmatch(pattern, fold(name), re.DOTALL)]


@dataclass(frozen=True)
class Gate:
    """Comparisons that fail the run if all of them hold."""

    rule: str
    comparisons: tuple[Comparison, ...]

    @classmethod
    def parse(cls, rule: str) -> "Gate":
        """Read a rule such as 'mean_abs(mechanism) > 0.05 and share(mechanism) > 50%'."""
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
            comparisons.append(_comparison(match, rule))
            position = match.end()
        return cls(rule, tuple(comparisons))

    @property
    def needs_p_value(self) -> bool:
        return any(comparison.statistic is P_VALUE for comparison in self.comparisons)

    def check(self, offer: Offer, notes: Notes) -> None:
        """Refuse a rule that this run cannot judge, and warn of one that is probably a slip."""
        for comparison in self.comparisons:
            if not comparison.subjects(offer):
                raise self._not_offered(comparison, offer)
            self._warn_of_the_threshold(comparison, offer, notes)
            self._warn_of_two_meanings(comparison, offer, notes)
        for pattern, subjects in self._subjects_by_pattern(offer).items():
            if not subjects:
                raise UnitdeltaError(
                    f"--fail-if '{self.rule}': {pattern} means the same thing each time, "
                    "and nothing has all of those statistics.",
                    "Name the subjects.",
                )

    def judge(
        self, offer: Offer, values: GateValues, found: Iterable[Finding], times: Mapping[str, str]
    ) -> Verdict:
        """The verdict on one step, with the values of the reading that holds or comes closest."""
        self._refuse_if_blank(offer, list(found))
        reading = max(self._readings(offer, values), key=self._closeness)
        return Verdict(
            time_bg=times.get("time_bg"),
            time_fg=times.get("time_fg"),
            rule=self.rule,
            failed=all(judged.holds for judged in reading),
            value=reading[0].value,
            comparisons=reading,
        )

    def _subjects_by_pattern(self, offer: Offer) -> dict[str, list[str]]:
        """What each subject can mean. One that appears twice means the same thing both times."""
        by_pattern: dict[str, list[str]] = {}
        for comparison in self.comparisons:
            pattern = fold(comparison.subject)
            subjects = comparison.subjects(offer)
            so_far = by_pattern.get(pattern, subjects)
            by_pattern[pattern] = [subject for subject in so_far if subject in subjects]
        return by_pattern

    def _readings(self, offer: Offer, values: GateValues) -> Iterator[tuple[Judged, ...]]:
        """The comparisons, judged under each way to fill in the rule's patterns."""
        by_pattern = self._subjects_by_pattern(offer)
        for chosen in product(*by_pattern.values()):
            subject_of = dict(zip(by_pattern, chosen, strict=True))
            reading = []
            for comparison in self.comparisons:
                statistic = comparison.statistic.name
                subject = subject_of[fold(comparison.subject)]
                value = values[statistic, subject]
                reading.append(Judged(statistic, subject, value, comparison.holds(value)))
            yield tuple(reading)

    def _closeness(self, reading: Sequence[Judged]) -> tuple[int, float]:
        """Ranks readings by how many comparisons hold, and then by the first one's value."""
        holding = sum(judged.holds for judged in reading)
        value = reading[0].value
        if math.isnan(value):
            return holding, 0.0
        larger_is_closer = ">" in self.comparisons[0].operator
        nearness = value if larger_is_closer else -value
        return holding, nearness

    def _refuse_if_blank(self, offer: Offer, found: Sequence[Finding]) -> None:
        """Refuse a comparison that has nothing to go on, and so would pass in silence."""
        for comparison, finding in product(self.comparisons, found):
            statistic = comparison.statistic.name
            objections = [finding.objection(statistic, name) for name in comparison.subjects(offer)]
            first = objections[0]
            if first is not None and all(objections):
                raise UnitdeltaError(
                    f"--fail-if '{self.rule}' cannot be judged: {first.reason}.", first.fix
                )

    def _not_offered(self, comparison: Comparison, offer: Offer) -> UnitdeltaError:
        """The error for a comparison that this run has no value for, with the most apt advice."""
        name = comparison.statistic.name
        offered = offer.subjects.get(name)
        declared = [statistic for statistic in _statistics() if statistic.name == name]
        for_subject = [entry for entry in declared if entry.subject == fold(comparison.subject)]
        if for_subject:
            fix = for_subject[0].advice
        elif offered and f"input_{comparison.subject}" in offered:
            fix = f"Did you mean input_{comparison.subject}?"
        elif offered and _CAUSE_OF_WORD.get(comparison.subject) in offered:
            fix = f"In a rule, that is called {_CAUSE_OF_WORD[comparison.subject]}."
        elif offered:
            fix = suggestion(comparison.subject, offered)
        else:
            fix = comparison.statistic.advice
        if not fix:
            on_offer = [name for name, subjects in offer.subjects.items() if subjects]
            fix = f"Choose from: {listing(on_offer, len(on_offer))}."
        return UnitdeltaError(
            f"--fail-if '{self.rule}': this run has no {name}({comparison.subject}).", fix
        )

    def _warn_of_the_threshold(self, comparison: Comparison, offer: Offer, notes: Notes) -> None:
        """Warn of a number that cannot be reached, or that seems meant on another scale."""
        statistic = comparison.statistic
        threshold = comparison.threshold
        if statistic.scale in _RANGES:
            lowest, highest = _RANGES[statistic.scale]
            if not (comparison.holds(lowest) or comparison.holds(highest)):
                notes.warn(
                    f"The rule '{self.rule}' can never hold: "
                    f"{statistic.name} lies between {lowest} and {highest}."
                )
        if statistic.scale == "amount" and comparison.in_percent and not offer.is_probability:
            notes.warn(
                f"In the rule '{self.rule}', {100 * threshold:g}% is read as the "
                f"amount {threshold:g}. For a change relative to the background, "
                "use relative(change), or relative() of another step."
            )
        if statistic.name == "share" and abs(threshold) >= 10:
            notes.warn(f"In the rule '{self.rule}', a share of 1 is 100%. Is a % missing?")

    def _warn_of_two_meanings(self, comparison: Comparison, offer: Offer, notes: Notes) -> None:
        """Warn if the subject is one of our names, and also that of one of the user's inputs."""
        offered = offer.subjects[comparison.statistic.name]
        for name in offer.causes.inputs:
            is_namesake = fold(offer.causes[name].subject) == fold(comparison.subject)
            if is_namesake and name in offered:
                asked = f"{comparison.statistic.name}({comparison.subject})"
                notes.warn(
                    f"In the rule '{self.rule}', {asked} is not about your column of that name. "
                    f"For the column, write {comparison.statistic.name}({name})."
                )


def _statistics() -> list[Statistic]:
    """Every statistic that any run can have."""
    declared = [statistic for finding in findings.FINDINGS for statistic in finding.statistics]
    return [*declared, P_VALUE]


def _comparison(match: re.Match[str], rule: str) -> Comparison:
    """The comparison that `_COMPARISON` matched. Raises if it names no statistic."""
    name = match["statistic"].lower()
    declared = [statistic for statistic in _statistics() if statistic.name == name]
    if not declared:
        names = dict.fromkeys(statistic.name for statistic in _statistics())
        raise UnitdeltaError(
            f"--fail-if '{rule}': {match['statistic']} is no statistic.", suggestion(name, names)
        )
    in_percent = bool(match["percent"])
    threshold = float(match["number"])
    if in_percent:
        threshold /= 100
    subject = match["subject"].strip()
    return Comparison(declared[0], subject, match["operator"], threshold, in_percent)
