"""The blocks that a finding adds to a summary or a report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import TypeAlias

from unitdelta.sections.charts import Chart
from unitdelta.sections.table import Table


class Topic(Enum):
    """What a section is about, with its title in a report. A command's outline lists its topics."""

    BRIDGE = "The bridge"
    CAUSES = "What caused the change"
    INPUTS = "What happened to the inputs"
    PERFORMANCE = "How well it predicts"
    WHY = "Why the performance changed"
    MODEL = "What changed in the model"
    WHERE = "Where it changed"
    LEVELS = "The leading inputs, each on its own"
    CROSSINGS = "Who crossed the cutoff"
    RETRAINING = "Against retraining alone"
    MOVERS = "Units that moved most"
    SEGMENTS = "Segments"
    HOTSPOTS = "Hotspots"
    OTHER = "Other findings"
    ENTRY_AND_EXIT = "Entry and exit"
    SPREAD = "Spread across units"
    FITS = "The fits"


@dataclass(frozen=True)
class Section:
    """A heading, sentences, a table and charts, shown in that order. Any of them may be empty.

    Only the HTML report and the notebook draw a section's charts, so a figure that matters belongs
    in the text or the table too. Users' text needs no escaping: each view does that.
    """

    heading: str = ""
    text: str = ""
    bullets: Sequence[str] = ()
    table: Table | None = None
    charts: Sequence[Chart] = ()
    notes: Sequence[str] = ()
    topic: Topic = Topic.OTHER

    @property
    def all_notes(self) -> list[str]:
        """Its table's notes, and then its own."""
        table_notes = self.table.notes if self.table else ()
        return [*table_notes, *self.notes]

    @property
    def is_only_notes(self) -> bool:
        """Whether it has nothing but notes, which then read as those of the section before."""
        return not (self.heading or self.text or self.bullets or self.table)

    def during(self, period: str) -> "Section":
        """The section, marked as being about one step of a series."""
        heading = f"{self.heading}, {period}" if self.heading else period
        return replace(self, heading=heading)


@dataclass(frozen=True)
class Fact:
    """One labelled line in the list that ends a summary."""

    label: str
    text: str

    def during(self, period: str) -> "Fact":
        """The fact, marked as being about one step of a series."""
        return replace(self, text=f"{period}: {self.text}")


Block: TypeAlias = Section | Fact
