"""A solved step's share of run.json."""

from collections.abc import Sequence

from unitdelta import findings
from unitdelta.commands.base import Job
from unitdelta.findings.shared.step_results import StepResults, joined_records
from unitdelta.records import Record
from unitdelta.runfolder.store import Store


def step_record(results: StepResults) -> Record:
    """A step's share of run.json: each finding under its key, and in a series its two times."""
    records = [dict(results.step.times)]
    for kind in findings.FINDINGS:
        finding = results.find(kind)
        records.append(kind.absent() if finding is None else finding.to_record())
    return joined_records(records)


def conclude_one_step(job: Job, steps: Sequence[StepResults], store: Store) -> Record:
    """The record of a run that has a single step, and never compares two models on one file."""
    return step_record(steps[0]) | {"same_rows": False}
