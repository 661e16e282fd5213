"""The game of a row with no past, whose absent inputs are drawn from the background population."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG, Bools, Floats, Ints
from unitdelta.games.base import CoalitionValues, Models, RowSelection
from unitdelta.games.coalition_frames import ColumnValues, build_frame, stacked
from unitdelta.games.feature_owners import OwnedSummand
from unitdelta.games.players import Players
from unitdelta.games.populations import Drawer, Population
from unitdelta.mechanisms.guard import Obstacles
from unitdelta.snapshots.pairing import Pair, take
from unitdelta.solvers.game import MECHANISM
from unitdelta.solvers.structured import Addend


@dataclass(frozen=True)
class ReferenceGame:
    """The game of explain, for rows with no past. The Game protocol describes its methods.

    A coalition's inputs keep the explained row's values. The others are drawn from the population,
    whose rows are called references.
    """

    players: Players
    models: Models
    population: Population  # its rows also hold a usable value for each new feature
    # Per summand of the models: the population's features, or the summand's summary of them.
    references: Sequence[Floats] = ()

    has_past = False

    @property
    def cost(self) -> int:
        return len(self.population.weights)

    def obstacles(self, pair: Pair) -> Obstacles:
        return self.models.obstacles(self._explained(pair), FG)

    def moving(self, pair: Pair) -> Bools:
        """(players, units): the mechanism if it changed, and each input that can matter."""
        moving = np.zeros((len(self.players), len(pair)), dtype=bool)
        for name, player in self.players.owner.items():
            # Under a conditional reference, even an input that no model reads sways how the others
            # are drawn.
            if self.population.conditional or name in self.models.inputs:
                moving[player] = True
        moving[MECHANISM] = self.models.changed
        return moving

    def black_box(self, pair: Pair) -> CoalitionValues:
        references = self.population.rows
        explained = self._explained(pair)
        references_then_explained = stacked(references, explained, references.columns)
        drawer = self.population.drawer(explained)
        value = partial(self._value, references_then_explained, drawer)
        return CoalitionValues(self.moving(pair), self.cost, value)

    def _value(
        self,
        references_then_explained: Mapping[str, ColumnValues],
        drawer: Drawer,
        units: Ints,
        coalitions: Bools,
    ) -> Floats:
        """The mean output for each column of `coalitions`, at its explained row in `units`.

        The models score one row for each coalition and each reference row that weighs in it. That
        row has the coalition's inputs from the explained row, and the rest from the reference.

        `coalitions` is (players, coalitions). `references_then_explained` has each input's values
        in the reference rows, followed by those in the explained rows.
        """
        present = {name: coalitions[player] for name, player in self.players.owner.items()}
        draw = drawer(units, present)
        # A new feature always comes from the explained row, and a retired one from the reference.
        for name, holder in self.models.held.items():
            present[name] = np.full(len(units), holder == FG)
        coalition_of_row, reference_of_row = np.nonzero(draw.weights)
        explained_start = len(self.population.weights)

        def frame_for(rows: RowSelection, names: Sequence[str]) -> pd.DataFrame:
            """Build the selected ones of the rows to score, with the columns `names`."""
            coalition = coalition_of_row[rows]
            reference = reference_of_row[rows]
            explained = explained_start + units[coalition]

            def values_of(name: str) -> ColumnValues:
                if name in draw.imputed:
                    return draw.imputed[name][coalition, reference]
                positions = np.where(present[name][coalition], explained, reference)
                return references_then_explained[name].take(positions)

            return build_frame(names, values_of, len(coalition))

        outputs = self.models.predict(coalitions[MECHANISM, coalition_of_row], frame_for)
        weighted = draw.weights[coalition_of_row, reference_of_row] * outputs
        return np.bincount(coalition_of_row, weighted, minlength=len(units)).astype(float)

    def addends(self, pair: Pair) -> list[Addend]:
        explained = self._explained(pair)
        return [
            summand.addend(reference, summand.encode(explained), self.population.weights)
            for summand, reference in zip(self.models.summands, self.references, strict=True)
        ]

    def output(self, side: int, frame: pd.DataFrame) -> Floats:
        return self.models.guarded[side].score(frame)

    def _explained(self, pair: Pair) -> pd.DataFrame:
        """The rows to explain, with a stand-in for each column that only the background has.

        The stand-in only lets the rows be checked and encoded. In a coalition, such a column always
        takes the reference's value.
        """
        retired = self.models.held_at(BG)
        if not retired:
            return pair.fg
        first_row_repeated = np.zeros(len(pair), dtype=int)
        stand_ins = take(self.population.rows[retired], first_row_repeated)
        others = pair.fg.drop(columns=retired, errors="ignore")
        return pd.concat([others, stand_ins], axis=1)


class SummandSummaries(NamedTuple):
    """All that the summands need to know of some weighted rows."""

    weight: float  # of all the rows
    sums: list[Floats]  # per summand

    def means(self) -> list[Floats]:
        """The summaries of a population whose weights sum to 1."""
        return [summary / self.weight for summary in self.sums]


def references_to(
    summands: Sequence[OwnedSummand], population: Population, *, summarise: bool
) -> list[Floats]:
    """The population, in the form in which each summand is divided against it.

    That is the summand's summary, if it has one and `summarise` allows it. Otherwise it is the
    rows' features, as (features, references).
    """
    references = []
    for summand in summands:
        features = summand.encode(population.rows)
        if summarise and summand.divider.can_summarise:
            references.append(summand.divider.summarise(features, population.weights))
        else:
            references.append(features)
    return references
