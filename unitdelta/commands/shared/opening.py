"""Open a command's snapshots, with the columns that --sum and --define add."""

from collections.abc import Sequence
from dataclasses import replace

from unitdelta.commands.base import Job, OpenedSnapshots
from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.expression import parse_definition
from unitdelta.snapshots.derived import derive
from unitdelta.snapshots.formats import open_sources
from unitdelta.snapshots.periods import two_periods
from unitdelta.snapshots.source import Source


def is_one_file(job: Job) -> bool:
    """Whether a single snapshot was given, and not a long file to cut two from."""
    _, foreground = job.snapshots
    return foreground is None and not job.options.periods.time


def needs_two_snapshots(job: Job, other_way: str = "") -> UnitdeltaError:
    """The error for a single snapshot. `other_way` is a sentence on what else the command takes."""
    fix = "Give two files, or one long file with --time, --bg-time and --fg-time."
    return UnitdeltaError(
        f"{job.options.command} needs two snapshots.", f"{fix} {other_way}".strip()
    )


def open_two(job: Job) -> OpenedSnapshots:
    """A background and a foreground: from two files, two periods, or one file twice."""
    options = job.options
    given = [snapshot for snapshot in job.snapshots if snapshot is not None]
    sources = open_sources(given, ["bg", "fg"], options.files, options.periods)
    if options.periods.time:
        sources = two_periods(sources, options.periods, job.notes)
    elif is_one_file(job):
        sources = [sources[0], replace(sources[0], label="fg")]
    return OpenedSnapshots(with_derived_columns(job, sources), one_file=is_one_file(job))


def with_derived_columns(job: Job, sources: Sequence[Source]) -> list[Source]:
    """The sources, with the columns that --define computes and the rows that --sum adds up."""
    derived = job.options.derived
    definitions = [parse_definition(text) for text in derived.define]
    return derive(sources, definitions, derived.sum, job.options.columns, job.notes)
