"""Take the outputs and outcomes from a chunk of units, or from some rows of `compare`."""

from typing import TYPE_CHECKING

import numpy as np

from unitdelta.arrays import BG, Floats
from unitdelta.findings.performance.scores import ScoreBlock
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.segmenting import Grouping
from unitdelta.merging import Collected

if TYPE_CHECKING:
    from unitdelta.comparing.rows import Rows

_MANY_ROWS = 100_000
_ENOUGH_TO_SHOW_TIES = 1_000  # units
_ROUNDING = 1e-13


def block_of_rows(rows: "Rows") -> Collected[ScoreBlock]:
    """Some of the rows of `compare`, whose values are their own model's outputs."""
    block = ScoreBlock(rows.values, rows.outcomes, rows.weights)
    if not rows.segments.empty:
        block = block.in_segments(Grouping(rows.segments))
    return Collected((block,))


def block_of_units(chunk: Chunk, side: int) -> ScoreBlock:
    """The units' rows in one snapshot. Only attributed units count in the segments."""
    outputs = _own_outputs(chunk, side)
    if np.isnan(outputs).all():  # the units may have no rows on this side
        return ScoreBlock(outputs, outputs, np.zeros(len(chunk)))
    targets = chunk.bg_outcomes if side == BG else chunk.fg_outcomes
    block = ScoreBlock(outputs, targets, chunk.weights.in_both_snapshots()[side])
    if chunk.attributed and chunk.schema.by:
        return block.in_segments(chunk.grouping)
    return block


def _own_outputs(chunk: Chunk, side: int) -> Floats:
    """What one snapshot's model gives for the units."""
    outputs = chunk.outputs[side]
    if chunk.status == "skipped" and chunk.schema.same_rows:
        # Two models on one file are compared fairly only on the rows that both can score.
        return np.full(len(chunk), np.nan)
    if not chunk.attributed:
        return outputs
    # A solver's outputs differ from the model's in the last digits. Over many rows that averages
    # out, and is not worth calling the model for, unless it breaks ties between their ranks.
    assert chunk.schema.task is not None and chunk.predict is not None
    is_large = chunk.schema.rows > _MANY_ROWS
    if is_large and not (chunk.schema.task.has_classes and _may_tie(outputs)):
        return outputs
    return chunk.predict(side, side, chunk.rows)


def _may_tie(outputs: Floats) -> bool:
    """Whether some of the outputs differ only by rounding, or they are too few to tell."""
    if len(outputs) < _ENOUGH_TO_SHOW_TIES:
        return True
    gaps = np.diff(np.sort(outputs))
    return bool(gaps.min() <= _ROUNDING * abs(outputs).max())
