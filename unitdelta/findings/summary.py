"""summary.csv: each cause's total, mean and share over the attributed units."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from unitdelta.findings.base import CSV, TOP_LEVEL, Finding, GateValues, Meter, Objection, Statistic
from unitdelta.findings.shared.cause_sums import INTERVAL, STATISTICS, CauseSums
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.replicate_sums import ReplicateSums
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options

_NEEDS_BOOTSTRAP = "Add --bootstrap 200."
# A mean is only what rounding left of a sum if it is below these shares of the cause's own mean
# size, and of the largest cause's.
_OWN_ROUNDING = 1e-12
_LARGEST_ROUNDING = 1e-15


@dataclass(frozen=True, kw_only=True)
class CauseRow:
    """One row of summary.csv. A blank cell is NaN, and a column that the run lacks is None."""

    time_bg: str | None = None
    time_fg: str | None = None
    cause: str
    total: float
    mean: float
    mean_abs: float
    share: float
    gross_share: float
    low: float | None = None
    high: float | None = None
    noise: float | None = None
    noise_fg: float | None = None


@dataclass(frozen=True)
class Summary(Finding):
    """A row for each cause. For a series as a whole, it has each step's rows in turn."""

    summary: tuple[CauseRow, ...]

    key = TOP_LEVEL
    tables = {"summary": CSV}
    statistics = (
        Statistic("total"),
        Statistic("mean"),
        Statistic("mean_abs"),
        Statistic("share", scale="ratio"),
        Statistic("gross_share", scale="fraction"),
        Statistic("low", advice=_NEEDS_BOOTSTRAP),
        Statistic("high", advice=_NEEDS_BOOTSTRAP),
    )

    def __getitem__(self, cause: str) -> CauseRow:
        """A cause's row as it is shown: a mean that is only rounding reads 0."""
        return self._shown_rows[cause]

    @cached_property
    def _shown_rows(self) -> dict[str, CauseRow]:
        largest = largest_mean_size(self.summary)
        return {
            row.cause: replace(row, mean=without_rounding(row.mean, row.mean_abs, largest))
            for row in self.summary
        }

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "SummaryMeter":
        return SummaryMeter(schema, options.intervals.confidence)

    @classmethod
    def subjects(cls, statistic: Statistic, options: Options, schema: Schema) -> Sequence[str]:
        # Only the bootstrap gives `low` and `high`.
        if statistic.name in INTERVAL and not options.intervals.bootstrap:
            return []
        if statistic.name == "gross_share":
            return schema.causes.contributions
        return schema.causes.names

    def gate_values(self) -> GateValues:
        """Every cell of the summary, by its column and its cause."""
        values = {}
        for row in self.summary:
            for statistic in (*STATISTICS, *INTERVAL):
                value = getattr(row, statistic)
                if value is not None:
                    values[statistic, row.cause] = value
        return values

    def objection(self, statistic: str, subject: str) -> Objection | None:
        """Object to a gate on `unexplained` without targets, or on a mean that does not exist."""
        if subject == "unexplained" and math.isnan(self[subject].total):
            return Objection("no unit has both targets", "Fill in the target, or drop the rule.")
        if statistic == "mean" and math.isnan(self[subject].mean):
            return Objection(
                "the weights add up to nothing, so there is no mean",
                "Gate on total() or mean_abs() instead.",
            )
        return None

    @classmethod
    def over_steps(cls, steps: Sequence["Summary"]) -> "Summary":
        return Summary(tuple(row for step in steps for row in step.summary))


def largest_mean_size(rows: Iterable[CauseRow]) -> float:
    return max((row.mean_abs for row in rows if not math.isnan(row.mean_abs)), default=0.0)


def without_rounding(mean: float, mean_size: float, largest_size: float) -> float:
    """A cause's mean, or 0 if it is only what rounding left of contributions that cancel.

    `mean_size` is the mean of that cause's absolute contributions, and `largest_size` the largest
    such mean of any cause.
    """
    rounding = _OWN_ROUNDING * mean_size + _LARGEST_ROUNDING * largest_size
    return 0.0 if abs(mean) < rounding else mean


@dataclass(frozen=True)
class CauseTotals:
    """Each cause's mean and mean size, by name. Those of a series' steps are added up."""

    means: dict[str, float]  # NaN if the weights cancel
    sizes: dict[str, float]

    @classmethod
    def of(cls, run: FinishedRun) -> "CauseTotals":
        summaries = [step.get(Summary) for step in run.steps]
        names = run.causes.names
        means = {name: sum(summary[name].mean for summary in summaries) for name in names}
        sizes = {name: sum(summary[name].mean_abs for summary in summaries) for name in names}
        return cls(means, sizes)

    @property
    def has_means(self) -> bool:
        return not math.isnan(self.means["delta"])

    def size_of(self, causes: Iterable[str]) -> float:
        """All the movement of these causes, whichever way it went."""
        return sum(self.sizes[cause] for cause in causes)

    def by_size(self, causes: Iterable[str]) -> list[str]:
        """These causes, from the largest mean size down."""
        return sorted(causes, key=lambda cause: -self.sizes[cause])

    def by_mean(self, causes: Iterable[str]) -> list[str]:
        """These causes, from the one that moved the mean furthest down."""
        if not self.has_means:
            return self.by_size(causes)
        return sorted(causes, key=lambda cause: -abs(self.means[cause]))

    def largely_cancel(self, change: float, players: Iterable[str]) -> bool:
        """Whether a net change is so small beside all the movement that its shares say nothing."""
        return not abs(change) > 0.1 * self.size_of(players)


@dataclass(frozen=True)
class SummarySums:
    """The sums over all attributed units, as a single segment."""

    causes: CauseSums
    replicates: ReplicateSums | None = None  # with --bootstrap


@dataclass(frozen=True)
class SummaryMeter(Meter[SummarySums]):
    """Sums every cause over all attributed units."""

    schema: Schema
    confidence: float

    def measure(self, chunk: Chunk) -> SummarySums:
        causes = chunk.cause_sums.as_one_segment()
        if chunk.intervals is None:
            return SummarySums(causes)
        return SummarySums(causes, chunk.intervals.sums.as_one_segment())

    def finish(self, tally: SummarySums, results: StepResults) -> Summary:
        intervals = None
        if tally.replicates is not None:
            intervals = tally.replicates.intervals_within(tally.replicates, self.confidence)
        table = results.add_table("summary", tally.causes.table(self.schema.causes, intervals))
        rows = table.assign(**results.step.times).to_dict("records")
        return Summary(tuple(CauseRow(**row) for row in rows))
