"""Turn a spec into a `LoadedModel`, which is ready to be bound to the snapshots' columns.

A spec is a model's path or URL, `file.py:name`, `module:name`, `expr:...`, or in Python the model
or function itself.
"""

import ast
import contextlib
import inspect
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from unitdelta.errors import UnitdeltaError
from unitdelta.execution.own_code import OwnCode
from unitdelta.mechanisms.base import Mechanism, UserModel
from unitdelta.mechanisms.expression import Expression, parse_expression, variables
from unitdelta.mechanisms.fetching import fetched
from unitdelta.mechanisms.files import folders_beside, read_model
from unitdelta.mechanisms.function import Function
from unitdelta.mechanisms.libraries import adapt
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.load_errors import load_error
from unitdelta.mechanisms.output import Output
from unitdelta.mechanisms.provenance import sha256
from unitdelta.mechanisms.scripts import Imported, import_for
from unitdelta.mechanisms.trained import Trained
from unitdelta.notes import Notes
from unitdelta.options import ScoreOptions

# The snapshots' column for each of a model's inputs, in its own order. An input that the files
# lack, and for which the model has a default, is None.
ModelColumns: TypeAlias = tuple[str | None, ...]
# A model's columns, or None if it names none and so reads all the run's inputs.
Reads: TypeAlias = ModelColumns | None


@dataclass(frozen=True)
class LoadedModel:
    """A user's model, before it is bound to the snapshots' columns."""

    name: str
    names: tuple[str, ...] | None  # the inputs, if the model names them
    # Makes the mechanism, from the model's columns and the ways back to their stored forms.
    bind: Callable[..., Mechanism]
    estimator: Estimator = field(default_factory=Estimator)  # a function's knows nothing
    output: Output | None = None  # None for a function or expression, which has no link or classes
    sha256: str | None = None  # of its file
    code: OwnCode | None = None  # the modules that it ships

    @property
    def is_expression(self) -> bool:
        return self.name.startswith("expr:")

    def columns_at(self, columns: ModelColumns, positions: Iterable[int]) -> list[str]:
        """Those of the model's `columns` that feed the estimator's inputs at these positions.

        An estimator may skip some of its inputs, so a position is not an index into `columns`.
        """
        # An estimator that does not know its own width takes every column, in the order given.
        positions_read = self.estimator.needed_inputs or range(len(columns))
        column_by_position = dict(zip(positions_read, columns, strict=True))
        wanted = [column_by_position.get(position) for position in sorted(positions)]
        return [column for column in wanted if column]


def load_models(specs: Sequence[object], options: ScoreOptions, notes: Notes) -> list[LoadedModel]:
    """Load a model for each spec. Specs for the same model give the very same object."""
    loader = _Loader(options, notes)
    return [loader.load(spec) for spec in specs]


def running(code: OwnCode | None) -> contextlib.AbstractContextManager[None]:
    """A block in which a model may be called, whether or not it ships code."""
    return code.active() if code else contextlib.nullcontext()


@dataclass
class _Loader:
    """Loads each distinct model once, and runs each script or module once."""

    options: ScoreOptions
    notes: Notes
    models: dict[Hashable, LoadedModel] = field(default_factory=dict)  # by what makes them the same
    imports: dict[str, Imported] = field(default_factory=dict)  # by the script or module

    def load(self, spec: object) -> LoadedModel:
        """The model that the spec names, loaded unless an earlier spec named it too."""
        with fetched(spec) as path:
            if path is not None:
                return self._from_file(str(spec), path)
        identity = _identity(spec)
        if identity not in self.models:
            self.models[identity] = self._from_python(spec)
        return self.models[identity]

    def _from_file(self, spec: str, path: Path) -> LoadedModel:
        """The model in a file or folder, which is read only if no earlier spec gave the same model.

        A model is the same if its bytes are. One that needs the user's own modules must also lie in
        the same folder, since a pickle only names those modules. An MLflow folder holds its
        modules, so its hash covers them.
        """
        digest = sha256(path)
        real_folder = folders_beside(path)[0]  # after following any link
        identity_with_code = digest if path.is_dir() else (digest, real_folder)
        # Whether it needs modules is known only once it is read, so look under both keys.
        for identity in (digest, identity_with_code):
            if identity in self.models:
                return self.models[identity]
        model, code = read_model(path, spec, self.notes)
        with running(code):
            loaded = _from_object(spec, model, self.options, self.notes)
        loaded = replace(loaded, sha256=digest, code=code)
        identity = identity_with_code if code else digest
        self.models[identity] = loaded
        return loaded

    def _from_python(self, spec: object) -> LoadedModel:
        """The model for any spec that is no model file."""
        if not isinstance(spec, str):
            name = getattr(spec, "__name__", type(spec).__name__)
            return _from_object(name, spec, self.options, self.notes)
        if spec.startswith("expr:"):
            return _from_expression(spec, self.options)
        return self._from_import(spec)

    def _from_import(self, spec: str) -> LoadedModel:
        """The model that `file.py:name` or `module:name` names."""
        script_or_module = spec.rpartition(":")[0]
        if script_or_module not in self.imports:
            self.imports[script_or_module] = import_for(spec)
        imported = self.imports[script_or_module]
        with running(imported.code):
            loaded = _from_object(spec, imported.member(spec), self.options, self.notes)
        digest = sha256(imported.script.path) if imported.script else None
        return replace(loaded, sha256=digest, code=imported.code)


def _identity(spec: object) -> Hashable:
    """A key that is equal for two specs of the same model, where neither is a model file."""
    if isinstance(spec, str):
        if spec.startswith("expr:"):
            return ast.dump(parse_expression(spec.removeprefix("expr:")))
        return spec
    if inspect.isroutine(spec):  # functions of one name would hash alike, whatever their code
        return spec
    import joblib

    try:
        return joblib.hash(spec)
    except Exception:  # whatever does not pickle is only ever the same as itself
        return id(spec)


def _from_expression(spec: str, options: ScoreOptions) -> LoadedModel:
    """An `expr:` model, whose inputs are the names in it."""
    if options.score not in (None, "0"):  # --score 0 names the first output, which it has
        raise UnitdeltaError(f"{spec} has only one output.", "Drop --score.")
    tree = parse_expression(spec.removeprefix("expr:"))
    names = tuple(variables(tree))

    def bind(columns: Sequence[str], _originals: object) -> Expression:
        column_by_name = dict(zip(names, columns, strict=True))
        return Expression(spec, tree, column_by_name)

    return LoadedModel(spec, names, bind)


def _from_object(name: str, model: UserModel, options: ScoreOptions, notes: Notes) -> LoadedModel:
    """A Python object as a library's model if an adapter knows it, and else as a function."""
    try:
        estimator = adapt(model)
    except UnitdeltaError as error:
        raise UnitdeltaError(f"The model {name} {error}") from error
    except Exception as error:
        raise load_error(name, error) from error
    if estimator is None:
        return _from_callable(name, model, options.score)
    if estimator.needs_rows:
        # Its output is a placeholder, until `tried_out` has run it on rows and can choose one.
        return _with_output(name, estimator, Output(link=None))
    return from_estimator(name, estimator, options, notes)


def _from_callable(name: str, model: UserModel, score: str | None) -> LoadedModel:
    """A function, or an object of no known library. --score names a method of it, or an output."""
    method = getattr(model, score, None) if score else None
    if callable(method):
        # The method was what --score named, so no score is left to pick from what it returns.
        return LoadedModel(name, names=None, bind=partial(Function, name, method, None))
    predict = getattr(model, "predict", model)
    if not callable(predict) or isinstance(model, type):
        raise UnitdeltaError(
            f"{name} holds a {type(model).__name__}, which is no model.",
            "Give a fitted model, or a function from a DataFrame to one number per row.",
        )
    return LoadedModel(name, names=None, bind=partial(Function, name, predict, score))


def from_estimator(
    name: str, estimator: Estimator, options: ScoreOptions, notes: Notes
) -> LoadedModel:
    """A library's model, with the output that the options choose."""
    output = estimator.choose(name, options)
    for caution in estimator.cautions:
        notes.warn(f"The model {name} {caution}")
    for assumption in estimator.assumptions:
        notes.assume(f"{name}: {assumption}")
    return _with_output(name, estimator, output)


def _with_output(name: str, estimator: Estimator, output: Output) -> LoadedModel:
    """A library's model with this output, and the names of the inputs that it really reads."""
    input_names = estimator.names or estimator.logged_names
    if input_names:
        input_names = tuple(input_names[position] for position in estimator.needed_inputs)
    bind = partial(Trained, name, estimator, output)
    return LoadedModel(name, input_names, bind, estimator, output)
