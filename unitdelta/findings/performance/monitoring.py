"""The metrics over many snapshots, as a table and a chart."""

import math
from collections.abc import Sequence

from unitdelta.findings.compare.common import time_of
from unitdelta.findings.performance.figures import MetricChange
from unitdelta.findings.performance.finding import Performance
from unitdelta.findings.performance.wording import DIGITS, label_of
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.wording import short_time
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.charts import Trend
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import more_in_file, number, whole_number


def over_time(run: FinishedRun, room: Room) -> Section:
    """The monitoring chart, and a row for each snapshot with all its metrics."""
    steps = [step.get(Performance) for step in run.steps]
    leading = steps[0].leading
    names = [row.metric for row in steps[0].metrics]
    times = [time_of(run, position) for position in range(len(run.snapshots))]
    if run.has_units:  # a series, which leaves out any step that has no units
        times = [short_time(step.times[1]) for step in run.steps if step.times]
        times.insert(0, short_time(run.snapshots[0].label))

    first = steps[0]
    first_cells = [number(first[name].bg, DIGITS) for name in names]
    rows = [Row([times[0], whole_number(first.bg.labelled), *first_cells, ""])]
    for time, step in list(zip(times[1:], steps, strict=True))[-room.steps :]:
        cells = [number(step[name].fg, DIGITS) for name in names]
        verdict = "" if step[leading].is_blank else step[leading].verdict
        rows.append(Row([time, whole_number(step.fg.labelled), *cells, verdict]))

    against = "the one before" if run.has_units else times[0]
    columns = [Column("Over time", is_text=True), Column("rows")]
    columns += [Column(label_of(name)) for name in names]
    columns.append(Column(f"{label_of(leading)} against {against}", is_text=True))
    notes = more_in_file(len(rows) - 1, len(steps), "performance.csv")
    chart = _trend(run, times, [step[leading] for step in steps])
    return Section(table=Table(columns, rows, notes), charts=[chart], topic=Topic.PERFORMANCE)


def _trend(run: FinishedRun, times: Sequence[str], changes: Sequence[MetricChange]) -> Trend:
    """One metric in every snapshot. Where each is compared with the first, it has intervals."""
    label = label_of(changes[0].metric)
    values = [changes[0].bg, *(row.fg for row in changes)]
    if run.has_units:
        return Trend(times, values, [math.nan] * len(times), label, f"The {label} over time")
    margins = [math.nan, *(row.high - row.change for row in changes)]
    caption = f"The {label} over time. A bar that crosses the dashed line could be chance."
    return Trend(times, values, margins, label, caption)
