"""bridge_segments.csv for `compare`: with --by, each segment against its own past."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.findings.base import CSV
from unitdelta.findings.compare.common import PopulationFinding, cause_words, in_latest
from unitdelta.findings.compare.population_bridge import has_mechanism, other_steps
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.segmenting import BySegment
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.shared.wording import segment_name, segments_title
from unitdelta.options import Options
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.room import FULL_REPORT, Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import more_in_file, percent

if TYPE_CHECKING:
    from unitdelta.comparing.comparison import Comparison
    from unitdelta.comparing.segments import SegmentBridge

_COLUMNS_OF_CHANGE = 6  # the change, and the five steps that it is divided into


@dataclass(frozen=True)
class SegmentPast:
    """One segment's bridge, with all its inputs as the one step `inputs`."""

    values: tuple[object, ...]  # of the --by columns
    share: float  # of the weight, averaged over the snapshots
    steps: Mapping[str, float]


@dataclass(frozen=True)
class _Steps:
    values: Floats  # (steps, segments)


@dataclass(frozen=True)
class SegmentPasts(PopulationFinding):
    """How many segments there are, and those whose change weighs most."""

    count: int
    largest: tuple[SegmentPast, ...]

    key = "segments"
    tables = {"bridge_segments": CSV}
    needs_a_change = True
    takes_room = True

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return bool(options.findings.by)

    @classmethod
    def of_comparison(
        cls, comparison: "Comparison", options: Options, schema: Schema, results: StepResults
    ) -> "SegmentPasts":
        bridges = comparison.segments()
        step_names = list(comparison.decomposition.steps)
        column_types = comparison.decomposition.rows.usable.samples[0].rows.segments.dtypes
        values = np.array([[bridge.steps[name] for bridge in bridges] for name in step_names])
        keys = [bridge.key for bridge in bridges]
        segments = BySegment(keys, column_types, _Steps(values)).in_order(schema)
        table = pd.DataFrame(
            {"step": step_names * len(bridges), "value": segments.sums.values.T.ravel()}
        )
        results.add_table("bridge_segments", table, segments.label_columns(len(step_names)))

        by_key = dict(zip(keys, bridges, strict=True))
        pasts = [_past(by_key[key], schema.causes.inputs) for key in segments.keys]
        pasts.sort(key=lambda past: -_weight_of_change(past, options.figure.total))
        return cls(len(pasts), tuple(pasts[: max(options.findings.top, FULL_REPORT.segments)]))

    def show(self, run: FinishedRun, room: Room) -> Iterator[Section]:
        """A row for each of the segments whose change weighs most."""
        most = room.segments if room.in_full else min(room.segments, run.options.findings.top)
        shown = self.largest[:most]
        if not shown:
            return
        mix, rate = cause_words(run)
        volume = run.labels.get("volume", "volume")
        titles = ["share", "from", "to", "change", volume, mix, "outcome", rate, "rest"]
        columns = [Column(segments_title(run) + in_latest(run), is_text=True), *map(Column, titles)]
        notes = more_in_file(len(shown), self.count, "bridge_segments.csv")
        table = Table(columns, [_row(past, run) for past in shown], notes)
        yield Section(table=table.without_empty_columns(), topic=Topic.SEGMENTS)


def _past(bridge: "SegmentBridge", inputs: Sequence[str]) -> SegmentPast:
    steps = {name: value for name, value in bridge.steps.items() if name not in inputs}
    steps["inputs"] = sum(bridge.steps[name] for name in inputs)
    return SegmentPast(bridge.key, float(bridge.shares.mean()), steps)


def _weight_of_change(past: SegmentPast, is_total: bool) -> float:
    """The size of a segment's change, which for anything but a total counts by its share."""
    change = abs(past.steps["fg"] - past.steps["bg"])
    if math.isnan(change):
        return -1.0
    return change if is_total else change * past.share


def _row(past: SegmentPast, run: FinishedRun) -> Row:
    steps = past.steps
    cells = [segment_name(past.values), percent(past.share)]
    change = steps["fg"] - steps["bg"]
    if math.isnan(change):  # only one snapshot has a figure for the segment
        ends = [run.numbers.level(steps["bg"]), run.numbers.level(steps["fg"])]
        blanks = [""] * _COLUMNS_OF_CHANGE
        return Row([*cells, *ends, *blanks])
    rest = sum(other_steps(steps).values())
    cells += [*run.numbers.ends(steps["bg"], steps["fg"]), run.numbers.change(change)]
    cells.append(run.numbers.change(steps["volume"]) if "volume" in steps else "")
    cells.append(run.numbers.change(steps["inputs"]))
    cells.append(run.numbers.change(steps["outcome"]) if "outcome" in steps else "")
    cells.append(run.numbers.change(steps["mechanism"]) if has_mechanism(run) else "")
    cells.append(run.numbers.change(rest) if rest else "")
    return Row(cells)
