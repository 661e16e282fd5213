"""A finished run, for people. `outline.py` says what is shown, and each other file is one format.

A format lays out sections. It knows no finding, and works out no figure.
"""

import importlib
from typing import TYPE_CHECKING

from unitdelta.memory import memory_for

if TYPE_CHECKING:
    from unitdelta.findings.shared.finished_run import FinishedRun

# Each report format's module. Its `render` makes bytes that hold the run folder's REPORT_MARK.
REPORTS = {"html": "html", "md": "markdown", "xlsx": "workbook", "png": "picture"}


def render_report(run: "FinishedRun", format: str = "html") -> bytes:
    """A run's report in one of the `REPORTS` formats. Only that format's libraries are imported."""
    fix = "Do without --report, or have `unitdelta report` make one in another --format."
    with memory_for(f"making the {format} report", fix):
        return importlib.import_module(f"{__name__}.{REPORTS[format]}").render(run)
