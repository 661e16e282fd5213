"""Find out what loaded models predict, so that they can be judged by the target."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from unitdelta import limits
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.guard import examine
from unitdelta.mechanisms.roles import Roles
from unitdelta.mechanisms.snapshot_models import SnapshotModels
from unitdelta.mechanisms.target import Target
from unitdelta.metrics.performance.task import Task
from unitdelta.notes import Notes
from unitdelta.snapshots.partitions import Partition, Partitions


def task_of(
    roles: Roles, models: SnapshotModels, data: Partitions, samples: Sequence[pd.DataFrame]
) -> Task | None:
    """The run's task, or None unless it has loaded models and a target.

    `samples` has some rows of each snapshot, to try its model on.
    """
    target = models.target
    if not roles.loaded or target is None:
        return None
    if target.label is not None:
        return Task(target.name, target.subject, True, _kind_for_classes(roles, models, samples))
    flags, others = data.gather(partial(_count_flags, target))
    if flags and not others:
        return Task(
            target.name, f"{target.name} = 1", True, _kind_for_classes(roles, models, samples)
        )
    output = models.output
    is_score = output.method is not None or (output.margin and output.link != "identity")
    return Task(target.name, target.name, False, "score" if is_score else "value")


def within_limit(task: Task | None, data: Partitions, notes: Notes, *, needed: bool) -> Task | None:
    """The task, or None if there are too many rows to judge. Raises then if it is `needed`."""
    if task is None or max(data.rows) <= limits.JUDGED_ROWS:
        return task
    fault = (
        f"Performance is measured on up to {limits.JUDGED_ROWS:,} rows a snapshot, "
        f"and one has {max(data.rows):,}."
    )
    if needed:
        raise UnitdeltaError(fault, "Give a random sample of the rows.")
    notes.warn(f"{fault} It is left out.")
    return None


def _count_flags(target: Target, partition: Partition) -> tuple[int, int]:
    """How many of a partition's outcomes are 0 or 1, and how many are other numbers."""
    flags = 0
    known = 0
    for snapshot in partition.snapshots:
        outcomes = target.values(snapshot.frame)
        flags += int(np.isin(outcomes, (0, 1)).sum())
        known += int(np.isfinite(outcomes).sum())
    return flags, known - flags


def _kind_for_classes(
    roles: Roles, models: SnapshotModels, samples: Sequence[pd.DataFrame]
) -> Literal["probability", "value", "score"]:
    """What the models give for a target whose outcomes are 0 or 1."""
    output = models.output
    if output.margin and output.link != "identity":
        return "score"
    are_from_libraries = all(model.output is not None for model in roles.loaded)
    if are_from_libraries and output.method is None:
        is_classifier = output.label is not None or output.link == "logit"
        if not is_classifier:
            return "value"
        if not output.margin:
            return "probability"
    # A function or a method says nothing of its output, so its values have to tell.
    for mechanism, sample in zip(models.mechanisms, samples, strict=True):
        with_gaps = {str(name) for name, column in sample.items() if column.hasnans}
        # The run examines each model again, and gives any warnings then.
        outputs = examine(mechanism, sample, with_gaps, Notes()).score(sample)
        if (outputs < 0).any() or (outputs > 1).any():
            return "score"
    return "probability"
