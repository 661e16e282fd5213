"""What the numbers of `compare` rest on: the rows, the route and the kind of interval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from unitdelta.findings.base import TOP_LEVEL
from unitdelta.findings.compare.common import PopulationFinding, in_latest
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.sections.blocks import Fact
from unitdelta.sections.room import Room
from unitdelta.sections.text import safe

if TYPE_CHECKING:
    from unitdelta.comparing.comparison import Comparison

_ROUTES = {
    "additive": "Exact, in closed form",
    "tree": "Exact, by walking the trees",
    "exact": "Exact, over every pair of rows",
    "sampled": "From a sample of pairs of rows, whose error the intervals include",
}


@dataclass(frozen=True)
class RowCounts:
    """How many rows each snapshot has, and on how many of them the causes rest."""

    bg: int
    fg: int
    used_bg: int
    used_fg: int


@dataclass(frozen=True)
class Basis(PopulationFinding):
    """The rows that were used, and the route that was taken."""

    counts: RowCounts
    solver: str
    exact: bool
    weights_are_counts: bool  # each unit of weight was taken as a draw, and not each row

    key = TOP_LEVEL
    needs_a_change = True

    @classmethod
    def of_comparison(
        cls, comparison: "Comparison", options: Options, schema: Schema, results: StepResults
    ) -> "Basis":
        usable = comparison.decomposition.rows.usable.restated
        counts = RowCounts(*comparison.rows_read, *usable.totals.rows.astype(int).tolist())
        solver = comparison.decomposition.effects.solver
        return cls(counts, solver, solver != "sampled", usable.draws.are_counts)

    @classmethod
    def over_steps(cls, steps: Sequence["Basis"]) -> "Basis":
        return steps[-1]

    def show(self, run: FinishedRun, room: Room) -> Iterator[Fact]:
        """One line. The short summary leaves out what holds for every run."""
        counts = self.counts
        rows = f"{counts.used_bg:,} and {counts.used_fg:,} rows{in_latest(run)}"
        sentences = [f"{_ROUTES[self.solver]}; {rows}."]
        if self.weights_are_counts:
            weight = run.options.figure.weight
            sentences.append(f"The rows are a table's cells, so the intervals count {weight}.")
        elif not room.brief:
            sentences.append("The intervals treat the rows as a random sample.")
        yield Fact("Result", safe(" ".join(sentences)))
