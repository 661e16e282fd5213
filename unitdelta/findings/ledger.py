"""The ledger of a total: each unit's amount in each step of the bridge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial

import numpy as np
import pyarrow as pa

from unitdelta.arrays import Floats
from unitdelta.figures import figure_of
from unitdelta.figures.amounts import Entries, Sums
from unitdelta.figures.total import Total, Valuation
from unitdelta.findings.base import BY_FORMAT, TOP_LEVEL, Columns, Finding, Meter
from unitdelta.findings.reference_used import population_of
from unitdelta.findings.shared.chunk import Chunk
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults, draft_of
from unitdelta.options import Options

# In the draft, an entry's column has this before its name. No user's column starts with a space.
_DRAFTED = " "
_PLAIN_ENTRIES = [field.name for field in fields(Entries) if field.name != "causes"]


class Ledger(Finding):
    """ledger.csv or ledger.parquet, with a row for each unit of either snapshot."""

    key = TOP_LEVEL
    tables = {"ledger": BY_FORMAT}

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return figure_of(options).is_sum

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "LedgerMeter":
        assert isinstance(schema.figure, Total)
        causes = schema.causes.bridged
        ours = ["status", *schema.figure.steps(causes)]
        schema.reserve(beside_ids=ours)
        by = [name for name in schema.by if name not in (*schema.ids, *ours)]
        # Without --amount they go to `LedgerSegments`.
        return LedgerMeter(schema.figure, causes, by if schema.figure.amount else [])


@dataclass(frozen=True)
class LedgerMeter(Meter[Sums]):
    """Writes the ledger in two passes.

    A unit's steps depend on the whole run's averages, which are known only at the end. So each
    chunk first writes a draft with the units' raw `Entries`, which is later turned into steps.
    """

    figure: Total
    causes: Sequence[str]
    by: Sequence[str]  # the --by columns that stand after the ids
    sees_all_units = True

    def measure(self, chunk: Chunk) -> Sums:
        return chunk.amounts.counted_sums

    def unit_tables(self, chunk: Chunk) -> Mapping[str, Columns]:
        """The chunk's rows of the draft: each unit's status, and its entries."""
        # Without both its targets, an attributed unit has no steps, and is skipped here.
        otherwise = "skipped" if chunk.attributed else chunk.status
        is_counted = chunk.amounts.counted.astype(np.int8)  # 0 or 1, which picks the status
        statuses = pa.array([otherwise, "attributed"]).take(is_counted)
        entries = chunk.amounts.entries
        drafted = {name: getattr(entries, name) for name in _PLAIN_ENTRIES}
        drafted |= zip(self.causes, entries.causes, strict=True)
        # The prefix keeps these names apart from those of the user's id columns.
        columns = {_DRAFTED + name: values for name, values in drafted.items()}
        segments = {name: chunk.rows.segments[name] for name in self.by}
        return {draft_of("ledger"): {**segments, "status": statuses, **columns}}

    def finish(self, tally: Sums, results: StepResults) -> None:
        """Say how the draft's entries are to be turned into steps."""
        valuation = Valuation(self.figure, self.causes, tally, population_of(results))
        results.completions["ledger"] = partial(_completed, valuation)


def _completed(valuation: Valuation, draft: pa.Table) -> pa.Table:
    """Rows of the draft, with the bridge's steps in place of their entries."""

    def drafted(name: str) -> Floats:
        return draft[_DRAFTED + name].to_numpy()

    causes = np.array([drafted(name) for name in valuation.causes])
    entries = Entries(causes=causes, **{name: drafted(name) for name in _PLAIN_ENTRIES})
    steps = valuation.steps(entries)
    keys = draft.drop_columns([_DRAFTED + name for name in (*_PLAIN_ENTRIES, *valuation.causes)])
    return pa.table([*keys.columns, *steps.values()], [*keys.column_names, *steps])
