"""bridge.csv for `compare`, shown as a waterfall and, with many snapshots, over time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitdelta.figures.of_population import PopulationFigure
from unitdelta.findings.base import CSV, GateValues, Statistic
from unitdelta.findings.bridge import BRIDGE_STATISTICS, bridge_gate_values
from unitdelta.findings.compare.common import (
    PopulationFinding,
    cause_words,
    latest_step,
    side_labels,
    time_of,
)
from unitdelta.findings.compare.effects import Effect, EffectSummary
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.shared.wording import interval_title
from unitdelta.options import Options
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.charts import Lines
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import digits_to_tell_apart, more_in_file, safe
from unitdelta.sections.waterfall import Bar, Waterfall

if TYPE_CHECKING:
    from unitdelta.comparing.comparison import Comparison

_ROUNDING = 1e-6  # of the ends' size; a model that computes in float32 leaves this unexplained
_INPUTS_ON_A_SCREEN = 3
_TIMES_ON_A_SCREEN = 6
_LINES_OF_INPUTS = 3
_KINDS_OF_CAUSE = (
    "inputs: the rows became easier or harder to predict. "
    "outcome: it now follows the inputs differently, through one of them or in its general level."
)


@dataclass(frozen=True)
class PopulationBridge(PopulationFinding):
    """The value of each step. Those between `bg` and `fg` add up to the difference."""

    steps: Mapping[str, float]

    key = "waterfall"
    tables = {"bridge": CSV}
    statistics = BRIDGE_STATISTICS

    @property
    def change(self) -> float:
        return self.steps["fg"] - self.steps["bg"]

    @property
    def is_all_delta(self) -> bool:
        """Whether the causes add up to the whole change, so that delta's interval is its own."""
        beside_causes = set(other_steps(self.steps)) - {"unexplained"}
        return not beside_causes and not self.steps.get("volume")

    @classmethod
    def of_comparison(
        cls, comparison: "Comparison", options: Options, schema: Schema, results: StepResults
    ) -> "PopulationBridge":
        steps = comparison.decomposition.steps
        results.add_table("bridge", pd.DataFrame(steps.items(), columns=["step", "value"]))
        return cls(steps)

    @classmethod
    def subjects(cls, statistic: Statistic, options: Options, schema: Schema) -> Sequence[str]:
        return [*PopulationFigure.of(options).steps(schema.causes.bridged), "change"]

    def gate_values(self) -> GateValues:
        return bridge_gate_values(self.steps)

    def show(self, run: FinishedRun, room: Room) -> Iterator[Section]:
        """The waterfall. With many snapshots a table in time comes first, and fills a screen."""
        if math.isnan(self.change):
            return
        if run.is_series:
            table = _in_time(run, _TIMES_ON_A_SCREEN if room.brief else room.steps)
            yield Section(table=table, charts=[lines_in_time(run)], topic=Topic.CAUSES)
            if room.brief:
                return
        waterfall = waterfall_of(run, _INPUTS_ON_A_SCREEN if room.brief else room.causes)
        table = waterfall.as_table(max(room.bars, 2 * room.causes))
        columns = [
            Column(interval_title(run)) if column.title == "uncertainty" else column
            for column in table.columns
        ]
        notes = [_KINDS_OF_CAUSE] if "outcome" in run.causes and not room.brief else []
        table = replace(table, columns=columns)
        yield Section(table=table, charts=[waterfall], notes=notes, topic=Topic.CAUSES)


def other_steps(steps: Mapping[str, float]) -> dict[str, float]:
    """The steps after the causes, as far as they did anything."""
    size = abs(steps["bg"]) + abs(steps["fg"])
    is_noise = abs(steps["unexplained"]) <= min(
        _ROUNDING * size, 1e-3 * abs(steps["fg"] - steps["bg"])
    )
    names = ["unpriced", "skipped"] if is_noise else ["unexplained", "unpriced", "skipped"]
    return {name: steps[name] for name in names if abs(steps.get(name, 0)) > 1e-12 * size}


def has_mechanism(run: FinishedRun) -> bool:
    """Whether the mechanism can do anything, which one loaded model cannot."""
    return not run.has_one_model


def waterfall_of(run: FinishedRun, most_inputs: int) -> Waterfall:
    """From the first snapshot's figure to the latest's, with the largest inputs within the mix."""
    steps = latest_step(run).get(PopulationBridge).steps
    summary = latest_step(run).get(EffectSummary)
    mix, rate = cause_words(run)
    bars = [Bar(run.labels.get("volume", "volume"), steps["volume"])] if "volume" in steps else []
    if run.causes.inputs:
        label = f"{mix} (inputs)" if mix == "mix" else mix
        parts = _parts(run, summary.largest_first(run.causes.inputs), most_inputs)
        bars.append(replace(_bar(run, label, summary["inputs"]), parts=parts))
    if "outcome" in run.causes:
        parts = _parts(run, summary.largest_first(run.causes.outcome_parts), most_inputs)
        bars.append(replace(_bar(run, run.label("outcome"), summary["outcome"]), parts=parts))
    if has_mechanism(run):
        label = f"{rate} (mechanism)" if rate in ("rate", "model") else rate
        bars.append(_bar(run, label, summary["mechanism"]))
    for name, amount in other_steps(steps).items():
        label = run.labels.get(name, name)
        has_interval = name == "unexplained"
        bars.append(_bar(run, label, summary[name]) if has_interval else Bar(label, amount))
    ends = (steps["bg"], steps["fg"])
    return Waterfall("Cause", *side_labels(run), *ends, bars, ordered=True, numbers=run.numbers)


def _bar(run: FinishedRun, label: str, effect: Effect) -> Bar:
    return Bar(label, effect.effect, uncertainty=effect.interval(run.numbers))


def _parts(run: FinishedRun, largest_first: Sequence[Effect], most: int) -> list[Bar]:
    """A bar for each of the largest effects that did anything, and one for all the others."""
    effects = [row for row in largest_first if row.effect]
    named = len(effects) if len(effects) <= most + 1 else most
    bars = [_bar(run, run.label(row.cause), row) for row in effects[:named]]
    others = [row.effect for row in effects[named:]]
    if others:
        bars.append(Bar(f"{len(others)} others", sum(others)))
    return bars


def _in_time(run: FinishedRun, most: int) -> Table:
    """A row for each of the latest snapshots, with its change since the first."""
    first_time, _ = side_labels(run)
    mix, rate = cause_words(run)
    shown = list(enumerate(run.steps, start=1))[-most:]
    bridges = [step.get(PopulationBridge) for _, step in shown]
    furthest = max(bridges, key=lambda bridge: np.nan_to_num(abs(bridge.change), nan=-1))
    digits = digits_to_tell_apart(furthest.steps["bg"], furthest.steps["fg"])
    rows = []
    for (position, step), bridge in zip(shown, bridges, strict=True):
        summary = step.get(EffectSummary)
        cells = [time_of(run, position), run.numbers.level(bridge.steps["fg"], digits)]
        cells.append(run.numbers.change(bridge.change))
        cells.append(summary["delta"].interval(run.numbers) if bridge.is_all_delta else "")
        cells.append(run.numbers.change(bridge.steps["volume"]) if "volume" in bridge.steps else "")
        cells.append(run.numbers.change(summary["inputs"].effect))
        cells.append(
            run.numbers.change(summary["outcome"].effect) if "outcome" in run.causes else ""
        )
        cells.append(run.numbers.change(summary["mechanism"].effect) if has_mechanism(run) else "")
        rows.append(Row(cells))
    volume = run.labels.get("volume", "volume")
    titles = ["figure", "change", interval_title(run), volume, mix, "outcome", rate]
    columns = [Column(safe(f"Against {first_time}"), is_text=True), *map(Column, titles)]
    notes = more_in_file(len(rows), len(run.steps), "summary.csv")
    return Table(columns, rows, notes).without_empty_columns()


def lines_in_time(run: FinishedRun) -> Lines:
    """The change since the first snapshot, and what the rate and the leading inputs did to it."""
    bridges = [step.get(PopulationBridge).steps for step in run.steps]

    def path(names: Sequence[str]) -> list[float]:
        return [0.0, *(sum(steps[name] for name in names) for steps in bridges)]

    mix, rate = cause_words(run)
    inputs = sorted(run.causes.inputs, key=lambda name: -np.nanmax(np.abs(path([name]))))
    lines = {run.labels.get("volume", "volume"): path(["volume"])} if "volume" in bridges[0] else {}
    if has_mechanism(run):
        lines[rate] = path(["mechanism"])
    if "outcome" in run.causes:
        lines["outcome"] = path(["outcome"])
    for name in inputs[:_LINES_OF_INPUTS]:
        lines[f"{mix}: {run.label(name)}"] = path([name])
    if inputs[_LINES_OF_INPUTS:]:
        lines[f"{mix}: all others"] = path(inputs[_LINES_OF_INPUTS:])

    times = [time_of(run, position) for position in range(len(run.snapshots))]
    whole = [0.0, *(steps["fg"] - steps["bg"] for steps in bridges)]
    since = f"change since {time_of(run, 0)}"
    return Lines(times, whole, lines, "Each snapshot against the first", since, run.numbers)
