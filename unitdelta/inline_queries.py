"""A query that is written out in place of a snapshot's path, as in sql:SELECT * FROM orders."""

from pathlib import Path

PREFIX = "sql:"


class ConfiguredQuery(str):
    """A query from a config file. The paths in it start from that file's `folder`."""

    folder: Path

    @classmethod
    def of(cls, text: str, folder: Path) -> "ConfiguredQuery":
        query = cls(text)
        query.folder = folder
        return query


def is_inline_query(text: str) -> bool:
    """Whether the text starts with the prefix. In a config file, a line break may come first."""
    return text.lstrip().lower().startswith(PREFIX)
