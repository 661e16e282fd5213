"""history: print many runs side by side, and write their table and their page."""

import sys
from collections.abc import Sequence

from unitdelta.cli.process import complain
from unitdelta.past_runs.history import read_timelines, save
from unitdelta.past_runs.showing import console_sections
from unitdelta.past_runs.writing import PAGE_FILE, TABLE_FILE
from unitdelta.sections.blocks import Section
from unitdelta.storage import location
from unitdelta.views.console import page_of, terminal


def show_history(runs: Sequence[str], out: str, quiet: bool) -> None:
    """Write the history of these runs into the folder `out`, and print its tables."""
    folder = location(out)
    timelines, warnings = read_timelines(runs)
    for warning in warnings:
        complain("warning", warning)
    save(timelines, warnings, folder)
    if not quiet:
        files = Section(text=f"In {out}: {PAGE_FILE}, {TABLE_FILE}")
        terminal(sys.stdout).print(page_of([*console_sections(timelines), files]))
