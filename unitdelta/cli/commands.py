"""The commands. Nothing heavy is imported until one of them runs."""

import inspect
from pathlib import Path
from typing import Annotated

import typer

import unitdelta
from unitdelta.cli.descriptions import ANALYSES, SNAPSHOT_FORMATS, Analysis
from unitdelta.cli.help_pages import AnalysisCommand, PlainCommand, Program
from unitdelta.cli.parameters import DEBUG, JSON, QUIET, parameters_of
from unitdelta.cli.process import Finished, reporting_errors
from unitdelta.views import REPORTS

app = typer.Typer(
    cls=Program,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"unitdelta {unitdelta.__version__}")
        raise typer.Exit


_VERSION = typer.Option(
    "--version", help="Print the version.", callback=_print_version, is_eager=True
)


@app.callback()
def _program(version: Annotated[bool, _VERSION] = False) -> None:
    """Find out why an output changed: was it the model, or which of the inputs?
    unitdelta COMMAND -h shows the common options, and COMMAND --help all of them.
    """


def _add_command(analysis: Analysis) -> None:
    """Add an analysis to the program, with the options that are declared for it."""

    def run(config: Path | None, **typed: object) -> None:
        from unitdelta.cli.analysis import analyse

        with reporting_errors(debug=bool(typed["debug"])):
            exit_code = analyse(analysis.name, typed, config)
        raise Finished(exit_code)

    # Typer learns a command's arguments and options from its function's signature.
    parameters = parameters_of(analysis)
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}

    examples = [f"unitdelta {analysis.name} {example}" for example in analysis.examples]
    register = app.command(
        analysis.name,
        cls=AnalysisCommand,
        help=f"{analysis.question}\n\n{SNAPSHOT_FORMATS}",
        epilog="\n\n".join(["Examples:", *examples]),
    )
    register(run)


for _analysis in ANALYSES.values():
    _add_command(_analysis)


_RUN_FOLDER = typer.Argument(metavar="RUN", help="The folder that a run wrote.", show_default=False)
_UNIT_IDS = typer.Argument(
    metavar="ID", help="The units to show. If an id has several columns, join them with commas."
)
_REPORT_FORMATS = typer.Option(
    "--format",
    metavar="NAME",
    help=f"The kind of report. Repeatable. One of: {' | '.join(REPORTS)} (default: html)",
)


@app.command(cls=PlainCommand, context_settings={"ignore_unknown_options": True})  # an id may be -5
def show(
    run: Annotated[str, _RUN_FOLDER],
    ids: Annotated[list[str] | None, _UNIT_IDS] = None,
    json: Annotated[bool, JSON] = False,
    debug: Annotated[bool, DEBUG] = False,
) -> None:
    """Print a finished run's summary, or why single units changed."""
    from unitdelta.cli import viewing

    with reporting_errors(debug=debug):
        viewing.show(run, ids or [], json)


@app.command(cls=PlainCommand)
def report(
    run: Annotated[str, _RUN_FOLDER],
    format: Annotated[list[str] | None, _REPORT_FORMATS] = None,
    quiet: Annotated[bool, QUIET] = False,
    debug: Annotated[bool, DEBUG] = False,
) -> None:
    """Write a finished run's report: HTML, Markdown, Excel or PNG."""
    from unitdelta.cli import viewing

    with reporting_errors(debug=debug):
        viewing.report(run, format or ["html"], quiet)


_PAST_RUNS = typer.Argument(
    metavar="RUN...", help="Run folders, or a folder that holds them.", show_default=False
)
_HISTORY_FOLDER = typer.Option(
    "--out", "-o", metavar="DIR", help="The folder for history.html and history.csv."
)


@app.command(cls=PlainCommand)
def history(
    runs: Annotated[list[str], _PAST_RUNS],
    out: Annotated[str, _HISTORY_FOLDER] = "unitdelta-history",
    quiet: Annotated[bool, QUIET] = False,
    debug: Annotated[bool, DEBUG] = False,
) -> None:
    """Chart the figure, causes and gates of many finished runs."""
    from unitdelta.cli.history import show_history

    with reporting_errors(debug=debug):
        show_history(runs, out, quiet)
