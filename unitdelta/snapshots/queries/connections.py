"""A run's connections: one to each database, so that all of its queries there see one moment."""

import contextlib
import os
from collections.abc import Callable
from concurrent import futures
from pathlib import Path
from typing import TypeVar

from unitdelta.database_uri import DatabaseUri
from unitdelta.errors import UnitdeltaError, shorten, without_secrets
from unitdelta.snapshots.databases import FILES, connect_to_server
from unitdelta.snapshots.databases.base import Answer, Database, DatabaseFile, TableName
from unitdelta.snapshots.databases.duck import DuckDatabase
from unitdelta.snapshots.queries.query import Query
from unitdelta.snapshots.queries.tables import scheme_of_file
from unitdelta.snapshots.queries.waiting import started, wait_for

Outcome = TypeVar("Outcome")
Opened = TypeVar("Opened", bound=Database)

_SECONDS_TO_CANCEL = 3
_LONGEST_MESSAGE = 1000  # characters of a database's own


class Connections:
    """Opens each database when it is first needed, and reports its failures as its own."""

    def __init__(self) -> None:
        self._files: dict[str, DatabaseFile] = {}  # by real path
        self._servers: dict[str, Database] = {}  # by URI
        self._open: list[Database] = []

    def to_uri(self, uri: DatabaseUri) -> Database:
        """The connection to the database that --database names."""
        if uri.file is not None:
            _require_database(uri.scheme, uri.file)
            return self.to_file(uri.scheme, uri.file)
        if uri not in self._servers:
            heading = f"Cannot connect to {uri}"
            self._servers[uri] = self._connect(lambda: connect_to_server(uri), heading)
        return self._servers[uri]

    def to_file(self, scheme: str, file: str) -> DatabaseFile:
        path = Path(file).expanduser()
        key = f"{scheme}:{os.path.realpath(path)}"
        if key not in self._files:
            self._files[key] = self._connect(lambda: FILES[scheme](path), f"Cannot open {file}")
        return self._files[key]

    def to_empty_database(self) -> DuckDatabase:
        """A new connection, for a query that reads nothing but files."""
        return self._connect(DuckDatabase, "Cannot start DuckDB")

    def _connect(self, connect: Callable[[], Opened], heading: str) -> Opened:
        database = self._perform(connect, heading)
        self._open.append(database)
        return database

    def tables(self, database: DatabaseFile, file: str) -> list[TableName]:
        return self._perform(database.tables, f"Cannot open {file}", database)

    def fetch(self, database: Database, query: Query, heading: str) -> Answer:
        """Run a query. If it fails, the database's message follows the `heading`."""
        return self._perform(lambda: database.fetch(query.statement), heading, database)

    def _perform(
        self, work: Callable[[], Outcome], heading: str, database: Database | None = None
    ) -> Outcome:
        """Do a database's work. An error gets the `heading`, and a signal cancels the work."""
        outcome = started(work)
        try:
            wait_for(outcome)
        except BaseException:
            if database:
                self._cancel(database, outcome)
            raise
        try:
            return outcome.result()
        except (UnitdeltaError, MemoryError):
            raise
        except Exception as error:  # each driver has classes of its own
            own_words = str(error).strip().expandtabs(0)
            message = shorten(without_secrets(own_words), _LONGEST_MESSAGE)
            # The driver's own error is not passed on, since it may quote a password.
            raise UnitdeltaError(f"{heading}: {message}") from None

    def _cancel(self, database: Database, outcome: futures.Future[Outcome]) -> None:
        """Stop a query, which a server would otherwise go on with after this process has ended."""
        started(database.cancel)
        futures.wait([outcome], timeout=_SECONDS_TO_CANCEL)
        if not outcome.done():  # closing a connection that is in use could crash the driver
            self._open.remove(database)

    def close(self) -> None:
        for database in self._open:
            # Either the rows are all here, or an error is already on its way.
            with contextlib.suppress(Exception):
                database.close()


def _require_database(scheme: str, file: str) -> None:
    """Refuse a file that is not what its URI says. DuckDB would open even a CSV, its own way."""
    found = scheme_of_file(file)
    if found == scheme:
        return
    if found:
        raise UnitdeltaError(
            f"{file} is no {scheme} database.", f"Use --database {found}:///{file}."
        )
    if os.path.exists(file):
        raise UnitdeltaError(f"{file} cannot be opened as a database.", "Check --database.")
    fix = "Check the path in --database."
    if os.path.isfile(f"/{file}"):
        fix = f"A path from the root takes four slashes: --database {scheme}:////{file}."
    raise UnitdeltaError(f"{file} does not exist.", fix)
