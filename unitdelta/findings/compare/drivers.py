"""drivers.csv: along which inputs the rate changed unevenly."""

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
from unitdelta.sections.text import clipped, listed

if TYPE_CHECKING:
    from unitdelta.comparing.comparison import Comparison

_ON_A_SCREEN = 3
_LONGEST_NAME = 30
_MEANING = (
    "The number after an input is how far the change in one of its levels typically lies from the "
    "change in all, with the other inputs held still."
)


@dataclass(frozen=True)
class Driver:
    """One row of drivers.csv."""

    input: str
    effect: float  # of its mix
    uneven: float
    p_value: float


@dataclass(frozen=True)
class Drivers(PopulationFinding):
    """Each input, the most uneven first."""

    drivers: tuple[Driver, ...]

    key = TOP_LEVEL
    tables = {"drivers": CSV}

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return not options.models.loads

    @classmethod
    def of_comparison(
        cls, comparison: "Comparison", options: Options, schema: Schema, results: StepResults
    ) -> "Drivers":
        effects = comparison.mix_by_input()
        drivers = [
            Driver(found.column, effects[found.column], found.size, found.p_value)
            for found in comparison.unevenness()
        ]
        drivers.sort(key=lambda driver: -driver.uneven)
        results.add_records("drivers", Driver, drivers)
        return cls(tuple(drivers))

    def beyond_chance(self, run: FinishedRun) -> list[Driver]:
        return [driver for driver in self.drivers if driver.p_value < chance_allowed(run)]

    def show(self, run: FinishedRun, room: Room) -> Iterator[Section]:
        """One sentence that names the inputs whose unevenness is beyond chance."""
        if not self.drivers:
            return
        rate = f"rate{note_if_of_the_mean(run)}{in_latest(run)}"
        named = [
            f"{clipped(run.labels.of_input(driver.input), _LONGEST_NAME)} "
            f"({run.unit_numbers.size(driver.uneven)})"
            for driver in self.beyond_chance(run)
        ]
        if not named:
            text = f"Along no input did the {rate} change more unevenly than chance allows."
            yield Section(text=text, topic=Topic.WHERE)
            return
        names = listed(named, _ON_A_SCREEN if room.brief else room.causes)
        text = f"The {rate} changed unevenly along {names}."
        yield Section(text=text, notes=[] if room.brief else [_MEANING], topic=Topic.WHERE)
