"""Read just enough of a query to tell its words from its strings and comments."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import dropwhile, pairwise
from typing import NamedTuple

from unitdelta.snapshots.names import fold

_TOKEN = re.compile(
    r"""
      (?P<comment> --[^\n]* | /\*.*?\*/ )
    | (?P<escaped> \b[eE]'(?:[^'\\]|\\.|'')*' )       # E'it\'s'
    | (?P<dollars> (?P<tag>\$\w*\$).*?(?P=tag) )      # $$it's$$
    | (?P<string>  '(?:[^']|'')*' )
    | (?P<name>    "(?:[^"]|"")*" | `(?:[^`]|``)*` )
    | (?P<word>    (?:[\w$]|[^\s\x00-\x7f])+ )       # an accent may be a character of its own
    | (?P<sign>    \S )
    """,
    re.VERBOSE | re.DOTALL,
)
_OPENING_BRACKETS = ("(", "[", "{")
_CLOSING_BRACKETS = (")", "]", "}")
_BEFORE_A_TABLE = ("JOIN", "PIVOT", "UNPIVOT", "TABLE")  # and FROM, which has other uses too
_AFTER_THE_TABLES = (
    *("SELECT", "WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT"),
    *("UNION", "EXCEPT", "INTERSECT"),
)
# A star that stands for columns, and not for a product or for the rows of count(*).
_ALL_COLUMNS = [(before, "*") for before in ("SELECT", "DISTINCT", "ALL", ",", ".")]


class Token(NamedTuple):
    """A word, a quoted string or name, or a sign such as a comma."""

    kind: str  # the name of its group in the pattern above
    text: str
    start: int

    @classmethod
    def of(cls, match: re.Match[str]) -> "Token":
        return cls(kind=match.lastgroup or "", text=match.group(), start=match.start())

    @property
    def keyword(self) -> str:
        """The text in upper case. A string keeps its quotes, and so equals no keyword."""
        return self.text.upper()

    @property
    def unquoted(self) -> str:
        if self.kind not in ("string", "name"):
            return self.text
        quote = self.text[0]
        return self.text[1:-1].replace(quote * 2, quote)


def tokens_of(sql: str) -> list[Token]:
    """Split SQL into its tokens, and leave the comments out."""
    tokens = map(Token.of, _TOKEN.finditer(sql))
    return [token for token in tokens if token.kind != "comment"]


def tokens_starting_at(sql: str, keywords: Collection[str]) -> list[Token]:
    """The tokens from the first of these keywords to the end. Empty if the SQL has none of them."""
    return list(dropwhile(lambda token: token.keyword not in keywords, tokens_of(sql)))


def statements(sql: str) -> list[list[Token]]:
    """The tokens of each statement that is not empty."""
    found: list[list[Token]] = [[]]
    for token in tokens_of(sql):
        if token.text == ";":
            found.append([])
        else:
            found[-1].append(token)
    return [tokens for tokens in found if tokens]


def quoted_name(name: str) -> str:
    """A table's name as SQL must take it, whatever signs or words are in it."""
    doubled = name.replace('"', '""')
    return f'"{doubled}"'


def is_ordered(sql: str) -> bool:
    """Whether the query has an ORDER BY of its own, outside all brackets."""
    depth = 0
    for token, following in pairwise(tokens_of(sql)):
        if token.text in _OPENING_BRACKETS:
            depth += 1
        elif token.text in _CLOSING_BRACKETS:
            depth -= 1
        elif depth == 0 and (token.keyword, following.keyword) == ("ORDER", "BY"):
            return True
    return False


def names_in(sql: str) -> dict[str, str]:
    """Whatever could be the name of a column, as the query spells it, by its folded form."""
    names = [token.unquoted for token in tokens_of(sql) if token.kind in ("word", "name")]
    return {fold(name): name for name in reversed(names)}  # so that the first spelling stands


def with_backticks(sql: str) -> str:
    """The SQL with each "name" written as `name`."""

    def rewritten(match: re.Match[str]) -> str:
        token = Token.of(match)
        if token.kind != "name":
            return token.text
        doubled = token.unquoted.replace("`", "``")
        return f"`{doubled}`"

    return _TOKEN.sub(rewritten, sql)


def reads_unnamed_columns(sql: str) -> bool:
    """Whether the query may read columns that it does not name, as SELECT * does.

    In DuckDB, so do COLUMNS(...) and a query with no SELECT.
    """
    keywords = [token.keyword for token in tokens_of(sql)]
    has_star = any(pair in _ALL_COLUMNS for pair in pairwise(keywords))
    return has_star or "COLUMNS" in keywords or "SELECT" not in keywords


def renamings(sql: str) -> Iterator[tuple[str, str]]:
    """Each pair of folded names that may be a column's old one and its new one.

    AS may be left out, so these are any two that follow each other.
    """
    tokens = [token for token in tokens_of(sql) if token.keyword != "AS"]
    for old, new in pairwise(tokens):
        yield fold(old.unquoted), fold(new.unquoted)


@dataclass
class _Bracket:
    """How far the text within one pair of brackets has got."""

    is_query: bool  # unlike the brackets of EXTRACT(YEAR FROM '2024-03-01')
    lists_tables: bool = False  # so that a table follows a comma

    def table_follows(self, token: Token, previous: str) -> bool:
        """Take in the next token, and say whether a table comes after it."""
        if token.keyword == "FROM" and self.is_query and previous != "DISTINCT":
            self.lists_tables = True
            return True
        if token.keyword in _AFTER_THE_TABLES:
            self.lists_tables = False
        goes_on_with_tables = token.text == "," and self.lists_tables
        return goes_on_with_tables or token.keyword in _BEFORE_A_TABLE


def quoted_tables(sql: str) -> Iterator[Token]:
    """The quoted strings and names that stand where a table does, as in FROM 'sales.csv'."""
    brackets = [_Bracket(is_query=True)]
    previous = ""
    table_follows = False
    for token, following in pairwise(tokens_of(sql)):
        if token.text in _OPENING_BRACKETS:
            # A table may still follow, as in FROM ('a.csv' JOIN 'b.csv' USING (id)).
            brackets.append(_Bracket(is_query=following.keyword in ("SELECT", "FROM", "WITH")))
        elif token.text in _CLOSING_BRACKETS and len(brackets) > 1:
            brackets.pop()
            table_follows = False
        else:
            table_follows = brackets[-1].table_follows(token, previous)
        if table_follows and following.kind in ("string", "name"):
            yield following
        previous = token.keyword
