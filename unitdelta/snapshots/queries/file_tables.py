"""Give a file's columns their types for a query, as a run on that file would read them.

DuckDB never sees the file itself, since its guesses about a CSV can drop rows and round numbers.
"""

from collections.abc import Iterable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import UnitdeltaError, shorten
from unitdelta.execution.local import on_threads
from unitdelta.notes import Notes
from unitdelta.snapshots.calendar_days import without_zone
from unitdelta.snapshots.columns import how_read, parse_column
from unitdelta.snapshots.dates import DATELIKE
from unitdelta.snapshots.labels import any_match, as_labels, is_text, matching
from unitdelta.snapshots.names import fold
from unitdelta.snapshots.numerals import NUMBERLIKE
from unitdelta.snapshots.queries.sql_text import names_in, reads_unnamed_columns, renamings
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.text_cells import markers_as_null

_CODE = r"^\s*(0\d+|\d{19,})\s*$"  # digits that a number would not keep, as in 007
_WORD = r"^[^#]*\pL"  # a cell that starts with # is a spreadsheet's error
_LONGEST_EXAMPLE = 40


class FileTables:
    """Makes tables of the files that one query reads."""

    def __init__(self, sql: str, labels: Iterable[str], notes: Notes) -> None:
        """`labels` are the columns that the user named as ids or as labels."""
        self._notes = notes
        self._named = names_in(sql)
        self._reads_unnamed = reads_unnamed_columns(sql)
        self._labels = set(map(fold, labels))
        self._labels |= {old for old, new in renamings(sql) if new in self._labels}
        # A sentence on each column that the query may take for numbers or dates, but that is text.
        self.left_as_text: list[str] = []

    def table_of(self, source: Source) -> pa.Table:
        """The file's rows. A column that cannot be read stops only a query that names it."""
        names = list(source.positions)
        # A column that the query does not read, such as a version number, proves no decimal mark.
        source = source.with_notation_of([name for name in names if self._may_read(name)])
        attempts = on_threads(partial(self._attempt, source), names)
        columns = {}
        for name, attempt in zip(names, attempts, strict=True):
            if isinstance(attempt, UnitdeltaError):
                column = self._in_place_of_typed(source, name, attempt)
            else:
                column = attempt
                self._report_reading(source, name, column)
            if column is not None:
                columns[name] = column
        return pa.table(columns)

    def _may_read(self, name: str) -> bool:
        return self._reads_unnamed or fold(name) in self._named

    def _attempt(self, source: Source, name: str) -> pa.ChunkedArray | UnitdeltaError:
        try:
            return self._typed(source, name)
        except UnitdeltaError as error:
            return error

    def _typed(self, source: Source, name: str) -> pa.ChunkedArray:
        """Read a column in the type that SQL should see."""
        column = source.column(name)
        if not is_text(column):
            return _as_sql_takes_it(column, source)
        if source.stores_type(name):
            return column
        if any_match(column, _CODE):
            return as_labels(column)
        local_column, source = without_zone(column, source)
        parsed = parse_column(name, local_column, source, as_text=False)
        # As numbers, the labels 1.10 and 1.1 would be one.
        if fold(name) in self._labels and pa.types.is_floating(parsed.type):
            return as_labels(column)
        if pa.types.is_timestamp(parsed.type):
            return _as_dates_if_midnight(parsed)
        return _as_sql_takes_it(parsed, source)

    def _in_place_of_typed(
        self, source: Source, name: str, error: UnitdeltaError
    ) -> pa.ChunkedArray | None:
        """The text of a column that raised this error, or None if even that cannot be read."""
        if fold(name) in self._named:
            return self._text_among_words(source, name, error)
        text = source.column_if_readable(name)
        if (
            text is not None
        ):  # if it reaches the snapshot, a run that reads it finds the fault again
            return as_labels(text)
        if self._reads_unnamed:
            cause = str(error).splitlines()[0]
            self._notes.warn(f"{cause} The query does not see it.")
        return None

    def _text_among_words(
        self, source: Source, name: str, error: UnitdeltaError
    ) -> pa.ChunkedArray:
        """Keep a column as text if words stand among its numbers or dates, or else raise `error`.

        They may be codes such as A12, or a row of totals that the query is there to remove.
        """
        text = as_labels(source.column(name))
        words = matching(markers_as_null(text), _WORD)
        is_value = pc.match_substring_regex(words, f"(?:{NUMBERLIKE})|(?:{DATELIKE})")
        words = words.filter(pc.invert(is_value))
        if not len(words):
            raise error
        example = shorten(words[0].as_py(), _LONGEST_EXAMPLE)
        self._notes.assume(f"{name}: text in the query, as it holds '{example}'")
        self.left_as_text.append(f"{source.name}, column {name} is text, as it holds '{example}'.")
        return text

    def _report_reading(self, source: Source, name: str, typed: pa.ChunkedArray) -> None:
        """Tell the user what a run on the file itself would tell them about this column."""
        if not self._may_read(name):
            return
        caution = source.cautions.get(source.positions[name])
        if caution:
            self._notes.warn(f"{source.name}, column {name} {caution}.")
        no_values = typed.slice(0, 0).to_numpy()  # only their type counts
        assumption = how_read(name, [source.column(name)], [source], no_values)
        if assumption:
            self._notes.assume(assumption.description)


def _as_sql_takes_it(column: pa.ChunkedArray, source: Source) -> pa.ChunkedArray:
    """The column with NULL for NaN, which SQL would add up, and without an offset for a zone."""
    if pa.types.is_floating(column.type):
        numbers = column.cast(pa.float64())
        return pc.if_else(pc.is_nan(numbers), None, numbers)
    zone = getattr(column.type, "tz", None) or ""
    if zone.startswith(("+", "-")):  # DuckDB knows zones only by name
        local_times, _ = without_zone(column, source)
        return local_times
    return column


def _as_dates_if_midnight(times: pa.ChunkedArray) -> pa.ChunkedArray:
    dates = times.cast(pa.date32())
    are_midnight = pc.equal(dates.cast(times.type), times)
    return dates if pc.all(are_midnight).as_py() else times
