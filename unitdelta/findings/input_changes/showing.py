"""The lines that say what happened to the inputs that matter, and the reports' table of inputs."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from unitdelta.findings.compare.common import latest_step
from unitdelta.findings.input_changes.rows import InputRow
from unitdelta.findings.shared.finished_run import FinishedRun, RecordedStep, in_period
from unitdelta.findings.step_change import StepChange
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import cell, clipped, more_in_file, number, percent

StepRows: TypeAlias = tuple[RecordedStep, Sequence[InputRow]]

MOST_LINES = 5  # on ordinary change, in a report
_LINES_ON_A_SCREEN = 2
_BREAKS_ON_A_SCREEN = 3
# The share of the change, or of all the movement, that makes an input a leading cause.
_LEADING_ON_A_SCREEN = 0.2
_LEADING_IN_A_REPORT = 0.05
_LONGEST_NAME = 30


def sections(run: FinishedRun, steps: Sequence[StepRows], room: Room) -> Iterator[Section]:
    """The breaks of all the steps and, outside a series, the leading inputs' ordinary change."""
    lines = _break_lines(run, steps, _BREAKS_ON_A_SCREEN if room.brief else room.causes)
    if not run.is_series:
        lines += _ordinary_lines(run, steps[0][1], room, taken=len(lines))
    if room.brief:
        if lines:
            yield Section(notes=lines, topic=Topic.INPUTS)
        return

    latest = run.steps[-1] if run.has_units else latest_step(run)
    rows = next(rows for step, rows in steps if step is latest)
    has_table = room.in_full and rows and not run.options.explains_rate_alone
    if lines:
        yield Section(bullets=lines, topic=Topic.INPUTS)
    if has_table:
        table = _table(run, _ranked(rows, StepChange.of(run, latest)), room.causes)
        yield Section(heading=latest.period, table=table, topic=Topic.INPUTS)


def _break_lines(run: FinishedRun, steps: Sequence[StepRows], most: int) -> list[str]:
    """A line for each break that moved the output. Of too many, the latest and largest stay."""
    by_step = []
    left = most
    count = 0
    for step, rows in reversed(steps):
        alerts = [row for row in rows if row.alert]
        count += len(alerts)
        if alerts and left:
            change = StepChange.of(run, step)
            shown = _ranked(alerts, change)[:left]
            left -= len(shown)
            by_step.append([_line(run, row, change, row.note, step.period) for row in shown])
    lines = [line for own_lines in reversed(by_step) for line in own_lines]
    return lines + more_in_file(len(lines), count, "inputs.csv")


def _ordinary_lines(
    run: FinishedRun, rows: Sequence[InputRow], room: Room, taken: int
) -> list[str]:
    """A line for each leading input that has no break. `taken` lines have gone to the breaks."""
    if room.crowded:
        return []
    change = StepChange.of(run, run)
    least_share = _LEADING_ON_A_SCREEN if room.brief else _LEADING_IN_A_REPORT
    most = max(0, _LINES_ON_A_SCREEN - taken) if room.brief else MOST_LINES
    lines = []
    for row in _ranked([row for row in rows if row.words], change):
        # In a group, there is no telling which of the columns made the effect.
        has_own_cause = row.cause == f"input_{row.input}"
        if has_own_cause and _share(row, change) >= least_share:
            lines.append(_line(run, row, change, row.words))
    return lines[:most]


def _share(row: InputRow, change: StepChange) -> float:
    return 0.0 if row.cause is None else change.share_of(row.cause)


def _ranked(rows: Sequence[InputRow], change: StepChange) -> list[InputRow]:
    return sorted(rows, key=lambda row: (not row.note, -_share(row, change)))


def _line(run: FinishedRun, row: InputRow, change: StepChange, words: str, period: str = "") -> str:
    """The input's name, its effect and the words, as in "income, -0.048: its sign is flipped"."""
    assert row.cause is not None
    name = in_period(clipped(run.labels.of_input(row.input), _LONGEST_NAME), period)
    if row.cause != f"input_{row.input}":
        name += f", in {clipped(run.label(row.cause), _LONGEST_NAME)}"
    effect = change.effects[row.cause]
    if not math.isnan(effect):
        name += f", {change.numbers.change(change.real_effect(row.cause))}"
    return f"{name}: {words}."


def _table(run: FinishedRun, ranked: Sequence[InputRow], most: int) -> Table:
    """inputs.csv, for the inputs that look broken or did most."""
    has_gaps = any(row.missing_bg > 0 or row.missing_fg > 0 for row in ranked[:most])
    rows = []
    for row in ranked[:most]:
        gaps = [_share_cell(row.missing_bg), _share_cell(row.missing_fg)] if has_gaps else ["", ""]
        medians = [_value_cell(row.median_bg), _value_cell(row.median_fg)]
        psi = "" if math.isnan(row.psi) else f"{row.psi:.3f}"
        ratio = "" if math.isnan(row.ratio) else number(row.ratio)
        name = run.labels.of_input(row.input)
        rows.append(Row([name, *gaps, *medians, psi, _share_cell(row.changed), ratio, row.note]))
    titles = ["blank before", "blank after", "median before", "median after"]
    titles += ["PSI", "changed", "new / old"]
    columns = [Column("Input", is_text=True), *map(Column, titles), Column("note", is_text=True)]
    notes = more_in_file(most, len(ranked), "inputs.csv")
    return Table(columns, rows, notes).without_empty_columns()


def _share_cell(share: float) -> str:
    return "" if math.isnan(share) else percent(share)


def _value_cell(value: float) -> str:
    return "" if math.isnan(value) else cell(float(value))
