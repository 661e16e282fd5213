"""Run attribute, series, causal or explain, and print the outcome."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from unitdelta.cli.config import read_config
from unitdelta.cli.forecast import Forecast
from unitdelta.cli.process import GATE_FAILED, complain, reporting_errors, stdout_reserved
from unitdelta.errors import UnitdeltaError
from unitdelta.notes import Notes
from unitdelta.options import Options, flag

_DEFAULT_FOLDER = "unitdelta-out"


def analyse(command: str, given: dict[str, Any]) -> int:
    """Returns the exit code."""
    config: Path | None = given.pop("config")
    flags = {name: value for name, value in given.items() if value is not None and value != []}
    configured, notes = read_config(config, given) if config else {}, Notes()
    settings = {"out": _DEFAULT_FOLDER, **configured, **flags}
    if "bg" in flags and "fg" not in flags and {"bg", "fg"} <= set(configured):
        raise UnitdeltaError(f"{config} names both snapshots.", "Give both again, or neither.")
    if "fail_if" in flags and configured.get("fail_if"):
        notes.warn(f"--fail-if replaces the rules in {config}, which are not checked.")
    json, quiet, debug = (_switch(settings, name) for name in ("json", "quiet", "debug"))
    if command == "series":
        arguments = settings.pop("snapshots", [])
        arguments = [arguments] if isinstance(arguments, str) else arguments
    else:
        arguments = [settings.pop("bg", None), settings.pop("fg", None)]
    if not arguments or arguments[0] is None:
        raise UnitdeltaError("No snapshot is given.", f"See `unitdelta {command} --help`.")
    options = Options.of(command, settings)

    from unitdelta import pipeline
    from unitdelta.results.run import as_json
    from unitdelta.views import render_report
    from unitdelta.views.facts import gate_line

    with reporting_errors(debug), stdout_reserved(), _progress(quiet) as progress:
        if not quiet:
            forecast = Forecast(options, progress)
            notes.progress, notes.expect = forecast.progress, forecast.expect
        try:
            record = pipeline.run(options, arguments, notes, render_report, False).record
        finally:
            for warning in notes.warnings:
                complain("warning", warning)
    if json:
        sys.stdout.write(as_json(record))
    elif not quiet:
        from unitdelta.views.console import summary, terminal

        terminal(sys.stdout).print(summary(record, options.output.out))
    failed = [gate for gate in record["gates"] if gate["failed"]]
    for gate in failed if json or quiet else ():
        complain("gate failed", gate_line(gate))
    return GATE_FAILED if failed else 0


def _switch(settings: dict[str, Any], name: str) -> bool:
    value = settings.pop(name, False)
    if not isinstance(value, bool):
        raise UnitdeltaError(f"{flag(name)} is true or false, not {value!r}.")
    return value


@contextlib.contextmanager
def _progress(quiet: bool) -> Iterator[Callable[[str, int, int], None]]:
    if quiet or not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import progress

    from unitdelta.views.console import terminal
    from unitdelta.views.text import safe

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=terminal(sys.stderr), transient=True) as bar:

        def update(label: str, done: int, total: int) -> None:
            if not done or not bar.task_ids:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(safe(label), total=total or None)
            bar.update(bar.task_ids[0], completed=done)

        yield update
