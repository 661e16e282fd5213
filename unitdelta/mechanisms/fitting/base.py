"""What the fitters share: the rows that a fit learns from, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import factorial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd

from unitdelta import limits
from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Mechanism
from unitdelta.notes import Notes
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.partitions import Partition, Partitions
from unitdelta.snapshots.snapshot import Snapshot
from unitdelta.snapshots.weights import weights_of

# The JSON object that describes one fit in run.json.
FitReport: TypeAlias = dict[str, Any]

_MOST_DRAWS = 16
# The chance of at most 0, 1, 2, ... draws, under a Poisson distribution with a mean of 1.
_POISSON_CDF = np.cumsum([np.exp(-1) / factorial(count) for count in range(_MOST_DRAWS)])


@dataclass(frozen=True)
class Resample:
    """A bootstrap replicate. Each unit is drawn a Poisson number of times, from its key alone."""

    seed: int
    number: int  # which replicate this is

    def draws(self, keys: Ints) -> Floats:
        """How often the unit of each key is drawn."""
        uniform = chances(keys, self.seed, self.number)
        # The inverse of the Poisson distribution function turns a uniform number into a count.
        return np.searchsorted(_POISSON_CDF, uniform).astype(np.float64)


class TrainingRows(NamedTuple):
    """One snapshot's rows in a partition, as a fit sees them. Each array has a value per row."""

    snapshot: Snapshot
    frame: pd.DataFrame
    target: Floats
    draws: Floats | None  # how often the bootstrap drew each row
    weights: Floats | None  # from --weight

    @property
    def counts(self) -> Floats | None:
        """How much each row counts: its draws times its weight. None if each counts once."""
        if self.draws is None:
            return self.weights
        if self.weights is None:
            return self.draws
        return self.draws * self.weights


@dataclass(frozen=True)
class Training:
    """Which rows one fit learns from, and what it learns to predict."""

    name: str
    snapshot_positions: tuple[int, ...]  # in the run; several for a pooled fit
    target: Callable[[pd.DataFrame], Floats]
    weight: str | None  # the column of --weight
    resample: Resample | None = None

    def rows(self, partition: Partition) -> list[TrainingRows]:
        """The partition's rows in each snapshot that this fit learns from."""
        return [
            self._rows_of(partition.snapshots[position]) for position in self.snapshot_positions
        ]

    def _rows_of(self, snapshot: Snapshot) -> TrainingRows:
        frame = snapshot.frame
        target = self.target(frame)
        draws = self.resample.draws(snapshot.keys) if self.resample else None
        weights = weights_of(frame, self.weight) if self.weight else None
        return TrainingRows(snapshot, frame, target, draws, weights)


@dataclass(frozen=True)
class Fits:
    """A mechanism and a report per training."""

    mechanisms: list[Mechanism]  # fits that are equal within rounding are one object
    reports: list[FitReport]  # empty for a bootstrap replicate


class Fitter(Protocol):
    """A recipe that is fitted alike to every snapshot."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that its mechanisms read."""

    def fit(self, data: Partitions, trainings: Sequence[Training], notes: Notes | None) -> Fits:
        """Fit a mechanism to each training.

        Without `notes` this is a bootstrap replicate, and needs no diagnostics.
        """

    def prepare(self, frame: pd.DataFrame) -> object:
        """The rows in a form that all of its fits' structures can encode, more cheaply."""


def no_usable_rows(name: str) -> UnitdeltaError:
    """The error for a training that has nothing to learn from."""
    return UnitdeltaError(
        f"{name} has no row with a target and all inputs, so nothing can be fitted to it.",
        "Use --ignore for a column that is mostly missing.",
    )


def check_size(name: str, values: Floats) -> None:
    """Refuse values that are too large to square, or that have already overflowed to NaN."""
    largest = abs(values).max(initial=0)
    if not largest < limits.LARGEST:
        raise UnitdeltaError(
            f"{name} has numbers too large to fit: their squares would overflow.",
            "Rescale the column, or leave blank what stands for missing.",
        )
