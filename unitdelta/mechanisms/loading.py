"""From a SPEC or a Python object to a model that is ready to meet the snapshots' columns."""

import ast
import contextlib
import inspect
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from unitdelta.errors import UnitdeltaError
from unitdelta.execution.own_code import OwnCode
from unitdelta.mechanisms.base import Mechanism
from unitdelta.mechanisms.expression import Expression, parse_expression, variables
from unitdelta.mechanisms.files import fetched, folders_beside, load_error, read_model
from unitdelta.mechanisms.function import Function
from unitdelta.mechanisms.libraries import adapt
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.output import Output
from unitdelta.mechanisms.provenance import sha256
from unitdelta.mechanisms.scripts import Imported, import_for
from unitdelta.mechanisms.trained import Trained
from unitdelta.notes import Notes
from unitdelta.options import MechanismOptions

# A model's columns in the order of its own inputs, or None if it reads all the run's inputs.
Reads = tuple[str | None, ...] | None


@dataclass(frozen=True)
class Loaded:
    """A user's model, before it meets the snapshots."""

    name: str
    names: tuple[str, ...] | None  # the inputs, if the model names them
    # Takes the snapshots' columns, in the model's order, and the ways back to their stored forms.
    bind: Callable[..., Mechanism]
    estimator: Estimator = field(default_factory=Estimator)  # a function's knows nothing
    output: Output | None = None  # None for a function or expression, which has no link or classes
    sha256: str | None = None  # of its file
    code: OwnCode | None = None  # the modules that it ships

    @property
    def is_expression(self) -> bool:
        return self.name.startswith("expr:")

    def among(self, columns: Sequence[Any], places: Iterable[int]) -> list[Any]:
        """The entries of `columns`, one per input that it reads, at the estimator's `places`."""
        at = dict(zip(self.estimator.reads or range(len(columns)), columns, strict=True))
        return [at[place] for place in sorted(places) if place in at]


def load_models(specs: Sequence[Any], options: MechanismOptions, notes: Notes) -> list[Loaded]:
    """One per spec. Specs for the same model give the very same object."""
    loader = _Loader(options, notes)
    return [loader.load(spec) for spec in specs]


def running(code: OwnCode | None) -> contextlib.AbstractContextManager[None]:
    """A block in which a model may be called, whether or not it ships code."""
    return code.active() if code else contextlib.nullcontext()


@dataclass
class _Loader:
    """Loads each distinct model once, and runs each script or module once."""

    options: MechanismOptions
    notes: Notes
    models: dict[Hashable, Loaded] = field(default_factory=dict)
    imports: dict[str, Imported] = field(default_factory=dict)

    def load(self, spec: Any) -> Loaded:
        with fetched(spec) as path:
            if path:
                return self._from_file(spec, path)
        identity = _identity(spec)
        if identity not in self.models:
            self.models[identity] = self._from_python(spec)
        return self.models[identity]

    def _from_file(self, spec: str, path: Path) -> Loaded:
        digest = sha256(path)
        # A pickle only names its code, so the same bytes are another model in another folder.
        with_its_code = digest if path.is_dir() else (digest, folders_beside(path)[0])
        if known := self.models.get(digest) or self.models.get(with_its_code):
            return known
        model, code = read_model(path, spec, self.notes)
        with running(code):
            loaded = _wrap(spec, model, self.options, self.notes)
        loaded = replace(loaded, sha256=digest, code=code)
        self.models[with_its_code if code else digest] = loaded
        return loaded

    def _from_python(self, spec: Any) -> Loaded:
        if not isinstance(spec, str):
            name = getattr(spec, "__name__", type(spec).__name__)
            return _wrap(name, spec, self.options, self.notes)
        if spec.startswith("expr:"):
            return _from_expression(spec, self.options)
        where = spec.rpartition(":")[0]
        if where not in self.imports:
            self.imports[where] = import_for(spec)
        imported = self.imports[where]
        with running(imported.code):
            loaded = _wrap(spec, imported.member(spec), self.options, self.notes)
        digest = sha256(imported.script.path) if imported.script else None
        return replace(loaded, sha256=digest, code=imported.code)


def _identity(spec: Any) -> Hashable:
    if isinstance(spec, str):
        expression = spec.startswith("expr:")
        return ast.dump(parse_expression(spec.removeprefix("expr:"))) if expression else spec
    if inspect.isroutine(spec):
        return spec
    import joblib

    try:
        return joblib.hash(spec)
    except Exception:  # whatever does not pickle is only ever the same as itself
        return id(spec)


def _from_expression(spec: str, options: MechanismOptions) -> Loaded:
    if options.score not in (None, "0"):
        raise UnitdeltaError(f"{spec} has only one output.", "Drop --score.")
    tree = parse_expression(spec.removeprefix("expr:"))
    names = tuple(variables(tree))

    def bind(columns: Sequence[str], _originals: object) -> Expression:
        return Expression(spec, tree, dict(zip(names, columns, strict=True)))

    return Loaded(spec, names, bind)


def _wrap(name: str, model: Any, options: MechanismOptions, notes: Notes) -> Loaded:
    try:
        estimator = adapt(model)
    except UnitdeltaError as error:
        raise UnitdeltaError(f"The model {name} {error}") from error
    except Exception as error:
        raise load_error(name, error) from error
    if estimator is not None and estimator.needs_rows:
        return _with_output(name, estimator, Output(link=None))  # until `tried_out` chooses it
    if estimator is not None:
        return from_estimator(name, estimator, options, notes)
    score = options.score
    if callable(getattr(model, score or "", None)):
        return Loaded(name, None, partial(Function, name, getattr(model, score or ""), None))
    call = getattr(model, "predict", model)
    if not callable(call) or isinstance(model, type):
        raise UnitdeltaError(
            f"{name} holds a {type(model).__name__}, which is no model.",
            "Give a fitted model, or a function from a DataFrame to one number per row.",
        )
    return Loaded(name, None, partial(Function, name, call, score))


def from_estimator(
    name: str, estimator: Estimator, options: MechanismOptions, notes: Notes
) -> Loaded:
    """A library's model, with the output that the options choose."""
    output = estimator.choose(name, options)
    for caution in estimator.cautions:
        notes.warn(f"The model {name} {caution}")
    for choice in estimator.choices:
        notes.assume(f"{name}: {choice}")
    return _with_output(name, estimator, output)


def _with_output(name: str, estimator: Estimator, output: Output) -> Loaded:
    names = estimator.names or estimator.logged_names
    names = names and tuple(names[place] for place in estimator.reads)
    return Loaded(name, names, partial(Trained, name, estimator, output), estimator, output)
