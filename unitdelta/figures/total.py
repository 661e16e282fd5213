"""The total over all rows.

A unit's steps are linear in a few *entries*, given averages that are known only at the end. So a
unit, a segment and the whole run each sum up the same entries, and one `Valuation` turns any of
them into steps. That is why the ledger and the segments' bridges add up to the bridge.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import BG, FG, Floats
from unitdelta.figures.amounts import Amounts, Entries, Population, Sums
from unitdelta.figures.base import Figure
from unitdelta.notes import Notes


@dataclass(frozen=True)
class Valuation:
    """The averages over a whole run that turn entries into steps."""

    figure: "Total"
    causes: Sequence[str]
    counted: Sums  # over all attributed units whose value is known in both snapshots
    # The whole background. It is given only in `explain`, whose rows have no past.
    population: Population | None

    @property
    def has_average(self) -> bool:
        """Whether the counted units have an average value in both snapshots."""
        return not self.counted.cancels.any()

    def steps(self, entries: Entries) -> dict[str, Floats]:
        """The bridge of each unit or segment."""
        if self.population is None:
            steps = self._paired_steps(entries)
        elif self.has_average:
            steps = self._steps_against(self.population, entries)
        else:
            steps = self._steps_without_average(self.population, entries)
        # Adding 0 turns a negative zero into a plain one.
        return {step: steps[step] + 0.0 for step in self.figure.steps(self.causes)}

    def _paired_steps(self, entries: Entries) -> dict[str, Floats]:
        """The steps of units that have a past.

        What the change in weight did is split in two. Volume is that change at the average value of
        all units. Mix is the rest, which is due to the unit's value not being the average.
        """
        if self.has_average:
            average = float(self.figure.convention.for_weight_change(self.counted.means))
            volume = entries.weight_change * average
        else:  # there is no average to split by, so all of it counts as volume
            volume = entries.shift
        unpaired = {"left": entries.left, "entered": entries.entered, "skipped": entries.skipped}
        shift = {"volume": volume, "mix": entries.shift - volume}
        return {
            "bg": entries.bg,
            "fg": entries.fg,
            "unpriced": entries.unpriced,
            **unpaired,
            **shift,
            **self._named(entries.causes),
        }

    def _named(self, causes: Floats) -> dict[str, Floats]:
        """The rows of an array of shape (causes, ...), by their steps' names."""
        return dict(zip(self.causes, causes, strict=True))

    def _steps_against(self, population: Population, entries: Entries) -> dict[str, Floats]:
        """The steps of explained rows, which have no past to start from.

        Each row starts from a share of the whole background's amount, in proportion to its weight.
        It bears the same share of the volume, which is the difference of the two snapshots' whole
        weights at the average value. What is then left over counts as skipped.
        """
        weight = self.counted.weight[FG]
        # Such a row's weight changes from 0, so the change is its whole weight.
        share = entries.weight_change / weight
        causes = entries.causes * self.figure.effect_scale(self.counted, population)
        bg = share * population.amount
        volume = share * (weight - population.weight) * self.counted.means.mean()
        skipped = entries.fg - (bg + volume + causes.sum(axis=0))
        steps = {"bg": bg, "volume": volume, "skipped": skipped, "fg": entries.fg}
        return steps | self._named(causes)

    def _steps_without_average(self, population: Population, entries: Entries) -> dict[str, Floats]:
        """The steps of explained rows whose weights cancel, and so have no shares of their sum.

        They share the background by their absolute weights instead, and volume is all the rest.
        """
        absolute_weight = self.counted.absolute_weight[FG]
        if absolute_weight:
            bg = population.amount * entries.absolute_weight_change / absolute_weight
        else:  # no row is counted
            bg = np.zeros_like(entries.fg)
        volume = entries.fg - entries.skipped - bg - entries.causes.sum(axis=0)
        steps = {"bg": bg, "volume": volume, "skipped": entries.skipped, "fg": entries.fg}
        return steps | self._named(entries.causes)


@dataclass(frozen=True)
class TotalTally:
    """The sums behind the bridge of a total."""

    counted: Sums
    entries: Entries  # of all units together


class Total(Figure[TotalTally]):
    """The sum of weight × value, such as revenue. More weight overall moves it too: the volume."""

    noun = "total"
    is_sum = True
    shift_step = "volume+mix"

    @property
    def weight_steps(self) -> list[str]:
        """Volume and mix. Rows with no past have no old weights to shift from, and so no mix."""
        return ["volume", "mix"] if self.paired else ["volume"]

    def measure(self, amounts: Amounts) -> TotalTally:
        entries = amounts.entries.added_up(lambda values: values.sum(axis=-1))
        return TotalTally(amounts.counted_sums, entries)

    def bridge(
        self, tally: TotalTally, causes: Sequence[str], population: Population | None, notes: Notes
    ) -> dict[str, float]:
        """Value the whole run's entries, with a warning if the weights leave no average."""
        has_counted_units = tally.counted.absolute_weight.any()
        for side, snapshot in ((BG, "background"), (FG, "foreground")):
            # Rows with no past only repeat their foreground weights on the background's side.
            is_own_weight = self.paired or side == FG
            if has_counted_units and is_own_weight and tally.counted.cancels[side]:
                notes.warn(
                    f"In the {snapshot}, {self.weight} adds up to nothing over the attributed "
                    "units, so they have no average. The bridge has all that the weights did "
                    "under volume, and the summary's means are blank."
                )
        steps = Valuation(self, causes, tally.counted, population).steps(tally.entries)
        return {step: float(value) for step, value in steps.items()}

    def effect_weights(self, amounts: Amounts) -> Floats:
        """(2, units): the weights of the units that stayed, skipped ones included.

        A skipped unit's amounts are part of a total too. But a skipped row with no past is compared
        with nothing, and so gets the weight 0.
        """
        return amounts.weights if self.paired else amounts.counted_weights

    def effect_terms(self, weights: Floats, values: Floats, whole: Sums) -> tuple[Floats, Floats]:
        """The weights and values as they are: a unit's effect is the change in its own amount."""
        return weights, values

    def effect_scale(self, whole: Sums, population: Population | None) -> float:
        """What turns the explained rows' weighted contributions into steps of the bridge.

        A step weighs a cause by the mean of the two snapshots' weights. Rows with no past carry
        only their foreground weights, so their sum is scaled to the mean of itself and the whole
        background's weight. Paired units need no scaling, and weights that cancel allow none.
        """
        if population is None or whole.cancels[FG]:
            return 1.0
        weight = whole.weight[FG]
        return float((weight + population.weight) / (2 * weight))

    def title(self, output: str) -> str:
        if self.amount:
            return f"The total of {self.amount}"
        if self.is_weighted:
            return f"The total of {output} × {self.weight}"
        return f"The total of {output}"

    def like_for_like(self, causes: Sequence[str]) -> tuple[list[str], str]:
        """Like-for-like sales are those of the same products, whatever their quantities did."""
        return [*self.weight_steps, *causes], "the units that stayed"
