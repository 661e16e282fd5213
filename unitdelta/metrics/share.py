"""--metric above and --metric below."""

from dataclasses import dataclass

import numpy as np

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.metrics.base import Metric, RowRule, Values


@dataclass(frozen=True)
class Share(Metric):
    """The share of the rows at or above a cut-off, or below it, such as an approval rate."""

    cutoff: float
    above: bool

    takes_cutoff = True
    needs_a_scale = False

    @classmethod
    def spellings(cls) -> tuple[str, ...]:
        return ("above", "below")

    @classmethod
    def named(cls, name: str, cutoff: float | None) -> "Share | None":
        if name not in cls.spellings():
            return None
        if cutoff is None:
            raise UnitdeltaError(
                f"--metric {name} needs --cutoff.", "Give the threshold, as in --cutoff 0.5."
            )
        return cls(cutoff, above=name == "above")

    def rule(self, values: Values) -> RowRule:
        return RowRule(self._one_if_counted, jump=self.cutoff)

    def _one_if_counted(self, values: Floats) -> Floats:
        is_counted = values >= self.cutoff if self.above else values < self.cutoff
        return np.where(np.isnan(values), np.nan, is_counted)

    def title(self, output: str) -> str:
        return f"The share {self._condition(output)}"

    def title_of_total(self, output: str) -> str:
        return f"The count {self._condition(output)}"

    def _condition(self, output: str) -> str:
        side = "at or above" if self.above else "below"
        return f"with {output} {side} {self.cutoff:,.12g}"
