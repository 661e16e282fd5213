"""The command line: the only place that prints or exits."""

from unitdelta.cli.commands import app
from unitdelta.cli.process import run_program


def main() -> None:
    """Run the `unitdelta` command, and exit with its code."""
    run_program(lambda: app(prog_name="unitdelta"))
