"""The models that a run fitted itself: how well they fit, and their coefficients."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from unitdelta.findings.base import Finding
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.options.declaring import ALL_COMMANDS
from unitdelta.records import from_record, to_json
from unitdelta.sections.blocks import Block, Fact, Section, Topic
from unitdelta.sections.charts import Dots, DotSeries
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import more_in_file, number, whole_number

if TYPE_CHECKING:
    from unitdelta.comparing.comparison import Comparison

_MOST_PLOTTED = 24  # coefficients
_STANDARD_ERRORS = 1.96  # on either side, for a 95% interval


@dataclass(frozen=True)
class Fit:
    """One fitted model. Boosted trees have no coefficients."""

    snapshot: str
    rows: int
    r2: float
    r2_kind: str
    coefficients: Mapping[str, float] | None = None
    standard_errors: Mapping[str, float] | None = None
    node: str = ""  # of a causal graph


@dataclass(frozen=True)
class Fits(Finding):
    """A fit for each snapshot or, with a causal graph, for each node and snapshot."""

    kind: str  # bins, ols, logit or gbm
    models: tuple[Fit, ...]

    key = "fit"
    commands = ALL_COMMANDS

    @classmethod
    def of_comparison(
        cls, comparison: "Comparison", options: Options, schema: Schema, results: StepResults
    ) -> "Fits | None":
        reports = comparison.decomposition.effects.fits
        if not reports:
            return None
        return from_record(cls, to_json({"kind": options.models.fit, "models": reports}))

    @classmethod
    def over_steps(cls, steps: Sequence["Fits"]) -> "Fits":
        """The fits of `compare`, in which every step starts at the same snapshot."""
        first_fit = steps[-1].models[0]
        return cls(steps[-1].kind, (first_fit, *(step.models[-1] for step in steps)))

    def show(self, run: FinishedRun, room: Room) -> Iterator[Block]:
        """One line on how well the models fit and, in a full report, their coefficients."""
        if self.kind == "bins" and room.brief:  # the default of `compare`, whose screen is full
            return
        yield Fact("Fit", self._quality())
        if not room.in_full:
            return
        by_node = defaultdict(list)
        for fit in self.models:
            by_node[fit.node].append(fit)
        for node, fits in list(by_node.items())[: room.causes]:
            first_and_last = fits if len(fits) <= 2 else [fits[0], fits[-1]]
            yield _section(node, first_and_last, _labels(first_and_last, run), room)

    def _quality(self) -> str:
        """The fits' R², or its range if there are more than two."""
        r2_kind = self.models[0].r2_kind
        measure = "R2" if r2_kind == "centred" else f"{r2_kind} R2"
        scores = [fit.r2 for fit in self.models]
        known = [score for score in scores if not math.isnan(score)]
        if len(scores) > 2 and known:
            extremes = f"from {min(known):.3f} to {max(known):.3f}"
            return f"{self.kind.upper()}, {len(scores)} fits; {measure} {extremes}."
        shown = ["n/a" if math.isnan(score) else f"{score:.3f}" for score in scores[:2]]
        return f"{self.kind.upper()}; {measure} {' and '.join(shown)}."


def _labels(fits: Sequence[Fit], run: FinishedRun) -> list[str]:
    """A short, distinct name for each fit: that of its snapshot.

    If two snapshots have the same label, they are called background and foreground instead.
    """
    label_of = {snapshot.name: snapshot.label for snapshot in reversed(run.snapshots)}
    labels = [label_of.get(fit.snapshot, fit.snapshot) for fit in fits]
    if len(set(labels)) < len(labels):
        return ["background", "foreground"]
    return labels


def _section(node: str, fits: Sequence[Fit], labels: Sequence[str], room: Room) -> Section:
    """The fits side by side, with a chart of their coefficients other than the intercept.

    `node` is the node of a causal graph that they are for, or empty. A node gets no chart.
    """
    coefficients = [fit.coefficients or {} for fit in fits]
    terms = list(coefficients[0])
    row_counts = [whole_number(fit.rows) for fit in fits]
    scores = [number(fit.r2) for fit in fits]
    rows = [Row(["Rows fitted", *row_counts]), Row([f"R² ({fits[0].r2_kind})", *scores])]
    for term in terms[: room.causes]:
        rows.append(Row([term, *(number(values[term]) for values in coefficients)]))
    columns = [Column("", is_text=True), *map(Column, labels)]
    table = Table(columns, rows, more_in_file(room.causes, len(terms), "run.json"))

    slopes = [term for term in terms if term != "(intercept)"][:_MOST_PLOTTED]
    charts = []
    if slopes and not node:
        series = [_slopes(fit, label, slopes) for fit, label in zip(fits, labels, strict=True)]
        caption = f"Coefficients, with {_STANDARD_ERRORS} standard errors on either side."
        charts.append(Dots(slopes, series, caption=caption))
    return Section(heading=node, table=table, charts=charts, topic=Topic.FITS)


def _slopes(fit: Fit, label: str, terms: Sequence[str]) -> DotSeries:
    """A fit's coefficients of these terms, each with how far its 95% interval reaches."""
    assert fit.coefficients is not None and fit.standard_errors is not None
    values = [fit.coefficients[term] for term in terms]
    errors = [fit.standard_errors[term] for term in terms]
    margins = [0.0 if math.isnan(error) else _STANDARD_ERRORS * error for error in errors]
    return DotSeries(label, values, margins)
