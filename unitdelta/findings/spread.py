"""How each cause's contributions are spread across the units. Only a full report shows it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from unitdelta.arrays import Floats
from unitdelta.findings.base import TOP_LEVEL, Finding
from unitdelta.findings.counts import Counts
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.summary import CauseTotals
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.charts import Box, Boxes
from unitdelta.sections.room import Room

_MOST_UNITS = 200_000
_MOST_CAUSES = 12
_EXTREMES = [0, 0.01, 0.02, 0.03, 0.04, 0.96, 0.97, 0.98, 0.99, 1]
_HOW_TO_READ = (
    "A mean can hide large effects in both directions. For each cause the tick is the median "
    "contribution, the box holds half of the units, the line 90%, and the dots reach the extremes."
)


class Spread(Finding):
    """A box plot, read from the unit table. It measures nothing during the run."""

    key = TOP_LEVEL

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Section]:
        """A box for each of the largest causes, from an even sample of the unit table."""
        if not room.in_full:
            return
        causes = CauseTotals.of(run).by_size(run.causes.players)[:_MOST_CAUSES]
        if run.has_one_model:
            causes = [cause for cause in causes if cause != "mechanism"]
        units = run.get(Counts).attributed
        sample = _evenly_spaced(run, causes, stride=math.ceil(units / _MOST_UNITS))
        boxes = [_box(run.label(cause), sample[cause].to_numpy()) for cause in causes]
        notes = [f"From {len(sample):,} evenly spaced units."] if len(sample) < units else []
        yield Section(
            text=_HOW_TO_READ,
            charts=[Boxes(boxes, numbers=run.unit_numbers)],
            notes=notes,
            topic=Topic.SPREAD,
        )


def _evenly_spaced(run: FinishedRun, columns: Sequence[str], stride: int) -> pa.Table:
    """These columns of the unit table, in one of every `stride` rows."""
    kept = []
    rows_seen = 0
    for batch in run.batches("units"):
        first = -rows_seen % stride  # carries the spacing on from the batch before
        kept.append(batch.select(columns).take(np.arange(first, batch.num_rows, stride)))
        rows_seen += batch.num_rows
    return pa.concat_tables(kept)


def _box(label: str, values: Floats) -> Box:
    p5, p25, median, p75, p95 = np.quantile(values, [0.05, 0.25, 0.5, 0.75, 0.95])
    return Box(label, median, (p25, p75), (p5, p95), np.quantile(values, _EXTREMES).tolist())
