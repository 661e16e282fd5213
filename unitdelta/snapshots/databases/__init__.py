"""The databases that a query can run on. `base.py` says what each of them must do.

A warehouse that has an ADBC driver is one more row in `WAREHOUSES`.
"""

from collections.abc import Callable
from pathlib import Path

from unitdelta.database_uri import URI_FORMS, DatabaseUri
from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.databases.adbc import AdbcDatabase, Warehouse
from unitdelta.snapshots.databases.base import Database, DatabaseFile
from unitdelta.snapshots.databases.duck import DuckDatabase
from unitdelta.snapshots.databases.postgres import POSTGRES
from unitdelta.snapshots.databases.sqlite import SqliteDatabase

# Both tables go by the scheme of a URI.
FILES: dict[str, Callable[[Path], DatabaseFile]] = {
    "sqlite": SqliteDatabase,
    "duckdb": DuckDatabase,
}
WAREHOUSES: dict[str, Warehouse] = {
    "postgresql": POSTGRES,
    "postgres": POSTGRES,
}


def connect_to_server(uri: DatabaseUri) -> Database:
    """Connect to the server that this URI names."""
    if uri.scheme not in WAREHOUSES:
        raise UnitdeltaError(f"unitdelta cannot read a {uri.scheme}:// database.", URI_FORMS)
    return AdbcDatabase(WAREHOUSES[uri.scheme], uri)
