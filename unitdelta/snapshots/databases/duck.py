"""DuckDB: a database file, or an empty database in which a query can read tables from memory."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa

from unitdelta.errors import optional
from unitdelta.execution.local import cores
from unitdelta.snapshots.databases.base import (
    Answer,
    TableName,
    check_result,
    converted,
    needs_a_cast,
)
from unitdelta.snapshots.databases.time_types import with_plain_times

# DuckDB must neither download an extension nor take a variable of Python's for a table.
_SEALED = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
_LIST_TABLES = """
    SELECT table_schema, table_name FROM information_schema.tables
    WHERE table_catalog = current_database()
    ORDER BY table_schema, table_name
"""
_DEFAULT_SCHEMA = "main"


class DuckDatabase:
    """A DuckDB database. While a file is open for reading, no other process can write to it."""

    def __init__(self, path: Path | None = None) -> None:
        """With no `path`, the database is empty."""
        duckdb = optional("duckdb", "duckdb")
        # By default, DuckDB puts what does not fit in memory beside the file or in this folder.
        self._overflow = tempfile.TemporaryDirectory(prefix="unitdelta-")
        settings = _SEALED | {"threads": cores(), "temp_directory": self._overflow.name}
        if path is None:
            self._connection = duckdb.connect(config=settings)
        else:
            self._connection = duckdb.connect(str(path.absolute()), read_only=True, config=settings)
        # This comes last, since it also forbids setting the folder above.
        self._connection.execute("SET enable_external_access = false")
        self._connection.execute("SET enable_progress_bar = false")

    def tables(self) -> list[TableName]:
        listed = self._connection.execute(_LIST_TABLES).fetchall()
        return [(name,) if schema == _DEFAULT_SCHEMA else (schema, name) for schema, name in listed]

    @contextlib.contextmanager
    def holding(self, tables: Mapping[str, pa.Table], zone: str | None) -> Iterator[None]:
        """Within this block, a query can read these tables by their names, and counts in `zone`.

        Nothing is undone after an error. That ends the run, and a query may still be stopping.
        """
        ((own_zone,),) = self._connection.execute("SELECT current_setting('TimeZone')").fetchall()
        if zone:
            self._connection.execute("SET TimeZone = ?", [zone])
        for name, table in tables.items():
            self._connection.register(name, table)
        yield
        for name in tables:
            self._connection.unregister(name)
        if zone:
            self._connection.execute("SET TimeZone = ?", [own_zone])

    def fetch(self, query: str) -> Answer:
        result = self._connection.sql(query)
        check_result(0 if result is None else len(result.columns))
        table = pa.RecordBatchReader.from_stream(result).read_all()
        return converted(table, _convert)

    def cancel(self) -> None:
        self._connection.interrupt()

    def close(self) -> None:
        self._connection.close()
        self._overflow.cleanup()


def _convert(_field: pa.Field, column: pa.ChunkedArray) -> pa.ChunkedArray:
    if isinstance(column.type, pa.OpaqueType):
        raise needs_a_cast(column.type)
    return with_plain_times(column)
