"""Run a plan over every partition, in chunks of bounded size and cost, and merge what they give."""

import contextlib
import uuid
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from unitdelta.arrays import BG, FG, Bools, Floats
from unitdelta.engine.bootstrap import Bootstrap
from unitdelta.engine.plan import Plan
from unitdelta.execution.local import map_chunks
from unitdelta.findings.base import AnyMeter, Columns, Reading
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.schema import Schema, name_is_taken
from unitdelta.merging import Mergeable, merged
from unitdelta.notes import Notes
from unitdelta.runfolder.store import Store
from unitdelta.runfolder.table_files import TableWriter
from unitdelta.snapshots.pairing import Pair, Pairing
from unitdelta.snapshots.partitions import Partition, Partitions

_CELLS = 2**20  # units × features in a chunk
_REPLICATE_CELLS = 2**23  # units × causes × replicates
_UNPAIRED_ROWS = 2**16
_WIDE = 64  # features
_MOST_OVERSIZE = 16  # a chunk of wide units may have this many times `_CELLS`


@dataclass(frozen=True)
class Measured:
    """What some units gave."""

    tallies: list[Mergeable]  # one per meter
    tables: Sequence[tuple[str, pa.Table | Path]]  # rows of a table, or a file that holds such rows
    paired_units: int  # for the progress bar


@dataclass(frozen=True)
class ChunkWork:
    """Solves a step's units a chunk at a time, and has each meter read each chunk."""

    plan: Plan
    schema: Schema
    meters: Sequence[AnyMeter]
    bootstrap: Bootstrap | None = None
    eager: bool = False  # start worker processes at once, and not only if the work is slow
    where: Callable[[Pair], Bools] | None = None  # only these units are measured; none are written

    def run(self, data: Partitions, store: Store, units: int, notes: Notes) -> list[Mergeable]:
        """Each meter's merged tally. The tables go to the store on the way."""
        label = " to ".join(self.plan.step.times.values()) or "Attributing"
        notes.progress(label, 0, units)
        tallies = [None] * len(self.meters)
        done = 0
        with contextlib.closing(self._all_results(data)) as results:
            for measured in results:
                tallies = merged(tallies, measured.tallies)
                for name, rows in measured.tables:
                    store.append(name, rows)
                done += measured.paired_units
                notes.progress(label, done, units)
        return tallies

    def __call__(self, pair: Pair) -> Measured:
        """Solve and measure one chunk of paired units."""
        wanted = pair if self.where is None else pair.take(self.where(pair))
        return self._measure(self.plan.chunks(wanted, self.schema), paired_units=len(pair))

    def _all_results(self, data: Partitions) -> Generator[Measured, None, None]:
        """A result per chunk on one machine, and one per partition on a cluster."""
        scratch = data.scratch
        # Only a cluster has a scratch folder. Without one, all units are in a single partition.
        if scratch is None:
            yield from next(data.map(self._results_of))
        else:
            yield from data.map(lambda partition: _spooled(self._results_of(partition), scratch))

    def _results_of(self, partition: Partition) -> Generator[Measured, None, None]:
        """A result for each chunk of a partition: its paired units, and then the others."""
        pairing = partition.pairing(self.plan.step)
        spans = self._spans(pairing)
        # Calling a model may take worker processes, and each must be sent its chunk's rows.
        if self.plan.route.calls_models:
            yield from map_chunks(self, map(pairing.pair, spans), len(spans), eager=self.eager)
        else:  # on threads, which can gather their own rows
            yield from map_chunks(
                lambda span: self(pairing.pair(span)), spans, len(spans), threads=True
            )

        unpaired = [(BG, "left", rows) for rows in _in_pieces(pairing.left)]
        # If no unit entered, an empty chunk stands in, so that excluded.csv still gets its header.
        unpaired += [
            (FG, "entered", rows) for rows in _in_pieces(pairing.entered) or [pairing.entered]
        ]
        for side, status, rows in unpaired:
            chunks = self.plan.unpaired_chunks(status, pairing.one_side(side, rows), self.schema)
            yield self._measure(chunks, paired_units=0)

    def _measure(self, chunks: Iterable[Chunk], paired_units: int) -> Measured:
        """Have every meter read these chunks, and collect their tallies and their tables' rows."""
        tallies = [None] * len(self.meters)
        tables = []
        for chunk in chunks:
            if chunk.attributed and self.bootstrap is not None:
                chunk = replace(chunk, intervals=self.bootstrap.intervals(chunk))
            readings = [_read(meter, chunk) for meter in self.meters]
            tallies = merged(tallies, [reading.tally for reading in readings])
            is_first_pass = self.where is None  # a second pass would write its units twice
            if self.plan.step.is_reported and is_first_pass:
                tables += self._tables(chunk, readings)
        return Measured(tallies, tables, paired_units)

    def _tables(
        self, chunk: Chunk, readings: Sequence[Reading[Mergeable]]
    ) -> list[tuple[str, pa.Table]]:
        """The chunk's rows of each table that has a row per unit, with the key columns in front."""
        keys = dict(chunk.rows.ids.items())
        for name, time in self.plan.step.times.items():
            keys[name] = pa.repeat(time, len(chunk))

        tables = []
        for reading in readings:
            for name, columns in reading.unit_tables.items():
                tables.append((name, _table(keys, columns)))
        if chunk.attributed:
            unit_columns: Columns = {}
            for reading in readings:
                unit_columns = {**unit_columns, **reading.unit_columns}
            keys.update(chunk.rows.segments.items())
            tables.append(("units", _table(keys, unit_columns)))
        return tables

    def _spans(self, pairing: Pairing) -> list[slice]:
        """Where the chunks start and end. That never depends on --jobs, so neither does any sum."""
        replicates = len(self.bootstrap.replicates) if self.bootstrap else 0
        by_time = self.plan.route.effort(self.plan.game, pairing, replicates)
        by_memory = np.full(len(pairing), self._memory_per_unit())
        return _cut_when_full(np.maximum(by_time, by_memory))

    def _memory_per_unit(self) -> float:
        """The share of a chunk's memory that one unit takes.

        That depends on the unit's width, which is how many numbers it needs at once: one per cause
        or, if that is more, one per encoded feature of a model.
        """
        width = len(self.schema.causes.names)
        if self.plan.game.models is not None:
            for summand in self.plan.game.models.summands:
                width = max(width, len(summand.divider.owners))

        # A chunk needs enough units to outweigh what pandas spends on each column. So a wide unit
        # counts as narrower than it is, as far as memory allows.
        capped_width = min(width, _WIDE)
        least_width_memory_allows = width / _MOST_OVERSIZE
        share = max(capped_width, least_width_memory_allows) / _CELLS
        if self.bootstrap is None:
            return share
        # The replicates have a budget of their own, and the tighter of the two decides.
        return max(share, width * self.bootstrap.held / _REPLICATE_CELLS)


def _cut_when_full(shares: Floats) -> list[slice]:
    """Cut the units into stretches whose shares of a chunk add up to about 1.

    `shares` is (units,). Shares of 0.5, 0.5, 0.5 and 0.5 give the slices 0:2 and 2:4.
    """
    chunks_filled = np.cumsum(shares.clip(max=1))
    chunk_of_each_unit = np.ceil(chunks_filled)
    starts_a_chunk = np.diff(chunk_of_each_unit, prepend=-1) > 0
    starts = np.flatnonzero(starts_a_chunk).tolist()
    ends = [*starts[1:], len(shares)]
    return list(map(slice, starts, ends))


def _read(meter: AnyMeter, chunk: Chunk) -> Reading[Mergeable]:
    """What a meter makes of a chunk. It is nothing if the meter does not look at such units."""
    if chunk.attributed or meter.sees_all_units:
        return meter.read(chunk)
    return Reading()


def _in_pieces(rows: np.ndarray) -> list[np.ndarray]:
    """Cut the positions of unpaired rows into pieces that are each small enough for a chunk."""
    return [rows[first : first + _UNPAIRED_ROWS] for first in range(0, len(rows), _UNPAIRED_ROWS)]


def _table(keys: Columns, columns: Columns) -> pa.Table:
    """The user's key columns and ours, side by side."""
    for name in columns:
        if name in keys:  # a meter that did not reserve its names
            raise name_is_taken(name)
    return pa.table({name: _as_arrow(values) for name, values in {**keys, **columns}.items()})


def _as_arrow(values: np.ndarray | pd.Series | pa.Array) -> pa.Array | pa.ChunkedArray:
    """A column in which NaN is null. Without any NaN, an array is shared and not copied."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    is_plain_numbers = isinstance(values, np.ndarray) and values.dtype.kind in "bif"
    # One NaN makes the sum NaN, which is a test that needs no second array.
    may_have_nan = not is_plain_numbers or np.isnan(values.sum())
    return pa.array(values, from_pandas=may_have_nan)


def _spooled(results: Iterable[Measured], scratch: Path) -> Measured:
    """On a worker: all the results as one, with each table's rows in a file in `scratch`."""
    tallies = None
    paired_units = 0
    writers: dict[str, TableWriter] = {}
    with contextlib.ExitStack() as open_files:
        for measured in results:
            tallies = merged(tallies, measured.tallies)
            paired_units += measured.paired_units
            for name, rows in measured.tables:
                assert isinstance(rows, pa.Table)
                if name not in writers:
                    # The name is random, so that a second attempt at the partition has its own.
                    writers[name] = TableWriter(
                        scratch / f"{uuid.uuid4().hex}.parquet", rows.schema
                    )
                    open_files.callback(writers[name].close)
                writers[name].append(rows)
    assert tallies is not None, "a partition always has a chunk of the units that entered"
    files = [(name, writer.path) for name, writer in writers.items()]
    return Measured(tallies, files, paired_units)
