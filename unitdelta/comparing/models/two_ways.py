"""The two snapshots' models, set up to be played from either snapshot to the other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from unitdelta.arrays import BG, FG
from unitdelta.games.base import Models, other_side
from unitdelta.games.players import Players
from unitdelta.games.structures import read_models
from unitdelta.notes import Notes


@dataclass(frozen=True)
class TwoWays:
    """The same game in both directions. Going backwards gives the same values, negated."""

    players: Players
    from_side: tuple[Models, Models]  # by the side at which the game starts

    @classmethod
    def read(
        cls, models: Models, players: Players, samples: Sequence[pd.DataFrame], notes: Notes
    ) -> "TwoWays":
        """Read the models' structures, if they have any that match their outputs on `samples`."""
        forwards = read_models(models, players, samples, notes).models
        swapped_held = {name: other_side(side) for name, side in models.held.items()}
        backwards = Models((models.guarded[FG], models.guarded[BG]), swapped_held)
        if forwards.structures:
            backwards = backwards.with_structures(players)
        return cls(players, (forwards, backwards))

    @property
    def forwards(self) -> Models:
        return self.from_side[BG]

    def as_black_boxes(self) -> "TwoWays":
        """The same models without their structures, so that they have to be called."""
        forwards, backwards = (replace(models, structures=()) for models in self.from_side)
        return TwoWays(self.players, (forwards, backwards))

    @property
    def can_be_summarised(self) -> bool:
        """Whether the outputs are sums of terms or of trees, which need only a summary of rows."""
        return self.forwards.summarisable and not self.forwards.heads
