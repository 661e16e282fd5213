"""values.parquet: each unit's old and new inputs, so that `show` needs no snapshot."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from unitdelta.findings.base import PARQUET, TOP_LEVEL, Columns, Finding, Meter
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.schema import Schema
from unitdelta.options import Options


class InputValues(Finding):
    """A column bg_<name> and a column fg_<name> for each input."""

    key = TOP_LEVEL
    tables = {"values": PARQUET}

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return not options.results.no_values

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "InputValuesMeter":
        columns = {f"{side}_{name}" for name in schema.input_types for side in ("bg", "fg")}
        schema.reserve(beside_ids=columns)
        return InputValuesMeter(schema.input_types)


@dataclass(frozen=True)
class InputValuesMeter(Meter[None]):
    """Copies the inputs out of each chunk. One that a snapshot lacks is blank on that side."""

    input_types: Mapping[str, pa.DataType]

    def unit_tables(self, chunk: Chunk) -> Mapping[str, Columns]:
        """The chunk's rows of values.parquet. A run without inputs has no such table."""
        columns = {}
        for name, input_type in self.input_types.items():
            for side, frame in (("bg", chunk.rows.bg), ("fg", chunk.rows.fg)):
                if name in frame:
                    columns[f"{side}_{name}"] = pa.array(frame[name]).cast(input_type)
                else:
                    columns[f"{side}_{name}"] = pa.nulls(len(chunk), input_type)
        return {"values": columns} if columns else {}
