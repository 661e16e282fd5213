"""The commands and their arguments. Nothing heavy is imported until one of them runs."""

import inspect
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import unitdelta
from unitdelta.cli.process import Finished, reporting_errors
from unitdelta.options import Spec, declared, flag
from unitdelta.views import REPORTS


class _Program(typer.core.TyperGroup):
    """Typer would print <bool> beside the flags that it adds itself, such as --help."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        for command in (self, *self.commands.values()):
            command.get_params = partial(_without_types, command.get_params)  # type: ignore[method-assign]


def _without_types(get_params: Any, context: Any) -> Any:
    parameters = get_params(context)
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    cls=_Program,
)

_QUESTIONS = {
    "attribute": "Why did each unit's output change between two snapshots?",
    "series": "Why did it change at each step of several snapshots?",
    "causal": "Which variable's own causal mechanism caused the observed change?",
    "explain": "Why does each row of FG (by default, of BG) differ from the population BG?",
}
_EXAMPLES = {
    "attribute": (
        "last.csv this.csv --id customer --target spend",
        "customers.csv --bg-model live.joblib --fg-model new.joblib",
    ),
    "series": ("2023.csv 2024.csv 2025.csv", "panel.csv --time year --by region"),
    "causal": ("last.csv this.csv --graph shop.dot", "last.csv this.csv --graph 'a -> b -> y'"),
    "explain": ("men.csv women.csv --target wage", "customers.csv --model live.joblib"),
}
# The commonest first.
_PANELS = {
    "Columns": "id target by input ignore categorical",
    "Models": "model bg_model fg_model graph fit formula no_intercept pooled",
    "Results": "out report fail_if hotspots bins top format no_values",
    "Model review": "detail cutoff reasons noise_model origin",
    "Totals and long files": "total weight time period bg_time fg_time sum define",
    "The model's output": "scale target_class score offset exposure logged",
    "Method": "group order bootstrap confidence reference reference_size bandwidth method solver "
    "budget seed",
    "Reading files": "sep decimal date_format encoding max_skipped",
    "Running": "jobs cluster",
}
_PANEL_OF = {name: title for title, names in _PANELS.items() for name in names.split()}
_SNAPSHOT = "CSV, Parquet, Excel, Feather, JSON Lines or Stata"


def _switch(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Running")


Json = Annotated[bool, _switch("--json", help="Print JSON, and nothing else, on stdout.")]
Debug = Annotated[bool, _switch("--debug", help="Show the traceback of an error.")]
Quiet = Annotated[
    bool, _switch("--quiet", "-q", help="Print only warnings, errors and failed gates.")
]
Folder = Annotated[str, typer.Argument(metavar="RUN", help="A run folder.", show_default=False)]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"unitdelta {unitdelta.__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """An output changed between two snapshots. Was it the inputs, and which, or the model?"""


def _parameter(name: str, kind: Any, info: Any) -> inspect.Parameter:
    """Every default is None, so that a flag can be told from a setting in the config file."""
    annotation = Annotated[kind | None, info]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _option(name: str, default: Any, spec: Spec) -> inspect.Parameter:
    kind: Any = str if spec.kind is object else spec.kind
    choices = f" One of: {' | '.join(spec.choices)}" if spec.choices else ""
    shown = f" (default: {default})" if default not in (None, (), False) else ""
    info = typer.Option(
        *filter(None, (flag(name), spec.short)),
        help=spec.help + (" Repeatable." if spec.many else "") + choices + shown,
        metavar=spec.metavar or ("NAME" if spec.choices else {int: "N", float: "X"}.get(kind)),
        show_default=False,
        rich_help_panel=_PANEL_OF[name],
        autocompletion=(lambda: list(spec.choices)) if spec.choices else None,
    )
    return _parameter(name, list[kind] if spec.many else kind, info)


def _examples(command: str) -> str:
    return "\n\n".join(["Examples:", *(f"unitdelta {command} {e}" for e in _EXAMPLES[command])])


def _add_analysis(command: str) -> None:
    def run(**given: Any) -> None:
        from unitdelta.cli.analysis import analyse

        with reporting_errors(bool(given["debug"])):
            raise Finished(analyse(command, given))

    def argument(name: str, kind: Any, help: str) -> inspect.Parameter:
        return _parameter(
            name, kind, typer.Argument(help=help, metavar=name.upper(), show_default=False)
        )

    if command == "series":
        arguments = [
            argument("snapshots", list[str], f"{_SNAPSHOT}, in order; or one file with --time.")
        ]
    else:
        arguments = [
            argument("bg", str, f"The background, the earlier snapshot: {_SNAPSHOT}."),
            argument(
                "fg",
                str,
                "The foreground. Leave it out with --time, or to compare two models on BG.",
            ),
        ]
    own = {option.name: (option.default, spec) for _, option, spec in declared(command)}
    config = typer.Option(
        "--config",
        metavar="FILE",
        help="TOML, keyed like the flags. Flags win.",
        rich_help_panel="Running",
    )
    parameters = [
        *arguments,
        *(_option(name, *own[name]) for name in _PANEL_OF if name in own),
        _parameter("config", Path, config),
        *(_parameter(n, bool, kind.__metadata__[0]) for n, kind in _CONSOLE.items()),
    ]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(command, help=_QUESTIONS[command], epilog=_examples(command))(run)


_CONSOLE: dict[str, Any] = {"json": Json, "quiet": Quiet, "debug": Debug}
for _command in _QUESTIONS:
    _add_analysis(_command)


@app.command(context_settings={"ignore_unknown_options": True})  # an id may be -5
def show(
    run: Folder,
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Units to show. Join an id's columns with a comma."),
    ] = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """A finished run's summary again, or one unit's waterfall."""
    from unitdelta.cli import viewing

    with reporting_errors(debug):
        viewing.show(run, ids or [], json)


@app.command()
def report(
    run: Folder,
    format: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            metavar="NAME",
            help=f"Repeatable. One of: {' | '.join(REPORTS)} (default: html)",
        ),
    ] = None,
    quiet: Quiet = False,
    debug: Debug = False,
) -> None:
    """A finished run as RUN/report.html, or as Markdown, a workbook or a picture."""
    from unitdelta.cli import viewing

    with reporting_errors(debug):
        viewing.report(run, format or ["html"], quiet)
