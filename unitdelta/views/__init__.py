"""A finished run, for people: the console, plots and the HTML report."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unitdelta.results.run import Run


def render_report(run: "Run") -> str:
    """Imports matplotlib only when a report is asked for."""
    from unitdelta.views.report import report

    return report(run)
