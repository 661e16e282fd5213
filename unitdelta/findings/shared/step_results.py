"""One step's results while its meters finish, one after another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar, cast, get_type_hints

import pandas as pd
import pyarrow as pa

from unitdelta.arrays import Bools
from unitdelta.findings.base import Finding, Meter, Tally
from unitdelta.findings.shared.schema import name_is_taken
from unitdelta.notes import Notes
from unitdelta.records import Record
from unitdelta.snapshots.input_samples import StepSample
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.partitions import Step

Kind = TypeVar("Kind", bound=Finding)

_DRAFT = "draft of "
_DTYPES = {str: "string", int: "int64", float: "float64"}


def draft_of(table: str) -> str:
    """The name for rows of a unit table that can be completed only once the totals are known."""
    return _DRAFT + table


def is_draft(table: str) -> bool:
    """Whether this is the name that `draft_of` gives to a table's unfinished rows."""
    return table.startswith(_DRAFT)


class MeasureAgain(Protocol):
    """Solves the units that `where` selects once more, and returns the meter's tally of them."""

    def __call__(self, meter: Meter[Tally], where: Callable[[Pair], Bools]) -> Tally: ...


@dataclass
class StepResults:
    """What a meter can read and add to when it finishes."""

    step: Step
    notes: Notes
    measure_again: MeasureAgain | None = None  # None in a run that has no units
    input_sample: StepSample | None = None  # if a finding of the run `reads_input_samples`
    # What the plan knew beforehand, and then the findings of the rows above in FINDINGS.
    findings: dict[type[Finding], Finding] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    # Per table that was written as a draft, how a batch of its rows is completed.
    completions: dict[str, Callable[[pa.Table], pa.Table]] = field(default_factory=dict)

    def add(self, finding: Finding) -> None:
        self.findings[type(finding)] = finding

    def find(self, kind: type[Kind]) -> Kind | None:
        """The finding of this kind, if the step has one."""
        return cast(Kind | None, self.findings.get(kind))

    def get(self, kind: type[Kind]) -> Kind:
        """A finding that every step has."""
        finding = self.find(kind)
        assert finding is not None, f"{kind.__name__} must come earlier in FINDINGS"
        return finding

    def add_table(
        self, name: str, table: pd.DataFrame, labels: Mapping[str, pd.Series] | None = None
    ) -> pd.DataFrame:
        """Have a table written, after the --by columns in `labels`. Returns the two together."""
        for column in labels or ():
            if column in table:
                raise name_is_taken(column)
        self.tables[name] = pd.DataFrame({**(labels or {}), **table})
        return self.tables[name]

    def add_table_unless_clashing(
        self, name: str, table: pd.DataFrame, labels: Mapping[str, pd.Series]
    ) -> None:
        """Like `add_table`, but if a --by column is named like one of its own, skip it and warn."""
        clashes = [column for column in labels if column in table]
        if clashes:
            self.warn_of_clash(name, clashes[0])
        else:
            self.add_table(name, table, labels)

    def warn_of_clash(self, table: str, column: str) -> None:
        self.notes.warn(
            f"{table}.csv is not written: it has a column {column} of its own. "
            "To get it, rename that --by column."
        )

    def add_records(
        self, name: str, kind: type, rows: Sequence[object], columns: Sequence[str] = ()
    ) -> None:
        """Have a table written with a row for each of some dataclasses of one `kind`.

        It has all their fields, or only those in `columns`. Even without rows, it has their types.
        """
        types = get_type_hints(kind)
        table = {
            column: pd.Series([getattr(row, column) for row in rows], dtype=_DTYPES[types[column]])
            for column in columns or types
        }
        self.add_table(name, pd.DataFrame(table))


def joined_records(records: list[Record]) -> Record:
    """Several findings' shares of run.json as one. Two findings may share a key."""
    joined: Record = {}
    for record in records:
        for key, value in record.items():
            earlier = joined.get(key)
            is_shared = isinstance(earlier, dict) and isinstance(value, dict)
            joined[key] = earlier | value if is_shared else value
    return joined
