"""series: attribute each step, and set their sum beside the direct first-to-last attribution."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from unitdelta.commands.base import Command, Job, OpenedSnapshots
from unitdelta.commands.shared.change_contest import ChangeContest
from unitdelta.commands.shared.concluding import over_steps, step_record
from unitdelta.commands.shared.opening import open_many, step_between, with_derived_columns
from unitdelta.commands.shared.two_models import study_models
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.findings.exactness import Exactness
from unitdelta.findings.first_to_last import FirstToLast
from unitdelta.findings.shared.step_results import StepResults, joined_records
from unitdelta.findings.summary import Summary
from unitdelta.records import Record
from unitdelta.runfolder.store import Store
from unitdelta.snapshots.chronology import chronological


def _open(job: Job) -> OpenedSnapshots:
    """The snapshots in order, with each step between them and one from the first to the last."""
    sources = open_many(job)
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
    steps = [step_between(bg, fg, sources) for bg, fg in pairwise(range(len(sources)))]
    if len(sources) > 2:  # of two snapshots, the only step already goes from first to last
        first_to_last = step_between(0, len(sources) - 1, sources)
        steps.append(replace(first_to_last, is_reported=False))
    return replace(with_derived_columns(job, sources), steps=steps)


def _conclude(job: Job, solved: Sequence[StepResults], store: Store) -> Record:
    """The findings of the series as a whole, of each step, and of the *direct* step.

    The direct step goes from the first snapshot straight to the last. Of two snapshots it is the
    only step, and it is missing if no unit can be scored at both its ends.
    """
    steps = [results for results in solved if results.step.is_reported]
    whole_span = (steps[0].step.bg, steps[-1].step.fg)
    by_span = {(results.step.bg, results.step.fg): results for results in solved}
    direct = by_span.get(whole_span)

    whole = over_steps(steps)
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
    records.append({"steps": [step_record(results, job.options) for results in steps]})
    records.append({"direct": step_record(direct, job.options) if direct else {}})
    return joined_records([*records, first_to_last.to_record()])


COMMAND = Command(open=_open, study=partial(study_models, ChangeContest.of), conclude=_conclude)
