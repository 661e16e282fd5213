"""show and report: everything comes from the run folder."""

import sys
from collections.abc import Sequence

from unitdelta.cli.process import complain
from unitdelta.errors import UnitdeltaError, suggestion
from unitdelta.results.folder import replace_report
from unitdelta.results.run import as_json, opened
from unitdelta.storage import location
from unitdelta.views import REPORTS, render_report
from unitdelta.views.console import summary, terminal
from unitdelta.views.text import safe
from unitdelta.views.unit_console import unit_view
from unitdelta.views.unit_story import look_up


def show(folder: str, ids: Sequence[str], json: bool) -> None:
    with opened(location(folder)) as run:
        units = look_up(run, ids) if ids else []
    if json:
        sys.stdout.write(
            as_json({"units": [unit.as_dict() for unit in units]} if ids else run.record)
        )
    elif ids:
        console = terminal(sys.stdout)
        for number, unit in enumerate(units):
            console.line(bool(number))
            console.print(unit_view(unit))
    else:
        for warning in run.record["warnings"]:
            complain("warning", warning)
        terminal(sys.stdout).print(summary(run.record, str(folder)))


def report(folder: str, formats: Sequence[str], quiet: bool) -> None:
    if unknown := [format for format in formats if format not in REPORTS]:
        raise UnitdeltaError(f"--format cannot be '{unknown[0]}'.", suggestion(unknown[0], REPORTS))
    with opened(location(folder)) as run:
        paths = [replace_report(location(folder), own, render_report(run, own)) for own in formats]
    for path in () if quiet else paths:
        print(safe(str(path)))
