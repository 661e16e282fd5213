"""What a run has to tell the user besides its numbers."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field


def _ignore(*_: object) -> None:
    """Stands in for a listener when nobody is watching, as in Python."""


@dataclass(frozen=True)
class Default:
    """A choice that the run made because the user did not."""

    choice: str
    flags: str  # those that would pin it, if any


@dataclass(frozen=True)
class KeptRows:
    """What one filter kept of one file."""

    flag: str  # such as --where
    test: str
    file: str
    kept: int
    rows: int  # that it was applied to


@dataclass(frozen=True)
class QueryRun:
    """A query that gave a snapshot, or gave rows to another query."""

    name: str
    text: str
    database: str | None  # its URI without a password, or None for a query over files alone
    files: tuple[str, ...]  # that were read: the query's own, the database's, and those it names
    time_zone: str | None  # in which the times that it gave count, if it gave any with a zone


@dataclass
class Notes:
    """Collects a run's warnings, defaults, filters and queries, and passes its progress on."""

    warnings: list[str] = field(default_factory=list)
    defaults: list[Default] = field(default_factory=list)
    kept_rows: list[KeptRows] = field(default_factory=list)
    queries: list[QueryRun] = field(default_factory=list)
    progress: Callable[[str, int, int], None] = _ignore  # what, how far, and of how much
    expect: Callable[[float, str], None] = _ignore  # seconds to go, and what would shorten them
    _like_warnings: Counter[str] = field(default_factory=Counter, init=False)

    def warn(self, message: str) -> None:
        """Add a warning, unless it has been given already."""
        if message not in self.warnings:
            self.warnings.append(message)

    def warn_up_to(self, most: int, message: str, instead: str) -> None:
        """Add one of many like warnings. Past the first `most`, `instead` stands for them all."""
        self._like_warnings[instead] += 1
        self.warn(message if self._like_warnings[instead] <= most else instead)

    def assume(self, choice: str, flags: str = "") -> None:
        """Record a default that was applied, with the flags that would pin it."""
        default = Default(choice, flags)
        if default not in self.defaults:
            self.defaults.append(default)
