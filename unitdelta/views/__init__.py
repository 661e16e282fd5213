"""A finished run, for people: the console, plots and the reports."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unitdelta.results.run import Run

# Each report format's module. Its `render` makes bytes that hold the folder's REPORT_MARK.
REPORTS = {"html": "report", "md": "markdown", "xlsx": "workbook", "png": "picture"}


def render_report(run: "Run", format: str = "html") -> bytes:
    return importlib.import_module(f"{__name__}.{REPORTS[format]}").render(run)
