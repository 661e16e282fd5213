"""The mean over all rows, plain or weighted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import BG, FG, Floats
from unitdelta.figures.amounts import Amounts, Population, Sums
from unitdelta.figures.base import Figure
from unitdelta.notes import Notes


@dataclass(frozen=True)
class MeanTally:
    """The sums behind the bridge of a mean.

    A unit is counted if it was attributed and both its values are known. Its middle value is the
    mean of those two.
    """

    everyone: Sums
    stayed: Sums | None  # the units that are in both snapshots
    counted: Sums
    middles: Floats  # (2,): the counted units' middle values, under each snapshot's weights
    causes: Floats  # (causes, 2): their contributions, under each snapshot's weights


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
        return MeanTally(
            everyone=amounts.sums,
            stayed=amounts.sums if amounts.stayed else None,
            counted=amounts.counted_sums,
            middles=weights @ amounts.middle_values,
            causes=self._cause_sums(amounts),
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
        everyone = tally.everyone.means
        stayed = tally.stayed.means
        counted = tally.counted.means
        if population is not None:
            # Rows with no past start from the whole background's mean, and none of it can leave.
            everyone[BG] = population.mean
            stayed[BG] = population.mean

        steps = {"bg": everyone[BG], "fg": everyone[FG]}
        steps["left"] = stayed[BG] - everyone[BG]
        steps["entered"] = everyone[FG] - stayed[FG]
        pull_of_skipped = stayed - counted
        steps["skipped"] = pull_of_skipped[FG] - pull_of_skipped[BG]
        # Mix is what the new weights alone do, with each unit held at its middle value.
        middles = tally.counted.per_weight(tally.middles)
        steps["mix"] = middles[FG] - middles[BG]
        cause_means = tally.counted.per_weight(tally.causes)
        steps.update(zip(causes, cause_means.mean(axis=1), strict=True))
        return {step: steps[step] for step in self.steps(causes)}

    def effect_weights(self, amounts: Amounts) -> Floats:
        return amounts.counted_weights

    def effect_terms(self, weights: Floats, values: Floats, whole: Sums) -> tuple[Floats, Floats]:
        """Each unit's share of its snapshot's weight, and its value less the two means' midpoint.

        The shares add up to 1 on both sides, so the midpoint drops out of the sum of all effects.
        With it, a unit that gains weight pulls the mean up only if its value is above average.
        """
        shares = whole.per_weight(weights.T).T
        midpoint = whole.means.mean()
        return shares, values - midpoint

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
        return f"The mean of {output}, weighted by {self.weight},"

    def like_for_like(self, causes: Sequence[str]) -> tuple[list[str], str]:
        return list(causes), "the units' own rates"

    def amount_name(self, output: str) -> str:
        return f"{output} × {self.weight}"
