"""The Python modules that one model ships, kept apart from every other model's.

Python has one table of modules per process, so two versions of a model that each ship a
`features.py` would both get whichever was imported first. Here each model has a table and a
search path of its own, which stand in for the process's while that model loads or predicts.
"""

import contextlib
import importlib
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import TypeVar

import joblib
import pandas as pd

Loaded = TypeVar("Loaded")

# unitdelta and the models have to agree on these, so a file beside a model never replaces one.
_MODEL_LIBRARIES = """
    unitdelta numpy pandas pyarrow scipy numba joblib cloudpickle threadpoolctl sklearn skops
    statsmodels patsy formulaic xgboost lightgbm catboost glum tabmat interpret imblearn
    category_encoders optbinning mlflow onnx onnxruntime
"""
SHARED = frozenset(_MODEL_LIBRARIES.split()) | sys.stdlib_module_names

# The import system belongs to the whole process, so one model at a time may rearrange it.
_import_system_lock = threading.RLock()
_all_code: "weakref.WeakSet[OwnCode]" = weakref.WeakSet()


class OwnCode:
    """One model's modules, and the folders that they come from."""

    def __init__(self, folders: Iterable[str | Path], last_resort: Iterable[str | Path] = ()):
        """Start with no modules imported.

        `folders` are searched before the process's own path, and `last_resort` after it.
        """
        self.folders = _absolute(folders)
        self.last_resort = _absolute(last_resort)
        self.modules: dict[str, ModuleType] = {}
        # The names of the modules that an import can find again. One that was made by hand, as a
        # script's is, is not among them.
        self.importable: set[str] = set()
        # What this model's modules added to pandas' classes, such as DataFrame.features, by class
        # and name. Those classes belong to the whole process, so another model may overwrite it.
        self._accessors: dict[tuple[type, str], object] = {}
        self._is_active = False
        importlib.invalidate_caches()  # or Python may miss a file that is newer than its listing
        self._shipped = self._find_shipped()
        _all_code.add(self)

    def __reduce__(self) -> tuple[type, tuple[list[str], list[str]]]:
        """Pickle only the folders, since a worker imports the modules for itself."""
        return OwnCode, (self.folders, self.last_resort)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Within this block, every import gets this model's modules."""
        with _import_system_lock, contextlib.ExitStack() as stack:
            if not self._is_active:
                stack.enter_context(self._own_modules())
                stack.enter_context(self._own_search_path())
                stack.enter_context(self._own_accessors())
                # joblib's workers outlive a call, and would keep this model's modules for the next.
                stack.enter_context(joblib.parallel_config(backend="sequential"))
            yield

    def namesakes(self) -> set[str]:
        """The names that this model ships, and that the process has already imported."""
        return self._shipped.keys() & sys.modules.keys()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Python's import hook. It sees every import, and steps in only to protect a library."""
        self.importable.add(name)
        return self._protected_library(name) if path is None else None

    @contextlib.contextmanager
    def _own_search_path(self) -> Iterator[None]:
        """Within this block, imports search this model's folders, and pass through `find_spec`."""
        usual_path = sys.path
        usual_bytecode = sys.dont_write_bytecode
        own_path = [*self.folders, *usual_path, *self.last_resort]
        sys.path = list(own_path)
        sys.meta_path.insert(0, self)
        sys.dont_write_bytecode = True  # a __pycache__ would change the hash of a model's folder
        self._is_active = True
        try:
            yield
        finally:
            added = [folder for folder in sys.path if folder not in own_path]
            self._is_active = False
            sys.dont_write_bytecode = usual_bytecode
            sys.meta_path.remove(self)
            sys.path = usual_path
            if added:
                self._keep_folders(added)

    @contextlib.contextmanager
    def _own_accessors(self) -> Iterator[None]:
        """Put this model's pandas accessors in place, and remember those that the block adds.

        An accessor is code that a module puts on pandas' classes, as in `frame.features.scale()`.
        """
        for (owner, name), accessor in self._accessors.items():
            setattr(owner, name, accessor)
        before = _pandas_accessors()
        try:
            yield
        finally:
            for key, accessor in _pandas_accessors().items():
                if before.get(key) is not accessor:
                    self._accessors[key] = accessor

    def _keep_folders(self, added: Sequence[str]) -> None:
        """Remember the folders that a model put on the path. A library's stay for everyone."""
        model_folders = [folder for folder in added if not _is_installed(folder)]
        sys.path += [folder for folder in added if folder not in model_folders]
        self.folders = _absolute([*model_folders, *self.folders])
        self._shipped = self._find_shipped()

    @contextlib.contextmanager
    def _own_modules(self) -> Iterator[None]:
        """Within this block, this model's modules replace their namesakes in `sys.modules`.

        `self.modules` also grows, for good. Before the block, it takes in what the caller has
        already imported from this model's own files. After it, it takes in whatever of the model's
        code the block imported.
        """
        own_packages = set(map(_package_of, self.modules))
        clashing = self.namesakes() | (own_packages & sys.modules.keys())
        set_aside = _take_out(clashing)
        # A package that this model has already imported stays, since its objects refer to it.
        shipped_but_not_imported = clashing - own_packages
        self._adopt(set_aside, shipped_but_not_imported)
        sys.modules.update(self.modules)
        names_before = set(sys.modules)
        try:
            yield
        finally:
            self._claim(set(sys.modules) - names_before)
            for name in self.modules:
                sys.modules.pop(name, None)
            sys.modules.update(set_aside)

    def _adopt(self, imported: dict[str, ModuleType], packages: Iterable[str]) -> None:
        """Share the modules that the caller imported from the very files that this model ships.

        `imported` holds the caller's modules by name, and only those of `packages` are considered.
        """
        for package in packages:
            file = getattr(imported[package], "__file__", None)
            shipped = self._shipped[package].origin
            if file and shipped and os.path.realpath(file) == os.path.realpath(shipped):
                names = [name for name in imported if _package_of(name) == package]
                self.modules |= {name: imported[name] for name in names}
                self.importable.update(names)

    def _claim(self, new_names: set[str]) -> None:
        """Take the newly imported modules that are no library's as this model's own."""
        packages = set(map(_package_of, self.modules))
        for name in new_names:
            if "." not in name and self._is_own(name):
                packages.add(name)
                self._remember_folder_of(name)
        for name in new_names:
            if _package_of(name) in packages:
                self.modules[name] = sys.modules[name]

    def _remember_folder_of(self, package: str) -> None:
        """Add the folder that a package came from to the last resort, unless the model ships it.

        A script may take a folder off the path again, where a worker would still need it.
        """
        origin = _origin_of(sys.modules[package])
        if origin is None or package in self._shipped or package not in self.importable:
            return
        file = Path(origin)
        folder = file.parents[1] if file.stem == "__init__" else file.parent
        self.last_resort = _absolute([*self.last_resort, folder])

    def _is_own(self, package: str) -> bool:
        """Whether an imported package is this model's code, and not a library."""
        if package in self._shipped:
            return True
        origin = _origin_of(sys.modules[package])
        return package not in SHARED and origin is not None and not _is_installed(origin)

    def _find_shipped(self) -> dict[str, ModuleSpec]:
        """The modules and packages in this model's folders, by name."""
        names: set[str] = set()
        for folder in self.folders:
            names.update(entry.partition(".")[0] for entry in _entries(folder))
        names -= {"", "__main__", "unitdelta", *sys.stdlib_module_names}
        shipped = {}
        for name in names:
            spec = PathFinder.find_spec(name, self.folders)
            if spec and not self._protected_library(name):
                shipped[name] = spec
        return shipped

    def _protected_library(self, name: str) -> ModuleSpec | None:
        """The library that a file of this model's is only named after, if there is one.

        A training script called `yaml.py`, or a folder of results called `google`, is no copy of
        that library. A package that has the shape of the installed one is, and so it wins.
        """
        shipped = PathFinder.find_spec(name, self.folders)
        if shipped is None:
            return None
        other_folders = [folder for folder in sys.path if folder not in self.folders]
        if name not in SHARED:
            other_folders = list(filter(_is_installed, other_folders))
        library = PathFinder.find_spec(name, other_folders)
        if library is None or name in SHARED:
            return library
        is_copy = shipped.origin is not None and _is_package(shipped) == _is_package(library)
        return None if is_copy else library


def load_with_own_code(code: OwnCode, load: Callable[[], Loaded]) -> tuple[Loaded, OwnCode]:
    """What `load` gives with `code` active, and the code that it ended up with."""
    known_namesakes = code.namesakes()
    with code.active():
        loaded = load()
    if code.namesakes() <= known_namesakes:
        return loaded, code
    # It put a folder on the path, too late to set aside the caller's modules of the same names.
    return load_with_own_code(OwnCode(code.folders, code.last_resort), load)


def owners_of(module_name: str) -> list[OwnCode]:
    """The code of each model that has imported a module of this name."""
    holders = [code for code in list(_all_code) if module_name in code.modules]
    return [code for code in holders if module_name in code.importable]


def _pandas_accessors() -> dict[tuple[type, str], object]:
    """Each accessor that is registered, by its class and name."""
    accessors = {}
    for owner in (pd.DataFrame, pd.Series, pd.Index):
        for name in owner._accessors & vars(owner).keys():
            accessors[owner, name] = vars(owner)[name]
    return accessors


def _absolute(folders: Iterable[str | Path]) -> list[str]:
    """The folders' absolute paths, in order and each once."""
    return list(dict.fromkeys(map(os.path.abspath, folders)))


def _entries(folder: str) -> list[str]:
    """The names in a folder that could be modules or packages."""
    try:
        names = os.listdir(folder)
    except OSError:  # Python passes over such a folder too
        return []
    return [name for name in names if "." not in name or name.endswith((".py", ".so", ".pyd"))]


def _package_of(module_name: str) -> str:
    return module_name.partition(".")[0]


def _is_package(spec: ModuleSpec) -> bool:
    return spec.submodule_search_locations is not None


def _take_out(packages: set[str]) -> dict[str, ModuleType]:
    """Remove these packages, with their submodules, from the process's table."""
    if not packages:
        return {}
    names = [name for name in list(sys.modules) if _package_of(name) in packages]
    return {name: sys.modules.pop(name) for name in names}


def _origin_of(module: ModuleType) -> str | None:
    """A module's file, or the first folder of a package that has no `__init__.py`."""
    attributes = getattr(module, "__dict__", {})  # a lazy module would import more on getattr
    file = attributes.get("__file__")
    if file:
        return file
    folders = attributes.get("__path__", ())
    return next(iter(folders), None)


def _is_installed(file_or_folder: str) -> bool:
    """Whether this file or folder lies within a folder of libraries that is on the path."""
    path = Path(file_or_folder).absolute()
    # The current folder holds the user's own code, even if a library was bundled beside it.
    folders = {Path(folder).absolute() for folder in sys.path} - {Path.cwd()}
    return any(_holds_libraries(folder) and path.is_relative_to(folder) for folder in folders)


@cache
def _holds_libraries(folder: Path) -> bool:
    """Whether pip installs here."""
    return any(folder.glob("*.dist-info"))
