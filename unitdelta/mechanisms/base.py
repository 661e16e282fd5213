"""What the rest of the program knows about a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.originals import Restorer, as_objects
from unitdelta.solvers.additive import Sum
from unitdelta.solvers.forest import Forest
from unitdelta.solvers.heads import Head


class Opaque(Exception):
    """Why a model can only be treated as a black box, worded to follow its name."""


@dataclass(frozen=True)
class Summand:
    """A sum of terms or trees as plain arrays, and the way from a snapshot to its features."""

    model: Sum | Forest
    sources: tuple[frozenset[str], ...]  # per feature, the columns that it is made from
    encode: Callable[[pd.DataFrame], Floats]  # to (features, rows)
    precision: float | None = 1e-9  # how closely it must match predict; None if it is predict
    margin: int = 0  # which of the head's margins it adds to


@dataclass(frozen=True)
class Structure:
    """A model as margins and a head. Without a head, the one margin is the output."""

    summands: tuple[Summand, ...]
    head: Head | None = None
    scale: str = "output"  # the margins'; those of two models compare only on the same one


class Mechanism(Protocol):
    """A model that scores a snapshot's rows."""

    @property
    def name(self) -> str: ...

    @property
    def inputs(self) -> tuple[str, ...]: ...

    @property
    def levels(self) -> Mapping[str, tuple[Any, ...]]:
        """The levels that it was trained on, for the inputs where those are known."""

    def predict(self, frame: pd.DataFrame) -> Any:
        """One number per row. `frame` may have more columns than `inputs`."""

    def structure(self) -> Structure:
        """Raises Opaque if there is none to offer."""


def is_labels(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def coordinates(column: pd.Series) -> Floats:
    """As `as_numbers`, with labels as their codes."""
    if is_labels(column):
        return column.cat.codes.where(column.notna()).to_numpy(np.float64)
    return as_numbers(column)


def restored(column: pd.Series, originals: Mapping[str, Restorer]) -> pd.Series:
    """The column as it was stored, or else with plain values for labels."""
    restore = originals.get(str(column.name), as_objects if is_labels(column) else None)
    return column if restore is None else restore(column)
