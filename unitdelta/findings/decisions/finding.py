"""decisions.csv and decisions_segments.csv."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unitdelta.arrays import BG, FG, Floats
from unitdelta.figures.weighting import add_up_all
from unitdelta.findings.base import CSV, Finding, GateValues, Meter, Objection, Statistic
from unitdelta.findings.decisions.sums import COURSES, DOWN, UP, DecisionSums
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.segmenting import BySegment, with_each_array
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.sections.blocks import Block
from unitdelta.sections.room import Room

_MOST_GROUPS_SHOWN = 20
_COLUMNS = ("units", "above_bg", "above_fg", "up", "down", "outcome_up", "outcome_down")
_IMPACT = Statistic(
    "impact", "fg", "It needs review, with --cutoff, --favoured and --by.", scale="fraction"
)


@dataclass(frozen=True)
class Course:
    """The units that have the same two decisions."""

    units: int
    share: float  # of the foreground's weight
    labelled: int  # those of them that have an outcome
    outcome: float  # their mean


@dataclass(frozen=True)
class Group:
    """One segment's decisions. Without --favoured, the shares are of those above the cut-off."""

    values: tuple[object, ...]  # of the --by columns
    units: int
    up: int
    down: int
    share_bg: float
    share_fg: float
    impact_bg: float  # its share over the largest of any segment; NaN without --favoured
    impact_fg: float


@dataclass(frozen=True)
class Decisions(Finding):
    """Where the units lie against the cut-off, before and after."""

    above_bg: float
    above_fg: float
    courses: Mapping[str, Course]
    outcome: str | None = None  # what the target stands for
    outcome_is_a_share: bool = False
    group_count: int = 0
    groups: tuple[Group, ...] = ()  # those to show, in their natural order

    key = "decisions"
    commands = ("attribute", "series", "review")
    tables = {"decisions": CSV, "decisions_segments": CSV}
    gives_way_in = ("attribute", "series")
    statistics = (_IMPACT,)

    @property
    def units(self) -> int:
        return sum(course.units for course in self.courses.values())

    @property
    def flips(self) -> int:
        """The units whose decision changed."""
        return self.courses["up"].units + self.courses["down"].units

    @property
    def flipped_share(self) -> float:
        """The share of all the units that those are."""
        return self.flips / self.units

    @property
    def least_favoured(self) -> Group | None:
        """The segment with the lowest impact ratio under the new model, if any has one."""
        with_impact = [group for group in self.groups if not math.isnan(group.impact_fg)]
        return min(with_impact, key=lambda group: group.impact_fg, default=None)

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return options.findings.cutoff is not None

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "DecisionsMeter":
        assert options.findings.cutoff is not None
        if options.command not in cls.gives_way_in:
            schema.reserve(beside_by=[*_COLUMNS, "impact_bg", "impact_fg"])
        return DecisionsMeter(schema, options.findings.cutoff, options.findings.favoured)

    @classmethod
    def subjects(cls, statistic: Statistic, options: Options, schema: Schema) -> Sequence[str]:
        return ["fg"] if options.findings.favoured and schema.by else []

    def gate_values(self) -> GateValues:
        group = self.least_favoured
        return {("impact", "fg"): math.nan if group is None else group.impact_fg}

    def objection(self, statistic: str, subject: str) -> Objection | None:
        if statistic != "impact" or self.least_favoured is not None:
            return None
        return Objection("the new model favours no unit at all", "Check --cutoff and --favoured.")

    def show(self, run: FinishedRun, room: Room) -> Iterator[Block]:
        from unitdelta.findings.decisions.showing import blocks_of  # it imports this file

        return blocks_of(self, run, room)


@dataclass(frozen=True)
class DecisionsMeter(Meter[BySegment[DecisionSums]]):
    """Sums up each segment's units by their two decisions."""

    schema: Schema
    cutoff: float
    favoured: str | None  # the side of the cut-off

    def measure(self, chunk: Chunk) -> BySegment[DecisionSums]:
        return chunk.grouping.keyed(DecisionSums.of(chunk, self.cutoff))

    def finish(self, tally: BySegment[DecisionSums], results: StepResults) -> Decisions:
        """Write the tables, and keep what the views show."""
        whole = with_each_array(tally.sums, lambda _, sums: add_up_all(sums))
        table = results.add_table("decisions", self._table(whole))
        courses = {}
        for position, name in enumerate(COURSES):
            units = int(whole.units[position, 0])
            share = whole.weight_fg[position, 0] / whole.weight_fg.sum()
            labelled = int(whole.labelled[position, 0])
            courses[name] = Course(units, share, labelled, whole.mean_outcomes[position, 0])
        decisions = Decisions(table["above_bg"][0], table["above_fg"][0], courses)
        task = self.schema.task
        if task is not None:
            decisions = replace(
                decisions, outcome=task.outcome, outcome_is_a_share=task.has_classes
            )
        if self.schema.by:
            groups = self._groups(tally, results)
            decisions = replace(decisions, group_count=len(tally.keys), groups=groups)
        return decisions

    def _table(self, sums: DecisionSums) -> pd.DataFrame:
        return sums.table(has_target=self.schema.has_outcomes)

    def _groups(self, tally: BySegment[DecisionSums], results: StepResults) -> tuple[Group, ...]:
        """Write the segments' table. Keep the largest segments, and any that lead or lag."""
        segments = tally.in_natural_order(self.schema)
        sums = segments.sums
        shares = [sums.share(side, above=self.favoured != "below") for side in (BG, FG)]
        impacts = [self._impacts(side_shares) for side_shares in shares]
        table = self._table(sums)
        if self.favoured:
            table["impact_bg"], table["impact_fg"] = impacts
        results.add_table_unless_clashing("decisions_segments", table, segments.label_columns(1))

        units = sums.units.sum(axis=0)
        largest = np.argsort(-units, kind="stable")[:_MOST_GROUPS_SHOWN]
        extremes = [shares[FG].argmin(), shares[FG].argmax()]
        groups = []
        for position in np.union1d(largest, extremes):
            group = Group(
                values=segments.keys[position],
                units=int(units[position]),
                up=int(sums.units[UP, position]),
                down=int(sums.units[DOWN, position]),
                share_bg=shares[BG][position],
                share_fg=shares[FG][position],
                impact_bg=impacts[BG][position],
                impact_fg=impacts[FG][position],
            )
            groups.append(group)
        return tuple(groups)

    def _impacts(self, shares: Floats) -> Floats:
        """Each segment's favoured share, over that of the most favoured one."""
        if not self.favoured:
            return np.full(len(shares), np.nan)
        return shares / shares.max()
