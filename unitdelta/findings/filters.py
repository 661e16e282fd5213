"""How many rows each filter kept."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from unitdelta.findings.base import TOP_LEVEL, Finding
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.notes import KeptRows
from unitdelta.options.declaring import ALL_COMMANDS
from unitdelta.sections.blocks import Fact
from unitdelta.sections.room import Room
from unitdelta.sections.text import safe


@dataclass(frozen=True)
class Filters(Finding):
    """An entry for each filter and each file that it was applied to, in that order."""

    filters: tuple[KeptRows, ...]

    key = TOP_LEVEL
    commands = ALL_COMMANDS

    def show(self, run: FinishedRun, room: Room) -> Iterator[Fact]:
        """One line, with each filter's rows added up over the files."""
        sentences = []
        for (_, test), group in groupby(self.filters, lambda entry: (entry.flag, entry.test)):
            entries = list(group)
            kept = sum(entry.kept for entry in entries)
            rows = sum(entry.rows for entry in entries)
            sentences.append(f"Kept {kept:,} of {rows:,} where {test}.")
        yield Fact("Rows", safe(" ".join(sentences)))
