"""The effects of the user's own models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG
from unitdelta.comparing.effects import Effects, Explainer
from unitdelta.comparing.models.pairs import pair_effects
from unitdelta.comparing.models.summarised import summarised_effects
from unitdelta.comparing.models.two_ways import TwoWays
from unitdelta.comparing.row_set import RowSet
from unitdelta.comparing.rows import Rows
from unitdelta.games.base import Models, other_side
from unitdelta.games.players import Players
from unitdelta.notes import Notes
from unitdelta.options import MethodOptions
from unitdelta.snapshots.pairing import take

_ROUNDING = 1e-6  # between a model's structure and its own prediction, relative to the output
_FEW_TIES = 1e-3  # of the rows


@dataclass(frozen=True)
class LoadedExplainer(Explainer):
    """Explains a metric of the models' outputs or, with --amount, the ratio that they model."""

    two_ways: TwoWays
    # Per snapshot, one row with a value for each column that only the other one has. No cause
    # switches such a column, so the value only lets the other's model be tried on these rows.
    stand_ins: Sequence[pd.DataFrame]
    method: MethodOptions

    @classmethod
    def of(
        cls,
        models: Models,
        players: Players,
        samples: Sequence[pd.DataFrame],
        method: MethodOptions,
        notes: Notes,
    ) -> "LoadedExplainer":
        """`samples` has some rows of each snapshot, to try the models on."""
        stand_ins = [_stand_in(models, other_side(side), samples) for side in (BG, FG)]
        completed = [_completed(*pair) for pair in zip(samples, stand_ins, strict=True)]
        return cls(TwoWays.read(models, players, completed, notes), stand_ins, method)

    def scored(self, rows: Rows) -> Rows:
        """The rows with their own model's outputs, which are their values unless they have any."""
        models = self.two_ways.forwards
        frame = _completed(rows.frame, self.stand_ins[rows.side])
        own_outputs = models.guarded[rows.side].score(frame)
        outputs = own_outputs
        if models.changed:
            others_outputs = models.guarded[other_side(rows.side)].score(frame)
            outputs = np.where(np.isnan(others_outputs), np.nan, own_outputs)
        values = own_outputs if rows.amounts is None else rows.values
        return replace(rows, frame=frame, values=values, outputs=outputs)

    def usable(self, rows: RowSet) -> RowSet:
        return rows.where(lambda block: ~np.isnan(_outputs(block)))

    def effects(self, rows: RowSet, notes: Notes) -> Effects:
        two_ways = self.two_ways
        restate = rows.rule.restate
        if restate is None and two_ways.can_be_summarised:
            effects = summarised_effects(rows, two_ways)
        else:
            if _has_ties_at_the_jump(rows):
                two_ways = two_ways.as_black_boxes()
            effects = pair_effects(rows, two_ways, restate, self.method, notes)
        return replace(effects, unexplained_variance=_variance_of_misses(rows))


def _outputs(rows: Rows) -> np.ndarray:
    assert rows.outputs is not None, "the rows have not been scored"
    return rows.outputs


def _stand_in(models: Models, holder: int, samples: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One row that the model of the side `holder` scores, with the columns that only it has."""
    columns = models.held_at(holder)
    sample = samples[holder]
    if not columns:
        return sample[[]]
    is_scored = ~np.isnan(models.guarded[holder].score(sample))
    return take(sample[columns], np.flatnonzero(is_scored)[:1])


def _completed(frame: pd.DataFrame, stand_in: pd.DataFrame) -> pd.DataFrame:
    """The frame, with the stand-in's values in every row."""
    if not len(stand_in.columns):
        return frame
    repeated = take(stand_in, np.zeros(len(frame), dtype=int))
    others = frame.drop(columns=stand_in.columns, errors="ignore")
    return pd.concat([others, repeated], axis=1)


def _has_ties_at_the_jump(rows: RowSet) -> bool:
    """Whether many outputs lie right on the cut-off, where only the model's own rounding counts."""
    jump = rows.rule.jump
    if jump is None:
        return False
    tolerance = _ROUNDING * max(abs(jump), abs(rows.totals.means).max())
    ties = rows.populations.gather(lambda block: np.sum(abs(block.values - jump) <= tolerance))
    return bool((ties > _FEW_TIES * rows.totals.rows).any())


def _variance_of_misses(rows: RowSet) -> float:
    """The variance of the change that the models miss. Only observed amounts can have one."""
    if rows.samples[BG].rows.amounts is None:
        return 0.0
    misses = rows.populations.changed(
        lambda block: replace(block, values=block.values - _outputs(block), amounts=None)
    )
    return float(replace(rows, populations=misses).mean_variances.sum())
