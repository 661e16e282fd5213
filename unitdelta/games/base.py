"""What every kind of game offers, and the parts that they share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.games.players import Players
from unitdelta.mechanisms.base import Mechanism, Opaque, Structure
from unitdelta.mechanisms.guard import GuardedModel, Obstacles, examine
from unitdelta.notes import Notes
from unitdelta.snapshots.pairing import Pair, column_values
from unitdelta.snapshots.partitions import Partitions, Step
from unitdelta.solvers.additive import ClosedForm, Sum
from unitdelta.solvers.forest import Forest
from unitdelta.solvers.game import MECHANISM, BlackBox
from unitdelta.solvers.heads import IDENTITY, Head
from unitdelta.solvers.structured import HELD_AT_BG, HELD_AT_FG, Addend, Divider

BG, FG = 0, 1
SIDES = ("the background", "the foreground")


class Game(Protocol):
    """Everything about a game except the units that play it."""

    @property
    def players(self) -> Players: ...

    @property
    def models(self) -> "Models | None":
        """None in a game whose players do not include the mechanism."""

    @property
    def has_past(self) -> bool:
        """Whether a unit has a background row of its own."""

    @property
    def cost(self) -> int:
        """Model evaluations behind one coalition's value."""

    def obstacles(self, pair: Pair) -> Obstacles:
        """What keeps units from playing. The other methods take only units that can."""

    def moving(self, pair: Pair) -> Bools:
        """(players, units): whose two states differ."""

    def black_box(self, pair: Pair) -> BlackBox: ...

    def parts(self, pair: Pair) -> list[Addend]:
        """The models as plain arrays, when the route that was chosen has them."""

    def output(self, side: int, frame: pd.DataFrame) -> Floats:
        """The output for one snapshot's own rows, NaN where there is none."""


@dataclass(frozen=True)
class OwnedStructure:
    """A model's structure, with each summand's features given to players."""

    structure: Structure
    dividers: tuple[Divider, ...]

    @classmethod
    def of(cls, structure: Structure, owner: Mapping[str, int]) -> "OwnedStructure":
        """Raises Opaque unless each feature belongs to a single player."""
        dividers = []
        for summand in structure.summands:
            owners = []
            for columns in summand.sources:
                sharing = {owner[column] for column in columns} or {HELD_AT_FG}
                if len(sharing) > 1:
                    raise Opaque(f"has a term or step that mixes {listing(sorted(columns), 4)}")
                owners.append(sharing.pop())
            divider = DIVIDERS[type(summand.model)]
            dividers.append(divider(summand.model, np.array(owners, dtype=np.int64)))
        # The dividers hold all that is needed of the trees, in far less memory.
        light = tuple(replace(summand, model=Sum(0.0)) for summand in structure.summands)
        return cls(replace(structure, summands=light), tuple(dividers))

    @property
    def additive(self) -> bool:
        return all(isinstance(divider, ClosedForm) for divider in self.dividers)


def _tree_walk(forest: Forest, owners: Ints) -> Divider:
    from unitdelta.solvers.tree import TreeWalk  # numba is slow to import

    return TreeWalk.of(forest, owners)


DIVIDERS: dict[type, Callable[[Any, Ints], Divider]] = {Sum: ClosedForm, Forest: _tree_walk}


class Readable(NamedTuple):
    """One summand of one of the two models."""

    divider: Divider
    side: int  # see Divider.divide
    margin: int
    encode: Callable[[pd.DataFrame], Floats]

    def part(self, bg: Floats, fg: Floats, weights: Floats | None = None) -> Addend:
        return Addend(self.divider, self.side, self.margin, bg, fg, weights)


@dataclass(frozen=True)
class Models:
    """The background's and the foreground's model."""

    guarded: tuple[GuardedModel, GuardedModel]
    held: Mapping[str, int]  # the columns that only one side has, and which side that is
    structures: tuple[OwnedStructure, ...] = ()  # one per distinct model, on a structured route

    @property
    def changed(self) -> bool:
        return self.guarded[BG].mechanism is not self.guarded[FG].mechanism

    @property
    def distinct(self) -> tuple[GuardedModel, ...]:
        return self.guarded if self.changed else self.guarded[:1]

    @property
    def inputs(self) -> list[str]:
        names = (name for model in self.distinct for name in model.mechanism.inputs)
        return list(dict.fromkeys(names))

    @classmethod
    def examined(
        cls,
        mechanisms: Sequence[Mechanism],
        data: Partitions,
        step: Step,
        sample: Pair,
        notes: Notes,
    ) -> "Models":
        frames = data.frames[step.bg], data.frames[step.fg]
        held = held_columns(mechanisms, frames)
        for side, age in ((FG, "new"), (BG, "retired")):
            if own := [name for name in held if held[name] == side]:
                notes.warn(
                    f"Only {data.names[(step.bg, step.fg)[side]]} has {listing(own)}. A {age} "
                    "feature is no cause of its own: its effect is part of the mechanism's."
                )
        gappy = {str(name) for frame in frames for name, column in frame.items() if column.hasnans}
        bg = examine(mechanisms[BG], sample.bg, gappy, notes)
        same = mechanisms[BG] is mechanisms[FG]
        return cls((bg, bg if same else examine(mechanisms[FG], sample.fg, gappy, notes)), held)

    def against(self, noise: Mechanism, sample: pd.DataFrame, notes: Notes) -> "Models":
        """With a retrained background model in the foreground's place."""
        if strangers := [name for name in noise.inputs if name not in self.inputs]:
            raise UnitdeltaError(
                f"The noise model {noise.name} reads {listing(strangers)}, "
                "which the others do not.",
                "Train it as the background's model was.",
            )
        gappy = [name for name, column in sample.items() if column.hasnans]
        return Models((self.guarded[BG], examine(noise, sample, gappy, notes)), self.held)

    def read(self, players: Players) -> "Models":
        """With the structures. Raises Opaque, worded to follow "the model"."""
        owner = players.owner | {c: (HELD_AT_BG, HELD_AT_FG)[side] for c, side in self.held.items()}
        structures = []
        for model in self.distinct:
            try:
                structures.append(OwnedStructure.of(model.mechanism.structure(), owner))
            except Opaque as reason:
                raise Opaque(f"{model.mechanism.name} {reason}") from reason
        return replace(self, structures=tuple(structures))

    def refitted(self, mechanisms: Sequence[Mechanism], players: Players) -> "Models":
        bg, fg = (replace(s, mechanism=m) for s, m in zip(self.guarded, mechanisms, strict=True))
        models = Models((bg, fg), self.held)
        return models.read(players) if self.structures else models

    @property
    def summands(self) -> list[Readable]:
        sides = (-1, 1) if self.changed else (0,)
        return [
            Readable(divider, side, summand.margin, partial(model.attempt, summand.encode))
            for model, owned, side in zip(self.distinct, self.structures, sides, strict=False)
            for divider, summand in zip(owned.dividers, owned.structure.summands, strict=True)
        ]

    @property
    def additive(self) -> bool:
        """Whether they were read, and every margin is a sum of terms."""
        return bool(self.structures) and all(owned.additive for owned in self.structures)

    @property
    def heads(self) -> tuple[Head, ...]:
        """None at all, unless some model has one."""
        heads = [owned.structure.head for owned in self.structures]
        return tuple(head or IDENTITY for head in heads) if any(heads) else ()

    def obstacles(self, frame: pd.DataFrame, side: int) -> Obstacles:
        return [
            (f"{reason} in {SIDES[side]}", rows)
            for model in self.distinct
            for reason, rows in model.obstacles(frame)
        ]

    def predict(
        self, coalitions: Bools, frame_for: Callable[[Any, Sequence[str]], pd.DataFrame]
    ) -> Floats:
        """Each row by the model on its side. `frame_for` builds the given rows and columns."""
        if not self.changed:
            return self.guarded[BG].predict(
                frame_for(slice(None), self.guarded[BG].mechanism.inputs)
            )
        values = np.empty(coalitions.shape[-1])
        for side, model in enumerate(self.guarded):
            rows = np.flatnonzero(coalitions[MECHANISM] == side)
            if len(rows):
                values[rows] = model.predict(frame_for(rows, model.mechanism.inputs))
        return values


@dataclass(frozen=True)
class CoalitionValues:
    """A BlackBox made of its parts."""

    active: Bools
    cost: int
    value: Callable[[Ints, Bools], Floats]
    has_mechanism: bool = True


def held_columns(mechanisms: Sequence[Mechanism], frames: Sequence[pd.DataFrame]) -> dict[str, int]:
    """The columns that only one of two snapshots has, and only that snapshot's model reads."""
    return {
        name: side
        for side in (BG, FG)
        for name in mechanisms[side].inputs
        if name not in mechanisms[1 - side].inputs
        and (name not in frames[1 - side] or frames[1 - side][name].isna().all())
    }


def differs(bg: pd.Series, fg: pd.Series) -> Bools:
    """Missing on both sides is unchanged."""
    if bg.dtype == fg.dtype == np.float64:  # pandas' own overhead tells on wide tables
        old, new = bg.to_numpy(), fg.to_numpy()
        return (old != new) & ((old == old) | (new == new))
    return ((bg != fg) & ~(bg.isna() & fg.isna())).to_numpy()


def stacked(bg: pd.DataFrame, fg: pd.DataFrame, names: Iterable[str]) -> dict[str, Any]:
    """Each column's background values, then its foreground values, to pick from by position."""

    def joined(one: pd.Series, other: pd.Series) -> Any:
        if one.dtype == other.dtype == np.float64:
            return np.concatenate([one.to_numpy(), other.to_numpy()])
        return column_values(pd.concat([one, other], ignore_index=True))

    return {name: joined(bg[name], fg[name]) for name in names}


def frame_of(names: Sequence[str], column: Callable[[str], Any], rows: int) -> pd.DataFrame:
    """Floats go into one block if they can. Whatever a model does then costs nothing per column."""
    block, columns, plain = np.empty((len(names), rows)), {}, True
    for name, row in zip(names, block, strict=True):
        columns[name] = values = column(name)
        if plain := plain and values.dtype == np.float64:
            row[:], columns[name] = values, row
    return pd.DataFrame(
        block.T if plain else columns,
        pd.RangeIndex(rows),
        list(names) if plain else None,
        copy=False,
    )
