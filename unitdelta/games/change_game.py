"""One unit, two snapshots: a coalition's members are at foreground, and the rest at background."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG, Bools, Floats, Ints
from unitdelta.games.base import CoalitionValues, Models, RowSelection, other_side
from unitdelta.games.coalition_frames import ColumnValues, build_frame, differs, stacked
from unitdelta.games.players import Players
from unitdelta.mechanisms.guard import Obstacles
from unitdelta.snapshots.pairing import Pair
from unitdelta.solvers.game import MECHANISM
from unitdelta.solvers.structured import Addend


@dataclass(frozen=True)
class ChangeGame:
    """The game of attribute and series. The Game protocol describes its methods.

    A coalition's players take the unit's foreground values, and the others its background values. A
    held column is one that only one snapshot has, and no player switches it.
    """

    players: Players
    models: Models

    cost = 1
    has_past = True

    def obstacles(self, pair: Pair) -> Obstacles:
        """What keeps either model from scoring either of a unit's rows."""
        bg, fg = self.frames(pair)
        in_bg = self.models.obstacles(bg, BG)
        in_fg = self.models.obstacles(fg, FG)
        # A unit is reported under its first obstacle. A gap in a held column shows on both sides,
        # since the column is copied across, so the side that really has it has to come first.
        if self.models.held_at(FG):
            return in_fg + in_bg
        return in_bg + in_fg

    def moving(self, pair: Pair) -> Bools:
        """(players, units): the mechanism if it changed, and each player with a changed input."""
        moving = np.zeros((len(self.players), len(pair)), dtype=bool)
        moving[MECHANISM] = self.models.changed
        for name in self.models.inputs:
            if name not in self.models.held:
                player = self.players.owner[name]
                moving[player] |= differs(pair.bg[name], pair.fg[name])
        return moving

    def black_box(self, pair: Pair) -> CoalitionValues:
        bg, fg = self.frames(pair)
        bg_then_fg = stacked(bg, fg, self.models.inputs)
        value = partial(self._value, bg_then_fg, len(pair))
        return CoalitionValues(self.moving(pair), self.cost, value)

    def _value(
        self, bg_then_fg: Mapping[str, ColumnValues], fg_start: int, units: Ints, coalitions: Bools
    ) -> Floats:
        """The output for each column of `coalitions` (players, rows), at its unit in `units`.

        `bg_then_fg` has each input's background values and, from `fg_start` on, the foreground's.
        """

        def frame_for(rows: RowSelection, names: Sequence[str]) -> pd.DataFrame:
            """The selected coalitions' rows, with each input from its player's side."""
            bg_positions = units[rows]

            def values_of(name: str) -> ColumnValues:
                if name in self.models.held:  # the same on both sides
                    return bg_then_fg[name].take(bg_positions)
                player = self.players.owner[name]
                at_fg = coalitions[player][rows]
                return bg_then_fg[name].take(bg_positions + fg_start * at_fg)

            return build_frame(names, values_of, len(bg_positions))

        return self.models.predict(coalitions[MECHANISM], frame_for)

    def addends(self, pair: Pair) -> list[Addend]:
        bg, fg = self.frames(pair)
        return [
            summand.addend(summand.encode(bg), summand.encode(fg))
            for summand in self.models.summands
        ]

    def output(self, side: int, frame: pd.DataFrame) -> Floats:
        return self.models.guarded[side].score(frame)

    def predict(self, model_side: int, row_side: int, pair: Pair) -> Floats:
        """One side's model's own predictions for these units' rows on either side."""
        return self.models.guarded[model_side].score(self.frames(pair)[row_side])

    def frames(self, pair: Pair) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The background's and the foreground's rows, each with the other's held columns too."""
        frames = [pair.bg, pair.fg]
        for name, holder in self.models.held.items():
            lacking = other_side(holder)
            completed = frames[lacking].copy(deep=False)
            completed[name] = frames[holder][name]
            frames[lacking] = completed
        return frames[BG], frames[FG]
