"""The choices that a run made for the user, and the flags that would pin them."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from unitdelta.findings.base import TOP_LEVEL, Finding
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.notes import Default
from unitdelta.options.declaring import ALL_COMMANDS
from unitdelta.sections.blocks import Fact
from unitdelta.sections.room import Room
from unitdelta.sections.text import safe


@dataclass(frozen=True)
class Defaults(Finding):
    """The choices that the run made for the user, such as which column to take for the id."""

    defaults: tuple[Default, ...]

    key = TOP_LEVEL
    commands = ALL_COMMANDS

    def show(self, run: FinishedRun, room: Room) -> Iterator[Fact]:
        """One line with the choices, and with the flags that would make them explicit."""
        if not self.defaults:
            return
        text = "; ".join(default.choice for default in self.defaults) + "."
        flags = [_as_typed(default.flags) for default in self.defaults if default.flags]
        if flags:
            text += f" To pin that: {' '.join(flags)}"
        yield Fact("Assumed", safe(text))


def _as_typed(flag_and_value: str) -> str:
    """A flag and its value, quoted for a shell."""
    return shlex.join(flag_and_value.split(" ", 1))
