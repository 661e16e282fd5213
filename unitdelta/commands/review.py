"""review: is a new model better than the old one, and what does it do differently?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from unitdelta.commands.base import Command, Job, OpenedSnapshots, Study
from unitdelta.commands.shared.change_contest import ChangeContest
from unitdelta.commands.shared.concluding import step_record
from unitdelta.commands.shared.opening import open_two
from unitdelta.commands.shared.two_models import Setting, study_models
from unitdelta.errors import UnitdeltaError
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.games.base import Models
from unitdelta.mechanisms.provenance import sha256_if_stored
from unitdelta.metrics.performance import metrics_for, performance_metric, refuse_if_unsuited
from unitdelta.records import Record
from unitdelta.runfolder.store import Store
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.partitions import Step


def _settle(job: Job) -> Job:
    """Refuse a --metric that no model could suit, and make the one file both snapshots."""
    options = job.options
    if options.figure.metric != "auto":
        performance_metric(options.figure.metric)
        if options.columns.target is None:
            raise UnitdeltaError("--metric needs --target.", "Name the column of real outcomes.")
    return replace(job, snapshots=[*job.snapshots, None])


def _open(job: Job) -> OpenedSnapshots:
    """Open the file, and take its hash, so that the report says which data was reviewed."""
    snapshots = open_two(job)
    digest = sha256_if_stored(snapshots.sources[0].path)
    sources = [replace(source, sha256=digest) for source in snapshots.sources]
    return replace(snapshots, sources=sources)


@dataclass(frozen=True)
class _ReviewContest(ChangeContest):
    """The contest of attribute, in which only the model changes and the target only judges."""

    metric: str | None = None

    @property
    def resolved(self) -> Record:
        return {"metric": self.metric or "auto"}


def _contest(
    asked_metric: str, setting: Setting, step: Step, models: Models, sample: Pair
) -> _ReviewContest:
    """Choose the metric, which can still refuse the run, and then plan the step."""
    metric = _chosen_metric(asked_metric, setting)
    plan = ChangeContest.of(setting, step, models, sample).plan
    return _ReviewContest(setting, replace(plan, target=None, lists_inputs=False), metric)


def _chosen_metric(asked: str, setting: Setting) -> str | None:
    """The metric to divide among the causes. None if the models cannot be judged."""
    task = setting.task
    if task is None:
        return None
    if asked != "auto":
        metric = performance_metric(asked)
        refuse_if_unsuited(metric, task)
        return metric.name
    suitable = metrics_for(task)
    if not suitable:
        raise UnitdeltaError(
            f"The models' output is not on the scale of {task.target}, so it cannot be judged.",
            "Drop --scale and --score, or --target.",
        )
    return suitable[0].name


def _study(job: Job, snapshots: OpenedSnapshots) -> Study:
    return study_models(partial(_contest, job.options.figure.metric), job, snapshots)


def _conclude(job: Job, steps: Sequence[StepResults], store: Store) -> Record:
    return step_record(steps[0], job.options) | {"same_rows": True}


COMMAND = Command(settle=_settle, open=_open, study=_study, conclude=_conclude)
