"""show and report: everything comes from the run folder."""

import sys
from collections.abc import Sequence

from unitdelta.cli.process import complain
from unitdelta.errors import UnitdeltaError, suggestion
from unitdelta.findings.one_unit import Unit, look_up
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.records import json_text
from unitdelta.runfolder.folder import replace_report
from unitdelta.runfolder.run import opened
from unitdelta.sections.text import safe
from unitdelta.storage import location
from unitdelta.views import REPORTS, render_report
from unitdelta.views.console import page_of, summary, terminal
from unitdelta.views.outline import unit_outline


def show(folder: str, ids: Sequence[str], json: bool) -> None:
    """Print a run's summary or, given ids, those units' waterfalls."""
    with opened(location(folder)) as run:
        units = _units_of(run, ids) if ids else []
    if units:
        _show_units(units, json)
    else:
        _show_summary(run, folder, json)


def _units_of(run: FinishedRun, ids: Sequence[str]) -> list[Unit]:
    """The units with these ids. An id may start with dashes, so a stray flag arrives as one."""
    try:
        return look_up(run, ids)
    except UnitdeltaError as error:
        flags = [unit_id for unit_id in ids if unit_id.startswith("--")]
        if not flags:
            raise
        raise UnitdeltaError(
            str(error),
            f"If {flags[0]} was meant as an option, show has none of that name. "
            "Options such as --top belong to the run itself.",
        ) from error


def _show_summary(run: FinishedRun, folder: str, json: bool) -> None:
    """Print run.json, or else the warnings and the summary as the run itself printed them."""
    if json:
        sys.stdout.write(json_text(run.record))
        return
    for warning in run.warnings:
        complain("warning", warning)
    terminal(sys.stdout).print(summary(run, folder))


def _show_units(units: Sequence[Unit], json: bool) -> None:
    if json:
        sys.stdout.write(json_text({"units": [unit.to_record() for unit in units]}))
        return
    sections = [section for unit in units for section in unit_outline(unit)]
    terminal(sys.stdout).print(page_of(sections))


def report(folder: str, formats: Sequence[str], quiet: bool) -> None:
    """Write a run's report in each of these formats into its folder, and print their paths."""
    for format in formats:
        if format not in REPORTS:
            raise UnitdeltaError(f"--format cannot be '{format}'.", suggestion(format, REPORTS))
    path = location(folder)
    with opened(path) as run:
        written = [replace_report(path, format, render_report(run, format)) for format in formats]
    if not quiet:
        for file in written:
            print(safe(file))
