"""What the findings of `compare` share."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from os.path import commonprefix

from unitdelta.figures.of_population import PopulationFigure
from unitdelta.findings.base import Finding
from unitdelta.findings.performance.finding import latest_judged
from unitdelta.findings.shared.finished_run import FinishedRun, RecordedStep
from unitdelta.findings.shared.wording import short_time, snapshot_labels, with_users_ends
from unitdelta.sections.blocks import Block
from unitdelta.sections.room import Room
from unitdelta.sections.text import clipped, safe

_LONGEST_FORMULA = 80
_LEADING_WORDS = re.compile(r"\D*[-_ .]")
_SHORTEST_TIME = len("may")


@dataclass(frozen=True)
class PopulationFinding(Finding):
    """A finding of `compare`. With many snapshots, the views show the one of the latest."""

    commands = ("compare",)

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Block]:
        latest = latest_step(run).find(cls)
        if latest is not None:
            yield from latest.show(run, room)


def latest_position(run: FinishedRun) -> int:
    """The position of the snapshot that the views describe: the last, if it has its outcomes."""
    if PopulationFigure.of(run.options).metric.needs_targets:
        return 1 + latest_judged(run)
    return len(run.steps)


def latest_step(run: FinishedRun) -> RecordedStep:
    """The step from the first snapshot to that one."""
    return run.steps[latest_position(run) - 1]


def time_of(run: FinishedRun, position: int) -> str:
    """A snapshot's label, without the words that all of them start with, as in sales_june.

    A bare count, such as 6, gets its column's name: month 6.
    """
    labels = [snapshot.label for snapshot in run.snapshots]
    shared_words = _LEADING_WORDS.match(commonprefix(labels))
    label = labels[position]
    rest = label[shared_words.end() :] if shared_words else label
    if len(rest) >= _SHORTEST_TIME:
        label = rest
    column = run.options.periods.time
    is_count = label.isdigit() and len(label) < len("2025")
    return short_time(f"{column} {label}" if column and is_count else label)


def in_latest(run: FinishedRun) -> str:
    """The words " in 2025-06" for the latest of many snapshots, and nothing if there are two."""
    return f" in {time_of(run, latest_position(run))}" if run.is_series else ""


def side_labels(run: FinishedRun) -> tuple[str, str]:
    """What the first and the latest snapshot are called."""
    ends = ("background", "foreground")
    if run.is_series or run.options.periods.time:
        ends = (time_of(run, 0), time_of(run, latest_position(run)))
    elif run.options.filters.differ_by_side:
        ends = snapshot_labels(run)
    return with_users_ends(run, ends)


def output_of(run: FinishedRun) -> str:
    """What a row's value is called. A lone expression stands for itself."""
    models = run.options.models
    if not models.loads or run.scale != "value":
        return safe(run.output)
    if run.output != "the output":
        return safe(f"the predicted {run.output}")
    specs = [str(spec) for spec in models.model]
    if len(specs) == 1 and specs[0].startswith("expr:"):
        return clipped(specs[0].removeprefix("expr:").strip(), _LONGEST_FORMULA)
    return run.output


def described_figure(run: FinishedRun) -> str:
    """What the levels, drivers and hotspots are about, as it stands within a sentence."""
    title = PopulationFigure.of(run.options).mean_title(output_of(run))
    return safe("the" + title.removeprefix("The"))


def note_if_of_the_mean(run: FinishedRun) -> str:
    """Words to add to a heading if the run's own figure is another than the one described."""
    figure = PopulationFigure.of(run.options)
    if not figure.metric.is_mean_of_rows:
        return f" (by {described_figure(run)})" if figure.metric.needs_targets else " (by the mean)"
    return " (on average)" if figure.is_total else ""


def cause_words(run: FinishedRun) -> tuple[str, str]:
    """What all the inputs and the mechanism are called: an analyst's words, or a modeller's."""
    mix, rate = ("inputs", "model") if run.options.models.loads else ("mix", "rate")
    of_inputs = run.labels.get("inputs") or run.labels.get(mix, mix)
    of_mechanism = run.labels.get("mechanism") or run.labels.get(rate, rate)
    return of_inputs, of_mechanism


def chance_allowed(run: FinishedRun) -> float:
    """The p-value below which a driver or a hotspot is shown."""
    return 1 - run.options.intervals.confidence
