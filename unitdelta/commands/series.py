"""series: attribute each step, and set their sum beside the direct first-to-last attribution."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from unitdelta import findings, limits
from unitdelta.commands.base import Command, Job, OpenedSnapshots
from unitdelta.commands.shared.change_contest import ChangeContest
from unitdelta.commands.shared.concluding import step_record
from unitdelta.commands.shared.opening import with_derived_columns
from unitdelta.commands.shared.two_models import study_models
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.findings.base import Finding
from unitdelta.findings.exactness import Exactness
from unitdelta.findings.first_to_last import FirstToLast
from unitdelta.findings.shared.step_results import StepResults, joined_records
from unitdelta.findings.summary import Summary
from unitdelta.records import Record
from unitdelta.runfolder.store import Store
from unitdelta.snapshots.chronology import chronological
from unitdelta.snapshots.formats import open_sources
from unitdelta.snapshots.partitions import Step
from unitdelta.snapshots.periods import all_periods
from unitdelta.snapshots.source import Source


def _open(job: Job) -> OpenedSnapshots:
    """The snapshots in order, with each step between them and one from the first to the last."""
    sources = _sources(job)
    if len(sources) < 2:
        raise UnitdeltaError(
            "A series needs at least two snapshots.", "Give several files, or one with --time."
        )
    labels = [source.label for source in sources]
    # `chronological` gives None if the labels do not read as times, and so imply no order.
    if chronological(labels) not in (None, labels):
        job.notes.warn(
            f"The snapshots are taken in the order given, {listing(labels)}, "
            "which is not that of their names."
        )
    ends = list(pairwise(range(len(sources))))
    if len(sources) > 2:  # of two snapshots, the only step already goes from first to last
        ends.append((0, len(sources) - 1))
    steps = [Step(bg, fg, {"time_bg": labels[bg], "time_fg": labels[fg]}) for bg, fg in ends]
    return OpenedSnapshots(with_derived_columns(job, sources), steps)


def _sources(job: Job) -> list[Source]:
    """The snapshots, each with a label that no other has."""
    options = job.options
    given, times = _given_snapshots(job.snapshots)
    if len(given) > limits.SNAPSHOTS:
        raise UnitdeltaError(f"A series takes up to {limits.SNAPSHOTS:,} snapshots.")
    if options.periods.time and len(given) != 1:
        raise UnitdeltaError("--time takes one long file.", "Drop it, or give one file.")
    numbers = [str(number) for number in range(1, len(given) + 1)]
    sources = open_sources(given, times or numbers, options.files, options.periods)
    if options.periods.time:
        return all_periods(sources[0], options.periods, job.notes)

    short_names = [source.label for source in sources]
    full_names = [source.name for source in sources]
    # Without given times, take the first way of naming that tells all the snapshots apart.
    labels = times or next(filter(_are_distinct, (short_names, full_names, numbers)))
    return [replace(source, label=label) for source, label in zip(sources, labels, strict=True)]


def _given_snapshots(arguments: Sequence[object]) -> tuple[Sequence[object], list[str] | None]:
    """The snapshots, and their times if they were given in a mapping from time to snapshot.

    Python's caller may pass series(a, b), series([a, b]) or series({2023: a, 2024: b}).
    """
    if len(arguments) == 1 and isinstance(arguments[0], list | tuple):
        arguments = arguments[0]
    if len(arguments) == 1 and isinstance(arguments[0], Mapping):
        by_time = arguments[0]
        return list(by_time.values()), [str(time) for time in by_time]
    return arguments, None


def _are_distinct(labels: Sequence[str]) -> bool:
    return len(set(labels)) == len(labels)


def _conclude(job: Job, solved: Sequence[StepResults], store: Store) -> Record:
    """The findings of the series as a whole, of each step, and of the *direct* step.

    The direct step goes from the first snapshot straight to the last. Of two snapshots it is the
    only step, and it is missing if no unit can be scored at both its ends.
    """
    steps = [results for results in solved if results.step.is_reported]
    whole_span = (steps[0].step.bg, steps[-1].step.fg)
    by_span = {(results.step.bg, results.step.fg): results for results in solved}
    direct = by_span.get(whole_span)

    whole = _over_steps(steps)
    if not any(results.get(Exactness).sampling for results in steps):
        # The direct step moves more inputs at once, and so may be the only one that was sampled.
        whole[Exactness] = Exactness.over_steps([results.get(Exactness) for results in solved])

    if direct is None:
        job.notes.warn(
            "The first and last snapshots share no units that can be scored, "
            "so only the steps are attributed."
        )
    summaries = [results.get(Summary) for results in steps]
    first_to_last = FirstToLast.of(summaries, direct.get(Summary) if direct else None)
    store.append("direct", first_to_last.table())

    records = [finding.to_record() for finding in whole.values()]
    records.append({"steps": [step_record(results) for results in steps]})
    records.append({"direct": step_record(direct) if direct else {}})
    return joined_records([*records, first_to_last.to_record()])


def _over_steps(steps: Sequence[StepResults]) -> dict[type[Finding], Finding]:
    """Each finding that every step has, and that can stand for the series as a whole."""
    whole = {}
    for kind in findings.FINDINGS:
        if all(results.find(kind) is not None for results in steps):
            finding = kind.over_steps([results.get(kind) for results in steps])
            if finding is not None:
                whole[kind] = finding
    return whole


COMMAND = Command(open=_open, study=partial(study_models, ChangeContest.of), conclude=_conclude)
