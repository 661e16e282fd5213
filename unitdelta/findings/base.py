"""A finding, and the meter that measures it.

A `Meter` lives while a run is solved. It measures each chunk of units, the measurements are merged,
and it finishes them into a `Finding`. The finding is a plain value: it is stored in run.json, read
by the gates, and read back to be shown. `crossings.py` is a whole example.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from unitdelta.options import Options
from unitdelta.options.declaring import WITH_UNITS
from unitdelta.records import Record, describes, from_record, recorded_names, to_json
from unitdelta.sections.blocks import Block
from unitdelta.sections.room import Room

if TYPE_CHECKING:
    from unitdelta.comparing.comparison import Comparison
    from unitdelta.findings.shared.chunk import Chunk
    from unitdelta.findings.shared.finished_run import FinishedRun
    from unitdelta.findings.shared.schema import Schema
    from unitdelta.findings.shared.step_results import StepResults

Tally = TypeVar("Tally")
Columns: TypeAlias = Mapping[str, np.ndarray | pd.Series | pa.Array]  # a value per unit, by name
GateValues: TypeAlias = dict[tuple[str, str], float]  # by statistic and subject; NaN if blank

TOP_LEVEL = ""  # the `key` of a finding whose fields stand directly in run.json
CSV = ("csv",)
PARQUET = ("parquet",)
BY_FORMAT = ("csv", "parquet")  # a table that follows --format


@dataclass(frozen=True)
class Statistic:
    """What a gate can ask of a finding: the `fraction` in `fraction(left) > 0.1`."""

    name: str
    subject: str | None = None  # the `left`; None if the subjects depend on the run
    advice: str = ""  # what to do if a run lacks it
    # A fraction lies from 0 to 1, and the difference of two from -1 to 1. A ratio has no unit, and
    # an amount has the output's.
    scale: Literal["fraction", "difference", "ratio", "amount"] = "amount"


@dataclass(frozen=True)
class Objection:
    """Why a gate cannot be judged, and what to do about it."""

    reason: str
    fix: str


@dataclass(frozen=True)
class Finding:
    """Something that a run found out. A subclass is a frozen dataclass, with a row in `FINDINGS`.

    Its fields are what run.json stores: numbers, text, and tuples, dicts or dataclasses of those.
    The defaults here do nothing, so a subclass has only the methods that it needs.
    """

    key: ClassVar[str]  # under which its fields stand in run.json; empty for the top level
    commands: ClassVar[Sequence[str]] = WITH_UNITS  # those whose runs can have it
    tables: ClassVar[Mapping[str, tuple[str, ...]]] = {}  # those that it writes, with their formats
    # The commands that were released before its tables were. A job of theirs that has a file or a
    # --by column of the same name has to keep working, so there the table is skipped instead.
    gives_way_in: ClassVar[Sequence[str]] = ()
    statistics: ClassVar[Sequence[Statistic]] = ()
    needs_a_change: ClassVar[bool] = False  # in `compare`, a step without a figure lacks it
    reads_input_samples: ClassVar[bool] = False  # so the first pass takes them, for `StepResults`
    takes_room: ClassVar[bool] = False  # it needs several lines of a screen, so others give way

    @classmethod
    def wanted(cls, options: Options) -> bool:
        """Whether a run of one of its `commands` has it, with these options."""
        return True

    @classmethod
    def meter(cls, options: Options, schema: "Schema") -> "AnyMeter | None":
        """What measures it. It is None for a finding that the run knows without measuring."""
        return None

    @classmethod
    def of_comparison(
        cls, comparison: "Comparison", options: Options, schema: "Schema", results: "StepResults"
    ) -> Self | None:
        """The finding in `compare`, which has no units to measure. Tables go to `results`."""
        return None

    @classmethod
    def subjects(cls, statistic: Statistic, options: Options, schema: "Schema") -> Sequence[str]:
        """What a gate can ask this statistic of in this run, known before the work starts."""
        return [statistic.subject] if statistic.subject else []

    def gate_values(self) -> GateValues:
        """The value of each statistic, for each of its subjects."""
        return {}

    def objection(self, statistic: str, subject: str) -> Objection | None:
        """Why a blank value must not pass a gate in silence, where that is so."""
        return None

    @classmethod
    def over_steps(cls, steps: Sequence[Self]) -> Self | None:
        """A series' finding as a whole. Without one, a screen shows the latest step's."""
        return None

    def show(self, run: "FinishedRun", room: Room) -> Iterator[Block]:
        """Its sections and facts. Every view shows them."""
        return iter(())

    @classmethod
    def blocks(cls, run: "FinishedRun", room: Room) -> Iterator[Block]:
        """All that it shows of a run. A finding that ranks across steps overrides this."""
        whole = run.find(cls)
        if whole is not None:
            yield from whole.show(run, room)
            return
        # A series has this finding for each step only, so show as many of the last as fit.
        latest_steps = 1 if room.brief else room.steps
        for step in run.steps[-latest_steps:]:
            finding = step.find(cls)
            if finding is not None:
                yield from (block.during(step.period) for block in finding.show(run, room))

    def to_record(self) -> Record:
        """Its share of run.json."""
        values = to_json(self)
        return {self.key: values} if self.key else values

    @classmethod
    def places(cls) -> list[tuple[str, ...]]:
        """The path to each of its fields in run.json, such as ("crossings", "up")."""
        above = (cls.key,) if cls.key else ()
        return [(*above, name) for name in recorded_names(cls)]

    @classmethod
    def absent(cls) -> Record:
        """What run.json has in its place, in a step that does not have the finding."""
        return {}

    @classmethod
    def read(cls, record: Record) -> Self | None:
        """The finding that run.json, or one of a series' steps, holds. None if it has none."""
        values = record.get(cls.key) if cls.key else record
        if values is None or not describes(values, cls):
            return None
        return from_record(cls, values)


@dataclass(frozen=True)
class Reading(Generic[Tally]):
    """All that a meter makes of one chunk."""

    tally: Tally | None = None
    unit_columns: Columns = field(default_factory=dict)
    unit_tables: Mapping[str, Columns] = field(default_factory=dict)


class Meter(Generic[Tally]):
    """Measures a finding, a chunk at a time. It is sent to other processes and machines.

    Its `Tally` is anything that `merging.merged` can join, such as a number or a dataclass of sums.
    A meter raises UnitdeltaError when it is made, if the run cannot have the finding.
    """

    # If not, it gets attributed units only, and none that entered, left or were skipped.
    sees_all_units: ClassVar[bool] = False

    def measure(self, chunk: "Chunk") -> Tally | None:
        """The sums over one chunk."""
        return None

    def unit_columns(self, chunk: "Chunk") -> Columns:
        """Its columns of the unit table. Claim their names with `Schema.reserve`."""
        return {}

    def unit_tables(self, chunk: "Chunk") -> Mapping[str, Columns]:
        """Its own tables that have a row per unit. The ids are put before their columns."""
        return {}

    def read(self, chunk: "Chunk") -> Reading[Tally]:
        """The chunk's tally, its columns of the unit table and its own tables, all at once.

        Override this in place of `measure`, `unit_columns` and `unit_tables` if they share work.
        """
        columns = self.unit_columns(chunk) if chunk.attributed else {}
        return Reading(self.measure(chunk), columns, self.unit_tables(chunk))

    def finish(self, tally: Tally, results: "StepResults") -> Finding | None:
        """The finding, from all the chunks' merged tallies. Other tables go to `results`."""
        return None


AnyMeter: TypeAlias = Meter[Any]
