"""Run each query where it belongs, and make a source of its rows."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from unitdelta.database_uri import DatabaseUri
from unitdelta.errors import UnitdeltaError, listing, without_passwords
from unitdelta.notes import Notes, QueryRun
from unitdelta.options import Options
from unitdelta.snapshots.databases.base import Answer
from unitdelta.snapshots.databases.duck import DuckDatabase
from unitdelta.snapshots.formats.frames import open_table
from unitdelta.snapshots.labels import is_text
from unitdelta.snapshots.names import tidy
from unitdelta.snapshots.notation import Notation
from unitdelta.snapshots.queries.connections import Connections
from unitdelta.snapshots.queries.file_tables import FileTables
from unitdelta.snapshots.queries.query import Query
from unitdelta.snapshots.queries.tables import NamedTable
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.sql_text import is_ordered

_CELLS_TO_JUDGE_NOTATION = 1000
_HOW_TO_NAME_FILES = "Name each file in single quotes, as in FROM 'sales.csv'."
_HOW_TO_NAME_TABLES = "For a database's tables, give --database."
_HOW_TO_JOIN_TABLES = "To join the database's rows, name a query file: FROM 'ledger.sql'."
_NO_SUCH_TABLE = re.compile("Table with name .* does not exist|Cannot access file|disabled")


class Runner:
    """Runs the queries of one run. It must be closed once they have all been run."""

    def __init__(self, options: Options, notes: Notes, open_file: Callable[[str], Source]) -> None:
        """`open_file` opens whatever a query names as a file."""
        self._options = options
        self._notes = notes
        self._open_file = open_file
        self._connections = Connections()
        self._under_way: list[Query] = []  # each of which names the file of the next
        self.has_used_database = False

    def read_table(self, named: NamedTable) -> Source:
        """Read a whole table from a database file."""
        database = self._connections.to_file(named.scheme, named.file)
        query = named.query(self._connections.tables(database, named.file))
        answer = self._connections.fetch(database, query, f"{query.name} cannot be read")
        self._record(query, answer, f"{named.scheme}:///{named.file}", [named.file])
        return self._source_of(query, answer)

    def run(self, query: Query) -> Source:
        """Run a query: over the files that it names if there are any, or else on --database."""
        uri = self._options.files.database
        files = query.files(has_database=uri is not None)
        if files or uri is None:
            source = self._over_files(query, files)
        else:
            self.has_used_database = True
            database = self._connections.to_uri(uri)
            answer = self._connections.fetch(database, query, f"{query.name} failed on {uri}")
            self._record(query, answer, uri, [uri.file] if uri.file else [])
            source = self._source_of(query, answer)
        return replace(source, has_no_order=not is_ordered(query.text))

    def _over_files(self, query: Query, paths: Mapping[str, str]) -> Source:
        """Run a query on DuckDB. `paths` are those of its files, by the text that names them."""
        sources = self._open_files(query, paths)
        reader = FileTables(query.text, self._options.columns, self._notes)
        tables = {written: reader.table_of(source) for written, source in sources.items()}

        database, uri = self._duckdb()
        try:
            with database.holding(tables, _only_zone(tables.values())):
                answer = self._connections.fetch(database, query, f"{query.name} failed")
        except UnitdeltaError as error:
            raise self._with_advice(error, reader.left_as_text) from None
        self._record(query, answer, uri, [source.path for source in sources.values()])
        if any(source.format == "csv" for source in sources.values()):  # or a workbook
            answer = replace(answer, is_from_text=True)
        return self._source_of(query, answer)

    def _duckdb(self) -> tuple[DuckDatabase, DatabaseUri | None]:
        """The database for a query over files, and its URI if it is that of --database."""
        uri = self._options.files.database
        if uri is None or uri.scheme != "duckdb":
            return self._connections.to_empty_database(), None
        self.has_used_database = True
        database = self._connections.to_uri(uri)
        assert isinstance(database, DuckDatabase)
        return database, uri

    def _with_advice(self, error: UnitdeltaError, left_as_text: Sequence[str]) -> UnitdeltaError:
        """DuckDB's error about a query over files, with what DuckDB cannot know of its cause."""
        advice = list(left_as_text)
        if _NO_SUCH_TABLE.search(str(error)):
            advice.append(_HOW_TO_NAME_FILES)
            has_database = self._options.files.database is not None
            advice.append(_HOW_TO_JOIN_TABLES if has_database else _HOW_TO_NAME_TABLES)
        return UnitdeltaError(str(error), " ".join(advice))

    def _open_files(self, query: Query, paths: Mapping[str, str]) -> dict[str, Source]:
        """Open the files that a query names, each of which may be a query in turn."""
        if len({written.lower() for written in paths}) < len(paths):
            raise UnitdeltaError(
                f"{query.name} names files that differ only in case, which SQL takes for one.",
                "Put ./ before one of them.",
            )
        if query.text in [outer.text for outer in self._under_way]:
            circle = listing(outer.name for outer in [*self._under_way, query])
            raise UnitdeltaError(f"A query reads its own result: {circle}.")
        self._under_way.append(query)
        sources = {written: self._open_file(path) for written, path in paths.items()}
        self._under_way.pop()
        return sources

    def _source_of(self, query: Query, answer: Answer) -> Source:
        """Make a source of a query's rows."""
        source = open_table(answer.table, query.name, query.label)
        texts = [_first_texts(column) for column in answer.table.columns]
        notation = Notation.of(texts, separator="", given=self._options.files.decimal)
        source = replace(
            source,
            format="csv" if answer.is_from_text else "frame",
            # A database writes its numbers with a point, where a file may have had either mark.
            notation=notation if answer.is_from_text else replace(notation, usual="."),
            untyped=frozenset(map(tidy, answer.untyped)),
            is_query=True,
        )
        faults = {tidy(name): fault for name, fault in answer.faults.items()}
        return source.refusing(faults, fix="Convert it in a query")

    def _record(
        self, query: Query, answer: Answer, database: str | None, files: Sequence[str | None]
    ) -> None:
        run = QueryRun(
            name=query.name,
            text=without_passwords(query.text),
            database=database,
            files=tuple(path for path in [query.path, *files] if path),
            time_zone=_only_zone([answer.table]),
        )
        self._notes.queries.append(run)

    def close(self) -> None:
        self._connections.close()


def _first_texts(column: pa.ChunkedArray) -> list[str]:
    """The first cells of a column of text, which may prove a decimal mark."""
    if not is_text(column):
        return []
    return column[:_CELLS_TO_JUDGE_NOTATION].drop_null().to_pylist()


def _only_zone(tables: Iterable[pa.Table]) -> str | None:
    """The time zone of these tables' times, if those that have one all agree."""
    types = [arrow_type for table in tables for arrow_type in table.schema.types]
    zones = {arrow_type.tz for arrow_type in types if pa.types.is_timestamp(arrow_type)} - {None}
    return zones.pop() if len(zones) == 1 else None
