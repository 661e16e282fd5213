"""attribute: the same units from one snapshot to the next, or two models on one file."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from unitdelta.commands.base import Command, Job, OpenedSnapshots
from unitdelta.commands.shared.change_contest import ChangeContest
from unitdelta.commands.shared.concluding import step_record
from unitdelta.commands.shared.opening import is_one_file, needs_two_snapshots, open_two
from unitdelta.commands.shared.two_models import study_models
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.records import Record
from unitdelta.runfolder.store import Store


def _compares_models(job: Job) -> bool:
    """Whether the job scores one file with two given models, an old one and a new one."""
    return is_one_file(job) and job.options.models.bg_model is not None


def _with_implied_detail(job: Job) -> Job:
    """Turn --detail on for a job that compares two models on one file.

    No input changes there, so all of the change is the mechanism's, and only its parts say
    anything. --method coarse cannot be combined with --detail, so it is left alone.
    """
    method = job.options.method
    if not _compares_models(job) or method.method == "coarse":
        return job
    options = replace(job.options, method=replace(method, detail=True))
    return replace(job, options=options)


def _open(job: Job) -> OpenedSnapshots:
    """Open the two snapshots. One file will do only if there are two models to compare on it."""
    if is_one_file(job) and not _compares_models(job):
        raise needs_two_snapshots(
            job, "To compare two models on one file, give --bg-model and --fg-model."
        )
    return open_two(job)


def _conclude(job: Job, steps: Sequence[StepResults], store: Store) -> Record:
    """The one step's share of run.json, and whether both its snapshots are the same rows."""
    return step_record(steps[0], job.options) | {"same_rows": _compares_models(job)}


COMMAND = Command(
    settle=_with_implied_detail,
    open=_open,
    study=partial(study_models, ChangeContest.of),
    conclude=_conclude,
)
