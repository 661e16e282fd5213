"""Some units of one status, with all that the run has worked out about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Objects
from unitdelta.snapshots.pairing import Pair

STATUSES = ("attributed", "entered", "left", "skipped")
Key = tuple[Any, ...]


class Intervals(NamedTuple):
    """What the bootstrap's replicates leave behind."""

    bounds: Floats  # (2, causes, units)
    sums: Floats  # (segments, 2, replicates, weights, causes): the units' number, then their total


class Grouping:
    """The segments of some units. Without --by they are all in the one segment ()."""

    def __init__(self, segments: pd.DataFrame) -> None:
        self.keys: list[Key] = [()]
        self._order = None
        if segments.shape[1]:
            codes = segments.groupby(list(segments), dropna=False, sort=False).ngroup().to_numpy()
            self._order = np.argsort(codes, kind="stable")
            self._starts = np.flatnonzero(np.diff(codes[self._order], prepend=-1))
            firsts = segments.iloc[self._order[self._starts]].astype(object)
            self.keys = list(firsts.where(firsts.notna(), None).itertuples(index=False, name=None))

    def add(self, values: Any) -> Floats:
        """From (..., units) to (segments, ...)."""
        if self._order is None:
            return values.sum(axis=-1, dtype=float)[None]
        return np.moveaxis(
            np.add.reduceat(values[..., self._order], self._starts, -1, float), -1, 0
        )


@dataclass(frozen=True)
class Chunk:
    """What every aggregate is made from. Each array has an entry per unit."""

    status: str
    rows: Pair
    outputs: tuple[Floats, Floats]  # of the background and the foreground; NaN where there is none
    observed: tuple[Floats, Floats] | None = None
    weights: Floats | None = None  # (snapshots that the units have a row in, units), with --weight
    causes: Mapping[str, Floats] = field(default_factory=dict)  # of attributed units
    errors: Floats | None = None  # (players, units), if any unit was sampled
    sampled: int = 0
    intervals: Intervals | None = None
    reasons: Objects | None = None  # why they were skipped
    noise: Sequence[Mapping[str, Floats]] = ()  # the causes with each --noise-model
    responses: Sequence[tuple[pd.DataFrame, Floats, Floats]] = ()  # rows, and each model's SHAP
    bins: Mapping[str, tuple[str, Any]] = field(default_factory=dict)  # see Detail.bins
    corners: Any = None  # see ChangeGame.corners

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def attributed(self) -> bool:
        return self.status == "attributed"

    @cached_property
    def grouping(self) -> Grouping:
        return Grouping(self.rows.segments)

    def add(self, values: Any) -> Floats:
        """From (..., units) to (segments, weights, ...), under each snapshot's weights."""
        if self.weights is None:
            return self.grouping.add(values)[:, None]
        return np.stack([self.grouping.add(values * own) for own in self.weights], axis=1)
