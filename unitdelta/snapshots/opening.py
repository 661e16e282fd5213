"""Open whatever the user gave as a snapshot: a file, a table in memory or in a database, or SQL."""

import contextlib
import os
from collections.abc import Sequence
from itertools import chain

import pandas as pd
import pyarrow as pa

from unitdelta.errors import UnitdeltaError
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.snapshots.databases import FILES, WAREHOUSES
from unitdelta.snapshots.formats import open_path
from unitdelta.snapshots.formats.frames import (
    open_frame,
    open_table,
    reading_as,
    with_days_as_written,
)
from unitdelta.snapshots.formats.polars_frames import is_polars, open_polars
from unitdelta.snapshots.queries.query import query_in
from unitdelta.snapshots.queries.runner import Runner
from unitdelta.snapshots.queries.tables import table_in
from unitdelta.snapshots.source import Source, check_width

_AS_A_QUERY = "'sql:SELECT * FROM orders'"


def open_sources(
    given: Sequence[object], labels: Sequence[str], options: Options, notes: Notes
) -> list[Source]:
    """Open each snapshot, and spell its columns as the first one that has them does.

    `labels` name the snapshots that have no name of their own.
    """
    sources: list[Source] = []
    opener = _Opener(options, notes)
    with contextlib.closing(opener.runner):
        for snapshot, label in zip(given, labels, strict=False):
            source = opener.open(snapshot, label)
            if not source.rows:
                fix = "Check the query." if source.is_query else "Check the export."
                raise UnitdeltaError(f"{source.name} has no rows of data.", fix)
            earlier_names = chain.from_iterable(earlier.header for earlier in sources)
            distinct_names = list(dict.fromkeys(earlier_names))
            sources.append(source.spelled_like(distinct_names))
    if options.files.database and not opener.runner.has_used_database:
        notes.warn("--database is not used, as no snapshot is a query on its tables.")
    return sources


class _Opener:
    """Opens the snapshots of one run, and the files that their queries name."""

    def __init__(self, options: Options, notes: Notes) -> None:
        self._options = options
        self._files_of_queries: dict[str, Source] = {}
        self.runner = Runner(options, notes, self._open_for_query)

    def open(self, snapshot: object, label: str) -> Source:
        source = self._open_by_kind(snapshot, label)
        check_width(source.name, len(source.header))
        return source.with_date_format(self._options.files.date_format)

    def _open_by_kind(self, snapshot: object, label: str) -> Source:
        if isinstance(snapshot, pd.DataFrame):
            periods = self._options.periods
            # --period groups by the calendar day that is written, whatever the time zone.
            if periods.period and periods.time:
                snapshot = with_days_as_written(snapshot, periods.time)
            return open_frame(snapshot, label)
        if hasattr(snapshot, "__arrow_c_stream__"):
            return _open_stream(snapshot, label)
        if isinstance(snapshot, str | os.PathLike):
            return self._open_named(os.fspath(snapshot), label)
        raise UnitdeltaError(
            "A snapshot is a path, a query, a DataFrame or a table with the Arrow stream "
            f"interface, not a {type(snapshot).__name__}."
        )

    def _open_named(self, name: str, label: str) -> Source:
        """Open a query, a table in a database file, or a file of rows."""
        files = self._options.files
        query = query_in(name, label, files.encoding)
        if query:
            return self.runner.run(query)
        table = table_in(name)
        if table:
            return self.runner.read_table(table)
        _refuse_misplaced_sql(name, has_database=files.database is not None)
        return open_path(name, files)

    def _open_for_query(self, path: str) -> Source:
        """Open a file that a query names, only once however many do."""
        if path not in self._files_of_queries:
            self._files_of_queries[path] = self.open(path, path)
        return self._files_of_queries[path]


def _open_stream(stream: object, label: str) -> Source:
    """Open a table that has the Arrow stream interface."""
    name = f"{type(stream).__name__} {label}"
    with reading_as(name, "an Arrow table"):
        if is_polars(stream):
            return open_polars(stream, name, label, declares_labels=True)
        table = pa.RecordBatchReader.from_stream(stream).read_all()
    return open_table(table, name, label, declares_labels=True)


def _refuse_misplaced_sql(name: str, *, has_database: bool) -> None:
    """Refuse a database's URI, a bare query or a bare table's name, which are no paths."""
    scheme, separator, _ = name.partition("://")
    if separator and scheme.partition("+")[0] in [*FILES, *WAREHOUSES]:
        raise UnitdeltaError(
            "A database's URI is no snapshot.",
            f"Give it as --database, and as the snapshot a query such as {_AS_A_QUERY}.",
        )
    if os.path.exists(name):
        return
    last_part = os.path.basename(name)  # a config file has put its folder before it
    if last_part.lstrip().lower().startswith(("select ", "with ")):
        raise UnitdeltaError(
            f"{name} does not exist.", f"A query starts with sql:, as in {_AS_A_QUERY}."
        )
    if has_database and last_part.isidentifier() and not separator:
        raise UnitdeltaError(
            f"{name} does not exist.", f"For the table, write 'sql:SELECT * FROM {last_part}'."
        )
