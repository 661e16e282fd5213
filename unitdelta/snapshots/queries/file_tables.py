"""Make tables of the files that a query reads, and check them as a run on those files would.

DuckDB never sees a file itself, since its guesses about a CSV can drop rows and round numbers.
"""

import re
from collections.abc import Sequence
from functools import partial

import pandas as pd
import pyarrow as pa

from unitdelta.errors import UnitdeltaError, shorten
from unitdelta.execution.local import on_threads
from unitdelta.notes import Notes
from unitdelta.options import ColumnOptions
from unitdelta.snapshots.columns import how_read
from unitdelta.snapshots.names import find, fold
from unitdelta.snapshots.queries.file_columns import FileColumn, read_for_query
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.sql_text import (
    Token,
    names_in,
    quoted_tables,
    reads_unnamed_columns,
    renamings,
    tokens_starting_at,
)
from unitdelta.snapshots.subtotals import check_subtotals
from unitdelta.snapshots.text_cells import TOTAL_LABEL
from unitdelta.snapshots.total_rows import refuse_totals

_LONGEST_EXAMPLE = 40
_WORDS_THAT_DROP_ROWS = {"WHERE", "JOIN", "HAVING", "QUALIFY", "LIMIT", "EXCEPT"}


class FileTables:
    """The reader of one query's files."""

    def __init__(self, sql: str, columns: ColumnOptions, notes: Notes) -> None:
        self._sql = sql
        self._notes = notes
        self._spellings = names_in(sql)
        self._reads_unnamed = reads_unnamed_columns(sql)
        self._categorical = _with_old_names(columns.categorical, sql)
        self._label_columns = self._categorical | _with_old_names(columns.id or ["id"], sql)
        # A sentence on each column that the query may take for numbers or dates, but that is text.
        self.left_as_text: list[str] = []

    def table_of(self, source: Source) -> pa.Table:
        """The file's rows. A column that cannot be read stops only a query that names it."""
        names = list(source.positions)
        used = [name for name in names if self._reads_unnamed or self._is_named(name)]
        # A column that the query does not read, such as a version number, proves no decimal mark.
        source = source.with_notation_of(used)
        columns = dict(zip(names, on_threads(partial(self._read, source), names), strict=True))
        for name in used:
            self._report(source, name, columns[name])

        readable = [name for name in names if columns[name].values is not None]
        table = pa.table({name: columns[name].values for name in readable})
        self._check_for_totals(source, table.select([name for name in readable if name in used]))
        return table.rename_columns([self._as_spelled(name, names) for name in readable])

    def _is_named(self, name: str) -> bool:
        return fold(name) in self._spellings

    def _read(self, source: Source, name: str) -> FileColumn:
        return read_for_query(source, name, holds_labels=fold(name) in self._label_columns)

    def _as_spelled(self, name: str, header: Sequence[str]) -> str:
        """The column's name as the query has it. DuckDB ignores the case of ASCII letters only."""
        spelling = self._spellings.get(fold(name), name)
        if spelling.isascii() and name.isascii():
            return name
        return spelling if find(spelling, header) == name else name

    def _report(self, source: Source, name: str, column: FileColumn) -> None:
        """Tell the user what a run on the file itself would tell them about this column."""
        if column.error and self._is_named(name):
            raise column.error
        if column.values is None:
            self._notes.warn(f"{_cause_of(column.error)} The query does not see it.")
            return
        if column.odd_cell:
            self._report_text(source, name, column.odd_cell)
        caution = source.cautions.get(source.positions[name])
        if caution:
            self._notes.warn(f"{source.name}, column {name} {caution}.")
        no_values = column.values.slice(0, 0).to_numpy()  # only their type counts
        assumption = how_read(name, [source.column(name)], [source], no_values)
        if assumption:
            self._notes.assume(assumption.description)

    def _report_text(self, source: Source, name: str, odd_cell: str) -> None:
        """Warn that a column is text, in which max and < put 9 after 120, unless that is meant."""
        example = shorten(odd_cell, _LONGEST_EXAMPLE)
        sentence = f"{source.name}, column {name} is text, as it holds '{example}'."
        self.left_as_text.append(sentence)
        if not self._is_named(name) or fold(name) in self._label_columns:
            return
        if re.search(TOTAL_LABEL, odd_cell):
            self._notes.assume(f"{name}: text in the query, as it holds '{example}'")
        else:
            advice = "Cast it in the query or, if these are labels, use --categorical."
            self._notes.warn(f"{sentence} {advice}")

    def _check_for_totals(self, source: Source, used: pa.Table) -> None:
        """Look for rows of totals, which would no longer show once the query has added them in."""
        filters = tokens_starting_at(self._sql, _WORDS_THAT_DROP_ROWS)
        if self._names_a_total(filters):
            return
        try:
            check_subtotals(source, used.column_names, self._categorical, self._notes)
            if source.format == "csv" and used.num_columns:
                no_ids = pd.DataFrame(index=range(source.rows))
                refuse_totals(no_ids, used.to_pandas(), source, trusted=())
        except UnitdeltaError as error:
            if not filters:
                raise
            self._notes.warn(f"{_cause_of(error)} Check that the query leaves it out.")

    def _names_a_total(self, tokens: Sequence[Token]) -> bool:
        """Whether these tokens deal with rows of totals, as WHERE item <> 'Total' does."""
        files = set(quoted_tables(self._sql))
        strings = [token for token in tokens if token.kind == "string" and token not in files]
        return any(re.search(TOTAL_LABEL, string.unquoted) for string in strings)


def _with_old_names(names: Sequence[str], sql: str) -> set[str]:
    """These names of the query's result, folded, with those that its files may have for them."""
    new_names = set(map(fold, names))
    return new_names | {old for old, new in renamings(sql) if new in new_names}


def _cause_of(error: UnitdeltaError | None) -> str:
    """The first line of an error, without its fix, which is meant for a run on the file."""
    return str(error).splitlines()[0]
