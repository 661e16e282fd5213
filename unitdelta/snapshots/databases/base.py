"""What a database must do, and what it hands back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

import pyarrow as pa

from unitdelta.snapshots.source import check_width

Converter: TypeAlias = Callable[[pa.Field, pa.ChunkedArray], pa.ChunkedArray]
TableName: TypeAlias = tuple[str, ...]  # the table's own name comes last, after any schema


@dataclass(frozen=True)
class Answer:
    """The rows that a query gave."""

    table: pa.Table
    faults: Mapping[str, str] = field(default_factory=dict)  # why a column cannot be read, by name
    untyped: frozenset[str] = frozenset()  # columns that are text for want of a better type
    is_from_text: bool = False  # its text was a file's cells, and is read as a CSV's would be


class Database(Protocol):
    """A connection that only reads, and that sees the data as it was at one moment."""

    def fetch(self, query: str) -> Answer:
        """Run one statement that gives rows, and collect them batch by batch."""

    def cancel(self) -> None:
        """Stop the query that another thread is running."""

    def close(self) -> None: ...


class DatabaseFile(Database, Protocol):
    """A database that is one file, whose tables can be named after its path."""

    def tables(self) -> list[TableName]:
        """List its tables and views."""


class UnreadableColumn(Exception):
    """A column whose values no snapshot can hold. The message ends a sentence about it."""


def converted(table: pa.Table, convert: Converter) -> Answer:
    """Convert each column. One that cannot be converted only stops a run that reads it."""
    columns = []
    faults = {}
    for column_field, column in zip(table.schema, table.columns, strict=True):
        try:
            columns.append(convert(column_field, column))
        except UnreadableColumn as fault:
            columns.append(pa.nulls(len(column)))
            faults[column_field.name] = str(fault)
    return Answer(pa.table(columns, names=table.column_names), faults)


def check_result(columns: int) -> None:
    """Refuse a statement that is no SELECT, or that is too wide, before any row is fetched."""
    if not columns:
        raise ValueError("This statement gives no rows. A snapshot takes a SELECT.")
    check_width("The query's result", columns)


def needs_a_cast(opaque: pa.OpaqueType) -> UnreadableColumn:
    """The fault of a type that the driver passes on as the database's own bytes."""
    return UnreadableColumn(f"has the type {opaque.type_name}, which needs a cast such as ::text")
