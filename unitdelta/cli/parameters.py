"""Turn the declared arguments and options into the parameters from which Typer makes a command."""

from inspect import Parameter
from pathlib import Path
from types import GenericAlias
from typing import Annotated

import typer
from typer.models import OptionInfo, ParameterInfo

from unitdelta.cli.descriptions import Analysis, Argument
from unitdelta.database_uri import DatabaseUri
from unitdelta.options import Declared, RunningOptions, Spec, declared, flag

_NUMBER_PLACEHOLDERS: dict[type, str] = {int: "N", float: "X"}


def _running_option(*flags: str, help: str, metavar: str | None = None) -> OptionInfo:
    """An option that only the command line has. They all stand in one panel of --help."""
    return typer.Option(*flags, help=help, metavar=metavar, rich_help_panel=RunningOptions.panel)


JSON = _running_option("--json", help="Print JSON, and nothing else, on standard output.")
QUIET = _running_option("--quiet", "-q", help="Print only warnings, errors and failed gates.")
DEBUG = _running_option("--debug", help="Show the traceback of an error.")
_CONFIG = _running_option(
    "--config",
    metavar="FILE",
    help="Read options from a TOML file, with lines such as: target = 'spend'. "
    "The command line overrides it.",
)


def parameters_of(analysis: Analysis) -> list[Parameter]:
    """Every argument and option of an analysis, in the order of --help."""
    arguments = [_argument(argument) for argument in analysis.arguments]
    options = [_option(option) for option in declared(analysis.name)]
    command_line_only = [
        _parameter("config", Path, _CONFIG),
        _parameter("json", bool, JSON),
        _parameter("quiet", bool, QUIET),
        _parameter("debug", bool, DEBUG),
    ]
    return arguments + options + command_line_only


def placeholder(spec: Spec) -> str | None:
    """What stands for an option's value in the help, such as COL. A switch has none."""
    if spec.metavar:
        return spec.metavar
    if spec.choices:
        return "NAME"
    return _NUMBER_PLACEHOLDERS.get(spec.kind)


def _argument(argument: Argument) -> Parameter:
    info = typer.Argument(help=argument.help, metavar=argument.name.upper(), show_default=False)
    return _parameter(argument.name, str, info, many=argument.many)


def _option(option: Declared) -> Parameter:
    """The parameter for a declared option. Typer converts its value, and `Options` checks it."""
    spec = option.spec
    flags = [flag(option.name)]
    if spec.short:
        flags.append(spec.short)

    def complete() -> list[str]:
        return list(spec.choices)

    info = typer.Option(
        *flags,
        help=_full_help(option),
        metavar=placeholder(spec),
        show_default=False,
        rich_help_panel=option.panel,
        autocompletion=complete if spec.choices else None,
    )
    value_type = str if spec.kind in (object, DatabaseUri) else spec.kind
    return _parameter(option.name, value_type, info, many=spec.many)


def _full_help(option: Declared) -> str:
    """An option's help, followed by what its declaration says about its values."""
    spec = option.spec
    sentences = [spec.help]
    if spec.many:
        sentences.append("Repeatable.")
    if spec.choices:
        sentences.append("One of: " + " | ".join(spec.choices))
    if option.default not in (None, (), False):
        sentences.append(f"(default: {option.default})")
    return " ".join(sentences)


def _parameter(
    name: str, value_type: type, info: ParameterInfo, *, many: bool = False
) -> Parameter:
    """A parameter as Typer reads it from a function's signature.

    Every default is None, so that a flag can be told from a setting in the config file.
    """
    parsed_type = GenericAlias(list, value_type) if many else value_type
    annotation = Annotated[parsed_type | None, info]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
