"""Pickle work for another process, so that each model finds its own code there."""

import contextlib
import importlib
import io
import pickle
from types import FunctionType, ModuleType
from typing import Any, TypeAlias

import cloudpickle

from unitdelta.execution.own_code import SHARED, OwnCode, owners_of

# What pickle's hook returns: a function and arguments that rebuild a value, or NotImplemented.
_Reduction: TypeAlias = Any


def dumps(work: object) -> bytes:
    """Pickle `work` as cloudpickle does, except that a model's own code goes with its folders."""
    stream = io.BytesIO()
    _OwnCodePickler(stream).dump(work)
    return stream.getvalue()


class _OwnCodePickler(cloudpickle.Pickler):
    """Pickles a model's modules, classes and functions by name, and says whose they are.

    A plain pickle names a class by its module alone, and two models may share that name.
    """

    def reducer_override(self, value: object) -> _Reduction:
        """Say how to import the value if it is a model's own code, or leave it to cloudpickle."""
        if isinstance(value, ModuleType):
            module_name = value.__name__
            inner_name = ""
        elif callable(value) and hasattr(value, "__qualname__"):
            module_name = getattr(value, "__module__", "")
            inner_name = value.__qualname__
        else:
            return super().reducer_override(value)
        for code in owners_of(module_name):
            with contextlib.suppress(AttributeError):  # a lambda has no name to be found by
                if _member(code.modules[module_name], inner_name) is value:
                    return _imported, (code, module_name, inner_name)
        return super().reducer_override(value)


def _imported(code: OwnCode, module_name: str, inner_name: str) -> object:
    """Import a module, class or function from one model's code, as a pickle is loaded."""
    with code.active():
        return _member(importlib.import_module(module_name), inner_name)


def _member(module: ModuleType, dotted_name: str) -> object:
    """What a name such as Outer.Inner means in a module. An empty name means the module."""
    member = module
    for name in filter(None, dotted_name.split(".")):
        member = getattr(member, name)
    return member


def holds_only_library_code(model: object) -> bool:
    """Whether every class and function in this model comes from a library that is shared."""
    try:
        _LibraryPickler(_Discard(), protocol=5).dump(model)
    except Exception:  # what cannot be looked through may hold anything
        return False
    return True


class _LibraryPickler(pickle.Pickler):
    """Visits all that a model holds, and stops at the first code that is not a library's."""

    def reducer_override(self, value: object) -> _Reduction:
        if isinstance(value, type | FunctionType):
            package = value.__module__.partition(".")[0]
            if package not in SHARED:
                raise pickle.PicklingError(f"{package} is no shared library")
        return NotImplemented


class _Discard:
    """A file that keeps nothing."""

    def write(self, data: bytes) -> None:
        return None
