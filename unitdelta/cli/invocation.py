"""Combine the command line and the config file into what an analysis is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from unitdelta.cli.config import read_config
from unitdelta.cli.descriptions import ANALYSES
from unitdelta.errors import UnitdeltaError
from unitdelta.notes import Notes
from unitdelta.options import Options, flag
from unitdelta.options.declaring import as_assignments

_FILTERS = ("where", "bg_where", "fg_where")
_DEFAULT_FOLDER = "unitdelta-out"

# Arguments and options by name, as Typer or TOML gave them: not checked yet.
_Settings: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Invocation:
    """One call of an analysis, such as attribute, with its options checked."""

    snapshots: Sequence[str | None]  # a foreground that is left out is None
    options: Options
    json: bool
    quiet: bool
    debug: bool

    @classmethod
    def of(
        cls, command: str, typed: Mapping[str, object], config: Path | None, notes: Notes
    ) -> "Invocation":
        """`typed` has every argument and option of the command, with None if it was not given."""
        settings = _merged_settings(command, typed, config, notes)
        json = _pop_switch(settings, "json")
        quiet = _pop_switch(settings, "quiet")
        debug = _pop_switch(settings, "debug")
        snapshots = _pop_snapshots(settings, command)
        options = Options.of(command, settings)
        return cls(snapshots, options, json=json, quiet=quiet, debug=debug)


def _merged_settings(
    command: str, typed: Mapping[str, object], config: Path | None, notes: Notes
) -> _Settings:
    """What was typed, and for the rest, what the config file says."""
    flags = {name: value for name, value in typed.items() if value not in (None, [])}
    configured = read_config(config, typed, ANALYSES[command].arguments) if config else {}

    one_snapshot_typed = "bg" in flags and "fg" not in flags
    both_configured = "bg" in configured and "fg" in configured
    if one_snapshot_typed and both_configured:
        raise UnitdeltaError(f"{config} names both snapshots.", "Give both again, or neither.")
    if "fail_if" in flags and configured.get("fail_if"):
        notes.warn(f"--fail-if replaces the rules in {config}, which are not checked.")
    for name in _FILTERS:
        if name in flags and configured.get(name):
            notes.warn(f"{flag(name)} replaces the filter in {config}.")
    if "label" in flags and "label" in configured:  # of two labels for one key, the later stands
        flags["label"] = _as_list(as_assignments(configured["label"])) + _as_list(flags["label"])
    return {"out": _DEFAULT_FOLDER, **configured, **flags}


def _pop_switch(settings: _Settings, name: str) -> bool:
    """Take out a switch that only the command line has, such as --quiet."""
    value = settings.pop(name, False)
    if not isinstance(value, bool):
        raise UnitdeltaError(f"{flag(name)} is true or false, not {value!r}.")
    return value


def _pop_snapshots(settings: _Settings, command: str) -> list[str | None]:
    """Take out the command's arguments, of which the first is required."""
    snapshots: list[str | None] = []
    for argument in ANALYSES[command].arguments:
        if argument.many:
            snapshots += _as_list(settings.pop(argument.name, []))
        else:
            snapshots.append(settings.pop(argument.name, None))
    if not snapshots or snapshots[0] is None:
        raise UnitdeltaError("No snapshot is given.", f"See `unitdelta {command} --help`.")
    return snapshots


def _as_list(given: Any) -> list[Any]:
    """The values of a setting that may be repeated, of which a config file may give just one."""
    return list(given) if isinstance(given, list | tuple) else [given]
