"""Any server that has an ADBC driver, which sends its rows in Arrow's own batches."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from unitdelta.database_uri import DatabaseUri
from unitdelta.errors import optional
from unitdelta.snapshots.databases.base import Answer, Converter, check_result, converted
from unitdelta.snapshots.databases.time_types import with_plain_times

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Cursor

# What a driver puts before the server's message, and after it.
_PREAMBLE = re.compile(r"^([A-Z_]+: )?(\[libpq\] )?(.*?(ERROR|FATAL):\s+|Failed to connect: )?")
_REPEATED_QUERY = re.compile(r"\s*Query was:.*", re.DOTALL)


def _as_sent(_cursor: "Cursor") -> Converter:
    return lambda _field, column: column


class Warehouse(NamedTuple):
    """What is particular to one kind of server."""

    driver: str  # the module that has its `connect`
    extra: str  # unitdelta's extra that installs that
    begin: str  # SQL that starts a transaction which only reads, and sees one moment
    # Given the open session, this makes the function that mends the types of its columns.
    converter_for: Callable[["Cursor"], Converter] = _as_sent


class AdbcDatabase:
    """A session on a server, which stays in one transaction until it is closed."""

    def __init__(self, warehouse: Warehouse, uri: DatabaseUri) -> None:
        driver = optional(warehouse.driver, warehouse.extra)
        with _in_the_servers_words(), contextlib.ExitStack() as opened:
            # Without autocommit, the driver would begin a transaction of its own, which may write.
            connection = opened.enter_context(driver.connect(uri.for_driver, autocommit=True))
            self._cursor: Cursor = opened.enter_context(connection.cursor())
            self._cursor.executescript(warehouse.begin)
            self._own_converter = warehouse.converter_for(self._cursor)
            self._opened = opened.pop_all()

    def fetch(self, query: str) -> Answer:
        with _in_the_servers_words():
            # This prepares the query and runs nothing, so a COMMIT cannot end the transaction.
            schema = self._cursor.adbc_execute_schema(query)
            check_result(len(schema))
            self._cursor.execute(query)
            table = self._cursor.fetch_record_batch().read_all()
        return converted(table, self._convert)

    def _convert(self, field: pa.Field, column: pa.ChunkedArray) -> pa.ChunkedArray:
        return with_plain_times(self._own_converter(field, column))

    def cancel(self) -> None:
        self._cursor.adbc_cancel()

    def close(self) -> None:
        self._opened.close()


@contextlib.contextmanager
def _in_the_servers_words() -> Iterator[None]:
    """Within this block, a driver's error has the server's message and nothing else."""
    from adbc_driver_manager import Error

    try:
        yield
    except (Error, OSError, pa.ArrowInvalid) as error:  # the last two come with a batch of rows
        message = _PREAMBLE.sub("", str(error), count=1)
        raise OSError(_REPEATED_QUERY.sub("", message)) from error
