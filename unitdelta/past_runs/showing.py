"""What the console and the page show of the timelines."""

from collections.abc import Sequence
from dataclasses import replace

from unitdelta.errors import counted
from unitdelta.past_runs import charts
from unitdelta.past_runs.entries import Entry
from unitdelta.past_runs.timelines import Timeline
from unitdelta.sections.blocks import Section
from unitdelta.sections.document import Chapter
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import digits_to_tell_apart, listed

_MOST_FIGURES_CHARTED = 20
_MOST_ALERTS = 200  # of one figure, on the page


def console_sections(timelines: Sequence[Timeline]) -> list[Section]:
    """A table of the runs for each figure."""
    return [
        Section(heading=timeline.figure, table=_runs(timeline.entries), notes=[_tally(timeline)])
        for timeline in timelines
    ]


def chapters(timelines: Sequence[Timeline]) -> list[Chapter]:
    """The page's part for each figure. Those with the most runs have charts."""
    longest_first = sorted(timelines, key=lambda timeline: -len(timeline.entries))
    with_charts = {timeline.figure for timeline in longest_first[:_MOST_FIGURES_CHARTED]}
    return [_chapter(timeline, timeline.figure in with_charts) for timeline in timelines]


def _chapter(timeline: Timeline, has_charts: bool) -> Chapter:
    sections = [Section(text=_tally(timeline))]
    drawn = charts.charted(timeline.entries)
    if has_charts:
        sections.append(Section(charts=[charts.figure_chart(drawn), charts.causes_chart(drawn)]))
        gate_charts = charts.gate_charts(drawn)
        if gate_charts:
            sections.append(Section(heading="Gates", charts=gate_charts))
    alerts = _alerts(timeline.entries)
    if alerts:
        left_out = len(alerts) - _MOST_ALERTS
        notes = [f"{left_out:,} earlier ones are in the runs' own folders."] if left_out > 0 else []
        heading = "Failed gates and warnings, the latest first"
        sections.append(Section(heading=heading, bullets=alerts[:_MOST_ALERTS], notes=notes))
    runs = _runs(timeline.entries)
    latest_first = replace(runs, rows=runs.rows[::-1])
    sections.append(Section(heading="The runs, the latest first", table=latest_first))
    return Chapter(timeline.figure, sections)


def _tally(timeline: Timeline) -> str:
    """How many runs there are, and how many of them need a look."""
    entries = timeline.entries
    runs = {entry.run.name for entry in entries}
    failed = {entry.run.name for entry in entries if entry.failed_gates}
    warned = {entry.run.name for entry in entries if entry.warnings}
    parts = [counted(len(runs), "run")]
    if failed:
        parts.append(f"{len(failed):,} with a failed gate")
    if warned:
        parts.append(f"{len(warned):,} with a warning")
    text = ", ".join(parts) + "."
    if timeline.has_unclear_times:
        text += " Their times cannot be put in order, so they stand in the order of their making."
    return text


def _runs(entries: Sequence[Entry]) -> Table:
    """A row for each entry, with its figure and its leading cause."""
    digits = _digits(entries)
    # Where the folders are named for their times, those need no column of their own.
    shows_times = any(entry.times and entry.times[1] not in entry.run.name for entry in entries)
    rows = []
    for entry in entries:
        change = entry.change
        time = entry.times[1] if entry.times and shows_times else ""
        figures = [
            change.numbers.level(change.end, digits),
            change.numbers.change(change.difference),
        ]
        rows.append(Row([entry.run.name, time, *figures, *_leader(entry), _marks(entry)]))
    columns = [Column("Run", is_text=True), Column("time", is_text=True)]
    columns += [Column("figure"), Column("change")]
    columns += [Column("led by", is_text=True), Column("effect")]
    columns.append(Column("alerts", is_text=True, wraps=True))
    return Table(columns, rows).without_empty_columns()


def _digits(entries: Sequence[Entry]) -> int:
    """How many digits it takes to tell the lowest figure from the highest."""
    figures = [entry.change.end for entry in entries if entry.change.has_figure]
    return digits_to_tell_apart(min(figures), max(figures)) if figures else 3


def _leader(entry: Entry) -> list[str]:
    cause = entry.change.leader
    if cause is None:
        return ["", ""]
    return [entry.labels[cause], entry.change.numbers.change(entry.change.real_effect(cause))]


def _marks(entry: Entry) -> str:
    """What needs a look, in a few words."""
    marks = []
    if entry.failed_gates:
        marks.append(f"{counted(len(entry.failed_gates), 'gate')} FAILED")
    if entry.warnings:
        marks.append(counted(len(entry.warnings), "warning"))
    if entry.broken_inputs:
        marks.append(f"broken: {listed(entry.broken_inputs, 2)}")
    return "; ".join(marks)


def _alerts(entries: Sequence[Entry]) -> list[str]:
    lines = []
    for entry in reversed(entries):
        name = entry.run.name
        lines += [f"{name}: gate failed: {gate.line().text}" for gate in entry.failed_gates]
        lines += [f"{name}: {warning}" for warning in entry.warnings]
    return lines
