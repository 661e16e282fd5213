"""How an option is declared: once, for the command line, config files and Python."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

WITH_UNITS = ("attribute", "series", "causal", "explain", "review")  # they explain single rows
ALL_COMMANDS = (*WITH_UNITS, "compare")
WITH_UNIT_MODELS = ("attribute", "series", "explain", "review")
WITH_MODELS = (*WITH_UNIT_MODELS, "compare")
WITH_TWO_SNAPSHOTS = ("attribute", "causal", "explain", "compare")


def not_in_review(commands: tuple[str, ...] = ALL_COMMANDS) -> tuple[str, ...]:
    """These commands without review, which has one file, two given models and a fixed method."""
    return tuple(command for command in commands if command != "review")


def _unchanged(value: object) -> object:
    return value


def as_assignments(given: object) -> object:
    """In Python and in a config file, an option that takes NAME=TEXT may be given a mapping."""
    if isinstance(given, Mapping):
        return [f"{name}={text}" for name, text in given.items()]
    return given


@dataclass(frozen=True)
class Spec:
    """What an option takes, and how the help shows it."""

    help: str
    kind: type = str  # `object` stands for a model or a graph: text, or in Python the thing itself
    metavar: str | None = None
    many: bool = False
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-math.inf, math.inf)
    short: str | None = None
    commands: tuple[str, ...] = ALL_COMMANDS
    common: bool = False  # most runs need it, so -h shows the first sentence of its help
    # Rewrites the other accepted ways to give the value as the usual one, before it is checked.
    normalise: Callable[[object], object] = _unchanged
    # By command, other values for some of the fields above, such as a help that suits it better.
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # By command, another default. It holds even for a command that does not offer the option.
    defaults: Mapping[str, object] = field(default_factory=dict)

    def for_command(self, command: str) -> "Spec":
        return replace(self, **self.variants.get(command, {}))


class OptionGroup:
    """The options of one feature. A subclass is a frozen dataclass of `option()` fields."""

    panel: ClassVar[str]  # its heading in --help

    def check(self) -> None:
        """Refuse a combination in which an option would be ignored, or could mean two things."""


def option(default: object, help: str, kind: type = str, **details: Any) -> Any:
    """A field of an option group. `details` are the other fields of `Spec`.

    Like `dataclasses.field`, it is typed Any so that it can be the default of any field.
    """
    spec = Spec(help, kind, **details)
    return field(default=default, metadata={"spec": spec})


def columns_option(help: str, **details: Any) -> Any:
    """A field for an option that names a column, and may be repeated."""
    return option((), help, metavar="COL", many=True, **details)


def in_compare(help: str, **details: Any) -> dict[str, dict[str, Any]]:
    """An option's `variants`, where it has another help in compare, and maybe other `details`."""
    return {"compare": {"help": help, **details}}


def in_review(help: str, **details: Any) -> dict[str, dict[str, Any]]:
    """The same for review. Join the two with |."""
    return {"review": {"help": help, **details}}


def flag(name: str) -> str:
    """An option's name as it is typed on the command line."""
    return "--" + name.replace("_", "-")
