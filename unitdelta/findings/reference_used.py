"""The background rows that `explain` compares each row with."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from unitdelta.figures.amounts import Population
from unitdelta.findings.base import Finding
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.sections.blocks import Fact
from unitdelta.sections.room import Room
from unitdelta.sections.text import number


@dataclass(frozen=True)
class Reference(Finding):
    """How the reference was drawn, and the whole background's own figures."""

    kind: str  # marginal, conditional or neighbourhood
    gaussian: bool  # its rows are drawn from a normal distribution, and are no real rows
    rows: int
    of: int  # the background's rows that can be scored
    sampled: bool
    typical: Mapping[str, object] | None  # a typical value of each input; None under --no-values
    # Over the whole background. Only the run itself needs them, and format 1 did not record them.
    mean: float = math.nan  # of its outputs, unweighted
    weight: float = math.nan
    total: float = math.nan

    key = "reference"

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return not options.pairs_units

    def show(self, run: FinishedRun, room: Room) -> Iterator[Fact]:
        """One line that says which rows the reference is made of."""
        rows = f"all {self.of:,} background rows"
        if self.gaussian:
            rows = f"{self.rows:,} draws from a normal distribution fitted to {rows}"
        elif self.sampled:
            rows = f"a sample of {self.rows:,} of the {self.of:,} background rows"
        text = f"{self.kind.capitalize()}, on {rows}"
        if run.options.method.bandwidth:
            text += f"; bandwidth {number(run.options.method.bandwidth)}"
        text += "."
        bg, fg = run.snapshots
        if bg.name != fg.name:
            text += " For why the mean changed, and in which groups, use `unitdelta compare`."
        yield Fact("Reference", text)


def population_of(results: StepResults) -> Population | None:
    """The whole background's amount and weight, if the step's units have no past of their own."""
    reference = results.find(Reference)
    return None if reference is None else Population(reference.total, reference.weight)
