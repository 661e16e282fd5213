"""A solved step's share of run.json."""

from collections.abc import Sequence

from unitdelta import findings
from unitdelta.commands.base import Job
from unitdelta.findings.base import Finding
from unitdelta.findings.shared.step_results import StepResults, joined_records
from unitdelta.options import Options
from unitdelta.records import Record
from unitdelta.runfolder.store import Store


def step_record(results: StepResults, options: Options) -> Record:
    """A step's share of run.json: each finding under its key, and in a series its two times."""
    records = [dict(results.step.times)]
    for kind in findings.findings_of(options.command):
        finding = results.find(kind)
        records.append(kind.absent() if finding is None else finding.to_record())
    return joined_records(records)


def conclude_one_step(job: Job, steps: Sequence[StepResults], store: Store) -> Record:
    """The record of a run that has a single step, and never compares two models on one file."""
    return step_record(steps[0], job.options) | {"same_rows": False}


def over_steps(steps: Sequence[StepResults]) -> dict[type[Finding], Finding]:
    """Each finding that every step has, and that can stand for all the steps together."""
    whole = {}
    for kind in findings.FINDINGS:
        if all(results.find(kind) is not None for results in steps):
            finding = kind.over_steps([results.get(kind) for results in steps])
            if finding is not None:
                whole[kind] = finding
    return whole
