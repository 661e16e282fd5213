"""What every kind of figure can say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar

import numpy as np

from unitdelta.arrays import Bools, Floats
from unitdelta.figures.amounts import Amounts, Population, Sums
from unitdelta.figures.conventions import CONVENTIONS, Convention
from unitdelta.figures.weighting import EqualWeights, GivenWeights, UnitWeights
from unitdelta.notes import Notes
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.snapshot import Request
from unitdelta.snapshots.weights import weights_of

Tally = TypeVar("Tally")


@dataclass(frozen=True)
class Figure(ABC, Generic[Tally]):
    """How rows add up to one number, and the *bridge* of steps from one snapshot's to the other's.

    The bridge is found in two moves: `measure` sums up each chunk, and `bridge` turns the merged
    sums into steps.
    """

    weight: str | None  # the column of weights
    paired: bool  # each unit has a background row of its own; false in `explain`
    amount: str | None = None  # the column of --amount; a unit's value is then that per weight
    convention: Convention = CONVENTIONS["average"]

    noun: ClassVar[str]  # as in "effect on total"
    # The figure is a plain sum of the units' amounts. So it has a ledger, and each segment has a
    # bridge of its own.
    is_sum: ClassVar[bool] = False
    # The summary opens with the bridge over all rows, and not with the attributed units' mean.
    leads_with_bridge: ClassVar[bool] = True
    shift_step: ClassVar[str] = "mix"  # what the effect of one unit's change in weight is called

    def spelled_as_in(self, request: Request) -> Self:
        """The same figure, with its columns' names as the snapshots spell them."""
        return replace(self, weight=request.weight, amount=request.amount)

    @property
    def adds_up_amounts(self) -> bool:
        """Whether it is a sum of amounts, or the ratio of two. Then a weight may be negative."""
        return self.is_sum or self.amount is not None

    @property
    def is_weighted(self) -> bool:
        return self.weight is not None

    def weights(self, pair: Pair) -> UnitWeights:
        """The weights of these units."""
        if self.weight is None:
            return EqualWeights(len(pair))
        bg = weights_of(pair.bg, self.weight) if self.paired else None
        fg = weights_of(pair.fg, self.weight)
        return GivenWeights(bg, fg, self.convention.counts_causes_at_fg)

    def has_weight(self, pair: Pair) -> Bools:
        """(2, units): whether each unit weighs anything in each snapshot."""
        return self.weights(pair).in_both_snapshots() != 0

    def unpriced(self, pair: Pair) -> Floats | None:
        """(2, units): the amount of each unit that has no weight, and 0 for the others.

        It is None without --amount, where such a unit is absent.
        """
        if self.amount is None:
            return None
        # A side that these units are not in has no columns, which counts as 0.
        amounts = np.array([weights_of(frame, self.amount) for frame in (pair.bg, pair.fg)])
        return np.where(self.has_weight(pair), 0, amounts)

    @property
    def weight_columns(self) -> tuple[str, ...]:
        """The columns that the weights take in the unit table."""
        return ("weight_bg", "weight_fg") if self.is_weighted else ()

    def steps(self, causes: Sequence[str]) -> list[str]:
        """The names of the bridge's steps, with both its ends."""
        unpriced = ["unpriced"] if self.amount else []
        stayed = [*self.weight_steps, *causes, *unpriced, "skipped"]
        if self.paired:
            return ["bg", "left", *stayed, "entered", "fg"]
        # Rows that are not paired can neither leave nor enter.
        return ["bg", *stayed, "fg"]

    @property
    @abstractmethod
    def weight_steps(self) -> list[str]:
        """The steps that are due to changes in the weights."""

    @abstractmethod
    def measure(self, amounts: Amounts) -> Tally:
        """The sums over one chunk that the bridge needs."""

    @abstractmethod
    def bridge(
        self, tally: Tally, causes: Sequence[str], population: Population | None, notes: Notes
    ) -> dict[str, float]:
        """The value of each step. `population` is given if the units are not paired."""

    @abstractmethod
    def effect_weights(self, amounts: Amounts) -> Floats:
        """(2, units): the weights with which units that stayed act on the figure."""

    @abstractmethod
    def effect_terms(self, weights: Floats, values: Floats, whole: Sums) -> tuple[Floats, Floats]:
        """Some units' weights and values, both (2, units), restated for their effect on the figure.

        A unit's effect is then its weight × value in the foreground, less that in the background.
        `whole` sums up all the units that stayed.
        """

    def effect_scale(self, whole: Sums, population: Population | None) -> float:
        """What those effects are multiplied by, so that they add up to the bridge's steps."""
        return 1.0

    @abstractmethod
    def title(self, output: str) -> str:
        """The figure as the subject of a sentence: "The total of price × quantity"."""

    @abstractmethod
    def like_for_like(self, causes: Sequence[str]) -> tuple[list[str], str]:
        """The steps that make up the like-for-like change, and what they are called together."""

    def amount_name(self, output: str) -> str | None:
        """What a unit's amount is, where the title leaves that open."""
        return None


AnyFigure: TypeAlias = Figure[Any]
