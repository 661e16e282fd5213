"""hotspots.csv for `compare`: the groups whose own figures moved most unlike the rest's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from unitdelta.findings.base import CSV, TOP_LEVEL
from unitdelta.findings.compare.common import (
    PopulationFinding,
    chance_allowed,
    in_latest,
    note_if_of_the_mean,
)
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.room import Room
from unitdelta.sections.text import clipped, percent

if TYPE_CHECKING:
    from unitdelta.comparing.comparison import Comparison
    from unitdelta.comparing.hotspots.measuring import Group

_COLUMNS = ["rule", "rows", "fraction", "change", "rest_change", "excess", "p_value"]
_LITTLE_MIX = 0.5  # of the like-for-like difference; less mix than that is not mentioned
_LONGEST_RULE = 400
_LONGEST_ON_A_SCREEN = 90


@dataclass(frozen=True)
class MovedGroup:
    """One row of hotspots.csv, and what else the views say of it."""

    rule: str  # for DataFrame.query
    rows: int  # in both snapshots
    fraction: float  # of the weight, averaged over the snapshots
    change: float
    rest_change: float
    excess: float  # fraction × (change − rest_change)
    p_value: float
    words: str
    bg: float
    like_for_like: float  # change − rest_change, without what mix did to either
    p_value_on_its_own: float  # without the rows of the better groups, of which it may be an echo

    @classmethod
    def of(cls, group: "Group", comparison: "Comparison") -> "MovedGroup":
        bg, fg = group.means
        change = fg - bg
        queries = [each.query(comparison.stored_as(each.column)) for each in group.rule]
        phrases = [condition.words() for condition in group.rule]
        excess = group.fraction * (change - group.rest_change)
        return cls(
            rule=" and ".join(queries),
            rows=group.rows,
            fraction=group.fraction,
            change=change,
            rest_change=group.rest_change,
            excess=excess,
            p_value=group.p_value,
            words=" and ".join(phrases),
            bg=bg,
            like_for_like=group.like_for_like,
            p_value_on_its_own=group.p_value_on_its_own,
        )


@dataclass(frozen=True)
class MovedGroups(PopulationFinding):
    """The best candidates, best first, even those that could be chance."""

    hotspots: tuple[MovedGroup, ...]

    key = TOP_LEVEL
    tables = {"hotspots": CSV}
    needs_a_change = True

    @classmethod
    def of_comparison(
        cls, comparison: "Comparison", options: Options, schema: Schema, results: StepResults
    ) -> "MovedGroups":
        found = comparison.groups(options.findings.top)
        groups = [MovedGroup.of(group, comparison) for group in found]
        results.add_records("hotspots", MovedGroup, groups, _COLUMNS)
        return cls(tuple(groups))

    def show(self, run: FinishedRun, room: Room) -> Iterator[Section]:
        """The groups that are neither chance nor an echo. A screen has only the first."""
        groups = self._beyond_chance(chance_allowed(run))
        when = note_if_of_the_mean(run) + in_latest(run)
        if not groups:
            # With a loaded model that is the usual case, and so no news.
            if self.hotspots and not run.options.models.loads:
                text = f"No group moved{when} more unlike the rest than chance allows."
                yield Section(text=text, topic=Topic.WHERE)
            return
        text = f"Moved most unlike the rest{when}, against its own past:"
        most = 1 if room.brief else room.segments
        lines = [_line(group, run, room) for group in groups[:most]]
        yield Section(text=text, bullets=lines, topic=Topic.WHERE)

    def _beyond_chance(self, allowed: float) -> list[MovedGroup]:
        """The groups whose p-value is below `allowed`, less those that only echo a better one."""
        significant = [group for group in self.hotspots if group.p_value < allowed]
        if not significant:
            return []
        best, *others = significant
        no_echoes = [group for group in others if group.p_value_on_its_own < allowed]
        return [best, *no_echoes]


def _line(group: MovedGroup, run: FinishedRun, room: Room) -> str:
    """A group's rule and figures."""
    words = clipped(group.words, _LONGEST_ON_A_SCREEN if room.brief else _LONGEST_RULE)
    size = f"{percent(group.fraction)} of {run.options.figure.weight or 'the rows'}"
    before, after = run.unit_numbers.ends(group.bg, group.bg + group.change)
    moved = f"{run.unit_numbers.change(group.change)}, from {before} to {after}"
    text = (
        f"{words} ({size}): {moved}. The rest moved by {run.unit_numbers.change(group.rest_change)}"
    )
    # The group was found with mix set aside. Where mix hides that, the plain figures would mislead.
    through_mix = group.change - group.rest_change - group.like_for_like
    if abs(through_mix) <= _LITTLE_MIX * abs(group.like_for_like):
        return f"{text}."
    gap = run.unit_numbers.change(group.like_for_like)
    return f"{text}, but apart from mix the group's change differs by {gap}."
