"""Sort the runs by what they explained, and put each figure's in order."""

from collections.abc import Sequence
from dataclasses import dataclass

from unitdelta.errors import listing
from unitdelta.past_runs.entries import Entry
from unitdelta.snapshots.chronology import chronological

_INPUTS_NAMED = 4


@dataclass(frozen=True)
class Timeline:
    """The runs that explain one figure, earliest first."""

    figure: str
    entries: Sequence[Entry]
    has_unclear_times: bool  # that cannot be put in order, so the runs stand as they were made


def timelines_of(entries: Sequence[Entry]) -> list[Timeline]:
    """A timeline for each figure. The one that was first explained comes first."""
    as_made = sorted(entries, key=lambda entry: (entry.run.sort_key, entry.run.name))
    by_subject: dict[str, list[Entry]] = {}
    for entry in as_made:
        by_subject.setdefault(entry.run.subject, []).append(entry)

    timelines: list[Timeline] = []
    for subject, own_entries in by_subject.items():
        for name, of_one_model in _with_rival_models_apart(subject, own_entries).items():
            groups = _with_like_inputs(of_one_model)
            timelines += map(_in_order_of_time, _names(name, groups), groups)
    return timelines


def _with_rival_models_apart(subject: str, entries: list[Entry]) -> dict[str, list[Entry]]:
    """Part the runs by their models' whole names, if two models ran on the same times."""
    models_at: dict[tuple[str, str], set[str]] = {}
    for entry in entries:
        if entry.times:
            models_at.setdefault(entry.times, set()).add(entry.run.model)
    if all(len(models) == 1 for models in models_at.values()):
        return {subject: entries}
    by_model: dict[str, list[Entry]] = {}
    for entry in entries:
        by_model.setdefault(f"{subject} ({entry.run.model})", []).append(entry)
    return by_model


def _with_like_inputs(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Part runs whose outputs only share a name, such as y, by how unlike their inputs are."""
    groups: list[list[Entry]] = []
    for entry in entries:
        alike = [group for group in groups if _are_alike(group[-1].run.inputs, entry.run.inputs)]
        if alike:
            alike[0].append(entry)
        else:
            groups.append([entry])
    return groups


def _are_alike(first: frozenset[str], second: frozenset[str]) -> bool:
    """Whether at least half of the fewer inputs are among the others."""
    if not (first and second):
        return first == second
    return 2 * len(first & second) >= min(len(first), len(second))


def _names(subject: str, groups: Sequence[Sequence[Entry]]) -> list[str]:
    """A name for each group. If there are several, those of the later ones list their inputs."""
    names = [subject]
    for group in groups[1:]:
        inputs = listing(sorted(group[0].run.inputs), _INPUTS_NAMED)
        name = f"{subject}, with the inputs {inputs}"
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
    return names


def _in_order_of_time(figure: str, as_made: Sequence[Entry]) -> Timeline:
    """The entries by their foregrounds' times. One that has no time keeps its place."""
    timed = [(entry.times[1], entry) for entry in as_made if entry.times]
    times = list(dict.fromkeys(time for time, _ in timed))
    times_in_order = chronological(times) if len(times) > 1 else times
    if times_in_order is None:
        # A single series has its steps in the order that it was given.
        has_several_runs = len({entry.run.name for entry in as_made}) > 1
        return Timeline(figure, as_made, has_unclear_times=has_several_runs)
    rank = {time: position for position, time in enumerate(times_in_order)}
    timed.sort(key=lambda pair: rank[pair[0]])
    in_order = (entry for _, entry in timed)
    entries = [next(in_order) if entry.times else entry for entry in as_made]
    return Timeline(figure, entries, has_unclear_times=False)
