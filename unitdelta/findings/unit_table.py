"""The unit table's own columns: each unit's outputs and contributions, with their uncertainty."""

from dataclasses import dataclass

import numpy as np

from unitdelta.findings.base import BY_FORMAT, TOP_LEVEL, Columns, Finding, Meter
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.schema import TIMES, Schema
from unitdelta.options import Options

_OBSERVED = ("observed_bg", "observed_fg")


class UnitTable(Finding):
    """units.csv or units.parquet. Other findings add their columns after these."""

    key = TOP_LEVEL
    tables = {"units": BY_FORMAT}

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "UnitTableMeter":
        return UnitTableMeter(schema, has_intervals=bool(options.intervals.bootstrap))


@dataclass(frozen=True)
class UnitTableMeter(Meter[None]):
    """Lays each chunk's contributions out as columns."""

    schema: Schema
    has_intervals: bool

    def __post_init__(self) -> None:
        """Refuse an --id or --by column that is named like one of these columns."""
        causes = self.schema.causes
        ours = [*TIMES, *causes.ends, *causes.names, *_OBSERVED, *self.schema.figure.weight_columns]
        if self.schema.can_sample:
            ours += [f"se_{name}" for name in causes.players]
        if self.has_intervals:
            ours += [f"{end}_{name}" for name in causes.names for end in ("low", "high")]
        self.schema.reserve_in_unit_table(set(ours))

    def unit_columns(self, chunk: Chunk) -> Columns:
        """The columns in the order that the manual gives."""
        causes = self.schema.causes
        columns = dict(zip(causes.ends, chunk.outputs, strict=True))
        for name in ("delta", *causes.contributions):
            columns[name] = chunk.causes[name]
        columns |= chunk.weights.columns()
        if chunk.observed is not None:
            columns |= zip(_OBSERVED, chunk.observed, strict=True)
            columns["unexplained"] = chunk.causes["unexplained"]
        if self.schema.can_sample:
            for position, name in enumerate(causes.players):
                # A chunk without sampled units is exact, but must have the same columns.
                errors = np.zeros(len(chunk)) if chunk.errors is None else chunk.errors[position]
                columns[f"se_{name}"] = errors
        if chunk.intervals is not None:
            for position, name in enumerate(causes.names):
                columns[f"low_{name}"] = chunk.intervals.low[position]
                columns[f"high_{name}"] = chunk.intervals.high[position]
        return columns
