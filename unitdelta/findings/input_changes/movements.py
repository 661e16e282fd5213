"""What each cause did in a step that is being finished, in any of the commands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from unitdelta.findings.compare.effects import EffectSummary
from unitdelta.findings.compare.population_bridge import PopulationBridge
from unitdelta.findings.means import Means
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.findings.summary import Summary

_ROUNDING = 1e-9  # of the output's level


@dataclass(frozen=True)
class Movements:
    """What each cause did: to the units' outputs or, in `compare`, to the figure."""

    effects: Mapping[str, float]
    sizes: Mapping[str, float]  # without letting rises and falls cancel, where there are units
    rounding: float  # a size that is no movement at all

    @classmethod
    def of(cls, results: StepResults) -> "Movements":
        summary = results.find(Summary)
        if summary is None:
            effects = {row.cause: row.effect for row in results.get(EffectSummary).summary}
            sizes = {cause: abs(effect) for cause, effect in effects.items()}
            level = results.get(PopulationBridge).steps["bg"]
        else:
            effects = {row.cause: row.mean for row in summary.summary}
            sizes = {row.cause: row.mean_abs for row in summary.summary}
            level = results.get(Means).mean_bg
        return cls(effects, sizes, _ROUNDING * abs(level))

    def among_the_largest(self, causes: Sequence[str], count: int) -> set[str]:
        """Those of the causes that are among the `count` largest, by their size or their effect."""
        by_size = sorted(causes, key=lambda cause: -self.sizes[cause])
        by_effect = sorted(causes, key=lambda cause: -abs(self.effects[cause]))
        return {*by_size[:count], *by_effect[:count]}
