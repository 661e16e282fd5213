"""Run a plan over every part, in chunks of bounded size and cost, and merge what they give."""

import contextlib
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unitdelta.arrays import Bools
from unitdelta.execution.local import map_chunks
from unitdelta.games.base import BG, FG
from unitdelta.merging import merged
from unitdelta.notes import Notes
from unitdelta.results.aggregates.base import Aggregate, unit_table
from unitdelta.results.chunk import Chunk
from unitdelta.results.store import Store, Yield, spooled
from unitdelta.snapshots.pairing import Pair, Pairing
from unitdelta.snapshots.partitions import Part, Partitions
from unitdelta.solving.bootstrap import Bootstrap
from unitdelta.solving.plan import Plan

_CELLS = 2**20  # units × features in a chunk
_WIDE = 64
_REPLICATE_CELLS = 2**23  # units × causes × replicates
_UNPAIRED_ROWS = 2**16


@dataclass(frozen=True)
class ChunkWork:
    """From some units to their tables and each aggregate's measure."""

    plan: Plan
    aggregates: Sequence[Aggregate]
    bootstrap: Bootstrap | None
    where: Callable[[Pair], Bools] | None = None  # for a second look at some of the units

    def run(self, data: Partitions, store: Store, units: int, notes: Notes) -> list[Any]:
        """Each aggregate's merged state. The tables go to the store on the way."""
        label, scratch = " to ".join(self.plan.step.times.values()) or "Attributing", data.scratch
        notes.progress(label, 0, units)
        yields: Any = (
            data.map(lambda part: spooled(self._yields(part), scratch)) if scratch else None
        )
        states: Any = None
        with contextlib.closing(yields or next(data.map(self._yields))) as results:
            for measures, tables in results:
                states = merged(states, measures)
                for name, rows in tables:
                    store.append(name, rows)
                notes.progress(label, states[-1], units)
        return states[:-1]

    def __call__(self, pair: Pair) -> Yield:
        wanted = pair if self.where is None else pair.take(self.where(pair))
        return self._digest(list(self.plan.chunks(wanted)), len(pair))

    def _yields(self, part: Part) -> Generator[Yield, None, None]:
        plan, pairing = self.plan, part.pairing(self.plan.step)
        spans = self._spans(pairing)
        if not plan.route.calls_models:  # on threads, which can gather their own rows
            yield from map_chunks(lambda s: self(pairing.pair(s)), spans, len(spans), threads=True)
        else:
            eager = self.aggregates[0].options.execution.jobs is not None
            yield from map_chunks(self, map(pairing.pair, spans), len(spans), eager=eager)
        for side, status, rows in ((BG, "left", pairing.left), (FG, "entered", pairing.entered)):
            # At least once for the foreground, so that excluded.csv always has its header.
            for first in range(0, max(len(rows), side), _UNPAIRED_ROWS):
                pair = pairing.alone(side, rows[first : first + _UNPAIRED_ROWS])
                yield self._digest([plan.unattributed(status, pair)], 0)

    def _digest(self, chunks: Sequence[Chunk], paired: int) -> Yield:
        """The measures end with the number of paired units that are done."""
        step, measures, tables = self.plan.step, None, []
        for chunk in chunks:
            if chunk.attributed and self.bootstrap is not None:
                intervals = self.bootstrap.intervals(chunk, self.aggregates[0].schema.names)
                chunk = replace(chunk, intervals=intervals)
            digests = [own.digest(chunk) for own in self.aggregates]
            measures = merged(measures, [own.measure for own in digests])
            if step.written and self.where is None:
                rows = {name: columns for own in digests for name, columns in own.rows.items()}
                if chunk.attributed:
                    rows["units"] = {
                        n: values for own in digests for n, values in own.columns.items()
                    }
                tables += [(n, unit_table(chunk.rows.ids, step, c)) for n, c in rows.items()]
        return [*(measures or [None] * len(self.aggregates)), paired], tables

    def _spans(self, pairing: Pairing) -> list[slice]:
        """They never depend on --jobs, and so neither does any sum."""
        game, units = self.plan.game, len(pairing)
        dividers = [own.divider for own in game.models.summands] if game.models else []
        width = max([len(self.aggregates[0].schema.names), *(len(own.owners) for own in dividers)])
        # However wide, a chunk has enough units to outweigh what pandas spends on each column.
        share = min(width, _WIDE) if width <= 16 * _WIDE else width / 16
        held, count = (
            (self.bootstrap.held, len(self.bootstrap.replicates)) if self.bootstrap else (0, 0)
        )
        size = np.full(units, max(share / _CELLS, width * held / _REPLICATE_CELLS))
        size = np.maximum(size, self.plan.route.effort(game, pairing, count))
        total = np.cumsum(np.minimum(size, 1))
        starts = np.flatnonzero(np.diff(np.ceil(total), prepend=-1)).tolist()
        return list(map(slice, starts, [*starts[1:], units]))
