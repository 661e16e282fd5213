"""The rows of a run's table that go onto its sheet: as many as Excel takes."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from unitdelta.findings.shared.finished_run import FinishedRun

_ROWS = 1_048_575  # Excel's limit, less the header


class SheetRows(NamedTuple):
    """A table, and a warning if it had to be cut."""

    table: pd.DataFrame
    warning: str | None

    @classmethod
    def read(cls, run: FinishedRun, name: str, users_columns: Collection[str]) -> "SheetRows":
        """Read the table `name`. `users_columns` are the ids and the --by columns."""
        table, rows = _read_what_fits(run, name, users_columns)
        if name == "ledger":
            table = _with_segments(table, run)
        if len(table) == rows:
            return cls(table, warning=None)
        which = "first" if _row_sizes(name, table, users_columns) is None else "largest"
        warning = (
            f"The sheet {name} has only the {which} {len(table):,} of its {rows:,} rows, "
            "which is all that Excel takes."
        )
        return cls(table, warning)


def _read_what_fits(
    run: FinishedRun, name: str, users_columns: Collection[str]
) -> tuple[pd.DataFrame, int]:
    """At most a sheet's worth of a table's rows, and how many it has in all."""
    kept: list[pd.DataFrame] = []
    rows = 0
    for batch in run.typed_batches(name):
        kept.append(batch.to_pandas())
        rows += len(batch)
        # Cut now and then, so that a table of any length fits into memory.
        if sum(map(len, kept)) > 2 * _ROWS:
            kept = [_cut(name, kept, users_columns)]
    return _cut(name, kept, users_columns), rows


def _cut(name: str, batches: list[pd.DataFrame], users_columns: Collection[str]) -> pd.DataFrame:
    """The batches as one table. If it is too long, its largest rows stay, in their order."""
    table = pd.concat(batches, ignore_index=True)
    if len(table) <= _ROWS:
        return table
    sizes = _row_sizes(name, table, users_columns)
    if sizes is None:
        return table[:_ROWS]
    largest = np.argsort(-sizes.abs().to_numpy(), kind="stable")[:_ROWS]
    return table.iloc[np.sort(largest)]


def _row_sizes(name: str, table: pd.DataFrame, users_columns: Collection[str]) -> pd.Series | None:
    """How far each row of the table `name` moved, with its sign. None if it has no such column.

    A column of the user's that happens to be called "delta" or "total" does not count.
    """
    if name == "ledger":
        return table["fg"] - table["bg"]
    for column in ("delta", "total"):
        if column in table and column not in users_columns:
            return table[column]
    return None


def _with_segments(ledger: pd.DataFrame, run: FinishedRun) -> pd.DataFrame:
    """The ledger with the --by columns at its end, if those are in a table of their own."""
    segments = run.table("ledger_segments")
    if segments is None:
        return ledger
    status_position = list(ledger.columns).index("status")
    keys = list(ledger.columns[:status_position])  # the ids, and a series' times
    names = [name for name in segments.columns if name not in ledger]
    # The ledger may be a CSV, so the keys are matched by their spelling.
    ledger_keys = pd.MultiIndex.from_frame(ledger[keys].astype(str))
    segment_keys = pd.MultiIndex.from_frame(segments[keys].astype(str))
    of_rows = segments[names].set_axis(segment_keys).reindex(ledger_keys)
    return ledger.join(of_rows.set_axis(ledger.index))
