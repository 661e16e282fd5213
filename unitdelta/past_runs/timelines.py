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


def timelines_of(entries: Sequence[Entry]) -> list[Timeline]:
    """A timeline for each figure. The one that was first explained comes first."""
    as_made = sorted(entries, key=lambda entry: (entry.run.made, entry.run.name))
    by_subject: dict[str, list[Entry]] = {}
    for entry in as_made:
        by_subject.setdefault(entry.run.subject, []).append(entry)

    timelines = []
    for subject, own_entries in by_subject.items():
        groups = _with_like_inputs(own_entries)
        for figure, group in zip(_names(subject, groups), groups, strict=True):
            timelines.append(Timeline(figure, _in_order_of_time(group)))
    return timelines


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
    return 2 * len(first & second) >= min(len(first), len(second))


def _names(subject: str, groups: Sequence[Sequence[Entry]]) -> list[str]:
    """A name for each group. If there are several, those of the later ones list their inputs."""
    names = [subject]
    for group in groups[1:]:
        inputs = listing(sorted(group[0].run.inputs), _INPUTS_NAMED)
        name = f"{subject}, with the inputs {inputs}"
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
    return names


def _in_order_of_time(as_made: Sequence[Entry]) -> list[Entry]:
    """The entries by their foregrounds' times. One that has no time keeps its place."""
    timed = [(entry.times[1], entry) for entry in as_made if entry.times]
    times = chronological(list(dict.fromkeys(time for time, _ in timed))) if timed else None
    if times is None:
        return list(as_made)
    rank = {time: position for position, time in enumerate(times)}
    timed.sort(key=lambda pair: rank[pair[0]])
    in_order = (entry for _, entry in timed)
    return [next(in_order) if entry.times else entry for entry in as_made]
