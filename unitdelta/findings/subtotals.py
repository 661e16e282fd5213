"""subtotals.csv: with --total and several --by columns, a bridge for each level of segments."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from unitdelta.figures import figure_of
from unitdelta.findings.base import CSV, TOP_LEVEL, Finding, Meter
from unitdelta.findings.shared.schema import Schema
from unitdelta.findings.shared.step_results import StepResults
from unitdelta.options import Options
from unitdelta.options.declaring import WITH_UNITS


class Subtotals(Finding):
    """The bridge at each level of --by. It is only a table: `SegmentBridges` shows the levels."""

    key = TOP_LEVEL
    tables = {"subtotals": CSV}
    gives_way_in = WITH_UNITS

    @classmethod
    def wanted(cls, options: Options) -> bool:
        return figure_of(options).is_sum and len(options.findings.by) > 1

    @classmethod
    def meter(cls, options: Options, schema: Schema) -> "SubtotalsMeter":
        return SubtotalsMeter(schema.by)


@dataclass(frozen=True)
class SubtotalsMeter(Meter[None]):
    """Adds up the segments' bridges, and so measures nothing itself."""

    by: Sequence[str]

    def finish(self, tally: None, results: StepResults) -> None:
        """Write the bridges by the first column, then by the first two, and so on."""
        if "depth" in self.by:
            results.warn_of_clash("subtotals", "depth")
            return
        finest = results.tables["bridge_segments"]
        depths = range(1, len(self.by) + 1)
        levels = [self._added_up(finest, depth) for depth in depths]
        table = pd.concat(levels, ignore_index=True)[[*self.by, "step", "value"]]
        rows_per_level = [len(level) for level in levels]
        table.insert(0, "depth", pd.Index(depths).repeat(rows_per_level))
        results.add_table("subtotals", table)

    def _added_up(self, finest: pd.DataFrame, depth: int) -> pd.DataFrame:
        groups = finest.groupby([*self.by[:depth], "step"], sort=False, dropna=False)
        return groups["value"].sum().reset_index()
