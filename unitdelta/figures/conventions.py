"""At which values a change in weight is counted, and at which weights a change in value.

A unit's amount is weight × value. When both move, the product of the two changes could go to
either. A convention settles that, and under each the steps add up.
"""

from typing import Protocol

from unitdelta.arrays import BG, FG, Floats


class Convention(Protocol):
    """Each method takes (2, ...), the background's entry and the foreground's, and gives (...)."""

    def held_value(self, values: Floats) -> Floats:
        """The value at which `volume` and `mix` count a change in weight."""

    def held_weight(self, weights: Floats) -> Floats:
        """The weight at which a cause counts its change in value."""


class Halfway:
    """Both are held halfway, as Shapley values do. Swapping the snapshots only flips the signs."""

    def held_value(self, values: Floats) -> Floats:
        return values.mean(axis=0)

    def held_weight(self, weights: Floats) -> Floats:
        return weights.mean(axis=0)


class Textbook:
    """Weights move first, at the old values. Values move afterwards, at the new weights."""

    def held_value(self, values: Floats) -> Floats:
        return values[BG]

    def held_weight(self, weights: Floats) -> Floats:
        return weights[FG]


CONVENTIONS: dict[str, Convention] = {"average": Halfway(), "textbook": Textbook()}
