"""What the first pass keeps of the inputs: their exact totals, and a sample of the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Bools, Floats
from unitdelta.execution.local import on_threads
from unitdelta.snapshots.column_totals import BLOCK_ROWS, NumberedColumn, Totals
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.pairing import Pairing
from unitdelta.snapshots.partitions import Partition, Partitions, Step
from unitdelta.snapshots.sampling_keys import sampling_keys
from unitdelta.snapshots.snapshot import ColumnDtype, Snapshot

# The size of a snapshot's sample, which shrinks if the run has many inputs or steps to look at.
_MOST_ROWS = 20_000
_FEWEST_ROWS = 2_000
_CELLS = 2**19  # rows × inputs × steps
_SALT = 1  # sets this sample apart from others that are drawn with the same seed


@dataclass(frozen=True)
class ColumnSample:
    """One input in one snapshot: its values in the sampled rows, and its totals over all rows."""

    values: Floats
    totals: Totals

    def merge(self, other: "ColumnSample") -> "ColumnSample":
        return ColumnSample(np.append(self.values, other.values), self.totals.merge(other.totals))


@dataclass(frozen=True)
class PairedSample:
    """One input's old and new values, for some of the units that are in both snapshots."""

    old: Floats
    new: Floats

    def merge(self, other: "PairedSample") -> "PairedSample":
        return PairedSample(np.append(self.old, other.old), np.append(self.new, other.new))


@dataclass(frozen=True)
class StepSample:
    """What was kept of the two snapshots of one step, by input."""

    bg: Mapping[str, ColumnSample]
    fg: Mapping[str, ColumnSample]
    units: Mapping[str, PairedSample]  # empty if the rows are not paired
    dtypes: Mapping[str, ColumnDtype]  # which say what the values stand for


@dataclass(frozen=True)
class InputSamples:
    """What was kept of all the snapshots. `merged` joins that of several partitions."""

    snapshots: list[dict[str, ColumnSample]]
    units: dict[Step, dict[str, PairedSample]]

    def by_step(self, steps: Sequence[Step], data: Partitions) -> dict[Step, StepSample]:
        dtypes = {name: dtype for frame in data.frames for name, dtype in frame.dtypes.items()}
        return {
            step: StepSample(
                self.snapshots[step.bg], self.snapshots[step.fg], self.units.get(step, {}), dtypes
            )
            for step in steps
        }


@dataclass(frozen=True)
class _Draw:
    """One snapshot's inputs in a partition, and which of its rows are in the sample."""

    columns: Mapping[str, NumberedColumn]
    is_drawn: Bools
    chance: float  # that each row had

    def samples(self) -> dict[str, ColumnSample]:
        rows = slice(None) if self.chance == 1 else np.flatnonzero(self.is_drawn)

        def sample_of(column: NumberedColumn) -> ColumnSample:
            return ColumnSample(column.at(rows), column.totals())

        columns = list(self.columns.values())
        is_worth_threads = len(self.is_drawn) > BLOCK_ROWS
        samples = on_threads(sample_of, columns) if is_worth_threads else map(sample_of, columns)
        return dict(zip(self.columns, samples, strict=True))


@dataclass(frozen=True)
class InputSampler:
    """Takes a partition's share of the samples."""

    inputs: Sequence[str]
    steps: Sequence[Step]
    pairs_units: bool
    rows: Sequence[int]  # of each whole snapshot
    seed: int

    @property
    def size(self) -> int:
        """About how many rows a snapshot's sample has."""
        affordable = _CELLS // max(1, len(self.steps) * len(self.inputs))
        return min(max(affordable, _FEWEST_ROWS), _MOST_ROWS)

    def __call__(self, partition: Partition) -> InputSamples:
        draws = list(map(self._draw, partition.snapshots, self.rows))
        units = {}
        if self.pairs_units:
            for step in self.steps:
                units[step] = _paired(partition.pairing(step), draws[step.bg], draws[step.fg])
        return InputSamples([draw.samples() for draw in draws], units)

    def _draw(self, snapshot: Snapshot, all_rows: int) -> _Draw:
        frame = snapshot.frame
        columns = {name: NumberedColumn.of(frame[name]) for name in self.inputs if name in frame}
        if all_rows <= self.size:
            return _Draw(columns, np.ones(len(snapshot.ids), dtype=bool), chance=1)
        chance = self.size / all_rows
        return _Draw(columns, chances(sampling_keys(snapshot), _SALT, self.seed) < chance, chance)


def _paired(pairing: Pairing, bg: _Draw, fg: _Draw) -> dict[str, PairedSample]:
    """The paired units in the denser of the two snapshots' samples."""
    assert pairing.bg_rows is not None
    if bg.chance >= fg.chance:
        is_drawn = bg.is_drawn[pairing.bg_rows]
    else:
        is_drawn = fg.is_drawn[pairing.fg_rows]
    bg_rows = pairing.bg_rows[is_drawn]
    fg_rows = pairing.fg_rows[is_drawn]
    return {
        name: PairedSample(column.at(bg_rows), fg.columns[name].at(fg_rows))
        for name, column in bg.columns.items()
        if name in fg.columns
    }
