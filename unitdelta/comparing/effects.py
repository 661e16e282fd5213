"""What it takes to divide the change in a mean among the mechanism and the inputs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.comparing.row_set import RowSet
from unitdelta.mechanisms.fitting.base import FitReport
from unitdelta.notes import Notes

if TYPE_CHECKING:
    from unitdelta.comparing.bins.fit import BinsFit


@dataclass(frozen=True)
class Effects:
    """Each cause's effect on the mean of the restated values, with its variance.

    Both arrays are in the order that `with_all_inputs` gives: the mechanism, all the inputs
    together, and then each input or group. For a performance metric, the outcome and its parts
    follow.
    """

    values: Floats
    variances: Floats
    solver: str  # additive, tree, exact or sampled
    unexplained_variance: float = 0.0
    fits: Sequence[FitReport] = ()  # one per snapshot, if the models were fitted
    bins: "BinsFit | None" = None  # that fit of the restated values, if one was made on the way


@dataclass(frozen=True)
class ValueSums:
    """Sums of what some rows add to each effect. q is a row's squared weight."""

    weighted: Floats
    q: float
    q_values: Floats
    q_squares: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats, q: Floats) -> "ValueSums":
        """`values` is (effects, rows)."""
        return cls(values @ weights, q.sum(), values @ q, values**2 @ q)

    def variances(self, weight: float) -> Floats:
        """Those of the weighted means, if the rows' weights add up to `weight`."""
        means = self.weighted / weight
        squares = self.q_squares - 2 * means * self.q_values + means**2 * self.q
        return np.maximum(squares, 0) / weight**2


def with_all_inputs(by_player: Floats) -> Floats:
    """From (players, ...) to (players + 1, ...), with the inputs' sum after the mechanism."""
    return np.insert(by_player, 1, by_player[1:].sum(axis=0), axis=0)


class Explainer(ABC):
    """A source of the two snapshots' models, and of their effects."""

    def priced(self, rows: RowSet) -> RowSet:
        """The rows that have a rate. The others' amounts are `unpriced`."""
        return rows

    def usable(self, rows: RowSet) -> RowSet:
        """The rows that both models can score. The others are `skipped`."""
        return rows

    @abstractmethod
    def effects(self, rows: RowSet, notes: Notes) -> Effects:
        """The effects on the metric of these usable rows."""
