"""--config: a TOML file keyed like the flags."""

import os
import re
import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path

from unitdelta.cli.descriptions import Argument
from unitdelta.database_uri import as_database_uri
from unitdelta.errors import UnitdeltaError, describe, suggestion
from unitdelta.inline_queries import ConfiguredQuery, is_inline_query
from unitdelta.storage import is_url

_MODEL_KEYS = ("model", "bg_model", "fg_model", "noise_model", "fg_noise_model")
_PATH_OPTIONS = ("out", "graph", *_MODEL_KEYS)
_PATH_LIST_OPTIONS = ("model", "noise_model", "fg_noise_model")
_MODULE_AND_NAME = r"\w+(\.\w+)*(?<!\.py):[\w.]+"  # package.module:name, but not file.py:name


def read_config(
    path: Path, known: Collection[str], arguments: Sequence[Argument]
) -> dict[str, object]:
    """The file's settings, by the `known` names. Its paths are taken as relative to the file.

    `arguments` are the command's snapshots, which are paths too.
    """
    path_keys = [*_PATH_OPTIONS, *(argument.name for argument in arguments)]
    list_keys = [*_PATH_LIST_OPTIONS, *(argument.name for argument in arguments if argument.many)]
    settings: dict[str, object] = {}
    for key, value in _parsed(path).items():
        name = key.replace("-", "_")
        if name not in known:
            known_keys = [option.replace("_", "-") for option in known]
            raise UnitdeltaError(f"{path} has an unknown key {key}.", suggestion(key, known_keys))
        if name in settings:
            raise UnitdeltaError(f"{path} sets {key} twice.", "Keep one spelling.")
        if name in path_keys:
            value = _anchored(name, value, path.parent, may_be_list=name in list_keys)
        if name == "database":
            value = as_database_uri(value).starting_from(path.parent)
        settings[name] = value
    return settings


def _parsed(path: Path) -> dict[str, object]:
    """The content of a TOML file."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UnitdeltaError(
            f"The config file {path} cannot be read ({describe(error)}).",
            "It is TOML in UTF-8, with lines such as: target = 'log_wage'",
        ) from error


def _anchored(name: str, value: object, folder: Path, *, may_be_list: bool) -> object:
    """The value of the setting `name`, with each relative path in it starting from `folder`."""
    if isinstance(value, list) and may_be_list:
        return [_anchored(name, item, folder, may_be_list=False) for item in value]
    if not isinstance(value, str):
        raise UnitdeltaError(f"The config key {name} takes text, not {value!r}.")
    if is_inline_query(value):
        return ConfiguredQuery.of(value, folder)
    if not _is_local_path(name, value):
        return value
    return os.path.join(folder, os.path.expanduser(value))


def _is_local_path(name: str, value: str) -> bool:
    """Whether a setting names a file, and not a URL, a graph's edges, a module or an expression."""
    is_graph_text = "->" in value
    if is_graph_text or is_url(value):
        return False
    if name in _MODEL_KEYS:
        return not value.startswith("expr:") and not re.fullmatch(_MODULE_AND_NAME, value)
    return True
