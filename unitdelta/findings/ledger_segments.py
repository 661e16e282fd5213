"""ledger_segments.parquet: each unit's segment, where the ledger itself does not have it."""

from collections.abc import Mapping

from unitdelta.figures import figure_of
from unitdelta.findings.base import PARQUET, TOP_LEVEL, Columns, Finding, Meter
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.schema import Schema
from unitdelta.options import Options
from unitdelta.options.declaring import WITH_UNITS


class LedgerSegments(Finding):
    """The --by columns of every row of the ledger, which the workbook puts beside it.

    Without --amount, scripts rely on the ledger's columns being its ids, its status and its steps.
    """

    key = TOP_LEVEL
    tables = {"ledger_segments": PARQUET}
    gives_way_in = WITH_UNITS

    @classmethod
    def wanted(cls, options: Options) -> bool:
        figure = figure_of(options)
        return figure.is_sum and bool(options.findings.by) and not figure.amount

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "LedgerSegmentsMeter":
        return LedgerSegmentsMeter()


class LedgerSegmentsMeter(Meter[None]):
    """Writes the segments of units of every status."""

    sees_all_units = True

    def unit_tables(self, chunk: Chunk) -> Mapping[str, Columns]:
        by = [name for name in chunk.schema.by if name not in chunk.schema.ids]
        return {"ledger_segments": {name: chunk.rows.segments[name] for name in by}}
