"""How many units were attributed, entered, left or were skipped, and excluded.csv."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from unitdelta.errors import UnitdeltaError, listing
from unitdelta.findings.base import CSV, TOP_LEVEL, Columns, Finding, GateValues, Meter, Statistic
from unitdelta.findings.means import Means
from unitdelta.findings.shared.chunk import STATUSES, Chunk
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.sections.blocks import Fact
from unitdelta.sections.room import Room

_NEEDS_PAIRS = "explain pairs no units."


class NothingAttributed(Exception):
    """No unit of a series' first-to-last step can be scored. The other steps stand without it."""


@dataclass(frozen=True)
class Counts(Finding):
    """The units by status, and the skipped ones by reason."""

    counts: Mapping[str, int]
    skipped: Mapping[str, int] | None = None  # a series has them per step only

    key = TOP_LEVEL
    tables = {"excluded": CSV}
    statistics = (
        Statistic("fraction", "entered", _NEEDS_PAIRS, scale="fraction"),
        Statistic("fraction", "left", _NEEDS_PAIRS, scale="fraction"),
        Statistic("fraction", "skipped", scale="fraction"),
    )

    @property
    def attributed(self) -> int:
        return self.counts["attributed"]

    @property
    def all_attributed(self) -> bool:
        return self.attributed == sum(self.counts.values())

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "CountsMeter":
        schema.reserve(beside_ids=["reason"])
        statuses = (*STATUSES, "unpriced") if schema.figure.amount else STATUSES
        return CountsMeter(statuses, options.results.max_skipped)

    @classmethod
    def subjects(cls, statistic: Statistic, options: Options, schema: Schema) -> Sequence[str]:
        # `explain` pairs no units, so none can enter or leave.
        if statistic.subject != "skipped" and not schema.paired:
            return []
        return super().subjects(statistic, options, schema)

    def gate_values(self) -> GateValues:
        units = sum(self.counts.values())
        return {("fraction", status): count / units for status, count in self.counts.items()}

    @classmethod
    def over_steps(cls, steps: Sequence["Counts"]) -> "Counts":
        statuses = steps[0].counts
        return Counts({status: sum(step.counts[status] for step in steps) for status in statuses})

    def show(self, run: FinishedRun, room: Room) -> Iterator[Fact]:
        """One line with the counts, and with what entry and exit did to the mean."""
        present = [f"{count:,} {status}" for status, count in self.counts.items() if count]
        text = ", ".join(present)
        text += ", over all steps." if run.is_series else "."
        # A bridge over all rows has already shown what entry and exit did.
        if not run.figure.leads_with_bridge and (self.counts["entered"] or self.counts["left"]):
            text += " " + self._entry_and_exit(run, room)
        yield Fact(run.labels.naming_units("Units"), text)

    def _entry_and_exit(self, run: FinishedRun, room: Room) -> str:
        """How the mean over all rows moved, which entry and exit set apart from the headline."""
        means = run.get(Means)
        if room.brief:
            before, after = run.unit_numbers.ends(means.mean_bg, means.mean_fg)
            text = f"The mean over all rows went from {before} to {after}."
        else:
            text = means.sentence(run)
        if self.counts["entered"]:
            text += " For new units, use `unitdelta explain`."
        return text


@dataclass(frozen=True)
class CountsTally:
    """How many units have each status, and how many were skipped for each reason."""

    by_status: Counter[str]
    by_skip_reason: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class CountsMeter(Meter[CountsTally]):
    """Counts the units, lists the excluded ones, and stops a run that skips too many."""

    statuses: Sequence[str]
    max_skipped: float
    sees_all_units = True

    def measure(self, chunk: Chunk) -> CountsTally:
        by_status = Counter({chunk.status: len(chunk)})
        if chunk.skip_reasons is None:
            return CountsTally(by_status)
        return CountsTally(by_status, Counter(chunk.skip_reasons))

    def unit_tables(self, chunk: Chunk) -> Mapping[str, Columns]:
        """The rows of excluded.csv, for units that were not attributed."""
        if chunk.attributed:
            return {}
        if chunk.skip_reasons is None:
            reasons = pa.repeat(chunk.status, len(chunk))
        else:
            reasons = pa.array("skipped: " + chunk.skip_reasons, pa.string())
        return {"excluded": {"reason": reasons}}

    def finish(self, tally: CountsTally, results: StepResults) -> Counts:
        """Put the counts in order, and stop the step if too few units could be scored."""
        counts = {status: tally.by_status[status] for status in self.statuses}
        commonest_first = sorted(tally.by_skip_reason.items(), key=lambda pair: (-pair[1], pair[0]))
        skipped = dict(commonest_first)
        if skipped:
            self._report_skipped(counts, skipped, results)
        if counts["attributed"]:
            return Counts(counts, skipped)
        if not results.step.is_reported:
            raise NothingAttributed
        raise UnitdeltaError(
            f"No unit has a weight in both snapshots{_when(results)}.",
            "Check --id and --weight. If the rows are different ones, use `unitdelta compare`.",
        )

    def _report_skipped(
        self, counts: Mapping[str, int], by_reason: Mapping[str, int], results: StepResults
    ) -> None:
        """Warn of the skipped units, or refuse the run if they are too many."""
        skipped = counts["skipped"]
        paired = skipped + counts["attributed"]
        why = listing((f"{reason} ({count:,})" for reason, count in by_reason.items()), 3)
        message = f"{skipped:,} of {paired:,} units cannot be scored{_when(results)}: {why}."
        if not results.step.is_reported:
            # This is a series' extra step from first to last. The real steps are valid without it.
            results.notes.warn(message)
        elif skipped == paired or skipped > self.max_skipped * paired:
            raise UnitdeltaError(
                message, "Fill the gaps, --ignore that column, or raise --max-skipped."
            )
        else:
            results.notes.warn(f"{message} They are skipped, and listed in excluded.csv.")


def _when(results: StepResults) -> str:
    """The end of a sentence that names a series' step. It is empty outside a series."""
    times = results.step.times.values()
    return f" from {' to '.join(times)}" if times else ""
