"""What the views say of performance: tables, verdicts and charts."""

from collections.abc import Iterator, Sequence

from unitdelta.errors import counted
from unitdelta.findings.compare.common import side_labels, time_of
from unitdelta.findings.performance.figures import MetricChange, PerSegment
from unitdelta.findings.performance.finding import Performance, latest_judged
from unitdelta.findings.performance.monitoring import over_time
from unitdelta.findings.performance.wording import interval_of, label_of, values_of
from unitdelta.findings.shared.finished_run import FinishedRun, RecordedStep
from unitdelta.findings.shared.wording import (
    end_labels,
    interval_title,
    segment_name,
    segments_title,
)
from unitdelta.metrics.performance import performance_metric
from unitdelta.metrics.performance.change import BETTER, TOO_FEW, UNCLEAR, WORSE
from unitdelta.sections.blocks import Block, Fact, Section, Topic
from unitdelta.sections.charts import Calibration, Path
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import (
    clipped,
    more_in_file,
    safe,
    signed,
    whole_number,
)

_IN_A_SENTENCE = {
    BETTER: "is better",
    WORSE: "is worse",
    UNCLEAR: "could be chance",
    TOO_FEW: "rests on few outcomes",
}
_HOW_TO_READ = (
    "The interval is where the true change probably lies. "
    "A verdict is unclear if chance alone could have made one side look better."
)
_DIRECTIONS = {"highest": "Higher", "lowest": "Lower", "zero": "Closer to 0"}
_NAMED_SEGMENTS = 4
_CALIBRATION = (
    "Each dot is a group of rows with similar predictions. "
    "Above the diagonal a model predicts too little, and below it too much."
)


def blocks_of(run: FinishedRun, room: Room) -> Iterator[Block]:
    """The latest step that has figures and, with many snapshots, the metrics over time."""
    if run.steps[-1].find(Performance) is None:
        return
    step = run.steps[latest_judged(run)]
    performance = step.get(Performance)
    if run.is_series and not room.brief:
        yield over_time(run, room)

    # On a screen, the table has to share its room with that of the units' causes, or of the times.
    has_room = not room.brief or run.is_review or not (run.has_units or run.is_series)
    is_the_headline = run.options.figure.metric.lower() == performance.leading
    if has_room:
        yield from _in_tables(performance, run, step, room)
    elif not is_the_headline:
        fact = Fact("Performance", _in_one_line(performance))
        yield fact.during(step.period) if run.is_series else fact
    if (has_room or is_the_headline) and performance.outcome != run.options.columns.target:
        yield Fact("Outcome", safe(performance.outcome))
    unlabelled = _unlabelled(run)
    if unlabelled:
        yield Fact("No target", unlabelled)


def _names_of_sides(run: FinishedRun, step: RecordedStep) -> tuple[str, str]:
    """What a step's two ends are called."""
    if run.has_units:
        return end_labels(run, step.times)
    if not run.is_series:
        return side_labels(run)
    return time_of(run, 0), time_of(run, 1 + latest_judged(run))


def _in_tables(
    performance: Performance, run: FinishedRun, step: RecordedStep, room: Room
) -> Iterator[Block]:
    """One step's metrics, its calibration and its segments."""
    yield _overall(performance, run, step, room)
    if room.in_full:
        yield from _calibration(performance, _names_of_sides(run, step))
    if performance.segments is not None:
        yield from _per_segment(performance, performance.segments, run, room)


def _in_one_line(performance: Performance) -> str:
    row = performance[performance.leading]
    label = label_of(row.metric)
    if row.is_blank:
        return f"No {label}, since {performance.why_blank}."
    moved = f"{label} {' to '.join(values_of(row))} ({signed(row.change)})"
    return f"{moved}, which {_IN_A_SENTENCE[row.verdict]}."


def _unlabelled(run: FinishedRun) -> str:
    """How many rows are left out for want of a target. It is empty if none are."""
    steps = [step.get(Performance) for step in run.steps]
    snapshots = [performance.fg for performance in steps]
    if not run.same_rows:
        snapshots.append(steps[0].bg)
    unlabelled = sum(rows.unlabelled for rows in snapshots)
    if not unlabelled:
        return ""
    scored = unlabelled + sum(rows.labelled for rows in snapshots)
    return f"{unlabelled:,} of {counted(scored, 'row')}, which the performance leaves out."


def _cells(row: MetricChange) -> list[str]:
    """A metric's two values, its change, that change's interval and the verdict."""
    values = values_of(row)
    if row.is_blank:
        return [*values, "", "", ""]
    return [*values, signed(row.change), interval_of(row), row.verdict]


def _columns(run: FinishedRun, sides: Sequence[str], room: Room) -> list[Column]:
    """The columns for `_cells`. A screen has no room for the longer names of the two sides."""
    if room.brief:
        sides = ("old", "new") if run.same_rows else ("from", "to")
    titles = [*sides, "change", interval_title(run)]
    return [*map(Column, titles), Column("verdict", is_text=True)]


def _overall(performance: Performance, run: FinishedRun, step: RecordedStep, room: Room) -> Section:
    """A row for each metric. A full report adds what they mean."""
    sides = _names_of_sides(run, step)
    rows = [Row([label_of(row.metric), *_cells(row)]) for row in performance.metrics]
    columns = [Column("Performance", is_text=True), *_columns(run, sides, room)]
    table = Table(columns, rows).without_empty_columns()
    notes = []
    if any(row.is_blank for row in performance.metrics):
        notes.append(f"A metric is blank where {performance.why_blank}.")
    for row in performance.metrics:
        if row.verdict == UNCLEAR and (row.low > 0 or row.high < 0):
            notes.append(
                f"The {label_of(row.metric)} surely changed, but neither is surely closer to 0."
            )
    if not room.in_full:
        return Section(table=table, notes=notes, topic=Topic.PERFORMANCE)

    for row in performance.metrics:
        metric = performance_metric(row.metric)
        notes.append(f"{metric.meaning} {_DIRECTIONS[metric.best]} is better.")
    return Section(text=_HOW_TO_READ, table=table, notes=notes, topic=Topic.PERFORMANCE)


def _calibration(performance: Performance, sides: Sequence[str]) -> Iterator[Section]:
    """The calibration chart, if there is anything to draw."""
    paths = []
    for name, rows in zip(sides, (performance.bg, performance.fg), strict=True):
        if rows.calibration is not None:
            paths.append(Path(name, rows.calibration.predicted, rows.calibration.observed))
    if paths:
        charts = [Calibration(paths)]
        yield Section("Calibration", _CALIBRATION, charts=charts, topic=Topic.PERFORMANCE)


def _per_segment(
    performance: Performance, segments: PerSegment, run: FinishedRun, room: Room
) -> Iterator[Block]:
    """A table of the segments: for every metric in a full report, and elsewhere for one."""
    if room.brief:
        yield Fact("Segments", _segments_in_one_line(performance.leading, segments))
        return
    others = [row.metric for row in performance.metrics if row.metric != performance.leading]
    metrics = [performance.leading, *others] if room.in_full else [performance.leading]
    sides = _names_of_sides(run, run.steps[latest_judged(run)])
    for metric in metrics:
        rows = []
        for segment in segments.shown:
            name = segment_name(segment.values)
            rows.append(Row([name, whole_number(segment.units), *_cells(segment[metric])]))
        title = f"{label_of(metric)} by {segments_title(run).removeprefix('By ')}"
        columns = [Column(title, is_text=True), Column("units"), *_columns(run, sides, room)]
        notes = more_in_file(len(rows), segments.count, "performance_segments.csv")
        yield Section(table=Table(columns, rows, notes), topic=Topic.PERFORMANCE)


def _segments_in_one_line(metric: str, segments: PerSegment) -> str:
    """In which segments the leading metric got worse."""
    label = label_of(metric)
    unjudged = segments.count - segments.judged
    if not segments.judged:
        return f"None has enough outcomes to judge its {label}."
    text = f"The {label} is not clearly worse in any of {segments.judged:,}."
    if segments.worse:
        worse = [segment for segment in segments.shown if segment[metric].verdict == WORSE]
        names = [clipped(segment_name(segment.values), 24) for segment in worse[:_NAMED_SEGMENTS]]
        more = " and others" if segments.worse > len(names) else ""
        text = f"The {label} is worse in {segments.worse:,} of {segments.judged:,}: "
        text += f"{'; '.join(names)}{more}."
    if segments.worse and not segments.surely_worse:
        text += " Among so many, that could be chance."
    if unjudged:
        text += f" {unjudged:,} more {'has' if unjudged == 1 else 'have'} too few outcomes."
    return safe(text)
