"""The finding that holds inputs.csv, and gives the gates psi() and missing()."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from unitdelta.findings.base import (
    CSV,
    TOP_LEVEL,
    Finding,
    GateValues,
    Meter,
    Objection,
    Statistic,
)
from unitdelta.findings.input_changes import showing
from unitdelta.findings.input_changes.alerts import Alerts
from unitdelta.findings.input_changes.movements import Movements
from unitdelta.findings.input_changes.rows import COLUMNS, InputRow, RowMaker
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.sections.blocks import Section
from unitdelta.sections.number_style import PLAIN, NumberStyle, style_of
from unitdelta.sections.room import Room

if TYPE_CHECKING:
    from unitdelta.comparing.comparison import Comparison

_WHERE = "Only attribute, series and compare have it, for their inputs."


@dataclass(frozen=True)
class InputChanges(Finding):
    """What happened to each input in one step."""

    inputs: tuple[InputRow, ...]

    key = TOP_LEVEL
    commands = ("attribute", "series", "compare")
    tables = {"inputs": CSV}
    gives_way_in = commands
    reads_input_samples = True
    statistics = (
        Statistic("psi", advice=_WHERE, scale="ratio"),
        Statistic("missing", advice=_WHERE, scale="difference"),
    )

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "InputChangesMeter":
        return InputChangesMeter.of(options, schema)

    @classmethod
    def of_comparison(
        cls, comparison: "Comparison", options: Options, schema: Schema, results: StepResults
    ) -> "InputChanges | None":
        return InputChangesMeter.of(options, schema).finish(None, results)

    @classmethod
    def subjects(cls, statistic: Statistic, options: Options, schema: Schema) -> Sequence[str]:
        return [f"input_{name}" for name in _input_names(schema).values()]

    def gate_values(self) -> GateValues:
        values = {}
        for row in self.inputs:
            values["psi", f"input_{row.input}"] = row.psi
            values["missing", f"input_{row.input}"] = row.missing_fg - row.missing_bg
        return values

    def objection(self, statistic: str, subject: str) -> Objection | None:
        if statistic not in ("psi", "missing"):
            return None
        (row,) = [row for row in self.inputs if f"input_{row.input}" == subject]
        if not math.isnan(row.psi):
            return None
        return Objection(f"only one snapshot has {row.input}", "Gate on another input.")

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Section]:
        """A line for each break and each leading input and, where there is room, the table."""
        found = [(step, step.find(cls)) for step in run.steps]
        steps = [(step, finding.inputs) for step, finding in found if finding is not None]
        if steps and not run.same_rows:
            yield from showing.sections(run, steps, room)


@dataclass(frozen=True)
class InputChangesMeter(Meter[None]):
    """Makes the finding from the first pass's samples, and so needs nothing of the chunks."""

    names: dict[str, str]  # what each input column is called
    cause_of: dict[str, str]  # by column
    may_show_values: bool
    describes: bool  # ordinary change is put into words
    is_fitted: bool
    numbers: NumberStyle  # for an input's effect

    @classmethod
    def of(cls, options: Options, schema: Schema) -> "InputChangesMeter":
        causes = schema.causes
        cause_of = {column: name for name in causes.players for column in causes[name].columns}
        # In `compare` a row with a weight may stand for many, so that shares of rows would mislead.
        rows_are_cells = not schema.paired and schema.figure.is_weighted
        # A unit's output under a weighted total is another quantity than the figure, as a price is.
        output_is_a_rate = schema.paired and schema.figure.is_sum and schema.figure.is_weighted
        return cls(
            names=_input_names(schema),
            cause_of=cause_of,
            may_show_values=not options.results.no_values,
            describes=not rows_are_cells and not _is_a_lone_rate(schema),
            is_fitted=not options.models.loads,
            numbers=PLAIN if output_is_a_rate else style_of(options.words.number_format),
        )

    def finish(self, tally: None, results: StepResults) -> InputChanges | None:
        """Fill in the table, and warn of the breaks that moved the output."""
        if results.input_sample is None:  # a series' extra step from first to last has none
            return None
        movements = Movements.of(results)
        causes = list(dict.fromkeys(self.cause_of.values()))
        line_count = showing.MOST_LINES if self.describes else 0
        described = movements.among_the_largest(causes, line_count)
        maker = RowMaker(
            results.input_sample, self.names, self.cause_of, described, self.may_show_values
        )
        alerts = Alerts(results, movements, self.numbers, self.is_fitted)
        rows = alerts.marked(maker.rows())
        alerts.warn(rows)
        results.add_records("inputs", InputRow, rows, COLUMNS)
        table = results.tables["inputs"]
        table["note"] = table["note"].mask(table["note"] == "")  # a blank cell, as in the file
        return InputChanges(tuple(rows))


def _input_names(schema: Schema) -> dict[str, str]:
    """The columns that the causes switch, and the features that only one of the models has.

    Each goes by its own name, but the rate that --amount computes by that of its cause.
    """
    players = [schema.causes[name] for name in schema.causes.players]
    switched = [column for cause in players for column in cause.columns]
    if _is_a_lone_rate(schema):
        return dict.fromkeys(switched, "rate")
    return {column: column for column in [*schema.input_types, *switched]}


def _is_a_lone_rate(schema: Schema) -> bool:
    """Whether the one input is the rate of --amount, which no file has as a column."""
    return schema.figure.amount is not None and schema.causes.inputs == ["input_rate"]
