"""Give each feature of a model's structure to a player, so that a solver can divide its change."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.errors import listing
from unitdelta.mechanisms.base import Opaque, Structure, Summand
from unitdelta.solvers.additive import ClosedForm, Sum
from unitdelta.solvers.forest import Forest
from unitdelta.solvers.structured import HELD_AT_FG, Addend, Divider


def _tree_walk(forest: Forest, owners: Ints) -> Divider:
    """The divider for a forest. `owners` has the player that switches each of its features."""
    from unitdelta.solvers.tree import TreeWalk  # numba is slow to import

    return TreeWalk.of(forest, owners)


# By the type of a summand's model: what makes its divider from that model and its features' owners.
DIVIDERS: dict[type, Callable[..., Divider]] = {Sum: ClosedForm, Forest: _tree_walk}


@dataclass(frozen=True)
class OwnedStructure:
    """A model's structure, with each summand's features given to players."""

    structure: Structure
    dividers: tuple[Divider, ...]  # one per summand

    @classmethod
    def of(cls, structure: Structure, owner: Mapping[str, int]) -> "OwnedStructure":
        """Give each feature to the `owner` of its columns. Raises Opaque if they have several."""
        dividers = tuple(_divider_of(summand, owner) for summand in structure.summands)
        # The dividers hold all that is needed of the trees, in far less memory.
        without_trees = tuple(replace(summand, model=Sum(0.0)) for summand in structure.summands)
        return cls(replace(structure, summands=without_trees), dividers)

    @property
    def additive(self) -> bool:
        """Whether every summand is a sum of terms."""
        return all(isinstance(divider, ClosedForm) for divider in self.dividers)

    @property
    def margin_count(self) -> int:
        return 1 + max(summand.margin for summand in self.structure.summands)


def _divider_of(summand: Summand, owner: Mapping[str, int]) -> Divider:
    """The solver that divides this summand's change among the players.

    `owner` has the player that switches each column.
    """
    owners = [_feature_owner(columns, owner) for columns in summand.sources]
    make_divider = DIVIDERS[type(summand.model)]
    return make_divider(summand.model, np.array(owners, dtype=np.int64))


def _feature_owner(columns: frozenset[str], owner: Mapping[str, int]) -> int:
    """The one player that switches the feature which is made from these columns.

    Raises Opaque if they belong to several players, since none could switch the feature alone.
    """
    if not columns:
        return HELD_AT_FG  # a constant, which no player moves
    players = {owner[column] for column in columns}
    if len(players) > 1:
        raise Opaque(f"has a term or step that mixes {listing(sorted(columns), 4)}")
    return players.pop()


class OwnedSummand(NamedTuple):
    """One summand of one of a game's two models, ready to be divided among the players."""

    divider: Divider
    model: int  # BG_MODEL, FG_MODEL or ONLY_MODEL
    margin: int  # which of that model's margins it adds to
    encode: Callable[[pd.DataFrame], Floats]  # from rows to (features, rows)

    def addend(self, bg: Floats, fg: Floats, weights: Floats | None = None) -> Addend:
        """This summand with some units' features, as a solver takes it. Addend has the shapes."""
        return Addend(self.divider, self.model, self.margin, bg, fg, weights)
