"""Take from a finished run all that a history shows of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.findings import wanted_findings
from unitdelta.findings.base import Finding, GateValues
from unitdelta.findings.input_changes.finding import InputChanges
from unitdelta.findings.shared.finished_run import FinishedRun, RecordedStep
from unitdelta.findings.shared.wording import step_label
from unitdelta.findings.step_change import StepChange
from unitdelta.findings.verdicts import Verdict, Verdicts
from unitdelta.gates import Gate
from unitdelta.past_runs.subjects import model_of, subject_of
from unitdelta.past_runs.times import times_of
from unitdelta.runfolder.folder import RECORD_FILE
from unitdelta.runfolder.run import opened
from unitdelta.storage import store_of

# What reading a run.json raises if it is valid JSON, but has lost or gained something.
_DAMAGE = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class PastRun:
    """What is the same for all the steps of one run."""

    name: str
    created: str
    sort_key: tuple[float, float]  # when it was made: by its record, and then by its file
    subject: str  # what it explained
    model: str  # the foreground's, by its whole name; empty for a fit
    inputs: frozenset[str]
    warnings: Sequence[str]
    is_series: bool


@dataclass(frozen=True)
class Entry:
    """One step of a past run. Only a series and a `compare` of many snapshots have several."""

    run: PastRun
    times: tuple[str, str] | None  # of its two snapshots, if they have any
    change: StepChange
    labels: dict[str, str]  # of the causes in `change`
    values: GateValues
    verdicts: Sequence[Verdict]
    broken_inputs: Sequence[str]
    is_last: bool  # of its run

    @property
    def failed_gates(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.failed]

    @property
    def warnings(self) -> Sequence[str]:
        """A run's warnings belong to no one step, and so stand with its last."""
        return self.run.warnings if self.is_last else ()


def entries_in(name: str, folder: Path) -> list[Entry]:
    """An entry for each step of the run in a folder. Raises UnitdeltaError if it is damaged."""
    try:
        with opened(folder) as run, np.errstate(all="ignore"):
            past = _past_run(name, run, folder)
            return [_entry(past, run, step) for step in run.steps]
    except _DAMAGE as error:
        raise UnitdeltaError(
            f"{folder} has a damaged {RECORD_FILE} ({describe(error)})."
        ) from error


def _past_run(name: str, run: FinishedRun, folder: Path) -> PastRun:
    # The record has whole seconds, and a script may make several runs in one.
    written = 0.0 if store_of(folder) else (folder / RECORD_FILE).stat().st_mtime
    sort_key = (datetime.fromisoformat(run.created).timestamp(), written)
    causes = run.causes
    inputs = frozenset(column for cause in causes.players for column in causes[cause].columns)
    return PastRun(
        name=name,
        created=run.created,
        sort_key=sort_key,
        subject=subject_of(run),
        model=model_of(run),
        inputs=inputs,
        warnings=list(map(str, run.warnings)),
        is_series=run.is_series,
    )


def _entry(past: PastRun, run: FinishedRun, step: RecordedStep) -> Entry:
    change = StepChange.of(run, step)
    verdicts = step.get(Verdicts).gates
    values = dict(_values_of(run, step))
    for verdict in verdicts:  # some statistics are worked out only for a gate
        _check_against_its_rule(verdict)
        for judged in verdict.comparisons:
            values[judged.statistic, judged.cause] = float(judged.value)
    changes = step.find(InputChanges)
    broken = [row.input for row in changes.inputs if row.alert] if changes else []
    return Entry(
        run=past,
        times=times_of(run, step),
        change=change,
        labels={cause: step_label(run, cause) for cause in change.effects},
        values={key: value for key, value in values.items() if math.isfinite(value)},
        verdicts=verdicts,
        broken_inputs=list(map(run.labels.of_input, broken)),
        is_last=step is run.steps[-1],
    )


def _check_against_its_rule(verdict: Verdict) -> None:
    """Raise ValueError now if the gate's chart could not be drawn later."""
    try:
        gate = Gate.parse(verdict.rule)
    except UnitdeltaError as error:
        raise ValueError("a gate's rule cannot be read") from error
    if len(gate.comparisons) != len(verdict.comparisons):
        raise ValueError("a gate's values do not match its rule")


def _values_of(run: FinishedRun, step: RecordedStep) -> Iterator[tuple[tuple[str, str], float]]:
    """Each value that a gate could have asked of the step, as far as run.json has it."""
    for kind in wanted_findings(run.options):
        finding = step.find(kind) if kind.statistics else None
        if finding is None:
            continue
        for (statistic, subject), value in finding.gate_values().items():
            if _is_declared(kind, statistic, subject):
                yield (statistic, subject), float(value)


def _is_declared(kind: type[Finding], name: str, subject: str) -> bool:
    return any(
        statistic.name == name and statistic.subject in (None, subject)
        for statistic in kind.statistics
    )
