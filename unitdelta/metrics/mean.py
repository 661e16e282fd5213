"""--metric mean."""

from dataclasses import dataclass

from unitdelta.metrics.base import Metric, RowRule, Values


@dataclass(frozen=True)
class Average(Metric):
    """The mean, whose values need no restating."""

    needs_a_scale = False

    @classmethod
    def spellings(cls) -> tuple[str, ...]:
        return ("mean",)

    @classmethod
    def named(cls, name: str, cutoff: float | None) -> "Average | None":
        return cls() if name == "mean" else None

    def rule(self, values: Values) -> RowRule:
        return RowRule()

    def title(self, output: str) -> str:
        return f"The mean of {output}"
