"""The passes over explain's background, whose results merge across partitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG, Bools, Floats, Ints
from unitdelta.execution.local import map_chunks
from unitdelta.games.base import Models
from unitdelta.games.feature_owners import OwnedSummand
from unitdelta.games.players import Players
from unitdelta.games.population_choice import Pool
from unitdelta.games.reference_game import SummandSummaries
from unitdelta.mechanisms.fitting.base import Resample
from unitdelta.mechanisms.guard import unobstructed
from unitdelta.mechanisms.target import Target
from unitdelta.merging import merged
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.pairing import take
from unitdelta.snapshots.partitions import Partition
from unitdelta.snapshots.weights import weights_of

_ROWS_PER_CALL = 2**15


class KnownSums(NamedTuple):
    """The count and the sums of some values, leaving out those that are missing."""

    rows: int
    total: float
    weight: float  # under --weight, and otherwise the number of rows
    weighted_total: float

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> "KnownSums":
        known = ~np.isnan(values)
        filled = np.nan_to_num(values)
        # With NumPy's floats, the mean of no values is NaN, where Python's would raise an error.
        weight = np.float64(weights @ known)
        weighted_total = np.float64(weights @ filled)
        return cls(known.sum(), filled.sum(), weight, weighted_total)


class BackgroundTotals(NamedTuple):
    """The background's counts and sums, and a pool of its rows to choose the reference from.

    A usable row is one that both models can score.
    """

    usable_rows: int
    usable_weight: float
    usable_absolute_weight: float
    outputs: KnownSums  # of the background's own model
    targets: KnownSums
    usable_targets: KnownSums
    pool_rows: pd.DataFrame  # the usable rows, thinned if there are very many
    pool_figures: pd.DataFrame  # their weight and output, in a frame because frames merge by rows

    @property
    def pool(self) -> Pool:
        weights = self.pool_figures["weight"].to_numpy()
        outputs = self.pool_figures["output"].to_numpy()
        return Pool(self.pool_rows, weights, outputs)


@dataclass(frozen=True)
class BackgroundRows:
    """Reads a partition's background rows, with every column that either model needs.

    A new feature is a column that only the foreground has. The background's rows all get the same
    stand-in for it, so that the foreground's model can score them. A row is usable if both models
    can.
    """

    models: Models
    columns: list[str]  # those that the background has itself
    stand_in: pd.DataFrame  # one row, with a value that can be scored for each new feature
    weight: str | None  # the column of --weight

    @classmethod
    def of(
        cls, players: Players, models: Models, explained: pd.DataFrame, weight: str | None
    ) -> "BackgroundRows":
        """Take the new features' stand-ins from the first `explained` row that can be scored."""
        obstacles = models.guarded[FG].obstacles(explained)
        first_scorable = np.argmax(unobstructed(obstacles, len(explained)))
        new_features = explained[models.held_at(FG)]
        stand_in = take(new_features, np.array([first_scorable]))
        columns = [*players.owner, *models.held_at(BG)]
        return cls(models, columns, stand_in, weight)

    def totals(
        self, target: Target | None, pool_share: float, seed: int, partition: Partition
    ) -> BackgroundTotals:
        """Score a partition's rows, sum them, and keep about `pool_share` of the usable ones."""
        snapshot = partition.snapshots[BG]
        frame = self._frame(partition)
        outputs, usable = self._outputs_and_usable(frame)
        targets = target.values(snapshot.frame) if target else np.full(len(frame), np.nan)
        usable_targets = np.where(usable, targets, np.nan)
        weights = weights_of(snapshot.frame, self.weight)

        in_pool = usable
        if pool_share < 1:
            in_pool = usable & (chances(snapshot.keys, seed) < pool_share)
        pool_rows = take(frame, in_pool)
        pool_figures = pd.DataFrame({"weight": weights[in_pool], "output": outputs[in_pool]})

        return BackgroundTotals(
            usable_rows=int(usable.sum()),
            usable_weight=weights[usable].sum(),
            usable_absolute_weight=abs(weights[usable]).sum(),
            outputs=KnownSums.of(outputs, weights),
            targets=KnownSums.of(targets, weights),
            usable_targets=KnownSums.of(usable_targets, weights),
            pool_rows=pool_rows,
            pool_figures=pool_figures,
        )

    def summaries(
        self, models: Models, resample: Resample | None, partition: Partition, *, all_usable: bool
    ) -> SummandSummaries:
        """Summarise a partition's usable rows for the summands of `models`, which may be refits.

        With `resample`, each row counts as often as that replicate draws it. `all_usable` saves
        scoring the rows, where every one is already known to be usable.
        """
        snapshot = partition.snapshots[BG]
        frame = self._frame(partition)
        weights = resample.draws(snapshot.keys) if resample else np.ones(len(frame))
        weights *= weights_of(snapshot.frame, self.weight)
        if not all_usable:
            _, usable = self._outputs_and_usable(frame)
            weights *= usable
        return _summarise(models.summands, frame, weights)

    def _frame(self, partition: Partition) -> pd.DataFrame:
        """The partition's background rows, with the stand-in for each new feature."""
        frame = partition.snapshots[BG].frame[self.columns]
        stand_ins = take(self.stand_in, np.zeros(len(frame), dtype=int))
        return pd.concat([frame, stand_ins], axis=1)

    def _outputs_and_usable(self, frame: pd.DataFrame) -> tuple[Floats, Bools]:
        """The background model's outputs, and the rows that both models score."""
        outputs = [model.score(frame) for model in self.models.distinct]
        usable = ~np.isnan(np.sum(outputs, axis=0))
        return outputs[BG], usable


def _summarise(
    summands: Sequence[OwnedSummand], frame: pd.DataFrame, weights: Floats
) -> SummandSummaries:
    """Summarise the rows that have a weight, in blocks and on threads."""
    rows = np.flatnonzero(weights)
    starts = range(0, len(rows), _ROWS_PER_CALL)
    blocks = [rows[start : start + _ROWS_PER_CALL] for start in starts]
    summarise_block = partial(_summarise_block, summands, frame, weights)
    per_block = map_chunks(summarise_block, blocks, len(blocks), threads=True)
    # Without a block the sums are None, which merges as nothing with other partitions' sums.
    sums = reduce(merged, per_block, None)
    return SummandSummaries(weights.sum(), sums)


def _summarise_block(
    summands: Sequence[OwnedSummand], frame: pd.DataFrame, weights: Floats, block: Ints
) -> list[Floats]:
    """Each summand's summary of the rows at the positions `block`."""
    rows = take(frame, block)
    return [summand.divider.summarise(summand.encode(rows), weights[block]) for summand in summands]
