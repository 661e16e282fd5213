"""--config: a TOML file keyed like the flags."""

import os
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from unitdelta.errors import UnitdeltaError, describe, suggestion
from unitdelta.storage import is_url

_PATHS = ("out", "graph", "bg", "fg", "snapshots")
_MODELS = ("model", "bg_model", "fg_model", "noise_model")


def read_config(path: Path, known: Collection[str]) -> dict[str, Any]:
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UnitdeltaError(
            f"The config file {path} cannot be read ({describe(error)}).",
            "It is TOML in UTF-8, with lines such as: target = 'log_wage'",
        ) from error
    settings: dict[str, Any] = {}
    for key, value in content.items():
        name = key.replace("-", "_")
        if name not in known:
            flags = [option.replace("_", "-") for option in known]
            raise UnitdeltaError(f"{path} has an unknown key {key}.", suggestion(key, flags))
        if name in settings:
            raise UnitdeltaError(f"{path} sets {key} twice.", "Keep one spelling.")
        settings[name] = _anchored(name, value, path.parent)
    return settings


def _anchored(name: str, value: Any, folder: Path) -> Any:
    """Paths are relative to the config file."""
    if name not in _PATHS + _MODELS:
        return value
    if isinstance(value, list) and name in ("model", "noise_model", "snapshots"):
        return [_anchored(name, item, folder) for item in value]
    if not isinstance(value, str):
        raise UnitdeltaError(f"The config key {name} takes text, not {value!r}.")
    module = re.fullmatch(r"\w+(\.\w+)*(?<!\.py):[\w.]+", value)
    if (
        "->" in value
        or is_url(value)
        or (name in _MODELS and (value.startswith("expr:") or module))
    ):
        return value
    return os.path.join(folder, os.path.expanduser(value))
