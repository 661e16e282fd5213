"""A snapshot with typed columns, and the request that says which columns it is to have."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from unitdelta.arrays import Ints
from unitdelta.snapshots.ids import hash_ids
from unitdelta.snapshots.value_keys import keys_from_values

ColumnValues: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray
ColumnDtype: TypeAlias = np.dtype | pd.api.extensions.ExtensionDtype
# Something that adds up over units: a single column, or several that are multiplied together.
Amount: TypeAlias = tuple[str, ...]


@dataclass(frozen=True)
class Snapshot:
    """Some or all of one snapshot's rows, with settled types. Its three frames run in step."""

    name: str
    ids: pd.DataFrame
    frame: pd.DataFrame  # the inputs and the target
    segments: pd.DataFrame  # the --by columns, as labels
    # None where an id means the same unit in every snapshot. Otherwise this is the snapshot's
    # position in the run, which keeps its units apart from any other snapshot's.
    id_space: int | None = None
    anonymous: bool = False  # whether its ids are only row numbers, which pair with nothing

    @cached_property
    def keys(self) -> Ints:
        """A stable pseudo-random number per unit, from its id or else from its values."""
        if self.anonymous:
            assert self.id_space is not None  # rows that are paired have ids that mean something
            return keys_from_values(self.frame, self.segments, self.id_space)
        return hash_ids(self.ids, self.id_space)

    @cached_property
    def content_keys(self) -> Ints:
        """A pseudo-random number per row from its values alone, whichever snapshot it is in."""
        return keys_from_values(self.frame, self.frame[[]], id_space=0)


@dataclass(frozen=True)
class Request:
    """The columns that a run reads from the sources, by role, and how to read them."""

    ids: tuple[str, ...]  # empty to pair the rows by position
    inputs: tuple[str, ...]
    optional: frozenset[str]  # inputs by default only, to be left out if constant or free text
    targets: tuple[str, ...]
    by: tuple[str, ...]
    as_text: Collection[str]  # columns that are labels, even if they look like numbers
    paired: bool = True  # if not, the background needs no ids, and its rows are numbered
    logged: str | None = None  # the column of --logged scores
    weight: str | None = None
    amount: str | None = None  # the column of each unit's --amount
    signed_weights: bool = False  # whether a weight may be negative
    keeps_weightless: bool = False  # a row of weight 0 stays, since it may have an amount
    rows_may_be_cells: bool = False  # each row may stand for many, and so have a label of its own
    derived_from: tuple[str, ...] = ()  # the columns that --sum and --define read
    amounts: tuple[Amount, ...] = ()  # what is lost with a row of weight 0
    typed_by: tuple[str, ...] = ()  # --by columns whose typed values are needed too
    all_segments: bool = False  # the first snapshot's --by columns are needed too
    verbatim: bool = False  # what is stored as text stays text, as the user's model knows it
    bins: int | None = None  # how many ranges each numeric --by column is cut into
    categorical: tuple[str, ...] = ()  # --categorical, as it was typed
    as_numbers: Collection[str] = ()  # columns read by their Stata codes, and not by their labels

    @property
    def values(self) -> list[str]:
        """The columns that go into a snapshot's frame, each once."""
        names = [*self.inputs, *self.targets, self.logged, self.weight, self.amount]
        names += self.typed_by
        return list(dict.fromkeys(name for name in names if name))

    @property
    def first_with_ids(self) -> int:
        """The position of the first snapshot whose id columns are read."""
        return 0 if self.paired else 1

    @property
    def first_with_segments(self) -> int:
        """The position of the first snapshot whose --by columns are read."""
        return 0 if self.all_segments else 1

    def id_space(self, position: int) -> int | None:
        """Give the number that keeps the ids of the snapshot at this position apart from others'.

        It is None if the snapshots are paired, where the same id means the same unit in all of
        them.
        """
        return None if self.paired else position

    def is_anonymous(self, position: int) -> bool:
        """Whether the rows of the snapshot at this position are only numbered, and not paired."""
        has_ids = bool(self.ids) and position >= self.first_with_ids
        return not self.paired and not has_ids
