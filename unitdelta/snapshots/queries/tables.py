"""A table in a database file, which is named as a workbook's sheet is: shop.sqlite:orders."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from unitdelta.errors import UnitdeltaError, listing, suggestion
from unitdelta.snapshots.databases.base import TableName
from unitdelta.snapshots.names import find
from unitdelta.snapshots.queries.query import Query
from unitdelta.snapshots.signatures import DUCKDB, SQLITE, what_it_is
from unitdelta.snapshots.sql_text import quoted_name

_SCHEME_OF = {SQLITE: "sqlite", DUCKDB: "duckdb"}
_BYTES_TO_RECOGNISE = 16
_MOST_TABLES_LISTED = 40


class NamedTable(NamedTuple):
    """A database file, and what was typed after it."""

    scheme: str
    file: str
    table: str  # empty if none is named

    def query(self, tables: Sequence[TableName]) -> Query:
        """The query for all of the table's rows. `tables` are those that the file has."""
        by_name = {".".join(parts): parts for parts in tables}
        if not by_name:
            raise UnitdeltaError(f"{self.file} is a database with no tables.")
        if not self.table:
            raise UnitdeltaError(
                f"{self.file} is a database with these tables: "
                f"{listing(by_name, _MOST_TABLES_LISTED)}.",
                f"Name one, as in {self.file}:{next(iter(by_name))}.",
            )
        name = find(self.table, list(by_name))
        if name is None:
            raise UnitdeltaError(
                f"{self.file} has no table {self.table}.", suggestion(self.table, by_name)
            )
        quoted = ".".join(map(quoted_name, by_name[name]))
        return Query(f"{self.file}:{name}", name, f"SELECT * FROM {quoted}")


def table_in(snapshot: str) -> NamedTable | None:
    """The table that this snapshot names, or None if it does not start with a database file."""
    # Both the path and the table's name may have colons of their own.
    colons = [position for position, character in enumerate(snapshot) if character == ":"]
    for end in [len(snapshot), *colons]:
        file = snapshot[:end]
        scheme = scheme_of_file(file)
        if scheme:
            return NamedTable(scheme, file, snapshot[end + 1 :])
    return None


def scheme_of_file(file: str) -> str | None:
    """Tell an SQLite file from a DuckDB one by its first bytes, since both may end in .db."""
    # Whatever else is wrong with the path is reported when it is opened as a file of rows.
    with contextlib.suppress(OSError, ValueError, RuntimeError):
        path = Path(file).expanduser()
        if path.is_file():
            with path.open("rb") as opened:
                description = what_it_is(opened.read(_BYTES_TO_RECOGNISE))
            return _SCHEME_OF.get(description or "")
    return None
