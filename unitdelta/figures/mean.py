"""The mean over all rows, plain or weighted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import BG, FG, Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.figures.amounts import Amounts, Population, Sums
from unitdelta.figures.base import Figure
from unitdelta.notes import Notes


@dataclass(frozen=True)
class MeanTally:
    """The sums behind the bridge of a mean.

    A unit is counted if it was attributed and both its values are known. Its held value is the
    one at which the convention counts a change in its weight.
    """

    everyone: Sums
    stayed: Sums | None  # the units that are in both snapshots
    counted: Sums
    held: Floats  # (2,): the counted units' held values, under each snapshot's weights
    causes: Floats  # (causes, 2): their contributions, under each snapshot's weights
    unpriced: Floats  # (2,): each snapshot's amounts that have no weight


class Mean(Figure[MeanTally]):
    """The plain mean. Its bridge narrows from all rows to the counted units, and widens again."""

    noun = "mean"
    leads_with_bridge = False

    @property
    def weight_steps(self) -> list[str]:
        return []

    def measure(self, amounts: Amounts) -> MeanTally:
        """Sum up the chunk as a whole, and again for the units that stayed and that are counted."""
        weights = amounts.counted_weights
        unpriced = np.zeros(2) if amounts.unpriced is None else amounts.unpriced.sum(axis=1)
        return MeanTally(
            everyone=amounts.sums,
            stayed=amounts.sums if amounts.stayed else None,
            counted=amounts.counted_sums,
            held=weights @ amounts.held_values,
            causes=self._cause_sums(amounts),
            unpriced=unpriced,
        )

    def _cause_sums(self, amounts: Amounts) -> Floats:
        """Each cause's contributions, summed under each snapshot's weights: (causes, 2).

        All weights are 1 here, so the two columns are the same.
        """
        sums = [contributions.sum() for contributions in amounts.causes]
        return np.column_stack([sums, sums])

    def bridge(
        self, tally: MeanTally, causes: Sequence[str], population: Population | None, notes: Notes
    ) -> dict[str, float]:
        """Each step is the difference of two means: over other units, or under other weights.

        The way leads from all of the background's rows to those that stayed, to those that are
        counted, across to the foreground, and out again. `population` is the whole background,
        given only in `explain`, whose rows have no past.
        """
        assert tally.stayed is not None, "a step without paired units is never finished"
        self._refuse_cancelling_weights(tally.everyone, tally.stayed, tally.counted)
        everyone = tally.everyone.means
        stayed = tally.stayed.means
        counted = tally.counted.means
        if population is not None:
            # Rows with no past start from the whole background's mean, and none of it can leave.
            everyone[BG] = population.mean
            stayed[BG] = population.mean

        unpriced = tally.everyone.per_weight(tally.unpriced)
        steps = {"bg": everyone[BG] + unpriced[BG], "fg": everyone[FG] + unpriced[FG]}
        steps["unpriced"] = unpriced[FG] - unpriced[BG]
        steps["left"] = stayed[BG] - everyone[BG]
        steps["entered"] = everyone[FG] - stayed[FG]
        pull_of_skipped = stayed - counted
        steps["skipped"] = pull_of_skipped[FG] - pull_of_skipped[BG]
        # Mix is what the new weights alone do, with each unit's value held still.
        held = tally.counted.per_weight(tally.held)
        steps["mix"] = held[FG] - held[BG]
        cause_means = tally.counted.per_weight(tally.causes)
        steps.update(zip(causes, self.convention.for_value_change(cause_means.T), strict=True))
        return {step: steps[step] for step in self.steps(causes)}

    def _refuse_cancelling_weights(self, *sets_of_units: Sums) -> None:
        """Raise if returns offset all the sales of some set of units, which then has no mean."""
        for sums in sets_of_units:
            has_no_mean = sums.cancels & (sums.absolute_weight > 0)
            if has_no_mean.any():
                snapshot = "background" if has_no_mean[BG] else "foreground"
                raise UnitdeltaError(
                    f"In the {snapshot}, {self.weight} adds up to nothing over all units, or over "
                    "those that stayed, so there is no ratio to explain.",
                    "Explain the sum with --total.",
                )

    def effect_weights(self, amounts: Amounts) -> Floats:
        return amounts.counted_weights

    def effect_terms(self, weights: Floats, values: Floats, whole: Sums) -> tuple[Floats, Floats]:
        """Each unit's share of its snapshot's weight, and its value less the average.

        The shares add up to 1 on both sides, so the average drops out of the sum of all effects.
        With it, a unit that gains weight pulls the mean up only if its value is above average.
        """
        shares = whole.per_weight(weights.T).T
        average = self.convention.for_weight_change(whole.means)
        return shares, values - average

    def title(self, output: str) -> str:
        return f"The mean of {output}"

    def like_for_like(self, causes: Sequence[str]) -> tuple[list[str], str]:
        return list(causes), "the units' own values"


class WeightedMean(Mean):
    """A rate, such as an average price. It also moves when weight shifts between units: the mix."""

    leads_with_bridge = True

    @property
    def weight_steps(self) -> list[str]:
        """The mix, unless the rows have no past, and so no old weights to shift from."""
        return ["mix"] if self.paired else []

    def _cause_sums(self, amounts: Amounts) -> Floats:
        """Each cause's contributions, summed under each snapshot's weights: (causes, 2)."""
        weights = amounts.counted_weights
        return np.array([weights @ contributions for contributions in amounts.causes])

    def title(self, output: str) -> str:
        if self.amount:
            return f"The ratio of {self.amount} to {self.weight}"
        return f"The mean of {output}, weighted by {self.weight},"

    def like_for_like(self, causes: Sequence[str]) -> tuple[list[str], str]:
        return list(causes), "the units' own rates"

    def amount_name(self, output: str) -> str:
        return self.amount or f"{output} × {self.weight}"
