"""What the rest of the program knows about a model: the `Mechanism` protocol and its structure."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.originals import Restorer, as_objects
from unitdelta.solvers.additive import Sum
from unitdelta.solvers.forest import Forest
from unitdelta.solvers.heads import Head

# Whatever object a user gives or has saved as a model.
UserModel: TypeAlias = Any
# Whatever a model returns, before it is checked: an array, a table, a list or a dict.
RawScores: TypeAlias = Any
# A category or a class, as a model or a column holds it: text, a number, a flag or a date.
Level: TypeAlias = Any
Levels: TypeAlias = tuple[Level, ...]


class Opaque(Exception):
    """The reason why a model can only be treated as a black box, worded to follow its name."""


@dataclass(frozen=True)
class Summand:
    """A sum of terms or trees as plain arrays, and the way from a snapshot to its features.

    A feature is one number per row that the model computes on: a term of the sum, or something that
    the trees split on. A margin is a raw score, such as the log-odds, and the head is the function
    from the margins to the output.
    """

    model: Sum | Forest
    sources: tuple[frozenset[str], ...]  # per feature, the columns that it is made from
    encode: Callable[[pd.DataFrame], Floats]  # gives the features, with shape (features, rows)
    precision: float | None = 1e-9  # how closely it must match predict; None if it is predict
    margin: int = 0  # which of the head's margins it adds to


@dataclass(frozen=True)
class Structure:
    """A model taken apart: summands add up to margins, and a head turns those into the output.

    Without a head there is one margin, which is the output.
    """

    summands: tuple[Summand, ...]
    head: Head | None = None
    scale: str = "output"  # of the margins; those of two models compare only on the same scale


class Mechanism(Protocol):
    """A model that scores a snapshot's rows."""

    @property
    def name(self) -> str:
        """What messages and reports call the model."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that it reads, as the snapshots spell them."""

    @property
    def levels(self) -> Mapping[str, Levels]:
        """The levels that it was trained on, for the inputs where those are known."""

    def predict(self, frame: pd.DataFrame) -> RawScores:
        """Give one number per row. `frame` may have more columns than `inputs`."""

    def structure(self) -> Structure:
        """Take the model apart for the exact solvers, or raise Opaque if that cannot be done."""


def is_labels(column: pd.Series) -> bool:
    """Whether a snapshot's column holds labels, as opposed to numbers, flags or dates."""
    return isinstance(column.dtype, pd.CategoricalDtype)


def coordinates(column: pd.Series) -> Floats:
    """Any column as floats: labels as their codes, and the rest as `as_numbers` gives it."""
    if is_labels(column):
        codes = column.cat.codes.where(column.notna())
        return codes.to_numpy(np.float64)
    return as_numbers(column)


def restored(column: pd.Series, originals: Mapping[str, Restorer]) -> pd.Series:
    """The column in the form in which it was stored, such as the text 007 for the number 7.

    `originals` has, by column name, a function that gives that form. In a column that has none,
    labels become plain Python values, and anything else stays as it is.
    """
    restore = originals.get(str(column.name))
    if restore is not None:
        return restore(column)
    if is_labels(column):
        return as_objects(column)
    return column
