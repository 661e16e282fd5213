"""A query as the user gave it: in a file that ends in .sql, or written out after sql:."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from unitdelta.errors import UnitdeltaError, shorten, without_passwords
from unitdelta.inline_queries import PREFIX, ConfiguredQuery, is_inline_query
from unitdelta.snapshots.formats.text_files import read_utf8
from unitdelta.snapshots.sql_text import quoted_tables, statements
from unitdelta.storage import is_url, location, reading_path

_LONGEST_NAME = 50  # a query that is no longer is its own name in messages
# The words with which a statement that gives rows can begin.
_FIRST_WORDS = ("SELECT", "WITH", "TABLE", "VALUES", "FROM", "PIVOT", "UNPIVOT", "(")
_LIKE_A_PATH = re.compile(r"\.\w|[/\\]")


@dataclass(frozen=True)
class Query:
    """One statement that gives rows."""

    name: str  # what messages call it
    label: str  # what a series calls its time
    text: str  # as it was written
    folder: Path = Path()  # from which the paths in it start
    path: str | None = None  # of its file

    @property
    def statement(self) -> str:
        """The text up to its last token, since a driver may put it in brackets."""
        (tokens,) = statements(self.text)
        last = tokens[-1]
        return self.text[: last.start + len(last.text)].lstrip("; \n")

    def files(self, *, has_database: bool) -> dict[str, str]:
        """The path of each file that the query reads, by the text that names it there.

        Where there is a database, a name in double quotes is one of its tables. SQLite also takes
        single quotes for those, and so only a dot or a slash then makes a file of a string.
        """
        paths = {}
        for token in quoted_tables(self.text):
            written = token.unquoted
            is_string = token.kind == "string"
            is_like_a_path = _LIKE_A_PATH.search(written) is not None
            if has_database:
                is_file = is_string and is_like_a_path
            else:
                is_file = is_string or is_like_a_path
            if is_file:
                paths[written] = self._path_of(written)
        return paths

    def _path_of(self, written: str) -> str:
        if is_url(written) or self.folder == Path():
            return written
        return str(self.folder / os.path.expanduser(written))


def query_in(snapshot: str, label: str, encoding: str | None) -> Query | None:
    """The query that this snapshot is, or None if it is none. `encoding` is --encoding."""
    if is_inline_query(snapshot):
        query = _inline(snapshot, label)
    elif snapshot.lower().endswith(".sql"):
        query = _from_file(snapshot, encoding)
    else:
        return None
    _require_one_select(query)
    return query


def _inline(snapshot: str, label: str) -> Query:
    text = snapshot.strip()[len(PREFIX) :].strip()
    name = without_passwords(" ".join(snapshot.split()))
    if len(name) > _LONGEST_NAME:
        name = f"query {label}"
    folder = snapshot.folder if isinstance(snapshot, ConfiguredQuery) else Path()
    return Query(name, label, text, folder)


def _from_file(name: str, encoding: str | None) -> Query:
    path = location(name)
    with reading_path(name):
        text = read_utf8(path, name, encoding).decode("utf-8-sig")
    # A line may end as on any system, and a comment must end with it.
    text = re.sub(r"\r\n?", "\n", text).strip()
    return Query(name, path.stem, text, path.parent, str(path))


def _require_one_select(query: Query) -> None:
    """Refuse anything but a single statement that gives rows, before a database sees it."""
    found = statements(query.text)
    if not found:
        raise UnitdeltaError(f"{query.name} holds no query.", "Write one SELECT.")
    if len(found) > 1:
        raise UnitdeltaError(
            f"{query.name} holds {len(found)} statements.",
            "A snapshot is one SELECT. For several steps, use WITH.",
        )
    first = found[0][0]
    if first.keyword not in _FIRST_WORDS:
        raise UnitdeltaError(
            f"{query.name} begins with {shorten(first.text, _LONGEST_NAME)}.",
            "A snapshot is one SELECT, as in 'sql:SELECT * FROM orders'.",
        )
    # A driver written in C would take the query to end there.
    if "\0" in query.text:
        raise UnitdeltaError(f"{query.name} holds a null character.", "Save it as plain text.")
