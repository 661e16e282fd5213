"""Run an analysis, such as attribute, and print the outcome.

The imports inside functions are heavy, so they wait until the options have been checked.
"""

import contextlib
import gc
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from unitdelta import compile_notice
from unitdelta.cli.forecast import Forecast
from unitdelta.cli.invocation import Invocation
from unitdelta.cli.process import GATE_FAILED, SUCCESS, complain, reporting_errors
from unitdelta.cli.streams import stdout_reserved
from unitdelta.notes import Notes

if TYPE_CHECKING:
    from unitdelta.findings.shared.finished_run import FinishedRun

_COMPILING = "Compiling solvers for this machine, which takes a few seconds. Later runs reuse them."


def analyse(command: str, typed: Mapping[str, object], config: Path | None) -> int:
    """Run a command with the arguments and options that were typed, and return the exit code."""
    notes = Notes()
    invocation = Invocation.of(command, typed, config, notes)
    with reporting_errors(debug=invocation.debug):
        run = _run(invocation, notes)
    return _print_outcome(run, invocation)


def _run(invocation: Invocation, notes: Notes) -> "FinishedRun":
    """Run the pipeline, with its progress and its warnings on stderr."""
    with _importing_for_good():
        from unitdelta import pipeline

    job = pipeline.Job(invocation.options, invocation.snapshots, notes)
    with stdout_reserved(), _showing_progress(invocation, notes):
        try:
            return pipeline.run(job, keep_tables=False)
        finally:
            for warning in notes.warnings:
                complain("warning", warning)


def _print_outcome(run: "FinishedRun", invocation: Invocation) -> int:
    """Print a finished run as JSON, as a summary or not at all, and return the exit code."""
    from unitdelta.findings.verdicts import Verdicts
    from unitdelta.records import json_text

    shows_summary = not invocation.json and not invocation.quiet
    if invocation.json:
        sys.stdout.write(json_text(run.record))
    if shows_summary:
        from unitdelta.views.console import summary, terminal

        terminal(sys.stdout).print(summary(run, invocation.options.results.out))

    failed_gates = run.get(Verdicts).failed
    if not shows_summary:  # which would have listed them
        for gate in failed_gates:
            complain("gate failed", gate.line().text)
    return GATE_FAILED if failed_gates else SUCCESS


@contextlib.contextmanager
def _importing_for_good() -> Iterator[None]:
    """Keep the garbage collector away from what this block imports, now and later.

    Modules live until the process ends, and searching them for garbage can take a tenth of a
    small run's time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextlib.contextmanager
def _showing_progress(invocation: Invocation, notes: Notes) -> Iterator[None]:
    """Send the progress that `notes` is told of to a forecast and, on a terminal, to a bar.

    A wait for the compiler gets a line of its own, so that the log of a job shows it too.
    """
    if invocation.quiet:
        yield
        return
    with contextlib.ExitStack() as stack:
        if sys.stderr.isatty():
            from unitdelta.cli.progress_bar import progress_bar

            notes.progress = stack.enter_context(progress_bar())
        options = invocation.options
        forecast = Forecast(
            options.command, options.method, options.intervals, options.score, notes.progress
        )
        notes.progress = forecast.progress
        notes.expect = forecast.expect
        stack.enter_context(compile_notice.sent_to(lambda: complain("note", _COMPILING)))
        yield
