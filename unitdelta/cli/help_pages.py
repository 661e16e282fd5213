"""Typer's command classes, changed in the help and the errors that they print."""

from typing import Any, TypeAlias

from typer.core import TyperCommand, TyperGroup

from unitdelta.cli.descriptions import ANALYSES
from unitdelta.cli.short_help import short_help
from unitdelta.errors import without_passwords

# A context, parameter or formatter of click's. Some versions of Typer import click and others
# have a private copy, so there is no one name for these types.
_ClickObject: TypeAlias = Any


class Program(TyperGroup):
    """`unitdelta` itself, before a command is named."""

    def get_params(self, ctx: _ClickObject) -> list[_ClickObject]:
        options = _without_switch_types(super().get_params(ctx))
        for option in options:
            if option.name == "show_completion":  # Typer's own words need a line too many
                option.help = "Print the script that does so."
        return options

    def invoke(self, ctx: _ClickObject) -> object:
        try:
            return super().invoke(ctx)
        except Exception as error:
            # An error of usage quotes the argument that it did not expect, which may be a URI.
            if hasattr(error, "message"):
                error.message = without_passwords(error.message)
            raise


class PlainCommand(TyperCommand):
    """A command with few options, for which -h and --help are the same."""

    def get_params(self, ctx: _ClickObject) -> list[_ClickObject]:
        return _without_switch_types(super().get_params(ctx))


class AnalysisCommand(PlainCommand):
    """A command with many options, for which -h prints one screen and --help everything."""

    _wants_full_help = True

    def parse_args(self, ctx: _ClickObject, args: list[str]) -> list[str]:
        # To Typer, -h and --help are one option, and it does not say which was typed.
        self._wants_full_help = "--help" in args
        return super().parse_args(ctx, args)

    def format_help(self, ctx: _ClickObject, formatter: _ClickObject) -> None:
        if self._wants_full_help:
            super().format_help(ctx, formatter)
        else:
            formatter.write(short_help(ANALYSES[str(self.name)]))

    def get_help_option(self, ctx: _ClickObject) -> _ClickObject:
        option = super().get_help_option(ctx)
        if option is not None:
            option.help = "Show this page. -h shows only the options that most runs need."
        return option


def _without_switch_types(parameters: list[_ClickObject]) -> list[_ClickObject]:
    """Keep Typer from printing <bool> beside each switch, its own --help among them."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters
