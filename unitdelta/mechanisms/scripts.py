"""Models that are named as `file.py:name` or `module:name`."""

import hashlib
import importlib
import re
import sys
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from types import ModuleType

import pandas as pd

from unitdelta.errors import UnitdeltaError, suggestion
from unitdelta.execution.own_code import OwnCode, load_with_own_code
from unitdelta.mechanisms.base import RawScores, UserModel
from unitdelta.mechanisms.files import folders_beside
from unitdelta.mechanisms.load_errors import load_error

_MODULE_SPEC = r"\w+(\.\w+)*:[\w.]+"
_DIGEST_CHARACTERS = 16  # in the name of a script's module


@dataclass(frozen=True)
class Script:
    """A Python file, as it was when the run began."""

    path: Path
    source: bytes

    def run(self) -> ModuleType:
        """The script as a module. It runs once in each process, with its model's code active."""
        # The name comes from the path and the source, so that two scripts never share a module.
        digest = hashlib.sha256(bytes(self.path) + self.source).hexdigest()
        name = f"unitdelta_script_{digest[:_DIGEST_CHARACTERS]}"
        if name not in sys.modules:
            module = ModuleType(name)
            module.__file__ = str(self.path)
            sys.modules[name] = module
            try:
                exec(compile(self.source, self.path, "exec"), vars(module))
            except BaseException:
                del sys.modules[name]  # or the next call would return the half-run module
                raise
        return sys.modules[name]


@dataclass(frozen=True)
class ScriptFunction:
    """A function in a script. Workers get the source and run it, so its globals need not pickle."""

    script: Script
    name: str

    def __call__(self, frame: pd.DataFrame) -> RawScores:
        function = getattr(self.script.run(), self.name)
        return function(frame)


@dataclass(frozen=True)
class Imported:
    """A script or module that has been run, and the code that it brought in."""

    module: ModuleType
    code: OwnCode
    script: Script | None  # None for a module

    def member(self, spec: str) -> UserModel:
        """The model or function that `spec` names after its last colon."""
        script_or_module, _, name = spec.rpartition(":")
        try:
            member = reduce(getattr, name.split("."), self.module)
        except AttributeError as error:
            public_names = [known for known in vars(self.module) if not known.startswith("_")]
            fix = suggestion(name, public_names)
            raise UnitdeltaError(f"{script_or_module} has no {name}.", fix) from error
        is_function = callable(member) and not hasattr(member, "predict")
        # A script's module cannot be imported in a worker, so its function travels as source.
        if self.script and is_function and "." not in name:
            return ScriptFunction(self.script, name)
        return member


def import_for(spec: str) -> Imported:
    """Run the script or module that `spec` names before its last colon."""
    _check_spec(spec)
    script_or_module = spec.rpartition(":")[0]
    try:
        if script_or_module.endswith(".py"):
            return _run_script(Path(script_or_module))
        return _import_module(script_or_module)
    except (Exception, SystemExit) as error:
        raise load_error(spec, error) from error


def _run_script(path: Path) -> Imported:
    """Run a script, which may import the modules beside it."""
    script = Script(path.absolute(), path.read_bytes())
    code = OwnCode(folders_beside(script.path))
    module, code = load_with_own_code(code, script.run)
    return Imported(module, code, script)


def _import_module(name: str) -> Imported:
    """Import a module that is installed or, failing that, in the working folder."""
    code = OwnCode([], last_resort=[Path.cwd()])
    module, code = load_with_own_code(code, partial(importlib.import_module, name))
    return Imported(module, code, script=None)


def _check_spec(spec: str) -> None:
    """Raise unless the spec is `file.py:name` for a file that exists, or `module:name`."""
    script_or_module = spec.rpartition(":")[0]
    if script_or_module.endswith(".py"):
        if Path(script_or_module).is_file():
            return
        fault = f"{script_or_module} does not exist"
    elif re.fullmatch(_MODULE_SPEC, spec):
        return
    elif Path(spec).is_file():
        fault = f"{spec} needs a name, as in file.py:predict"
    else:
        fault = f"{spec} does not exist"
    raise UnitdeltaError(
        f"The model {fault}.",
        "Give a model file, file.py:name, module:name or expr:price * quantity.",
    )
