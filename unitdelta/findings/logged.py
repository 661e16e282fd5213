"""--logged: compare each model with the scores that were stored beside its snapshot's rows.

Stored scores are rounded, and how finely is a matter of the column, not of a cell: 0.5 among scores
such as 0.4817 means 0.5000. That is known only at the end, so each chunk counts its mismatches
under every rounding that the column might have.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.findings.base import Finding, GateValues, Meter, Statistic
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.largest import Largest
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.records import unrecorded
from unitdelta.sections.blocks import Fact
from unitdelta.sections.room import Room
from unitdelta.sections.text import number

_ROUNDINGS = 16  # to 0, 1, 2 ... decimals, or to 3, 4, 5 ... significant digits
_SINGLE_PRECISION_SLACK = 4e-7  # for a score that was computed or stored in single precision
# How far a stored number may lie from a round one and still be round, relative to its size.
_SINGLE_PRECISION_STEP = 6e-8
_DOUBLE_PRECISION_STEP = 1e-14


@dataclass(frozen=True)
class Comparison:
    """How the scores of one snapshot compare."""

    compared: int = 0
    mismatched: int = 0


@dataclass(frozen=True)
class Logged(Finding):
    """How many stored scores differ from what the models give."""

    compared: int
    mismatched: int
    largest_gap: float
    foreground: Comparison = unrecorded(Comparison())  # its share of the first two

    key = "logged"
    statistics = (Statistic("fraction", "mismatched", "Add --logged COL.", scale="fraction"),)

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return options.score.logged is not None

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "LoggedMeter":
        assert schema.logged is not None
        return LoggedMeter(schema.logged)

    def gate_values(self) -> GateValues:
        return {("fraction", "mismatched"): self.mismatched / self.compared}

    @classmethod
    def over_steps(cls, steps: Sequence["Logged"]) -> "Logged":
        """Each snapshot counts once, though an inner one is in two steps."""
        first, *later = steps
        compared = first.compared + sum(step.foreground.compared for step in later)
        mismatched = first.mismatched + sum(step.foreground.mismatched for step in later)
        return Logged(compared, mismatched, max(step.largest_gap for step in steps))

    def show(self, run: FinishedRun, room: Room) -> Iterator[Fact]:
        yield Fact(
            "Logged",
            f"{self.mismatched:,} of {self.compared:,} stored scores differ from the models'; "
            f"the largest gap is {number(self.largest_gap)}.",
        )


@dataclass(frozen=True)
class Gap:
    """One stored score beside the model's own."""

    id: str
    snapshot: str
    stored: float
    given: float

    @property
    def size(self) -> float:
        return abs(self.stored - self.given)

    def in_words(self) -> str:
        return (
            f"For {self.id} in the {self.snapshot}, {self.stored:.9g} was logged "
            f"and the model gives {self.given:.9g}."
        )


@dataclass(frozen=True)
class RoundingCounts:
    """Counts under each of `_ROUNDINGS` roundings of one kind, from the coarsest to the finest."""

    too_fine: Ints  # stored scores that have more digits than the rounding leaves
    mismatched: Ints  # those that the model's score, so rounded, would not give

    @property
    def mismatched_as_stored(self) -> int:
        """The mismatches under the coarsest rounding that every stored score fits."""
        coarsest = np.argmax(self.too_fine == 0)
        return int(self.mismatched[coarsest])


@dataclass(frozen=True)
class SnapshotTally:
    """The comparison of some of one snapshot's scores."""

    compared: int
    to_decimals: RoundingCounts  # as if the scores were stored to so many decimals
    to_digits: RoundingCounts  # or to so many significant digits
    widest: Largest[Gap]

    def comparison(self) -> Comparison:
        """The counts, under whichever kind of rounding explains more of the stored scores."""
        counts = (self.to_decimals.mismatched_as_stored, self.to_digits.mismatched_as_stored)
        return Comparison(self.compared, min(counts))


@dataclass(frozen=True)
class LoggedTally:
    """The comparison in each snapshot. It is None where there was nothing to compare."""

    bg: SnapshotTally | None
    fg: SnapshotTally | None


@dataclass(frozen=True)
class LoggedMeter(Meter[LoggedTally]):
    """Compares every row that has both a stored score and an output."""

    column: str
    sees_all_units = True

    def measure(self, chunk: Chunk) -> LoggedTally:
        output_bg, output_fg = chunk.outputs
        return LoggedTally(
            self._compare(chunk, "background", chunk.rows.bg, output_bg),
            self._compare(chunk, "foreground", chunk.rows.fg, output_fg),
        )

    def _compare(
        self, chunk: Chunk, snapshot: str, frame: pd.DataFrame, outputs: Floats
    ) -> SnapshotTally | None:
        """Compare one snapshot's stored scores, in `frame`, with its model's `outputs`."""
        if self.column not in frame:
            return None
        if frame[self.column].dtype.kind not in "ifb":
            raise UnitdeltaError(f"The logged scores in {self.column} are not numbers.")
        scores = frame[self.column].to_numpy(np.float64)
        units = np.flatnonzero(~np.isnan(scores + outputs))
        if not len(units):
            return None
        stored = scores[units]
        given = outputs[units]

        widest = abs(stored - given).argmax()
        (unit_id,) = chunk.ids_of(units[[widest]])
        gap = Gap(unit_id, snapshot, stored[widest], given[widest])
        # The coarsest rounding to significant digits keeps three: for 0.4817 its step is 0.001. A
        # score of 0 has no logarithm, so a tiny number stands in.
        sizes = np.where(stored == 0, 1e-300, abs(stored))
        third_digit = 10.0 ** np.floor(np.log10(sizes)) / 100
        return SnapshotTally(
            compared=len(units),
            to_decimals=_under_each_rounding(stored, given, np.ones(len(units))),
            to_digits=_under_each_rounding(stored, given, third_digit),
            widest=Largest([gap], [gap.size], most=1),
        )

    def finish(self, tally: LoggedTally, results: StepResults) -> Logged:
        """Count the mismatches under each column's own rounding, and warn of any."""
        snapshots = [snapshot for snapshot in (tally.bg, tally.fg) if snapshot is not None]
        if not snapshots:
            raise UnitdeltaError(f"No scored row has a value in {self.column}.", "Drop --logged.")
        comparisons = [snapshot.comparison() for snapshot in snapshots]
        compared = sum(comparison.compared for comparison in comparisons)
        mismatched = sum(comparison.mismatched for comparison in comparisons)
        gap = max((snapshot.widest.entries[0] for snapshot in snapshots), key=lambda gap: gap.size)
        if mismatched and results.step.is_reported:
            results.notes.warn(
                f"{mismatched:,} of {compared:,} scores in {self.column} are not what the "
                f"model gives. {gap.in_words()} Check the model, its inputs, "
                "--scale and --target-class."
            )
        foreground = tally.fg.comparison() if tally.fg else Comparison()
        return Logged(compared, mismatched, gap.size, foreground)


def _under_each_rounding(stored: Floats, given: Floats, coarsest_step: Floats) -> RoundingCounts:
    """Compare scores as if rounded to multiples of `coarsest_step`, of a tenth of it, and so on.

    `stored` are the logged scores and `given` the model's. All three arrays are (units,). How
    finely the column was rounded shows only once all chunks are in, so every rounding is counted.
    """
    gaps = abs(stored - given)
    # A gap may exceed half a step by this much, since the score may have been computed in float32.
    slack = _SINGLE_PRECISION_SLACK * abs(stored) + 1e-12 * abs(given).max()
    # How far a stored score may lie from a round number and still be one depends on its precision.
    is_single = stored.astype(np.float32) == stored
    tolerance = np.where(is_single, _SINGLE_PRECISION_STEP, _DOUBLE_PRECISION_STEP) * abs(stored)

    too_fine = np.zeros(_ROUNDINGS, dtype=np.int64)
    mismatched = np.zeros(_ROUNDINGS, dtype=np.int64)
    for rounding in range(_ROUNDINGS):
        step = coarsest_step * 10.0**-rounding
        nearest_round = np.round(stored / step) * step
        too_fine[rounding] = (abs(stored - nearest_round) > tolerance).sum()
        mismatched[rounding] = (gaps > step / 2 + slack).sum()
    too_fine[-1] = 0  # the finest stands for scores that were not rounded at all
    return RoundingCounts(too_fine, mismatched)
