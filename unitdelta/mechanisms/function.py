"""Models that are Python functions from a DataFrame to values."""

import hashlib
import sys
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from unitdelta.mechanisms.base import Opaque, Structure, restored
from unitdelta.mechanisms.output import one_of
from unitdelta.snapshots.originals import Restorer


@dataclass(frozen=True)
class Function:
    """A function, bound to the snapshots' columns."""

    name: str
    call: Callable[[pd.DataFrame], Any]
    score: str | None  # which of its outputs
    inputs: tuple[str, ...]
    originals: Mapping[str, Restorer]
    levels: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)

    def predict(self, frame: pd.DataFrame) -> Any:
        given = frame[list(self.inputs)].copy()  # it may edit them
        for name, dtype in given.dtypes.items():
            if name in self.originals or isinstance(dtype, pd.CategoricalDtype):
                given[name] = restored(given[name], self.originals)
        scores = self.call(given)
        return scores if self.score is None else one_of(scores, self.score)

    def structure(self) -> Structure:
        raise Opaque("is a Python function")


@dataclass(frozen=True)
class ScriptFunction:
    """A function in a script. Workers get the source and run it, so its globals need not pickle."""

    path: Path
    source: bytes
    attribute: str

    def __call__(self, frame: pd.DataFrame) -> Any:
        return getattr(run_script(self.path, self.source), self.attribute)(frame)


def run_script(path: Path, source: bytes) -> types.ModuleType:
    """Once per process, and without leaving a __pycache__ beside the user's file."""
    name = "unitdelta_script_" + hashlib.sha256(bytes(path) + source).hexdigest()[:16]
    if name not in sys.modules:
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = str(path)
        make_importable(path.parent)
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def make_importable(folder: Path) -> None:
    """Last on the path, where it cannot shadow an installed package."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
