"""All that a view shows of a run, in order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from unitdelta.sections.blocks import Fact, Section, Topic
from unitdelta.sections.charts import Chart
from unitdelta.sections.waterfall import Waterfall


@dataclass(frozen=True)
class Lead:
    """What a run found, at a glance."""

    sentence: str
    chart: Chart  # the one picture that goes with the sentence
    waterfall: Waterfall  # from the background's figure to the foreground's


@dataclass(frozen=True)
class GateLine:
    """One gate's rule and values, and whether it failed."""

    text: str
    failed: bool
    checks: int = 1  # a series sums up all its passes in one line


@dataclass(frozen=True)
class Chapter:
    """Some sections under a title, on a page that is about several runs."""

    title: str
    sections: Sequence[Section]


@dataclass(frozen=True)
class Document:
    """A run's outline, filled in."""

    command: str
    title: str  # the user's own; empty if there is none
    output: str  # the name of what was explained
    sources: str  # the snapshots, in one line
    lead: Lead
    gates: Sequence[GateLine]
    warnings: Sequence[str]
    topics: Mapping[Topic, Sequence[Section]]  # those that have any, in the outline's order
    titles: Mapping[Topic, str]  # of those topics
    closing_title: str  # of the facts, the origins and the settings
    facts: Sequence[Fact]  # what a reader needs to know to trust the numbers
    origins: Sequence[Fact]  # the snapshots, libraries and models that made the run
    settings: str  # the options, in one line

    @property
    def sections(self) -> list[Section]:
        return [section for sections in self.topics.values() for section in sections]

    @property
    def failed_gates(self) -> list[GateLine]:
        return [gate for gate in self.gates if gate.failed]
