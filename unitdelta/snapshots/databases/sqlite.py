"""SQLite, through Python's own driver. ADBC's fails on a column whose type changes late."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.snapshots.databases.base import Answer, TableName, check_result
from unitdelta.snapshots.formats.frames import doubt_about_mixed
from unitdelta.snapshots.sql_text import with_backticks

# Some rows of one column: in Arrow, or as they came if they have no one type.
_Batch: TypeAlias = pa.Array | Sequence[object]

_ROWS_PER_BATCH = 20_000
_LIST_TABLES = """
    SELECT name FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'
    ORDER BY name
"""
# SQLite stores a date as text. Only the type that its column was declared with says what it is.
_TIME_TYPES = {
    "DATE": pa.date32(),
    "DATETIME": pa.timestamp("us"),
    "TIMESTAMP": pa.timestamp("us"),
}


class SqliteDatabase:
    """An SQLite file, which stays in one transaction until it is closed."""

    def __init__(self, path: Path) -> None:
        import sqlite3

        self._connection = sqlite3.connect(
            f"{path.absolute().as_uri()}?mode=ro",
            uri=True,
            isolation_level=None,
            check_same_thread=False,
        )
        self._connection.execute("BEGIN")

    def tables(self) -> list[TableName]:
        return self._connection.execute(_LIST_TABLES).fetchall()

    def fetch(self, query: str) -> Answer:
        declared_types = self._declared_types(query)
        check_result(len(declared_types))
        cursor = self._connection.execute(query)
        names = [description[0] for description in cursor.description]
        batches_by_column: list[list[_Batch]] = [[] for _ in names]
        while rows := cursor.fetchmany(_ROWS_PER_BATCH):
            values_by_column = zip(*rows, strict=True)
            for batches, values in zip(batches_by_column, values_by_column, strict=True):
                batches.append(_as_batch(values))
        return _typed_answer(names, declared_types, batches_by_column)

    def _declared_types(self, query: str) -> list[str]:
        """The type that each of the query's columns was declared with, or "" if it is computed.

        Only a view shows those. It exists in memory alone, and nothing but a SELECT can be one.
        """
        # SQLite takes a "name" that no column has for text, and so would not notice a typing error.
        strict_query = with_backticks(query)
        self._connection.execute(f"CREATE TEMP VIEW unitdelta_query AS {strict_query}")
        columns = self._connection.execute("PRAGMA temp.table_info(unitdelta_query)").fetchall()
        self._connection.execute("DROP VIEW temp.unitdelta_query")
        return [declared.upper() for _position, _name, declared, *_ in columns]

    def cancel(self) -> None:
        self._connection.interrupt()

    def close(self) -> None:
        self._connection.close()


def _as_batch(values: Sequence[object]) -> _Batch:
    try:
        return pa.array(values)
    except pa.ArrowException:
        return values


def _typed_answer(
    names: Sequence[str], declared_types: Sequence[str], batches_by_column: Sequence[list[_Batch]]
) -> Answer:
    """Put the columns together. One that mixes numbers and text becomes text, as in a CSV."""
    columns = []
    untyped = set()
    faults = {}
    for name, declared, batches in zip(names, declared_types, batches_by_column, strict=True):
        column = _in_one_type(batches)
        if column is not None:
            columns.append(_as_declared(column, declared))
            continue
        values = _python_values(batches)
        texts = [None if value is None else str(value) for value in values]
        columns.append(pa.array(texts, pa.string()))
        untyped.add(name)
        doubt = doubt_about_mixed(values)
        if doubt:
            faults[name] = doubt
    # The shell's .import declares every column as TEXT, which therefore says nothing.
    is_imported = set(declared_types) == {"TEXT"}
    table = pa.table(columns, names=names)
    return Answer(table, faults, frozenset(untyped), is_from_text=is_imported)


def _in_one_type(batches: Sequence[_Batch]) -> pa.ChunkedArray | None:
    """Join a column's batches, or give None if no one type holds all of their values."""
    arrays = [batch for batch in batches if isinstance(batch, pa.Array)]
    if len(arrays) < len(batches):
        return None
    types = {array.type for array in arrays} - {pa.null()}
    if types == {pa.int64(), pa.float64()}:
        types = {pa.float64()}
    if len(types) > 1:
        return None
    shared_type = next(iter(types), pa.null())
    try:
        return pa.chunked_array([array.cast(shared_type) for array in arrays], shared_type)
    except pa.ArrowInvalid:  # a whole number that a float would round
        return None


def _python_values(batches: Sequence[_Batch]) -> list[object]:
    values: list[object] = []
    for batch in batches:
        values += batch.to_pylist() if isinstance(batch, pa.Array) else batch
    return values


def _as_declared(column: pa.ChunkedArray, declared: str) -> pa.ChunkedArray:
    """The column as flags or times, if it was declared so and all of its values agree."""
    if declared.startswith("BOOL") and column.type == pa.int64():
        is_zero_or_one = pc.is_in(column.drop_null(), pa.array([0, 1]))
        if pc.all(is_zero_or_one).as_py():
            return column.cast(pa.bool_())
    if declared in _TIME_TYPES and column.type == pa.string():
        # Any other form, such as a time with its offset, is left to the reader of text.
        with contextlib.suppress(pa.ArrowInvalid):
            return column.cast(_TIME_TYPES[declared])
    return column
