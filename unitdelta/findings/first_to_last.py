"""direct.csv: a series straight from first to last, beside the sum of its steps."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields

import pandas as pd

from unitdelta.findings.base import CSV, Finding
from unitdelta.findings.cause_table import (
    Line,
    cause_lines,
    has_means_to_show,
    idle_inputs_note,
    mean_charts,
)
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.summary import CauseRow, Summary, largest_mean_size, without_rounding
from unitdelta.options import Options
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table

_GAP_NOTE = "A gap comes from the snapshots in between, and from units that enter or leave."


@dataclass(frozen=True, kw_only=True)
class DirectRow(CauseRow):
    """A row of the direct summary. A gap is the direct figure less the sum of the steps'."""

    steps_total: float
    steps_mean: float
    gap: float
    gap_mean: float


@dataclass(frozen=True)
class FirstToLast(Finding):
    """A row for each cause. Its direct figures are blank if no unit lasts throughout."""

    summary: tuple[DirectRow, ...]

    key = "direct"
    tables = {"direct": CSV}

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return options.command == "series"

    @classmethod
    def of(cls, steps: Sequence[Summary], direct: Summary | None) -> "FirstToLast":
        """From the summary of each step, and that of the first snapshot against the last."""
        rows = []
        rows_by_cause = zip(*(step.summary for step in steps), strict=True)
        for position, step_rows in enumerate(rows_by_cause):
            row = direct.summary[position] if direct else _blank_row(step_rows)
            steps_total = _known_sum([step_row.total for step_row in step_rows])
            # A step in which the cause is unknown has no total, and is left out. One whose weights
            # cancel has a total but no mean, and makes the sum of the means blank.
            means = [step_row.mean for step_row in step_rows if not math.isnan(step_row.total)]
            steps_mean = math.fsum(means) if means else math.nan
            direct_row = DirectRow(
                **asdict(row),
                steps_total=steps_total,
                steps_mean=steps_mean,
                gap=row.total - steps_total,
                gap_mean=row.mean - steps_mean,
            )
            rows.append(direct_row)
        return cls(tuple(rows))

    def table(self) -> pd.DataFrame:
        """The contents of direct.csv, without the columns that this run lacks, which hold None."""
        first = self.summary[0]
        columns = [field.name for field in fields(first) if getattr(first, field.name) is not None]
        return pd.DataFrame(map(asdict, self.summary))[columns]

    def show(self, run: FinishedRun, room: Room) -> Iterator[Section]:
        """Each cause's mean as the sum of the steps and as attributed directly, and their gap."""
        if not has_means_to_show(run):
            return
        by_cause = {row.cause: row for row in self.summary}
        largest = largest_mean_size(self.summary)
        rows = []
        for line in [Line("change", ["delta"]), *cause_lines(run, room)]:
            means = [_shown_means(by_cause[cause], largest) for cause in line.causes]
            sums = [run.unit_numbers.change(sum(column)) for column in zip(*means, strict=True)]
            rows.append(Row([line.label, *sums], line.depth))
        columns = [Column("First to last", is_text=True)]
        columns += map(Column, ["sum of steps", "direct", "gap"])
        table = Table(columns, rows, [*idle_inputs_note(run, room), _GAP_NOTE])
        yield Section(table=table, charts=mean_charts(run), topic=Topic.CAUSES)


def _blank_row(step_rows: Sequence[CauseRow]) -> CauseRow:
    """A cause's row from first to last, with the steps' columns and no figures."""
    cells = asdict(step_rows[0])
    for name, value in cells.items():
        if isinstance(value, float):
            cells[name] = math.nan
    cells["time_fg"] = step_rows[-1].time_fg
    return CauseRow(**cells)


def _known_sum(values: Sequence[float]) -> float:
    """The sum of the values that are known, or NaN if none is."""
    known = [value for value in values if not math.isnan(value)]
    return math.fsum(known) if known else math.nan


def _shown_means(row: DirectRow, largest_size: float) -> list[float]:
    """The sum of the steps, the direct mean and the gap. One that is only rounding reads 0."""
    means = (row.steps_mean, row.mean, row.gap_mean)
    return [without_rounding(mean, row.mean_abs, largest_size) for mean in means]
