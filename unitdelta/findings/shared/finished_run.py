"""A finished run, read from its folder or kept in memory. All that is shown comes from here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import TypeVar, cast

import pandas as pd
import pyarrow as pa

from unitdelta.causes import Cause, Causes
from unitdelta.errors import UnitdeltaError
from unitdelta.figures import figure_of
from unitdelta.figures.base import AnyFigure
from unitdelta.findings.base import Finding
from unitdelta.findings.shared.labels import Labels
from unitdelta.options import Options
from unitdelta.options.declaring import WITH_UNITS
from unitdelta.records import Record, from_record
from unitdelta.sections.number_style import PLAIN, NumberStyle, style_of
from unitdelta.sections.text import safe

Kind = TypeVar("Kind", bound=Finding)
Entry = TypeVar("Entry")


@dataclass(frozen=True)
class SnapshotRecord:
    """What run.json says of one snapshot."""

    name: str  # as the user gave it
    label: str  # short, such as its time
    path: str | None
    bytes: int | None
    rows: int
    sha256: str | None = None  # of its file, in a review


@dataclass(frozen=True)
class RecordedStep:
    """The findings in run.json, or in one of a series' steps."""

    record: Record
    _read: dict[type[Finding], Finding | None] = field(default_factory=dict, kw_only=True)

    def find(self, kind: type[Kind]) -> Kind | None:
        """The finding of this kind, if there is one."""
        if kind not in self._read:
            self._read[kind] = kind.read(self.record)
        return cast(Kind | None, self._read[kind])

    def get(self, kind: type[Kind]) -> Kind:
        """A finding that every run has."""
        finding = self.find(kind)
        assert finding is not None, f"run.json has no {kind.__name__}"
        return finding

    @property
    def times(self) -> tuple[str, str] | None:
        """Where a series' step starts and ends."""
        if "time_bg" not in self.record:
            return None
        return self.record["time_bg"], self.record["time_fg"]

    @property
    def period(self) -> str:
        """Those times in words. It is empty outside a series."""
        return period_between(*self.times) if self.times else ""


def period_between(time_bg: str | None, time_fg: str | None) -> str:
    """A step of a series in words, or nothing if there are no times."""
    return "" if time_bg is None else safe(f"{time_bg} to {time_fg}")


def in_period(name: str, period: str) -> str:
    """A name with the step that it belongs to, for a list that ranks across a series' steps."""
    return f"{name} ({period})" if period else name


@dataclass(frozen=True)
class FinishedRun(RecordedStep):
    """run.json as typed values, and a way to read each table.

    `find` and `get` give the findings of the run as a whole.
    """

    # Gives the rows of the table with this name, in batches. An absent table has none.
    batches: Callable[[str], Iterable[pa.Table]]

    @cached_property
    def options(self) -> Options:
        """The options as they were resolved, with columns as the files spell them."""
        return Options.recorded(self.record["command"], self.record["options"])

    @cached_property
    def figure(self) -> AnyFigure:
        return figure_of(self.options)

    @cached_property
    def causes(self) -> Causes:
        """All the causes, rebuilt from run.json.

        It describes each one under `schema`. Under `causes` it lists the players, which are those
        that delta is divided among, each with its columns.
        """
        players = self.record["causes"]
        rows = [
            Cause(name=name, columns=tuple(players.get(name, ())), **described)
            for name, described in self.record["schema"].items()
        ]
        return Causes(tuple(rows), tuple(players))

    def label(self, cause: str) -> str:
        """What a cause is called in the views."""
        described = self.causes[cause]
        default = safe(described.label)
        if described.kind == "via":
            default = f"via {self.labels.of_input(described.subject)}"
        return self.labels.of_cause(described) or default

    @cached_property
    def labels(self) -> Labels:
        return Labels.of(self.options.words.labels)

    @cached_property
    def numbers(self) -> NumberStyle:
        """How the views write the figure and its steps."""
        return style_of(self.options.words.number_format)

    @cached_property
    def unit_numbers(self) -> NumberStyle:
        """How they write a single row's value, or a mean of such values.

        That is plainly if it is another quantity than the figure, as a price is beside revenue.
        """
        is_weighted_total = self.figure.is_sum and self.figure.is_weighted
        is_performance = not self.has_units and "outcome" in self.causes
        return PLAIN if is_weighted_total or is_performance else self.numbers

    @property
    def sum_numbers(self) -> NumberStyle:
        """How they write a sum of amounts. The format of a mean, such as 12%, would not suit it."""
        return self.numbers if self.figure.is_sum else PLAIN

    @property
    def has_one_model(self) -> bool:
        """Whether all snapshots share a given model, so that the mechanism is always 0."""
        return len(self.options.models.model) == 1 or self.options.explains_rate_alone

    @cached_property
    def snapshots(self) -> list[SnapshotRecord]:
        return [from_record(SnapshotRecord, snapshot) for snapshot in self.record["snapshots"]]

    @property
    def is_series(self) -> bool:
        return "steps" in self.record

    @property
    def has_units(self) -> bool:
        """Whether the run explains single rows, as every command but `compare` does."""
        return self.options.command in WITH_UNITS

    @property
    def is_review(self) -> bool:
        return self.options.command == "review"

    def require_units(self) -> None:
        """Raise if the run has nothing to say of single rows."""
        if not self.has_units:
            raise UnitdeltaError(
                f"A run of {self.options.command} explains a figure, and has no single units.",
                "For those, use attribute or explain.",
            )

    @property
    def same_rows(self) -> bool:
        """Whether two models are compared on one file, so that only the mechanism can act."""
        return self.record.get("same_rows", False)

    @property
    def output(self) -> str:
        """The name of what was explained."""
        return self.record["output"]

    @property
    def scale(self) -> str:
        """The output's: value, probability, log-odds, logarithm or margin."""
        return self.record["scale"]

    @property
    def version(self) -> str:
        """That of the unitdelta that made the run."""
        return self.record["version"]

    @property
    def created(self) -> str:
        return self.record["created"]

    @property
    def warnings(self) -> list[str]:
        return self.record["warnings"]

    @property
    def files(self) -> list[str]:
        """The names of the tables' files. There are none if the run was not written."""
        return list(self.record["files"])

    @property
    def table_names(self) -> list[str]:
        return [PurePath(name).stem for name in self.files]

    @cached_property
    def steps(self) -> Sequence[RecordedStep]:
        """A series' steps. Any other run is its own single step."""
        if self.is_series:
            return [RecordedStep(step) for step in self.record["steps"]]
        return [self]

    @cached_property
    def first_to_last(self) -> RecordedStep:
        """The step from the first snapshot straight to the last."""
        return RecordedStep(self.record["direct"]) if self.is_series else self

    def largest_over_steps(
        self,
        entries_of: Callable[[RecordedStep], Iterable[Entry]],
        size_of: Callable[[Entry], float],
        most: int,
    ) -> list[tuple[Entry, str]]:
        """The largest of all the steps' entries, each with its period. --top bounds them too."""
        entries = [(entry, step.period) for step in self.steps for entry in entries_of(step)]
        entries.sort(key=lambda pair: -abs(size_of(pair[0])))
        return entries[: min(most, self.options.findings.top)]

    def typed_batches(self, name: str) -> Iterator[pa.Table]:
        """A table's batches, with the whole numbers and flags that a CSV gave back as text."""
        types = self.record["column_types"].get(name, {})
        for batch in self.batches(name):
            columns = []
            for column in batch.schema:
                # A column that was blank throughout has no type to go back to.
                if types.get(column.name, "null") != "null":
                    column = column.with_type(pa.type_for_alias(types[column.name]))
                columns.append(column)
            yield batch.cast(pa.schema(columns))

    def table(self, name: str) -> pd.DataFrame | None:
        """A whole table, by the stem of its file's name. None if the run has no such table."""
        batches = list(self.typed_batches(name))
        return pa.concat_tables(batches).to_pandas() if batches else None
