"""--cutoff: who crossed it, each way, and whether the model or their own data decided that."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from unitdelta.arrays import BG, FG, Bools, Floats, Ints
from unitdelta.findings.base import Finding, GateValues, Meter, Reading, Statistic
from unitdelta.findings.counts import Counts
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.summary import CauseTotals
from unitdelta.merging import merged
from unitdelta.options import Options
from unitdelta.records import Record, unrecorded
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.room import Room
from unitdelta.sections.table import Column, Row, Table
from unitdelta.sections.text import percent, whole_number

_WAYS = ("up", "down")
# What can decide a crossing, each with its column's title.
_DECIDERS = {
    "mechanism": "the model",
    "inputs": "own data",
    "either": "either alone",
    "both": "only both",
}
_WHY_IT_CROSSED = {
    "mechanism": "the model decided that: the old one would not have crossed",
    "inputs": "its own data decided that: the new model alone would not have crossed",
    "either": "the new model or its own data would each have done that alone",
    "both": "that took both the new model and its own data",
}
_NEAR = 1e-4  # of the outputs' size; a solver's outputs differ from the models' in the last digits


@dataclass(frozen=True)
class Crossings(Finding):
    """The number of units that crossed the cut-off each way, by what decided it."""

    up: Mapping[str, int]
    down: Mapping[str, int]
    units: int = unrecorded(0)  # all that were attributed

    key = "crossings"
    takes_room = True
    statistics = tuple(
        Statistic("fraction", subject, "Add --cutoff X.", scale="fraction")
        for subject in ("crossed", "crossed_up", "crossed_down")
    )

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return options.findings.cutoff is not None

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "CrossingsMeter":
        assert options.findings.cutoff is not None
        schema.reserve_in_unit_table(["crossed", "decided_by"])
        return CrossingsMeter(options.findings.cutoff)

    @classmethod
    def read(cls, record: Record) -> Self | None:
        """The recorded finding, with its number of units from the counts beside it."""
        crossings = super().read(record)
        counts = Counts.read(record)
        if crossings is None or counts is None:
            return crossings
        return replace(crossings, units=counts.attributed)

    def gate_values(self) -> GateValues:
        """The share of the attributed units that crossed: either way, up, and down."""
        up = sum(self.up.values())
        down = sum(self.down.values())
        return {
            ("fraction", "crossed"): (up + down) / self.units,
            ("fraction", "crossed_up"): up / self.units,
            ("fraction", "crossed_down"): down / self.units,
        }

    @classmethod
    def over_steps(cls, steps: Sequence["Crossings"]) -> "Crossings":
        """The steps' counts, added up."""
        whole = steps[0]
        for step in steps[1:]:
            whole = merged(whole, step)
        return whole

    def show(self, run: FinishedRun, room: Room) -> Iterator[Section]:
        """A row for each way, with a column for each thing that can decide a crossing."""
        deciders = _DECIDERS if _either_could_decide(run) else {}
        rows = []
        for way, counts in zip(_WAYS, (self.up, self.down), strict=True):
            crossed = sum(counts.values())
            share = percent(crossed / run.get(Counts).attributed)
            by_decider = [whole_number(counts[decider]) for decider in deciders]
            rows.append(Row([way, whole_number(crossed), share, *by_decider]))
        columns = [Column(f"Crossed {run.options.findings.cutoff:g}", is_text=True)]
        columns += map(Column, ["units", "of all", *deciders.values()])
        text = ""
        if deciders and room.in_full:
            text = "Each way, by what would have crossed on its own, with the other unchanged."
        yield Section(text=text, table=Table(columns, rows), topic=Topic.CROSSINGS)


def _either_could_decide(run: FinishedRun) -> bool:
    """Whether both the model and the inputs changed. If not, the decider goes without saying."""
    return not run.same_rows and CauseTotals.of(run).sizes["mechanism"] > 0


def crossing_sentence(run: FinishedRun, unit_row: Record) -> str:
    """A sentence on one unit's crossing. It is empty if the unit did not cross."""
    if not unit_row.get("crossed"):
        return ""
    went = f"It crossed the cutoff of {run.options.findings.cutoff:g} going {unit_row['crossed']}"
    if not _either_could_decide(run):
        return f"{went}."
    return f"{went}, and {_WHY_IT_CROSSED[unit_row['decided_by']]}."


@dataclass(frozen=True)
class CrossingsTally:
    """The crossings, and how many outputs lie on each side of the cut-off."""

    counts: Ints  # (2, 4): up and down, by what decided it: mechanism, inputs, either or both
    outputs_above: int  # over both snapshots
    outputs_below: int


@dataclass(frozen=True)
class CrossingsMeter(Meter[CrossingsTally]):
    """Marks each unit that crossed the cut-off, and counts them by direction and by cause."""

    cutoff: float

    def read(self, chunk: Chunk) -> Reading[CrossingsTally]:
        """Count the chunk's crossings, and mark each one in the unit table."""
        outputs = np.array(chunk.outputs)
        # A solver's outputs can differ from the models' own in the last digits. So for any unit
        # that may have crossed, the models themselves are called, and they decide.
        suspects = self._may_have_crossed(outputs)
        suspect_rows = chunk.rows.take(suspects)

        def is_above(model_side: int, row_side: int) -> Bools:
            assert chunk.predict is not None
            return chunk.predict(model_side, row_side, suspect_rows) >= self.cutoff

        before = is_above(BG, BG)
        with_new_inputs = is_above(BG, FG)
        with_new_model = is_above(FG, BG)
        after = is_above(FG, FG)

        # A change suffices if on its own it puts the unit on the side where it ended.
        model_suffices = with_new_model == after
        inputs_suffice = with_new_inputs == after
        decider = np.select(
            [model_suffices & inputs_suffice, model_suffices, inputs_suffice],
            [_position("either"), _position("mechanism"), _position("inputs")],
            default=_position("both"),
        )
        way = np.where(after, _WAYS.index("up"), _WAYS.index("down"))
        crossed = before != after

        counts = np.zeros((len(_WAYS), len(_DECIDERS)), dtype=np.int64)
        np.add.at(counts, (way[crossed], decider[crossed]), 1)
        outputs_above = int((outputs >= self.cutoff).sum())
        tally = CrossingsTally(counts, outputs_above, outputs.size - outputs_above)
        units = suspects[crossed]
        columns = {
            "crossed": _labelled(len(chunk), units, way[crossed], _WAYS),
            "decided_by": _labelled(len(chunk), units, decider[crossed], list(_DECIDERS)),
        }
        return Reading(tally, columns)

    def _may_have_crossed(self, outputs: Floats) -> Ints:
        """The units whose two outputs lie on either side of the cut-off, or one close to it.

        `outputs` is (2, units): the background's and the foreground's.
        """
        above_bg, above_fg = outputs >= self.cutoff
        return np.flatnonzero(is_near(outputs, self.cutoff) | (above_bg != above_fg))

    def finish(self, tally: CrossingsTally, results: StepResults) -> Crossings:
        """Name the counts, and warn if all outputs lie on one side of the cut-off."""
        is_one_sided = not tally.outputs_above or not tally.outputs_below
        if is_one_sided and not tally.counts.any():
            side = "above" if tally.outputs_above else "below"
            results.notes.warn(
                f"Every output is {side} --cutoff {self.cutoff:g}. "
                "It is on the scale that is explained."
            )
        up, down = (dict(zip(_DECIDERS, row, strict=True)) for row in tally.counts.tolist())
        return Crossings(up, down, results.get(Counts).attributed)


def is_near(outputs: Floats, cutoff: float) -> Bools:
    """Which units have an output so close to the cut-off that only the model can tell its side.

    `outputs` is (2, units), as a solver gave them.
    """
    nearest_gap = abs(outputs - cutoff).min(axis=0)
    return nearest_gap <= _NEAR * abs(outputs).max()


def _position(decider: str) -> int:
    return list(_DECIDERS).index(decider)


def _labelled(length: int, units: Ints, codes: Ints, labels: Sequence[str]) -> pa.Array:
    """A column that has the label of each code at these units, and is blank elsewhere."""
    all_codes = np.full(length, -1)
    all_codes[units] = codes
    return pa.array(labels).take(pa.array(all_codes, mask=all_codes < 0))
