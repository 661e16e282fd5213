"""One unit, two snapshots: a coalition's members are at foreground, and the rest at background."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.games.base import BG, FG, CoalitionValues, Models, differs, frame_of, stacked
from unitdelta.games.players import Players
from unitdelta.mechanisms.guard import Obstacles
from unitdelta.snapshots.pairing import Pair
from unitdelta.solvers.game import MECHANISM
from unitdelta.solvers.structured import Addend


@dataclass(frozen=True)
class ChangeGame:
    """The game of attribute and series."""

    players: Players
    models: Models
    cost = 1
    has_past = True

    def obstacles(self, pair: Pair) -> Obstacles:
        frames = self.frames(pair)
        # A held column's gap is reported on the side that has the column.
        sides = (FG, BG) if FG in self.models.held.values() else (BG, FG)
        return [found for side in sides for found in self.models.obstacles(frames[side], side)]

    def moving(self, pair: Pair) -> Bools:
        moving = np.zeros((len(self.players), len(pair)), dtype=bool)
        moving[MECHANISM] = self.models.changed
        for name in self.models.inputs:
            if name not in self.models.held:
                moving[self.players.owner[name]] |= differs(pair.bg[name], pair.fg[name])
        return moving

    def black_box(self, pair: Pair) -> CoalitionValues:
        both = stacked(*self.frames(pair), self.models.inputs)

        def value(units: Ints, coalitions: Bools) -> Floats:
            def frame_for(rows: Any, names: Sequence[str]) -> pd.DataFrame:
                at_bg, owner = units[rows], self.players.owner

                def column(name: str) -> Any:
                    at_fg = name not in self.models.held and coalitions[owner[name]][rows]
                    return both[name].take(at_bg + len(pair) * at_fg)

                return frame_of(names, column, len(at_bg))

            return self.models.predict(coalitions, frame_for)

        return CoalitionValues(self.moving(pair), self.cost, value)

    def parts(self, pair: Pair) -> list[Addend]:
        frames = self.frames(pair)
        return [own.part(*map(own.encode, frames)) for own in self.models.summands]

    def output(self, side: int, frame: pd.DataFrame) -> Floats:
        return self.models.guarded[side].score(frame)

    def corners(self, pair: Pair) -> Floats:
        """(models, rows, units): both models' own predictions for both rows."""
        frames = self.frames(pair)
        return np.array([[model.score(frame) for frame in frames] for model in self.models.guarded])

    def frames(self, pair: Pair) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Both sides, each with the columns that only the other has."""
        frames = [pair.bg, pair.fg]
        for name, side in self.models.held.items():
            frames[1 - side] = frames[1 - side].copy(deep=False)
            frames[1 - side][name] = frames[side][name]
        return frames[BG], frames[FG]
