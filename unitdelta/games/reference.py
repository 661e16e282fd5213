"""A row with no past: its absent inputs are drawn from the background population."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.execution.local import map_chunks
from unitdelta.games.base import BG, FG, CoalitionValues, Models, Readable, frame_of, stacked
from unitdelta.games.players import Players
from unitdelta.games.populations import Population
from unitdelta.mechanisms.guard import Obstacles
from unitdelta.merging import merged
from unitdelta.snapshots.pairing import Pair, take
from unitdelta.solvers.game import MECHANISM
from unitdelta.solvers.structured import Addend

_ROWS_PER_CALL = 2**15


@dataclass(frozen=True)
class ReferenceGame:
    """The game of explain."""

    players: Players
    models: Models
    population: Population  # its rows also hold a usable value for the foreground's own columns
    references: Sequence[Floats] = ()  # per summand: the population's features, or summary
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

                def column(name: str) -> Any:
                    if name in imputed:
                        return imputed[name][game, reference]
                    return both[name].take(np.where(present[name][game], own, reference))

                return frame_of(names, column, len(game))

            outputs = self.models.predict(coalitions[: MECHANISM + 1, games], frame_for)
            return np.bincount(games, weights[games, references] * outputs, len(units)).astype(
                float
            )

        return CoalitionValues(self.moving(pair), self.cost, value)

    def parts(self, pair: Pair) -> list[Addend]:
        explained = self._explained(pair)

        summands = zip(self.models.summands, self.references, strict=True)
        return [
            own.part(bg, own.encode(explained), self.population.weights) for own, bg in summands
        ]

    def output(self, side: int, frame: pd.DataFrame) -> Floats:
        return self.models.guarded[side].score(frame)

    def _explained(self, pair: Pair) -> pd.DataFrame:
        """The rows, with a stand-in for each retired column. Its value is never the one used."""
        retired = [name for name, side in self.models.held.items() if side == BG]
        if not retired:
            return pair.fg
        stand_ins = take(self.population.rows[retired], np.zeros(len(pair), dtype=int))
        return pd.concat([pair.fg.drop(columns=retired, errors="ignore"), stand_ins], axis=1)


def summaries(summands: Sequence[Readable], frame: pd.DataFrame, weights: Floats) -> Any:
    """The rows' total weight and each summand's summary of them, both of which merge."""
    rows = np.flatnonzero(weights)

    def of(first: int) -> list[Floats]:
        block = rows[first : first + _ROWS_PER_CALL]
        some = take(frame, block)
        return [own.divider.summarise(own.encode(some), weights[block]) for own in summands]

    blocks = range(0, len(rows), _ROWS_PER_CALL)
    return weights.sum(), reduce(merged, map_chunks(of, blocks, len(blocks), threads=True), None)


def references_to(summands: Sequence[Readable], population: Population, rows: bool) -> list[Floats]:
    """Each summand's summary of the population or, if it has none or `rows`, its features."""
    features = [own.encode(population.rows) for own in summands]
    return [
        own.divider.summarise(values, population.weights)
        if own.divider.summarises and not rows
        else values
        for own, values in zip(summands, features, strict=True)
    ]
