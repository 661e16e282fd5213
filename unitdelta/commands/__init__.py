"""What differs between the commands: how rows pair, and which game they play.

Each command is a file whose `COMMAND` is put together from the pieces in `shared/`.
"""

import importlib

from unitdelta.commands.base import Command


def command_named(name: str) -> Command:
    """The command with this name. Its module is imported only now, so others need not wait."""
    return importlib.import_module(f"{__name__}.{name}").COMMAND
