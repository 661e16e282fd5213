"""The sums behind the tables of decisions, and the columns that follow from them.

A unit's *course* is the pair of its two decisions, such as below the cut-off and then above it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG, Bools, Floats
from unitdelta.findings.crossings import is_near
from unitdelta.findings.shared.chunk import Chunk

# In this order, a course's position is 2 × (above before) + (above after).
COURSES = ("stays below", "up", "down", "stays above")
UP = COURSES.index("up")
DOWN = COURSES.index("down")
_ABOVE = {BG: [DOWN, COURSES.index("stays above")], FG: [UP, COURSES.index("stays above")]}


@dataclass(frozen=True)
class DecisionSums:
    """Sums over attributed units, each as (courses, segments). Weights count by their size."""

    units: Floats
    weight_bg: Floats
    weight_fg: Floats
    # Over the units whose outcome in the foreground is known:
    labelled: Floats
    labelled_weight: Floats
    outcome: Floats  # of weight × outcome

    @classmethod
    def of(cls, chunk: Chunk, cutoff: float) -> "DecisionSums":
        """The sums over each segment of one chunk."""
        above_bg, above_fg = _are_above(chunk, cutoff)
        courses = 2 * above_bg + above_fg
        segments = chunk.grouping.codes() if chunk.schema.by else 0
        segment_count = len(chunk.grouping.keys)
        cells = courses * segment_count + segments

        def add_up(values: Floats | None) -> Floats:
            sums = np.bincount(cells, values, len(COURSES) * segment_count)
            return sums.reshape(len(COURSES), segment_count).astype(float)

        units = add_up(None)
        weights = chunk.weights.absolute().in_both_snapshots()
        weight_bg = weight_fg = units
        if chunk.schema.figure.is_weighted:
            weight_bg, weight_fg = map(add_up, weights)
        if not chunk.schema.has_outcomes:
            zeros = np.zeros(units.shape)
            return cls(units, weight_bg, weight_fg, zeros, zeros, zeros)

        outcomes = chunk.fg_outcomes
        is_known = np.isfinite(outcomes).astype(float)
        labelled_weight = add_up(weights[FG] * is_known)
        outcome = add_up(weights[FG] * np.nan_to_num(outcomes))
        return cls(units, weight_bg, weight_fg, add_up(is_known), labelled_weight, outcome)

    def share(self, side: int, *, above: bool) -> Floats:
        """(segments,): the share of a snapshot's weight on one side of the cut-off."""
        weights = self.weight_bg if side == BG else self.weight_fg
        is_counted = np.isin(range(len(COURSES)), _ABOVE[side]) == above
        return weights[is_counted].sum(axis=0) / weights.sum(axis=0)

    @property
    def mean_outcomes(self) -> Floats:
        """(courses, segments). It is NaN where no unit has an outcome."""
        return self.outcome / self.labelled_weight

    def table(self, *, has_target: bool) -> pd.DataFrame:
        """The columns of decisions.csv, with a row for each segment."""
        counts = self.units.astype(np.int64)
        table = pd.DataFrame({"units": counts.sum(axis=0)})
        table["above_bg"] = self.share(BG, above=True)
        table["above_fg"] = self.share(FG, above=True)
        table["up"] = counts[UP]
        table["down"] = counts[DOWN]
        if has_target:
            table["outcome_up"] = self.mean_outcomes[UP]
            table["outcome_down"] = self.mean_outcomes[DOWN]
        return table


def _are_above(chunk: Chunk, cutoff: float) -> Bools:
    """(2, units): whether each snapshot's output is at or above the cut-off."""
    assert chunk.predict is not None
    outputs = np.array(chunk.outputs)
    close_calls = np.flatnonzero(is_near(outputs, cutoff))
    if len(close_calls):
        close_rows = chunk.rows.take(close_calls)
        for side in (BG, FG):
            outputs[side, close_calls] = chunk.predict(side, side, close_rows)
    return outputs >= cutoff
