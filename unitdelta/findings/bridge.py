"""bridge.csv: the steps from the background's figure to the foreground's, over all rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from unitdelta.figures.base import AnyFigure
from unitdelta.findings.base import CSV, Finding, GateValues, Meter, Statistic
from unitdelta.findings.reference_used import population_of
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun, RecordedStep
from unitdelta.findings.shared.largest import Largest, largest_positions
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.shared.wording import (
    breakdown,
    end_labels,
    figure_title,
    movement,
    output_name,
    snapshot_labels,
    step_label,
    with_users_ends,
)
from unitdelta.merging import Mergeable
from unitdelta.options import Options
from unitdelta.sections.blocks import Block, Fact, Section, Topic
from unitdelta.sections.charts import Chart, Lines
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import clipped, more_in_file, percent, safe
from unitdelta.sections.waterfall import Bar, Waterfall

BRIDGE_STATISTICS = (Statistic("bridge"), Statistic("relative", scale="ratio"))

_UNPAIRED = ("left", "entered")
_LONG_IDS_IN_A_LINE = 2
_STEPS_ON_A_SCREEN = 5  # of a series; each may take two lines
_IN_A_SENTENCE = {
    "left": "units that left",
    "entered": "units that entered",
    "skipped": "skipped units",
    "unpriced": "unpriced amounts",
}
# Of the two ends' size. A smaller `skipped` is stored as 0, and a smaller step is not shown.
_ROUNDING = 1e-14
_TOO_SMALL_TO_SHOW = 1e-12


@dataclass(frozen=True)
class UnitAmount:
    """A unit that is in one snapshot only, with its weight × value there."""

    id: str
    amount: float


@dataclass(frozen=True)
class Bridge(Finding):
    """The value of each step. Those between `bg` and `fg` add up to the difference."""

    steps: Mapping[str, float]
    largest: Mapping[str, tuple[UnitAmount, ...]]  # of the units that `left`, and that `entered`

    key = "waterfall"
    tables = {"bridge": CSV}
    statistics = BRIDGE_STATISTICS

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "BridgeMeter":
        return BridgeMeter(schema.figure, schema.causes.bridged, options.findings.top)

    @classmethod
    def subjects(cls, statistic: Statistic, options: Options, schema: Schema) -> Sequence[str]:
        return [*schema.figure.steps(schema.causes.bridged), "change"]

    def gate_values(self) -> GateValues:
        return bridge_gate_values(self.steps)

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Block]:
        """The bridge as a table and a chart, in a run whose summary opens with it."""
        if not run.figure.leads_with_bridge:
            return
        waterfall = replace(bridge_waterfall(run), notes=_largest_unpaired(run, room))
        charts: list[Chart] = [waterfall]
        if run.is_series:
            charts.append(bridge_lines(run))
        yield Section(table=waterfall.as_table(room.bars), charts=charts, topic=Topic.BRIDGE)
        if run.is_series and run.figure.amount:
            yield Section(table=_step_by_step(run, room), topic=Topic.BRIDGE)
        if run.figure.convention.counts_causes_at_fg:
            yield Fact("Convention", "Textbook: mix at the old values, causes at the new weights.")


def _step_by_step(run: FinishedRun, room: Room) -> Table:
    """A row for each of a series' latest steps, with the figure at its end."""
    most = _STEPS_ON_A_SCREEN if room.brief else room.steps
    rows = []
    for step in run.steps[-most:]:
        bridge = dict(step.get(Bridge).steps)
        start = bridge.pop("bg")
        end = bridge.pop("fg")
        _, shown_end = run.numbers.ends(start, end)
        change = run.numbers.change(end - start)
        rows.append(Row([step.period, shown_end, change, breakdown(run, bridge, end - start)]))
    columns = [Column("Step by step", is_text=True), Column("to"), Column("change")]
    columns.append(Column("steps", is_text=True, wraps=True))
    return Table(columns, rows, more_in_file(len(rows), len(run.steps), "bridge.csv"))


def bridge_gate_values(steps: Mapping[str, float]) -> GateValues:
    """Each step and the whole change, as an amount and relative to the starting figure."""
    amounts = {**steps, "change": steps["fg"] - steps["bg"]}
    values = {}
    for step, amount in amounts.items():
        values["bridge", step] = amount
        values["relative", step] = np.divide(amount, abs(steps["bg"]))
    return values


def has_bridge(run: FinishedRun) -> bool:
    """Whether the run recorded a bridge. Run folders of the old format 1 have none."""
    return run.steps[0].find(Bridge) is not None


@dataclass(frozen=True)
class _WholeBridge:
    """The bridge from the first snapshot to the last. A series' steps are added up."""

    start: float
    end: float
    steps: dict[str, float]  # without the two ends

    @classmethod
    def of(cls, run: FinishedRun) -> "_WholeBridge":
        bridges = [step.get(Bridge).steps for step in run.steps]
        names = [name for name in bridges[0] if name not in ("bg", "fg")]
        steps = {name: sum(bridge[name] for bridge in bridges) for name in names}
        return cls(bridges[0]["bg"], bridges[-1]["fg"], steps)

    def is_real(self, amount: float) -> bool:
        """Whether an amount is more than rounding."""
        return abs(amount) > _TOO_SMALL_TO_SHOW * (abs(self.start) + abs(self.end))

    @property
    def real_steps(self) -> dict[str, float]:
        return {name: amount for name, amount in self.steps.items() if self.is_real(amount)}


def _ends_are_one_observed_figure(run: FinishedRun) -> bool:
    """With two models on one file that has a target, both ends are the file's own figure."""
    return run.same_rows and "unexplained" in run.causes


def bridge_waterfall(run: FinishedRun) -> Waterfall:
    """The steps that did anything, in the bridge's order."""
    bridge = _WholeBridge.of(run)
    bars = [Bar(step_label(run, name), amount) for name, amount in bridge.real_steps.items()]
    ends = (bridge.start, bridge.end)
    return Waterfall("Bridge", *bridge_ends(run), *ends, bars, ordered=True, numbers=run.numbers)


def bridge_ends(run: FinishedRun) -> tuple[str, str]:
    """What the two ends of the bridge are called."""
    if _ends_are_one_observed_figure(run):
        return "observed", "observed"
    if run.options.periods.time:
        return with_users_ends(run, snapshot_labels(run))
    return end_labels(run)


def bridge_lines(run: FinishedRun) -> Lines:
    """The steps of a series' bridges over time."""
    bridges = [step.get(Bridge).steps for step in run.steps]
    steps = [
        (step_label(run, name), [bridge[name] for bridge in bridges])
        for name in _WholeBridge.of(run).steps
    ]
    times = [snapshot.label for snapshot in run.snapshots]
    return Lines.of_steps(times, steps, "Each step's running total", run.numbers)


def bridge_sentence(run: FinishedRun) -> str:
    """How far the figure over all rows moved, and through which steps."""
    bridge = _WholeBridge.of(run)
    figure = figure_title(run)
    if _ends_are_one_observed_figure(run):
        observed = run.numbers.level(bridge.start)
        gap = run.numbers.change(bridge.steps["mechanism"])
        return safe(
            f"{figure} is {observed} as observed. "
            f"The new model's prediction differs from the old one's by {gap}."
        )
    relative = ""
    # A percentage means nothing from a start of 0 or less, nor of a change that is only rounding.
    # Beside a change in points it would only confuse.
    has_moved = bridge.is_real(bridge.end - bridge.start)
    if bridge.start > 0 and has_moved and not run.numbers.is_percent:
        relative = percent(abs(bridge.end / bridge.start - 1))
    moved = movement(run, run.numbers, bridge.start, bridge.end, relative=relative)
    sentences = [
        safe(f"{figure} {moved}."),
        _largest_steps(run, bridge),
        _like_for_like(run, bridge),
    ]
    return " ".join(filter(None, sentences))


def _largest_steps(run: FinishedRun, bridge: _WholeBridge) -> str:
    """A sentence that names the three largest steps."""
    steps = bridge.real_steps
    largest = sorted(steps, key=lambda name: -abs(steps[name]))[:3]
    if not largest:
        return ""
    phrases = []
    for name in largest:
        label = step_label(run, name)
        if label == name and name in _IN_A_SENTENCE:
            label = run.labels.naming_units(_IN_A_SENTENCE[name])
        phrases.append(f"{label} ({run.numbers.change(steps[name])})")
    opening = "The largest steps are" if len(largest) > 1 else "The largest step is"
    return f"{opening} {', '.join(phrases)}."


def _like_for_like(run: FinishedRun, bridge: _WholeBridge) -> str:
    """A sentence for when the like-for-like change has the other sign than the whole.

    That is the change of the units that stayed, as when a total rose only through new units.
    """
    steps, subject = run.figure.like_for_like(run.causes.bridged)
    amount = math.fsum(bridge.steps[name] for name in steps)
    change = bridge.end - bridge.start
    went_the_other_way = bridge.is_real(amount) and bridge.is_real(change) and amount * change < 0
    if not went_the_other_way:
        return ""
    subject = run.labels.naming_units(subject)
    verb = "added" if amount > 0 else "took off"
    size = run.numbers.size_in_words(abs(amount))
    return f"Like for like it went the other way: {subject} {verb} {size}."


def _largest_unpaired(run: FinishedRun, room: Room) -> list[str]:
    """A line on the largest units that left, and one on those that entered."""
    amount_name = run.figure.amount_name(output_name(run))
    measure = safe(f", by {amount_name}") if amount_name else ""
    written = run.sum_numbers.level
    most = room.units
    if room.brief:  # one line, which holds fewer ids if each has several columns
        most = run.options.findings.top if len(run.options.columns.id) == 1 else _LONG_IDS_IN_A_LINE
    lines = []
    for status in _UNPAIRED:
        units = run.largest_over_steps(partial(_units_that, status), lambda unit: unit.amount, most)
        phrases = [f"{clipped(unit.id, 30)} ({written(unit.amount)})" for unit, _ in units]
        if phrases:
            label = run.labels.get(status)
            which = f"in {label}" if label else f"that {status}"
            lines.append(f"Largest {which}{measure}: {', '.join(phrases)}.")
    return lines


def _units_that(status: str, step: RecordedStep) -> tuple[UnitAmount, ...]:
    return step.get(Bridge).largest[status]


@dataclass(frozen=True)
class BridgeTally:
    """The figure's sums, and the largest units that are in one snapshot only."""

    sums: Mergeable  # the figure's own
    largest: dict[str, Largest[UnitAmount]]  # by status


@dataclass(frozen=True)
class BridgeMeter(Meter[BridgeTally]):
    """Has the figure sum up each chunk, and keeps the largest units that left or entered."""

    figure: AnyFigure
    causes: Sequence[str]
    top: int
    sees_all_units = True

    def measure(self, chunk: Chunk) -> BridgeTally:
        largest = {chunk.status: self._largest(chunk)} if chunk.status in _UNPAIRED else {}
        return BridgeTally(self.figure.measure(chunk.amounts), largest)

    def _largest(self, chunk: Chunk) -> Largest[UnitAmount]:
        """The `top` largest amounts in a chunk of units that left, or that entered."""
        # Such a unit has an amount in one snapshot, and 0 in the other.
        amounts = (chunk.amounts.weights * chunk.amounts.values).sum(axis=0)
        units = largest_positions(amounts, self.top)
        entries = list(map(UnitAmount, chunk.ids_of(units), amounts[units]))
        return Largest(entries, amounts[units].tolist(), self.top)

    def finish(self, tally: BridgeTally, results: StepResults) -> Bridge:
        """Have the figure turn the sums into steps, and write those to bridge.csv."""
        steps = self.figure.bridge(tally.sums, self.causes, population_of(results), results.notes)
        # This step may be a difference of sums, which rounding keeps from being exactly 0.
        if abs(steps["skipped"]) <= _ROUNDING * (abs(steps["bg"]) + abs(steps["fg"])):
            steps["skipped"] = 0.0
        # Adding 0 turns a negative zero into a plain one.
        steps = {name: float(amount) + 0.0 for name, amount in steps.items()}
        table = pd.DataFrame({"step": list(steps), "value": list(steps.values())})
        results.add_table("bridge", table)

        largest: dict[str, tuple[UnitAmount, ...]] = dict.fromkeys(_UNPAIRED, ())
        for status, units in tally.largest.items():
            largest[status] = tuple(units.entries)
        return Bridge(steps, largest)
