"""A row with no past: its absent inputs are drawn from the background population."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.games.base import BG, FG, CoalitionValues, Models, frame_of, stacked
from unitdelta.games.players import Players
from unitdelta.games.populations import Population
from unitdelta.mechanisms.guard import Obstacles
from unitdelta.snapshots.pairing import Pair, take
from unitdelta.solvers.game import MECHANISM
from unitdelta.solvers.structured import Part


@dataclass(frozen=True)
class ReferenceGame:
    """The game of explain."""

    players: Players
    models: Models
    population: Population  # its rows also hold a usable value for the foreground's own columns
    references: Sequence[Floats] = ()  # per structure: the population's features, or their mean
    has_past = False

    @property
    def cost(self) -> int:
        return len(self.population.weights)

    def obstacles(self, pair: Pair) -> Obstacles:
        return self.models.obstacles(self._explained(pair), FG)

    def moving(self, pair: Pair) -> Bools:
        moving = np.zeros((len(self.players), len(pair)), dtype=bool)
        for name, player in self.players.owner.items():
            moving[player] |= self.population.conditional or name in self.models.inputs
        moving[MECHANISM] = self.models.changed
        return moving

    def black_box(self, pair: Pair) -> CoalitionValues:
        population, explained = self.population, self._explained(pair)
        both = stacked(population.rows, explained, population.rows.columns)
        draw = population.drawer(explained)

        def value(units: Ints, coalitions: Bools) -> Floats:
            present = {name: coalitions[player] for name, player in self.players.owner.items()}
            weights, imputed = draw(units, present)
            present |= {
                name: np.full(len(units), side == FG) for name, side in self.models.held.items()
            }
            games, references = np.nonzero(weights)

            def frame_for(rows: Any, names: Sequence[str]) -> pd.DataFrame:
                game, reference = games[rows], references[rows]
                own = self.cost + units[game]
                columns = {
                    name: imputed[name][game, reference]
                    if name in imputed
                    else both[name].take(np.where(present[name][game], own, reference))
                    for name in names
                }
                return frame_of(columns, len(game))

            outputs = self.models.predict(coalitions[: MECHANISM + 1, games], frame_for)
            return np.bincount(games, weights[games, references] * outputs, len(units)).astype(
                float
            )

        return CoalitionValues(self.moving(pair), self.cost, value)

    def parts(self, pair: Pair) -> list[Part]:
        explained = self._explained(pair)

        def rest(encode: Any, number: int) -> tuple[Any, ...]:
            fg, bg = encode(explained), self.references[number]
            if self.models.structures[number].additive:
                return np.broadcast_to(bg, fg.shape), fg
            return bg, fg, self.population.weights

        return self.models.parts(rest)

    def output(self, side: int, frame: pd.DataFrame) -> Floats:
        return self.models.guarded[side].score(frame)

    def _explained(self, pair: Pair) -> pd.DataFrame:
        """The rows, with a stand-in for each retired column. Its value is never the one used."""
        retired = [name for name, side in self.models.held.items() if side == BG]
        if not retired:
            return pair.fg
        stand_ins = take(self.population.rows[retired], np.zeros(len(pair), dtype=int))
        return pd.concat([pair.fg.drop(columns=retired, errors="ignore"), stand_ins], axis=1)
