"""The one protocol for what a run reports: measure each chunk, merge, and finish."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from unitdelta.arrays import Bools
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.results.chunk import Chunk
from unitdelta.results.schema import Schema
from unitdelta.snapshots.pairing import Pair
from unitdelta.snapshots.partitions import Step

DRAFT = "draft of "  # before the name of a table that has a completion


@dataclass
class Findings:
    """One step's results, which the aggregates add to in turn."""

    step: Step
    notes: Notes
    record: dict[str, Any]  # its share of run.json
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    values: dict[tuple[str, str], Any] = field(default_factory=dict)  # by statistic and subject
    # How each table that was written as a draft is completed, now that the totals are known.
    completions: dict[str, Callable[[pa.Table], pa.Table]] = field(default_factory=dict)
    # Aggregates that need to see some of the units again, each with its choice of them.
    second_looks: list[tuple[Callable[[Pair], Bools], "Aggregate"]] = field(default_factory=list)


class Digest(NamedTuple):
    """What an aggregate makes of one chunk."""

    measure: Any = None
    columns: Mapping[str, Any] = {}
    rows: Mapping[str, Mapping[str, Any]] = {}


@dataclass(frozen=True)
class Aggregate:
    """The defaults do nothing, so a subclass has only the methods that it needs."""

    schema: Schema
    options: Options
    tables: ClassVar[Mapping[str, str | None]] = {}  # each one's format; None follows --format
    # Its gates, as `statistic` or `statistic(subject)`, each with what to do if a run lacks it.
    gates: ClassVar[Mapping[str, str]] = {}

    def __post_init__(self) -> None:
        """Raises if the run cannot have it."""

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return True

    @classmethod
    def writes(cls, options: Options) -> Iterable[str]:
        return cls.tables

    def offers(self) -> Mapping[str, Sequence[str]]:
        """Per statistic, the subjects that a gate can ask of this run."""
        return {}

    def digest(self, chunk: Chunk) -> Digest:
        """To be overridden where the next three share their work."""
        columns = self.columns(chunk) if chunk.attributed else {}
        return Digest(self.measure(chunk), columns, self.rows(chunk))

    def columns(self, chunk: Chunk) -> Mapping[str, Any]:
        """Its columns of the unit table."""
        return {}

    def rows(self, chunk: Chunk) -> Mapping[str, Mapping[str, Any]]:
        """Its other tables that have a row per unit, by their columns after the ids."""
        return {}

    def measure(self, chunk: Chunk) -> Any:
        """Something that `merging.merged` can join, or None."""

    def finish(self, state: Any, found: Findings) -> None:
        """`state` is what all the chunks' measures merged into."""


def unit_table(ids: pd.DataFrame, step: Step, columns: Mapping[str, Any]) -> pa.Table:
    times = {name: pa.repeat(label, len(ids)) for name, label in step.times.items()}
    everything = {**dict(ids.items()), **times, **columns}
    return pa.table({name: _as_arrow(values) for name, values in everything.items()})


def _as_arrow(values: Any) -> Any:
    """NaN becomes null. Without any, a float column is shared rather than scanned and copied."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    return pa.array(
        values, from_pandas=not isinstance(values, np.ndarray) or np.isnan(values.sum())
    )
