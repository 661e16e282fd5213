"""The queries that gave a run its snapshots."""

from dataclasses import dataclass

from unitdelta.findings.base import TOP_LEVEL, Finding
from unitdelta.notes import QueryRun
from unitdelta.options.declaring import ALL_COMMANDS


@dataclass(frozen=True)
class Queries(Finding):
    """An entry for each query, in the order in which they ran. `origins` shows them."""

    queries: tuple[QueryRun, ...]

    key = TOP_LEVEL
    commands = ALL_COMMANDS
