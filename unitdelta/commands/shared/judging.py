"""Find out what loaded models predict, so that they can be judged by the target."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from unitdelta import limits
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.games.base import columns_with_gaps
from unitdelta.mechanisms.guard import examine
from unitdelta.mechanisms.roles import Roles
from unitdelta.mechanisms.snapshot_models import SnapshotModels
from unitdelta.mechanisms.target import Target
from unitdelta.metrics.performance.task import Task
from unitdelta.notes import Notes
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.partitions import Partition, Partitions


def task_of(
    roles: Roles,
    models: SnapshotModels,
    data: Partitions,
    samples: Sequence[pd.DataFrame],
    notes: Notes,
) -> Task | None:
    """The run's task, or None unless it has loaded models and a target.

    `samples` has some rows of each snapshot, to try its model on.
    """
    target = models.target
    if not roles.loaded or target is None:
        return None
    if target.classes:
        _warn_of_unknown_labels(target, data, notes)
    if target.label is not None or _is_a_flag(target, data):
        outcome = f"{target.name} = 1" if target.label is None else target.subject
        kind = _kind_for_classes(roles, models, samples, notes)
        return Task(target.name, outcome, has_classes=True, output=kind)
    output = models.output
    is_score = output.method is not None or (output.margin and output.link != "identity")
    return Task(
        target.name, target.name, has_classes=False, output="score" if is_score else "value"
    )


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


def _warn_of_unknown_labels(target: Target, data: Partitions, notes: Notes) -> None:
    counts = data.gather(partial(_unknown_labels, target))
    if counts:
        notes.warn(
            f"The target {target.name} holds {listing(sorted(counts), 4)}, which the model has no "
            "class for. The performance takes such rows to have no target yet."
        )


def _unknown_labels(target: Target, partition: Partition) -> Counter[str]:
    """The labels in a partition's target that are none of the model's classes."""
    labels: Counter[str] = Counter()
    for snapshot in partition.snapshots:
        unknown = snapshot.frame[target.name][target.is_unknown(snapshot.frame)]
        labels.update(map(label_of, unknown.unique()))
    return labels


def _is_a_flag(target: Target, data: Partitions) -> bool:
    """Whether the target has some outcomes, and all of them are 0 or 1."""
    flags, others = data.gather(partial(_count_flags, target))
    return bool(flags) and not others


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
    roles: Roles, models: SnapshotModels, samples: Sequence[pd.DataFrame], notes: Notes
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
    are_scores = set()
    for mechanism, sample in zip(models.mechanisms, samples, strict=True):
        # The run examines each model again, and gives any warnings then.
        outputs = examine(mechanism, sample, columns_with_gaps(sample), Notes()).score(sample)
        are_scores.add(bool((outputs < 0).any() or (outputs > 1).any()))
    if len(are_scores) > 1:
        notes.warn(
            "Only one of the models gives numbers from 0 to 1, so they seem to be on different "
            "scales. Their AUCs can be compared, but their outputs and decisions cannot."
        )
    return "score" if any(are_scores) else "probability"
