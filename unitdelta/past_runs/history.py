"""Read many runs, and give their history."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from unitdelta.errors import UnitdeltaError
from unitdelta.past_runs import showing
from unitdelta.past_runs.entries import entries_in
from unitdelta.past_runs.folders import run_folders
from unitdelta.past_runs.table import history_table
from unitdelta.past_runs.timelines import Timeline, timelines_of
from unitdelta.past_runs.writing import write_history
from unitdelta.sections.text import safe


class History:
    """Finished runs side by side. Printing it gives the console's table of them.

    `unitdelta.history` returns one. docs/history.md describes its table.
    """

    def __init__(self, timelines: Sequence[Timeline], warnings: Sequence[str]) -> None:
        self._timelines = timelines
        self._warnings = warnings

    def table(self, name: str = "history") -> pd.DataFrame | None:
        """The rows of history.csv. As with a run, the name of any other table gives None."""
        return history_table(self._timelines).to_pandas() if name == "history" else None

    @property
    def warnings(self) -> list[str]:
        """A warning for each folder that was skipped. Python prints nothing itself."""
        return list(self._warnings)

    def __repr__(self) -> str:
        from unitdelta.views.console import page_of, plain_text  # rich is slow to import

        tables = plain_text(page_of(showing.console_sections(self._timelines)))
        return tables + "".join(f"warning: {safe(warning)}\n" for warning in self._warnings)


def read_timelines(given: Sequence[str]) -> tuple[list[Timeline], list[str]]:
    """The timelines of the runs at these paths, and a warning for each damaged folder."""
    entries = []
    faults = []
    for name, folder in run_folders(given).items():
        try:
            entries += entries_in(name, folder)
        except UnitdeltaError as error:
            fault, *_advice = str(error).splitlines()
            faults.append(fault)
    if not entries:
        raise UnitdeltaError(
            f"None of the runs can be read. {faults[0]}",
            "Give the folders that --out named, or their parent.",
        )
    return timelines_of(entries), [f"{fault} It is skipped." for fault in faults]


def save(timelines: Sequence[Timeline], warnings: Sequence[str], folder: Path) -> None:
    """Write the table and the page into a folder."""
    from unitdelta.views.html import render_chapters  # matplotlib is slow to import

    page = render_chapters("unitdelta history", showing.chapters(timelines), warnings)
    write_history(folder, history_table(timelines), page)
