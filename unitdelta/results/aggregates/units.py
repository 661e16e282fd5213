"""The unit table's own columns, values.parquet, and how much was sampled."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from unitdelta.options import Options
from unitdelta.results.aggregates.base import Aggregate, Findings
from unitdelta.results.chunk import Chunk


class Units(Aggregate):
    """Each unit's contributions, with their errors and intervals."""

    tables = {"units": None, "values": "parquet"}

    def __post_init__(self) -> None:
        weights = ("weight_bg", "weight_fg") if self.schema.weight else ()
        self.schema.reserve(weights, weights)

    @classmethod
    def writes(cls, options: Options) -> Iterable[str]:
        return ["units"] if options.output.no_values else cls.tables

    def columns(self, chunk: Chunk) -> Mapping[str, Any]:
        schema, causes = self.schema, chunk.causes
        columns = {**chunk.rows.segments, **dict(zip(schema.ends, chunk.outputs, strict=True))}
        columns |= {name: causes[name] for name in ("delta", *schema.contributions)}
        if chunk.weights is not None:
            sides = ("weight_bg", "weight_fg")
            columns |= dict(
                zip(
                    sides,
                    (
                        chunk.weights[0] if schema.paired else np.full(len(chunk), np.nan),
                        chunk.weights[-1],
                    ),
                    strict=True,
                )
            )
        if chunk.observed is not None:
            columns |= dict(zip(("observed_bg", "observed_fg"), chunk.observed, strict=True))
            columns["unexplained"] = causes["unexplained"]
        if schema.errors:
            errors = (
                np.zeros((len(schema.players), len(chunk)))
                if chunk.errors is None
                else chunk.errors
            )
            columns |= {f"se_{c.name}": row for c, row in zip(schema.players, errors, strict=True)}
        if chunk.intervals is not None:
            for name, low, high in zip(schema.names, *chunk.intervals.bounds, strict=True):
                columns |= {f"low_{name}": low, f"high_{name}": high}
        return columns

    def rows(self, chunk: Chunk) -> Mapping[str, Mapping[str, Any]]:
        if not chunk.attributed or self.options.output.no_values or not self.schema.values:
            return {}
        columns = {
            f"{prefix}_{name}": pa.array(frame[name]).cast(kind)
            if name in frame
            else pa.nulls(len(chunk), kind)
            for name, kind in self.schema.values.items()
            for prefix, frame in (("bg", chunk.rows.bg), ("fg", chunk.rows.fg))
        }
        return {"values": columns}

    def measure(self, chunk: Chunk) -> Any:
        if not (chunk.attributed and self.schema.errors):
            return None
        size = sum(abs(chunk.causes[cause.name]).sum() for cause in self.schema.players)
        return np.array([chunk.sampled, 0 if chunk.errors is None else chunk.errors.sum(), size])

    def finish(self, state: Any, found: Findings) -> None:
        if state is not None and state[0]:
            sampling = {"units": int(state[0]), "relative_error": state[1] / (state[2] or 1)}
            found.record |= {"solver": "sampled", "exact": False, "sampling": sampling}
