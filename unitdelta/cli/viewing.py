"""show and report: everything comes from the run folder."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from unitdelta.cli.process import complain
from unitdelta.results.folder import replace_report, settled, write_errors
from unitdelta.results.run import Run, as_json, not_a_run
from unitdelta.views import render_report
from unitdelta.views.console import summary, terminal
from unitdelta.views.text import safe
from unitdelta.views.unit_console import unit_view
from unitdelta.views.unit_story import look_up


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[Run]:
    if not folder.is_dir():
        raise not_a_run(folder)
    with write_errors(folder), settled(folder):
        yield Run.open(folder)


def show(folder: Path, ids: Sequence[str], json: bool) -> None:
    with _opened(folder) as run:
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


def report(folder: Path, quiet: bool) -> None:
    with _opened(folder) as run:
        path = replace_report(folder, render_report(run))
    if not quiet:
        print(safe(str(path)))
