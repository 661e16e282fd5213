"""What caused the change: the summary as a table and a waterfall, or a series' steps over time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from unitdelta.findings.base import TOP_LEVEL, Finding
from unitdelta.findings.counts import Counts
from unitdelta.findings.means import Means
from unitdelta.findings.shared.finished_run import FinishedRun, RecordedStep
from unitdelta.findings.shared.wording import end_labels
from unitdelta.findings.summary import CauseRow, CauseTotals, Summary
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.charts import Lines
from unitdelta.sections.number_style import NumberStyle
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Gauge, Row, Table
from unitdelta.sections.text import clipped, listed, percent
from unitdelta.sections.waterfall import Bar, Waterfall

_FEWEST_ROWS = 3  # this many causes get a row however small they are, room permitting
_ROUNDING = 1e-12  # of a group of causes' sizes
_NOTABLE_SHARE = 0.1  # of the means' sizes; such a cause gets a row however little it varies
_INPUTS_OVER_TIME = 3  # columns for them, the last of which may sum up the others


class CauseTable(Finding):
    """The view of `Summary`. It measures nothing of its own."""

    key = TOP_LEVEL

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Section]:
        """The table of causes or, for a series, that of its steps."""
        if run.is_series:
            if has_means_to_show(run):
                yield _over_time(run, room)
            return
        # A bridge has the causes already, but neither their intervals nor the mechanism's parts.
        adds_to_the_bridge = run.causes.parts or run.options.intervals.bootstrap
        has_room = room.in_full and not run.options.explains_rate_alone
        if has_room or adds_to_the_bridge or not run.figure.leads_with_bridge:
            yield Section(table=_table(run, room), charts=mean_charts(run), topic=Topic.CAUSES)


@dataclass(frozen=True)
class Line:
    """One row of a table of causes: a single cause, or the sum of several small ones."""

    label: str
    causes: Sequence[str]
    depth: int = 0


def cause_lines(run: FinishedRun, room: Room) -> list[Line]:
    """The mechanism with its parts below it, and the inputs likewise; or a graph's nodes."""
    causes = run.causes
    totals = CauseTotals.of(run)
    # A cause's size is the mean of its contributions without their signs.
    least_size = room.least_share * totals.size_of(causes.players)
    if "mechanism" not in causes:  # a causal graph, whose `inputs` are its nodes
        return _lines_of(run, causes.inputs, totals, room.causes, least_size)

    parts = _lines_of(run, causes.parts, totals, room.causes + 1, least_size)
    inputs = _lines_of(run, causes.inputs, totals, room.causes, least_size)
    if run.options.explains_rate_alone:  # the one cause needs no sum above it
        return inputs
    lines = []
    if not run.has_one_model:
        lines += _sum_and_terms(run, "mechanism", parts)
    if not run.same_rows:  # with two models on one file, no input changes
        lines += _sum_and_terms(run, "inputs", inputs)
    return lines


def _sum_and_terms(run: FinishedRun, cause: str, terms: Sequence[Line]) -> list[Line]:
    heading = Line(run.labels.get(cause, cause), [cause])
    return [heading, *(replace(line, depth=1) for line in terms)]


def _lines_of(
    run: FinishedRun, causes: Sequence[str], totals: CauseTotals, most: int, least_size: float
) -> list[Line]:
    """A line for each cause that matters, by size, and one for the rest. Idle causes get none.

    A cause matters if its mean size is at least `least_size`, or if its mean is a notable share of
    all the means. There are `most` single lines at most, or one more if that completes the list.
    """
    rounding = _ROUNDING * totals.size_of(causes)
    moved = [cause for cause in causes if totals.sizes[cause] > rounding]
    notable_mean = _NOTABLE_SHARE * sum(abs(totals.means[cause]) for cause in moved)
    notable = [
        cause
        for cause in moved
        if totals.sizes[cause] >= least_size or abs(totals.means[cause]) > notable_mean
    ]
    count = min(most, max(_FEWEST_ROWS, len(notable)))
    if len(moved) <= count + 1:  # a line for the rest would save nothing
        count = len(moved)

    ranked = _by_importance(moved, totals)
    ranked.sort(key=lambda cause: cause not in notable)  # the notable ones first
    shown = totals.by_size(ranked[:count])
    lines = [Line(run.label(cause), [cause]) for cause in shown]
    rest = ranked[count:]
    if rest:
        rest_mean = abs(sum(totals.means[cause] for cause in rest))
        # To call the rest "smaller" would mislead if together they outweigh every cause shown.
        outweighs_all = all(rest_mean > abs(totals.means[cause]) for cause in shown)
        lines.append(Line(f"{len(rest)} {'others' if outweighs_all else 'smaller'}", rest))
    return lines


def _by_importance(causes: Sequence[str], totals: CauseTotals) -> list[str]:
    """Causes ranked in turn by what they did to the mean, and by how far they moved the units.

    Either alone would mislead: one input may carry the whole shift while others vary far more.
    """
    by_size = totals.by_size(causes)
    by_mean = totals.by_mean(by_size)
    in_turn = chain.from_iterable(zip(by_mean, by_size, strict=True))
    return list(dict.fromkeys(in_turn))


def idle_inputs_note(run: FinishedRun, room: Room) -> list[str]:
    """A note that names the inputs that did nothing, if there are any and a line is to spare."""
    if run.same_rows or room.crowded:
        return []
    sizes = CauseTotals.of(run).sizes
    idle = [clipped(run.label(cause), 24) for cause in run.causes.inputs if not sizes[cause]]
    return [f"No contribution: {listed(idle, 6)}."] if idle else []


def _table(run: FinishedRun, room: Room) -> Table:
    """The table of each cause's mean, share and mean size.

    A share is of the net change. If the causes largely cancel, such shares would be huge, so the
    gross share is shown instead: that of all movement, up or down.
    """
    summary = run.get(Summary)
    lines = cause_lines(run, room)
    is_gross = CauseTotals.of(run).largely_cancel(summary["delta"].mean, run.causes.players)
    largest_size = max((summary[line.causes[0]].mean_abs for line in lines), default=0) or 1

    rows = []
    for line in lines:
        mean = sum(summary[cause].mean for cause in line.causes)
        if len(line.causes) == 1:
            row = summary[line.causes[0]]
            figures = _figures(row, is_gross, run.unit_numbers)
            length = row.mean_abs / largest_size
        else:  # a line for several causes shows only their mean, since sizes do not add up
            figures = ["", "", "", ""]
            length = 0.0
        shown_mean = "" if math.isnan(mean) else run.unit_numbers.change(mean)
        gauge = Gauge(0.0, length, falls=mean < 0)
        rows.append(Row([line.label, shown_mean, *figures], line.depth, gauge))

    titles = ["mean", "interval", "gross share" if is_gross else "share", "mean size", "noise"]
    columns = [Column("Cause", is_text=True), *map(Column, titles)]
    return Table(columns, rows, idle_inputs_note(run, room)).without_empty_columns()


def _figures(row: CauseRow, is_gross: bool, numbers: NumberStyle) -> list[str]:
    """A cause's interval, share, mean size and noise."""
    interval = "" if row.low is None else numbers.span(row.low, row.high)
    share = percent(row.gross_share if is_gross else row.share)
    has_noise = row.noise is not None and not math.isnan(row.noise)
    noise = numbers.size(row.noise) if has_noise else ""
    return [interval, share, numbers.size(row.mean_abs), noise]


def has_means_to_show(run: FinishedRun) -> bool:
    """Whether a series' table of means would say anything.

    A step whose weights cancel has no mean, and a lone rate is in the bridge already.
    """
    if run.options.explains_rate_alone:
        return False
    return any(not math.isnan(step.get(Summary)["delta"].mean) for step in run.steps)


def mean_charts(run: FinishedRun) -> list[Waterfall]:
    """The mean waterfall, unless the weights cancel and so there are no means."""
    return [mean_waterfall(run)] if CauseTotals.of(run).has_means else []


def mean_waterfall(run: FinishedRun) -> Waterfall:
    """The mean attributed unit's way from its old output to its new one."""
    totals = CauseTotals.of(run)
    bars = []
    for cause in totals.by_mean(run.causes.players):
        if totals.sizes[cause]:
            mean = totals.means[cause]
            is_rounding = abs(mean) <= _ROUNDING * totals.sizes[cause]
            parts = part_bars(run, totals.means, totals.sizes) if cause == "mechanism" else []
            bars.append(Bar(run.label(cause), 0.0 if is_rounding else mean, parts=parts))

    start = run.steps[0].get(Means).attributed_bg
    change = run.get(Means).attributed
    labels = end_labels(run)
    # The chart can start from the old mean output only if the bars lead from it to the new one.
    if run.figure.is_weighted:  # the bars are weighted, but `Means` is not
        start = 0.0
        change = sum(totals.means[cause] for cause in run.causes.players)
        labels = ("start", "weighted change")
    elif steps_have_other_units(run):
        start = 0.0
        labels = ("start", "sum of steps")
    title = "Mean contribution per unit"
    return Waterfall(
        title, *labels, start, start + change, bars, caption=title, numbers=run.unit_numbers
    )


def steps_have_other_units(run: FinishedRun) -> bool:
    """Whether a series' units change, so that no one mean went from its start to its end."""
    return len(run.steps) > 1 and not run.get(Counts).all_attributed


def part_bars(
    run: FinishedRun, values: Mapping[str, float], sizes: Mapping[str, float]
) -> list[Bar]:
    """A bar for each part of the mechanism that did anything, by size.

    A part via an input averages about zero over the units, so there its mean size is shown too.

    `values` has each part's contribution or mean, and `sizes` the same without signs.
    """
    parts = sorted(run.causes.parts, key=lambda part: -sizes[part])
    rounding = _ROUNDING * sum(sizes[part] for part in parts)
    bars = []
    for part in parts:
        if sizes[part] > rounding:
            mean_hides_moves = sizes[part] > 1.5 * abs(values[part])
            size = sizes[part] if mean_hides_moves else None
            bars.append(Bar(run.label(part), values[part], size=size))
    return bars


def mean_lines(run: FinishedRun) -> Lines:
    """A series' causes over time."""
    summaries = [step.get(Summary) for step in run.steps]
    steps = [
        (run.label(cause), [summary[cause].mean for summary in summaries])
        for cause in run.causes.players
    ]
    times = [snapshot.label for snapshot in run.snapshots]
    caption = "Each cause's running total of mean contributions"
    return Lines.of_steps(times, steps, caption, run.unit_numbers)


def _over_time(run: FinishedRun, room: Room) -> Section:
    """A row for each step of a series, with a column for each leading cause."""
    totals = CauseTotals.of(run)
    moved = [cause for cause in run.causes.inputs if totals.sizes[cause]]
    named = _by_importance(moved, totals)
    if len(named) > _INPUTS_OVER_TIME:
        named = named[: _INPUTS_OVER_TIME - 1]  # the last column goes to the sum of the others
    others = [cause for cause in moved if cause not in named]
    # With one model the mechanism is 0, and so the inputs are the whole change.
    sums = ["delta"] if run.has_one_model else ["delta", "mechanism", "inputs"]
    shown = [*sums, *totals.by_size(named)]

    written = run.unit_numbers.change
    rows = []
    for step in _largest_steps(run.steps, room.steps):
        summary = step.get(Summary)
        causes = [summary[cause] for cause in shown]
        other = written(sum(summary[cause].mean for cause in others)) if others else ""
        rows.append(Row([step.period, *(written(row.mean) for row in causes), other]))
        if run.options.intervals.bootstrap:
            rows.append(Row(["low", *(written(row.low) for row in causes), ""], depth=1))
            rows.append(Row(["high", *(written(row.high) for row in causes), ""], depth=1))

    # The first of `shown` is delta, which is titled "change".
    titles = ["change", *(clipped(run.label(cause), 10) for cause in shown[1:]), "other"]
    columns = [Column("Mean per step", is_text=True), *map(Column, titles)]
    notes = []
    if len(run.steps) > room.steps:
        notes.append(f"These are the largest of {len(run.steps)} steps. All are in summary.csv.")
    table = Table(columns, rows, notes).without_empty_columns()
    charts = [mean_lines(run)] if totals.has_means else []
    return Section(table=table, charts=charts, topic=Topic.CAUSES)


def _largest_steps(steps: Sequence[RecordedStep], most: int) -> list[RecordedStep]:
    """The steps in which the mean moved furthest, still in the order of time."""
    changes = [abs(step.get(Summary)["delta"].mean) for step in steps]
    ranked = sorted(range(len(steps)), key=lambda position: -changes[position])
    return [steps[position] for position in sorted(ranked[:most])]
