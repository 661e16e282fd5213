"""At which values a change in weight is counted, and at which weights a change in value.

A unit's amount is weight × value. When both move, the product of the two changes could go to
either. A convention settles that, and under each the steps add up.
"""

from typing import Protocol

from unitdelta.arrays import BG, FG, Floats


class Convention(Protocol):
    """A rule for valuing a joint change in weight and value.

    Each method takes (2, ...), the background's entry and the foreground's, and gives (...).
    """

    counts_causes_at_fg: bool  # so the background's weights play no part in the causes

    def for_weight_change(self, values: Floats) -> Floats:
        """Of two values, the one at which `volume` and `mix` count a change in weight."""

    def for_value_change(self, weights: Floats) -> Floats:
        """Of two weights, or two sums under them, the one that counts for a cause."""


class Halfway:
    """Both are held halfway, as Shapley values do. Swapping the snapshots only flips the signs."""

    counts_causes_at_fg = False

    def for_weight_change(self, values: Floats) -> Floats:
        return values.mean(axis=0)

    def for_value_change(self, weights: Floats) -> Floats:
        return weights.mean(axis=0)


class Textbook:
    """Weights move first, at the old values. Values move afterwards, at the new weights."""

    counts_causes_at_fg = True

    def for_weight_change(self, values: Floats) -> Floats:
        return values[BG]

    def for_value_change(self, weights: Floats) -> Floats:
        return weights[FG]


CONVENTIONS: dict[str, Convention] = {"average": Halfway(), "textbook": Textbook()}
