"""What the fitters share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import factorial
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from unitdelta import limits
from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Mechanism
from unitdelta.notes import Notes
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.partitions import Part, Partitions
from unitdelta.snapshots.snapshot import Snapshot
from unitdelta.snapshots.weights import weights_of

_POISSON = np.cumsum([np.exp(-1) / factorial(count) for count in range(16)])


@dataclass(frozen=True)
class Resample:
    """A bootstrap replicate. Each unit is drawn a Poisson number of times, from its key alone."""

    seed: int
    number: int

    def draws(self, keys: Ints) -> Floats:
        return np.searchsorted(_POISSON, chances(keys, self.seed, self.number)).astype(np.float64)


class TrainingRows(NamedTuple):
    """One snapshot's share of a part, as a fit sees it."""

    snapshot: Snapshot
    frame: pd.DataFrame
    target: Floats
    draws: Floats | None  # how often the bootstrap drew each row
    weights: Floats | None

    @property
    def counts(self) -> Floats | None:
        """The draws times the weights."""
        if self.draws is None or self.weights is None:
            return self.weights if self.draws is None else self.draws
        return self.draws * self.weights


@dataclass(frozen=True)
class Training:
    """Which rows one fit learns from."""

    name: str
    places: tuple[int, ...]  # of the snapshots
    target: Callable[[pd.DataFrame], Floats]
    weight: str | None
    resample: Resample | None = None

    def rows(self, part: Part) -> list[TrainingRows]:
        return [
            TrainingRows(
                s,
                s.frame,
                self.target(s.frame),
                self.resample.draws(s.keys) if self.resample else None,
                weights_of(s.frame, self.weight) if self.weight else None,
            )
            for s in (part.snapshots[place] for place in self.places)
        ]


@dataclass(frozen=True)
class Fits:
    """A mechanism per training."""

    mechanisms: list[Mechanism]  # fits that are equal within rounding are one object
    reports: list[dict[str, Any]]  # for run.json; empty for a bootstrap replicate


class Fitter(Protocol):
    """A recipe that is fitted alike to every snapshot."""

    @property
    def inputs(self) -> tuple[str, ...]: ...

    def fit(self, data: Partitions, trainings: Sequence[Training], notes: Notes | None) -> Fits:
        """Without `notes` this is a bootstrap replicate, and needs no diagnostics."""

    def prepare(self, frame: pd.DataFrame) -> Any:
        """The rows in a form that all of its fits' structures can encode, more cheaply."""


def no_usable_rows(name: str) -> UnitdeltaError:
    return UnitdeltaError(
        f"{name} has no row with a target and all inputs, so nothing can be fitted to it.",
        "Use --ignore for a column that is mostly missing.",
    )


def check_size(name: str, values: Floats) -> None:
    if not abs(values).max(initial=0) < limits.LARGEST:
        raise UnitdeltaError(
            f"{name} has numbers too large to fit: their squares would overflow.",
            "Rescale the column, or leave blank what stands for missing.",
        )
