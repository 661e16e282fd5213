"""What every kind of game offers, and the pair of models that a game switches between."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeAlias

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG, Bools, Floats, Ints
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.games.feature_owners import OwnedStructure, OwnedSummand
from unitdelta.games.players import Players
from unitdelta.mechanisms.base import Mechanism, Opaque
from unitdelta.mechanisms.guard import GuardedModel, Obstacles, examine, unobstructed
from unitdelta.notes import Notes
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.partitions import Partitions, Step
from unitdelta.solvers.game import BlackBox
from unitdelta.solvers.heads import IDENTITY, Head
from unitdelta.solvers.structured import (
    BG_MODEL,
    FG_MODEL,
    HELD_AT_BG,
    HELD_AT_FG,
    ONLY_MODEL,
    Addend,
)

SIDE_NAMES = ("the background", "the foreground")

RowSelection: TypeAlias = slice | Ints
# Builds the selected rows of a batch of coalitions, with the named columns.
FrameBuilder: TypeAlias = Callable[[RowSelection, Sequence[str]], pd.DataFrame]


def other_side(side: int) -> int:
    return FG if side == BG else BG


class Game(Protocol):
    """Everything about a Shapley game except the units that play it.

    Each player is a cause, and is either at background or at foreground. A coalition is the set of
    those at foreground, and its value is the output in that state. A side is BG or FG.
    """

    @property
    def players(self) -> Players: ...

    @property
    def models(self) -> "Models | None":
        """The two models, or None in a game whose players do not include the mechanism."""

    @property
    def has_past(self) -> bool:
        """Whether a unit has a background row of its own."""

    @property
    def cost(self) -> int:
        """The number of model evaluations behind one coalition's value."""

    def obstacles(self, pair: Pair) -> Obstacles:
        """What keeps units from playing. The other methods take only units that can play."""

    def moving(self, pair: Pair) -> Bools:
        """(players, units): whether the player's two states differ for the unit."""

    def black_box(self, pair: Pair) -> BlackBox:
        """These units' game, as something that can be asked what a coalition is worth."""

    def addends(self, pair: Pair) -> list[Addend]:
        """The models' summands with these units' features, if the chosen route has read them."""

    def output(self, side: int, frame: pd.DataFrame) -> Floats:
        """The output for one snapshot's own rows, NaN where there is none."""


def playable(game: Game, pair: Pair) -> Bools:
    """Mark the units that no obstacle keeps from playing."""
    return unobstructed(game.obstacles(pair), len(pair))


@dataclass(frozen=True)
class CoalitionValues:
    """The BlackBox that the games return. That protocol describes the fields."""

    active: Bools
    cost: int
    value: Callable[[Ints, Bools], Floats]
    has_mechanism: bool = True


@dataclass(frozen=True)
class Models:
    """The background's and the foreground's model.

    A held column is a new or a retired feature, which only one side has. No player switches it:
    it stays at that side's value, and its effect is part of the mechanism's.

    A model's structure is the model taken apart: summands (sums of terms or of trees) add up to raw
    scores, the margins, and a head such as the logistic curve may turn those into the output. A
    model is "read" once its structure is known.
    """

    guarded: tuple[GuardedModel, GuardedModel]  # by side
    held: Mapping[str, int]  # each held column, and the side that has it
    structures: tuple[OwnedStructure, ...] = ()  # one per distinct model, once they are read

    @classmethod
    def examined(
        cls,
        mechanisms: Sequence[Mechanism],
        data: Partitions,
        step: Step,
        sample: Pair,
        notes: Notes,
    ) -> "Models":
        """Learn from `sample` what a step's two mechanisms refuse, and warn of held columns.

        `mechanisms` are the background's and the foreground's.
        """
        frames = data.frames[step.bg], data.frames[step.fg]
        held = held_columns(mechanisms, frames)
        _warn_of_held(_held_at(held, FG), data.names[step.fg], "new", notes)
        _warn_of_held(_held_at(held, BG), data.names[step.bg], "retired", notes)

        with_gaps = columns_with_gaps(frames[BG]) | columns_with_gaps(frames[FG])
        bg = examine(mechanisms[BG], sample.bg, with_gaps, notes)
        if mechanisms[BG] is mechanisms[FG]:
            return cls((bg, bg), held)
        fg = examine(mechanisms[FG], sample.fg, with_gaps, notes)
        return cls((bg, fg), held)

    def with_noise_model(
        self, side: int, noise: Mechanism, sample: pd.DataFrame, notes: Notes
    ) -> "Models":
        """One side's model as the background's, and `noise`, which repeats it, as the other."""
        unknown_inputs = [name for name in noise.inputs if name not in self.inputs]
        if unknown_inputs:
            raise UnitdeltaError(
                f"The noise model {noise.name} reads {listing(unknown_inputs)}, "
                "which the others do not.",
                f"Train it as {SIDE_NAMES[side]}'s model was.",
            )
        retrained = examine(noise, sample, columns_with_gaps(sample), notes)
        return Models((self.guarded[side], retrained), self.held)

    def with_structures(self, players: Players) -> "Models":
        """The same models with their structures, in which each feature belongs to a player.

        Raises Opaque if a model cannot be taken apart. The message starts with the model's name, so
        that it can follow the words "the model".
        """
        owner = dict(players.owner)
        for name, side in self.held.items():
            # No player switches a held column, so its owner is a marker for its side.
            owner[name] = HELD_AT_BG if side == BG else HELD_AT_FG

        structures = []
        for model in self.distinct:
            try:
                structure = model.mechanism.structure()
                structures.append(OwnedStructure.of(structure, owner))
            except Opaque as reason:
                raise Opaque(f"{model.mechanism.name} {reason}") from reason
        return replace(self, structures=tuple(structures))

    def refitted(self, mechanisms: Sequence[Mechanism], players: Players) -> "Models":
        """The same pair, with a bootstrap replicate's two fits in place of the mechanisms.

        If these models have their structures, the new ones get theirs too.
        """
        bg_fit, fg_fit = mechanisms
        bg = replace(self.guarded[BG], mechanism=bg_fit)
        fg = replace(self.guarded[FG], mechanism=fg_fit)
        models = Models((bg, fg), self.held)
        return models.with_structures(players) if self.structures else models

    @property
    def changed(self) -> bool:
        """Whether the two sides have different models."""
        return self.guarded[BG].mechanism is not self.guarded[FG].mechanism

    @property
    def distinct(self) -> tuple[GuardedModel, ...]:
        """Both models, or only one if they are the same."""
        return self.guarded if self.changed else (self.guarded[BG],)

    @property
    def inputs(self) -> list[str]:
        """The columns that either model reads."""
        names = (name for model in self.distinct for name in model.mechanism.inputs)
        return list(dict.fromkeys(names))

    def held_at(self, side: int) -> list[str]:
        """The columns that only this side has: retired features for BG, and new ones for FG."""
        return _held_at(self.held, side)

    @property
    def summands(self) -> list[OwnedSummand]:
        """Every summand of each distinct model, or none if the structures were not read."""
        # A role tells the solver on which side of the mechanism's switch a model counts.
        roles = (BG_MODEL, FG_MODEL) if self.changed else (ONLY_MODEL,)
        summands = []
        for model, owned, role in zip(self.distinct, self.structures, roles, strict=False):
            for divider, summand in zip(owned.dividers, owned.structure.summands, strict=True):
                encode = partial(model.attempt, summand.encode)
                summands.append(OwnedSummand(divider, role, summand.margin, encode))
        return summands

    @property
    def additive(self) -> bool:
        """Whether the structures were read, and every margin is a sum of terms."""
        return bool(self.structures) and all(owned.additive for owned in self.structures)

    @property
    def summarisable(self) -> bool:
        """Whether the structures were read, and need only a summary of a population's rows."""
        summands = self.summands
        return bool(summands) and all(summand.divider.can_summarise for summand in summands)

    @property
    def heads(self) -> tuple[Head, ...]:
        """Each distinct model's head, or no heads at all if neither model has one.

        If only one model has a head, the other gets the identity.
        """
        heads = [owned.structure.head for owned in self.structures]
        if not any(heads):
            return ()
        return tuple(head or IDENTITY for head in heads)

    def obstacles(self, frame: pd.DataFrame, side: int) -> Obstacles:
        """What keeps either model from scoring these rows. `side` is where the rows are from."""
        obstacles: Obstacles = []
        for model in self.distinct:
            for reason, rows in model.obstacles(frame):
                obstacles.append((f"{reason} in {SIDE_NAMES[side]}", rows))
        return obstacles

    def predict(self, by_fg_model: Bools, frame_for: FrameBuilder) -> Floats:
        """Score each row by the foreground's model where marked, and else by the background's.

        `by_fg_model` has a flag per row. `frame_for(rows, columns)` builds the rows at those
        positions, with those columns.
        """
        if not self.changed:
            model = self.guarded[BG]
            return model.predict(frame_for(slice(None), model.mechanism.inputs))

        outputs = np.empty(len(by_fg_model))
        for side, is_on_side in ((BG, ~by_fg_model), (FG, by_fg_model)):
            model = self.guarded[side]
            rows = np.flatnonzero(is_on_side)
            if len(rows):
                outputs[rows] = model.predict(frame_for(rows, model.mechanism.inputs))
        return outputs


def held_columns(mechanisms: Sequence[Mechanism], frames: Sequence[pd.DataFrame]) -> dict[str, int]:
    """The columns that only one snapshot has and only its model reads, each with that side."""
    held = {}
    for side in (BG, FG):
        other_mechanism = mechanisms[other_side(side)]
        other_frame = frames[other_side(side)]
        for name in mechanisms[side].inputs:
            if name in other_mechanism.inputs:
                continue
            # A column that is entirely blank is as good as absent.
            if name not in other_frame or other_frame[name].isna().all():
                held[name] = side
    return held


def _held_at(held: Mapping[str, int], side: int) -> list[str]:
    return [name for name, holder in held.items() if holder == side]


def _warn_of_held(columns: Sequence[str], snapshot_name: str, adjective: str, notes: Notes) -> None:
    """Say that these new or retired features get no contribution, if there are any."""
    if columns:
        notes.warn(
            f"Only {snapshot_name} has {listing(columns)}. A {adjective} "
            "feature is no cause of its own: its effect is part of the mechanism's."
        )


def columns_with_gaps(frame: pd.DataFrame) -> set[str]:
    """The names of the columns that have a missing value."""
    return {str(name) for name, column in frame.items() if column.hasnans}
