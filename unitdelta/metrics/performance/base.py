"""What every performance metric provides."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self, TypeAlias

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.metrics.base import Metric, RowRule, Values
from unitdelta.metrics.performance.scored import Scored
from unitdelta.metrics.performance.task import Task

# From some outputs and their targets, to each row's contribution to a metric.
Contribution: TypeAlias = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class Assessment:
    """A metric in each segment, and what it takes to give that an interval."""

    figures: Floats  # (segments,); NaN where there is none
    # (rows,): how far each row pulls its segment's figure. Their squares add up to its variance.
    pulls: Floats
    evidence: Floats  # (segments,): the draws that it rests on, or those of the rarer class


@dataclass(frozen=True)
class PerformanceMetric(Metric):
    """A way to sum up, in one number, how well outputs match their targets."""

    name: ClassVar[str]  # in --metric and in the tables
    label: ClassVar[str]  # within a sentence
    meaning: ClassVar[str]  # a sentence for a reader who has not met it
    best: ClassVar[Literal["highest", "lowest", "zero"]] = "lowest"
    needs_classes: ClassVar[bool] = False  # every outcome has to be 1 or 0
    # The kinds of output that it can judge. See `Task.output`.
    judges: ClassVar[tuple[str, ...]]
    # Its interval uses Student's t distribution. If not, it uses the normal one.
    uses_t: ClassVar[bool] = True
    # It grows with this power of the errors, and so `compare` fits their size on that scale.
    error_power: ClassVar[int] = 1

    # If it is no mean of rows, the levels and the hotspots describe this instead.
    stand_in: ClassVar[str] = ""

    is_mean_of_rows = False
    needs_a_scale = False
    needs_targets = True

    @classmethod
    def spellings(cls) -> tuple[str, ...]:
        return (cls.name,)

    @classmethod
    def named(cls, name: str, cutoff: float | None) -> Self | None:
        return cls() if name == cls.name else None

    def objection(self, task: Task) -> str:
        """Why it does not suit this task, or nothing if it does."""
        if self.needs_classes and not task.has_classes:
            return f"the target {task.target} holds other numbers than 0 and 1"
        if task.output in self.judges:
            return ""
        if task.output == "score":
            return f"the model's output is a score, and not on the scale of {task.target}"
        if task.output == "probability":
            return "the model gives a class's probability"
        return "the model gives no probability"

    @abstractmethod
    def measure(self, scored: Scored) -> Floats:
        """(segments,): the metric in each, or NaN where it has no value."""

    @abstractmethod
    def assess(self, scored: Scored) -> Assessment:
        """The same figures, with each row's pull on them."""

    @abstractmethod
    def contribution(self, snapshots: Sequence[Scored]) -> Contribution:
        """One rule for the rows of two snapshots, under which each one's mean is its metric."""

    @abstractmethod
    def values_to_break_down(self, outputs: Floats, targets: Floats) -> Floats:
        """Each row's value whose mean, in any group, is the metric or else its `stand_in`."""

    def rule(self, values: Values) -> RowRule:
        return RowRule(against_target=self.contribution(values.scored))

    def figures(self, values: Values) -> Floats:
        return np.concatenate([self.measure(scored) for scored in values.scored])

    def title(self, output: str) -> str:
        return f"The {self.label}"


def pulls_on_mean(scored: Scored, deviations: Floats, weight: Floats, draws: Floats) -> Floats:
    """How far each row pulls a weighted mean, from which it lies `deviations` away.

    `weight` and `draws` are the sums over the rows that share the mean, with an entry for each row.
    """
    # Deviations from a mean of the rows themselves are a little too small.
    correction = np.sqrt(draws / (draws - 1))
    pulls = scored.weights * deviations * (correction / weight)
    return np.where(scored.weights > 0, pulls, 0.0)
