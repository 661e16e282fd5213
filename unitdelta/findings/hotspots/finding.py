"""The hotspots that a run found, and how they are shown."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from unitdelta.findings.base import CSV, TOP_LEVEL, AnyMeter, Finding
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.wording import as_noun
from unitdelta.options import Options
from unitdelta.sections.blocks import Section, Topic
from unitdelta.sections.room import Room
from unitdelta.sections.text import clipped, percent


@dataclass(frozen=True)
class Hotspot:
    """One row of hotspots.csv, and its rule in words."""

    cause: str
    rule: str  # for DataFrame.query
    units: int
    fraction: float  # of all units
    mean: float  # of the cause, over the rule's units
    rest_mean: float  # over all the others
    excess: float  # units × (mean − rest_mean)
    p_value: float
    top_cause: str  # which cause sets the group apart most
    words: str

    @property
    def explained(self) -> float:
        """The sum of squares between its units and the rest. Hotspots are ranked by it."""
        squares = self.excess * (self.mean - self.rest_mean) * (1 - self.fraction)
        return 0.0 if math.isnan(squares) else squares


@dataclass(frozen=True)
class Hotspots(Finding):
    """The hotspots of each cause that was searched, best first."""

    hotspots: Mapping[str, tuple[Hotspot, ...]]

    key = TOP_LEVEL
    tables = {"hotspots": CSV}
    takes_room = True

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return bool(options.findings.hotspots)

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> AnyMeter:
        from unitdelta.findings.hotspots.meter import (  # it imports this file
            HotspotsMeter,
            SearchScope,
        )

        scope = SearchScope.of(options.findings.hotspots, schema)
        return HotspotsMeter(scope, options.findings.top, options.method.seed)

    @classmethod
    def blocks(cls, run: FinishedRun, room: Room) -> Iterator[Section]:
        """A list of rules for each step and each cause that was searched."""
        whole = "the change"
        notes = []
        if not run.figure.paired:  # in `explain` a row has no past, so nothing changed
            whole = "the gap"
            notes = ["Each group is compared with the whole background, not with its own past."]
        for step in run.steps:
            when = f", {step.period}" if step.period else ""
            for cause, hotspots in step.get(Hotspots).hotspots.items():
                name = whole if cause == "delta" else as_noun(run.label(cause))
                heading = f"Where {name} stands out{when}, against the other units"
                if not hotspots:
                    heading = f"Nothing stands out in {name}{when}."
                lines = [_line(run, hotspot) for hotspot in hotspots[: room.segments]]
                yield Section(heading, bullets=lines, notes=notes, topic=Topic.HOTSPOTS)


def _line(run: FinishedRun, hotspot: Hotspot) -> str:
    """A hotspot's rule and figures."""
    size = f"{hotspot.units:,} {run.labels.get('units', 'units')} ({percent(hotspot.fraction)})"
    numbers = run.unit_numbers
    means = f"{numbers.change(hotspot.mean)} against {numbers.change(hotspot.rest_mean)}"
    text = f"{clipped(hotspot.words, 400)}: {size}, {means}"
    if hotspot.top_cause == hotspot.cause:
        return text
    leader = as_noun(run.label(hotspot.top_cause))
    if hotspot.top_cause in run.causes.parts:
        leader = f"the mechanism, {leader}"
    return f"{text}, led by {leader}"
