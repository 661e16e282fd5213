"""One step's figure and causes as its headline has them, whichever command made the run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from unitdelta.findings.bridge import Bridge
from unitdelta.findings.compare.population_bridge import PopulationBridge
from unitdelta.findings.means import Means
from unitdelta.findings.shared.finished_run import FinishedRun, RecordedStep
from unitdelta.findings.summary import Summary
from unitdelta.sections.number_style import NumberStyle


@dataclass(frozen=True)
class StepChange:
    """How a figure went from `start` to `end`."""

    start: float
    end: float
    effects: Mapping[str, float]  # by cause or step of the bridge; they add up to the change
    # The same causes' weights in the story. Where units show it, a cause that moved them both ways
    # counts although its effects cancel.
    sizes: Mapping[str, float]
    numbers: NumberStyle

    @classmethod
    def of(cls, run: FinishedRun, step: RecordedStep) -> "StepChange":
        if not run.has_units:
            return cls._of_bridge(step.get(PopulationBridge).steps, run.numbers)
        if run.figure.leads_with_bridge:
            return cls._of_bridge(step.get(Bridge).steps, run.numbers)
        means = step.get(Means)
        summary = step.get(Summary)
        # With two models on the same rows, only the mechanism's parts say anything.
        has_only_parts = run.same_rows and run.causes.parts
        causes = run.causes.parts if has_only_parts else run.causes.players
        return cls(
            start=means.attributed_bg,
            end=means.attributed_bg + means.attributed,
            effects={cause: float(summary[cause].mean) for cause in causes},
            sizes={cause: float(summary[cause].mean_abs) for cause in causes},
            numbers=run.unit_numbers,
        )

    @classmethod
    def _of_bridge(cls, steps: Mapping[str, float], numbers: NumberStyle) -> "StepChange":
        effects = {name: amount for name, amount in steps.items() if name not in ("bg", "fg")}
        sizes = {name: abs(amount) for name, amount in effects.items()}
        return cls(steps["bg"], steps["fg"], effects, sizes, numbers)

    @property
    def has_figure(self) -> bool:
        """It is blank in a period without outcomes, or if the weights cancel."""
        return math.isfinite(self.end)

    @property
    def difference(self) -> float:
        """The end less the start, or 0 if that is only rounding."""
        change = self.end - self.start
        return change if self._is_real(change) or math.isnan(change) else 0.0

    def real_effect(self, cause: str) -> float:
        """A cause's effect. It is 0 if that is only rounding or blank, or if the run lacks it."""
        effect = self.effects.get(cause, 0.0)
        return effect if self._is_real(effect) else 0.0

    def share_of(self, cause: str) -> float:
        """A cause's share of all the effects or, if that is more, of all the movement."""
        shares = [_share(cause, self.effects), _share(cause, self.sizes)]
        return max(shares) if self._is_real(self.sizes[cause]) else 0.0

    @property
    def leader(self) -> str | None:
        """The cause with the largest effect. None if nothing moved."""
        moved = [cause for cause, size in self.sizes.items() if self._is_real(size)]
        if any(self._is_real(self.effects[cause]) for cause in moved):
            return max(moved, key=lambda cause: abs(self.effects[cause]))
        return max(moved, key=self.sizes.__getitem__, default=None)

    def _is_real(self, amount: float) -> bool:
        """Whether an amount is more than rounding. A blank one is not."""
        return abs(amount) > 1e-12 * (abs(self.start) + abs(self.end))


def _share(cause: str, amounts: Mapping[str, float]) -> float:
    total_size = sum(map(abs, amounts.values()))
    return abs(amounts[cause]) / total_size if total_size and math.isfinite(total_size) else 0.0
