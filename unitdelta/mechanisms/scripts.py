"""Models that are named as `file.py:name` or `module:name`."""

import hashlib
import importlib
import re
import sys
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

from unitdelta.errors import UnitdeltaError, suggestion
from unitdelta.execution.own_code import OwnCode, load_with_own_code
from unitdelta.mechanisms.files import folders_beside, load_error


@dataclass(frozen=True)
class Script:
    """A Python file, as it was when the run began."""

    path: Path
    source: bytes

    def run(self) -> ModuleType:
        """The script as a module. It runs once in each process, with its model's code active."""
        name = "unitdelta_script_" + hashlib.sha256(bytes(self.path) + self.source).hexdigest()[:16]
        if name not in sys.modules:
            module = ModuleType(name)
            module.__file__ = str(self.path)
            sys.modules[name] = module
            try:
                exec(compile(self.source, self.path, "exec"), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


@dataclass(frozen=True)
class ScriptFunction:
    """A function in a script. Workers get the source and run it, so its globals need not pickle."""

    script: Script
    name: str

    def __call__(self, frame: pd.DataFrame) -> Any:
        return getattr(self.script.run(), self.name)(frame)


@dataclass(frozen=True)
class Imported:
    """A script or module that has been run, and the code that it brought in."""

    module: ModuleType
    code: OwnCode
    script: Script | None

    def member(self, spec: str) -> Any:
        """The model or function that `spec` names after its last colon."""
        where, _, name = spec.rpartition(":")
        try:
            found = reduce(getattr, name.split("."), self.module)
        except AttributeError as error:
            public = [known for known in vars(self.module) if not known.startswith("_")]
            raise UnitdeltaError(f"{where} has no {name}.", suggestion(name, public)) from error
        is_function = callable(found) and not hasattr(found, "predict")
        if self.script and is_function and "." not in name:
            return ScriptFunction(self.script, name)
        return found


def import_for(spec: str) -> Imported:
    """Runs the script or module that `spec` names before its last colon."""
    _check_spec(spec)
    where = spec.rpartition(":")[0]
    try:
        if where.endswith(".py"):
            script = Script(Path(where).absolute(), Path(where).read_bytes())
            module, code = load_with_own_code(OwnCode(folders_beside(script.path)), script.run)
            return Imported(module, code, script)
        code = OwnCode([], last_resort=[Path.cwd()])
        module, code = load_with_own_code(code, partial(importlib.import_module, where))
        return Imported(module, code, None)
    except (Exception, SystemExit) as error:
        raise load_error(spec, error) from error


def _check_spec(spec: str) -> None:
    where = spec.rpartition(":")[0]
    if where.endswith(".py"):
        if Path(where).is_file():
            return
        fault = f"{where} does not exist"
    elif re.fullmatch(r"\w+(\.\w+)*:[\w.]+", spec):
        return
    elif Path(spec).is_file():
        fault = f"{spec} needs a name, as in file.py:predict"
    else:
        fault = f"{spec} does not exist"
    raise UnitdeltaError(
        f"The model {fault}.",
        "Give a model file, file.py:name, module:name or expr:price * quantity.",
    )
