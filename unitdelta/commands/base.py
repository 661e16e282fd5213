"""What the pipeline asks of a command, and what each stage hands to the next."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.records import Record
from unitdelta.runfolder.store import Store
from unitdelta.snapshots.partitions import Partitions, Step
from unitdelta.snapshots.snapshot import Request
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.unit_rates import RateColumns


@dataclass(frozen=True)
class Job:
    """One call of a command."""

    options: Options
    snapshots: Sequence[object]  # as the user gave them; a foreground that is left out is None
    notes: Notes
    functions: object = None  # what Python's `causal` was given in place of some nodes' fits


@dataclass(frozen=True)
class OpenedSnapshots:
    """The snapshots, of which only the headers have been read, and which ones are compared."""

    sources: Sequence[Source]
    steps: Sequence[Step] = (Step(),)
    one_file: bool = False  # both snapshots are the very same rows
    rates: RateColumns | None = None  # if --amount has joined the rows into units


@dataclass(frozen=True)
class Preparation:
    """A run whose models are ready, and whose results' shape is known. The long work is to come."""

    schema: Schema
    solve: Callable[[Store], Iterator[StepResults]]  # stores each step's tables as it goes
    record: Record  # what run.json says of the models and their output
    resolved: Record  # the options that defaults filled in
    p_value: Callable[[Step], float] | None = None  # of a step's two fits being one


@dataclass(frozen=True)
class Study:
    """Which columns to read, and how to go on once they are read."""

    request: Request
    prepare: Callable[[Partitions], Preparation]


def _as_given(job: Job) -> Job:
    return job


@dataclass(frozen=True)
class Command:
    """The stages in which commands differ, in the order in which the pipeline calls them."""

    open: Callable[[Job], OpenedSnapshots]
    study: Callable[[Job, OpenedSnapshots], Study]
    # From the solved steps to their share of run.json.
    conclude: Callable[[Job, Sequence[StepResults], Store], Record]
    # Comes first of all: adds the options that the others, or the snapshots, imply.
    settle: Callable[[Job], Job] = _as_given
