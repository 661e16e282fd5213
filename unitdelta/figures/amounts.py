"""What some units add to the figure of each snapshot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from unitdelta.arrays import BG, FG, Bools, Floats
from unitdelta.figures.conventions import Convention
from unitdelta.figures.weighting import UnitWeights, cancel
from unitdelta.snapshots.pairing import Pair

if TYPE_CHECKING:
    from unitdelta.figures.base import AnyFigure


@dataclass(frozen=True)
class Sums:
    """Sums over some units. Each array has the background's entry, then the foreground's."""

    amount: Floats  # of weight × value
    weight: Floats
    absolute_weight: Floats

    @classmethod
    def of(cls, weights: Floats, values: Floats) -> "Sums":
        """From two arrays of shape (2, units)."""
        amount = (weights * values).sum(axis=1)
        weight = weights.sum(axis=1)
        has_negative = weights.min(initial=0) < 0
        return cls(amount, weight, abs(weights).sum(axis=1) if has_negative else weight)

    @property
    def cancels(self) -> Bools:
        """Per snapshot, whether the weights add up to nothing, so that there is no mean."""
        return cancel(self.weight, self.absolute_weight)

    @property
    def means(self) -> Floats:
        """Per snapshot, the weighted mean. It is 0 where there is none."""
        return self.per_weight(self.amount)

    def per_weight(self, sums: Floats) -> Floats:
        """Sums of shape (..., 2), each over its snapshot's weight. It is 0 where that cancels."""
        return sums / np.where(self.cancels, np.inf, self.weight)


@dataclass(frozen=True)
class Population:
    """The whole background, where the explained rows have no past of their own."""

    amount: float
    weight: float

    @property
    def mean(self) -> float:
        """It is 0 if no row has a value."""
        return self.amount / self.weight if self.weight else 0.0


@dataclass(frozen=True)
class Amounts:
    """Some units of one status, as the bridge sees them.

    A unit's value is its observed target if the run has one, and otherwise its output. A unit is
    *counted* if it was attributed and both its values are known. Only counted units have causes.
    """

    status: str  # attributed, skipped, left, entered or unpriced
    convention: Convention
    paired: bool  # each unit has a background row of its own; false in `explain`
    values: Floats  # (2, units); 0 where unknown
    weights: Floats  # (2, units); 0 where the value is unknown
    counted: Bools
    causes: Sequence[Floats]  # per step that is a cause; 0 for a unit that is not counted
    unpriced: Floats | None  # (2, units): under --amount, the amounts that have no weight

    @classmethod
    def of(
        cls,
        figure: "AnyFigure",
        status: str,
        rows: Pair,
        values: Floats,
        weights: UnitWeights,
        causes: Sequence[Floats],
    ) -> "Amounts":
        """Put 0 in place of all that is unknown or not counted, so that plain sums leave it out.

        `values` is (2, units), with NaN where a value is unknown. Each of `causes` is (units,).
        """
        paired = figure.paired
        is_attributed = status == "attributed"
        known = ~np.isnan(values)
        if not paired and not is_attributed:
            # In `explain` a row's background value is only what it is compared with. A skipped row
            # is compared with nothing.
            known[BG] = False
        counted = known[BG] & known[FG] & is_attributed
        if not counted.all():
            values = np.where(known, values, 0)
            causes = [np.where(counted, contributions, 0) for contributions in causes]
        known_weights = known * weights.in_both_snapshots()
        return cls(
            status=status,
            convention=figure.convention,
            paired=paired,
            values=values,
            weights=known_weights,
            counted=counted,
            causes=causes,
            unpriced=figure.unpriced(rows),
        )

    @property
    def stayed(self) -> bool:
        """Whether these units are in both snapshots."""
        return self.status in ("attributed", "skipped")

    @cached_property
    def counted_weights(self) -> Floats:
        """(2, units): the weights, with 0 for a unit that is not counted."""
        return self.weights if self.counted.all() else self.weights * self.counted

    @cached_property
    def sums(self) -> Sums:
        return Sums.of(self.weights, self.values)

    @cached_property
    def counted_sums(self) -> Sums:
        return self.sums if self.counted.all() else Sums.of(self.counted_weights, self.values)

    @cached_property
    def held_values(self) -> Floats:
        """Each unit's value at which a change in its weight counts."""
        return self.convention.for_weight_change(self.values)

    @cached_property
    def entries(self) -> "Entries":
        return Entries.of(self)


@dataclass(frozen=True)
class Entries:
    """The amounts from which a total's bridge is worked out. They add up over units.

    Each array's last axis is over units or segments. An amount is weight × value. A unit is counted
    if it was attributed and both its values are known.
    """

    bg: Floats  # the amount in the background
    fg: Floats
    left: Floats  # this and the next two: the change in amount of such units, and 0 for others
    skipped: Floats
    entered: Floats
    unpriced: Floats  # the change in amounts that have no weight
    weight_change: Floats  # of counted units; a unit with no past changes from 0
    absolute_weight_change: Floats
    shift: Floats  # weight_change × the unit's held value: volume and mix together
    causes: Floats  # (causes, ...): each contribution × the unit's held weight

    @classmethod
    def of(cls, amounts: Amounts) -> "Entries":
        """The entries of each unit."""
        nothing = np.zeros(len(amounts.counted))
        bg, fg = amounts.weights * amounts.values
        bg_weight, fg_weight = amounts.counted_weights
        if not amounts.paired:
            # In `explain` a row has no past, so it had neither an amount nor a weight before.
            bg = nothing
            bg_weight = nothing

        # A unit that is not counted has its whole change in the one step that says why.
        uncounted = {"left": nothing, "skipped": nothing, "entered": nothing}
        step = amounts.status if amounts.status in uncounted else "skipped"
        uncounted[step] = np.where(amounts.counted, 0, fg - bg)

        unpriced = nothing
        if amounts.unpriced is not None:
            unpriced = amounts.unpriced[FG] - amounts.unpriced[BG]
            bg = bg + amounts.unpriced[BG]
            fg = fg + amounts.unpriced[FG]

        weight_change = fg_weight - bg_weight
        held_weight = amounts.convention.for_value_change(amounts.counted_weights)
        return cls(
            bg=bg,
            fg=fg,
            unpriced=unpriced,
            weight_change=weight_change,
            absolute_weight_change=abs(weight_change),
            shift=weight_change * amounts.held_values,
            causes=np.array(amounts.causes) * held_weight,
            **uncounted,
        )

    def added_up(self, add_up: Callable[[Floats], Floats]) -> "Entries":
        """The entries of groups of these units. `add_up` sums over an array's last axis."""
        sums = {field.name: add_up(getattr(self, field.name)) for field in fields(self)}
        return Entries(**sums)
