"""The figure that `compare` explains: a metric of all the rows, none of which has a past."""

from collections.abc import Sequence
from dataclasses import dataclass

from unitdelta.errors import UnitdeltaError
from unitdelta.metrics import metric_named
from unitdelta.metrics.base import Metric
from unitdelta.metrics.mean import Average
from unitdelta.metrics.performance.base import PerformanceMetric
from unitdelta.options import Options


@dataclass(frozen=True)
class PopulationFigure:
    """A metric of the rows' values, or its total, under the rows' weights."""

    metric: Metric
    weight: str | None  # the column of weights
    amount: str | None  # the column that adds up; a row's value is then its amount per weight
    is_total: bool

    @classmethod
    def of(cls, options: Options) -> "PopulationFigure":
        """The figure that the options ask for. Raises if they do not go together."""
        asked = options.figure
        metric = metric_named(asked.metric, options.findings.cutoff)
        if asked.amount and not isinstance(metric, Average):
            raise UnitdeltaError(
                f"--amount gives a ratio of two sums, which has no --metric {asked.metric}.",
                "Compute each row's own ratio with --define, and name that with --target.",
            )
        if asked.total and (metric.needs_targets or not metric.is_mean_of_rows):
            raise UnitdeltaError(
                f"--metric {asked.metric} does not add up over rows, so it has no total.",
                "Drop --total or --metric.",
            )
        return cls(metric, asked.weight, asked.amount, asked.total)

    @property
    def takes_returns(self) -> bool:
        """Whether a weight may be negative, as that of a returned sale is."""
        is_made_of_sums = self.amount is not None or self.is_total
        return is_made_of_sums and isinstance(self.metric, Average)

    def steps(self, causes: Sequence[str]) -> list[str]:
        """The names of the bridge's steps, with both its ends."""
        steps = ["bg"]
        if self.is_total:
            steps.append("volume")
        steps += causes
        if self.amount:
            steps.append("unpriced")
        return [*steps, "skipped", "fg"]

    def title(self, output: str) -> str:
        """The figure as the subject of a sentence, such as "The median of price"."""
        if self.amount:
            return f"The total of {self.amount}" if self.is_total else self.mean_title(output)
        title = self.metric.title_of_total(output) if self.is_total else self.metric.title(output)
        if self.weight is None:
            return title
        return f"{title}, weighted by {self.weight},"

    def mean_title(self, output: str) -> str:
        """What the levels, drivers and hotspots describe, as the subject of a sentence."""
        if self.amount:
            return f"The ratio of {self.amount} to {self.weight}"
        if isinstance(self.metric, PerformanceMetric) and self.metric.stand_in:
            return f"The {self.metric.stand_in}"
        metric = self.metric if self.metric.is_mean_of_rows else Average()
        return metric.title(output)
