"""What differs between the commands: how rows pair, and which game they play."""

import importlib

from unitdelta.commands.attribute import Attribute


def command_named(name: str) -> type[Attribute]:
    """Each has a module of its name, which the others need not wait for."""
    return getattr(importlib.import_module(f"{__name__}.{name}"), name.title())
