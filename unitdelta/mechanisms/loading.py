"""From a SPEC or a Python object to a model that is ready to meet the snapshots' columns."""

import ast
import importlib
import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

from unitdelta.errors import UnitdeltaError, suggestion
from unitdelta.mechanisms.base import Mechanism
from unitdelta.mechanisms.expression import Expression, parse_expression, variables
from unitdelta.mechanisms.files import fetched, load_error, read_model
from unitdelta.mechanisms.function import Function, ScriptFunction, make_importable, run_script
from unitdelta.mechanisms.libraries import adapt
from unitdelta.mechanisms.libraries.estimator import Estimator
from unitdelta.mechanisms.output import Output
from unitdelta.mechanisms.provenance import sha256
from unitdelta.mechanisms.trained import Trained
from unitdelta.notes import Notes
from unitdelta.options import MechanismOptions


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

    @property
    def is_expression(self) -> bool:
        return self.name.startswith("expr:")

    def among(self, columns: Sequence[Any], places: Iterable[int]) -> list[Any]:
        """The entries of `columns`, one per input that it reads, at the estimator's `places`."""
        at = dict(zip(self.estimator.reads or range(len(columns)), columns, strict=True))
        return [at[place] for place in sorted(places) if place in at]


def load_models(specs: Sequence[Any], options: MechanismOptions, notes: Notes) -> list[Loaded]:
    """One per spec. Specs for the same model give the very same object."""
    loaded: dict[Any, Loaded] = {}
    models = []
    for spec in specs:
        with fetched(spec) as path:
            digest = sha256(path) if path else None
            if (identity := digest or _identity(spec)) not in loaded:
                model = (
                    _wrap(spec, read_model(path, spec, notes), options, notes)
                    if path
                    else _load(spec, options, notes)
                )
                loaded[identity] = replace(model, sha256=digest or model.sha256)
        models.append(loaded[identity])
    return models


def _identity(spec: Any) -> Any:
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


def _is_file(spec: str) -> bool:
    return not spec.startswith("expr:") and Path(spec).is_file()


def _load(spec: Any, options: MechanismOptions, notes: Notes) -> Loaded:
    if not isinstance(spec, str):
        return _wrap(getattr(spec, "__name__", type(spec).__name__), spec, options, notes)
    if spec.startswith("expr:"):
        if options.score not in (None, "0"):
            raise UnitdeltaError(f"{spec} has only one output.", "Drop --score.")
        tree = parse_expression(spec.removeprefix("expr:"))
        names = tuple(variables(tree))
        return Loaded(
            spec,
            names,
            lambda columns, _: Expression(spec, tree, dict(zip(names, columns, strict=True))),
        )
    model, script = _wrap(spec, _import(spec), options, notes), spec.rpartition(":")[0]
    return replace(model, sha256=sha256(Path(script))) if script.endswith(".py") else model


def _import(spec: str) -> Any:
    where, _, attribute = spec.rpartition(":")
    is_script = where.endswith(".py")
    if not (Path(where).is_file() if is_script else re.fullmatch(r"\w+(\.\w+)*:[\w.]+", spec)):
        fault = "needs a name, as in file.py:predict" if _is_file(spec) else "does not exist"
        raise UnitdeltaError(
            f"The model {where if is_script else spec} {fault}.",
            "Give a model file, file.py:name, module:name or expr:price * quantity.",
        )
    try:
        if is_script:
            script = Path(where).absolute(), Path(where).read_bytes()
            module = run_script(*script)
        else:
            make_importable(Path.cwd())
            module = importlib.import_module(where)
    except (Exception, SystemExit) as error:
        raise load_error(spec, error) from error
    try:
        found = reduce(getattr, attribute.split("."), module)
    except AttributeError as error:
        public = [name for name in vars(module) if not name.startswith("_")]
        raise UnitdeltaError(
            f"{where} has no {attribute}.", suggestion(attribute, public)
        ) from error
    if is_script and callable(found) and "." not in attribute and not hasattr(found, "predict"):
        return ScriptFunction(*script, attribute)
    if is_script:
        import cloudpickle

        cloudpickle.register_pickle_by_value(module)  # no worker could import it by its name
    return found


def _wrap(name: str, model: Any, options: MechanismOptions, notes: Notes) -> Loaded:
    try:
        estimator = adapt(model)
    except UnitdeltaError as error:
        raise UnitdeltaError(f"The model {name} {error}") from error
    except Exception as error:
        raise load_error(name, error) from error
    if estimator is not None:
        output = estimator.choose(name, options)
        for caution in estimator.cautions:
            notes.warn(f"The model {name} {caution}")
        for choice in estimator.choices:
            notes.assume(f"{name}: {choice}")
        names = estimator.names or estimator.logged_names
        names = names and tuple(names[place] for place in estimator.reads)
        return Loaded(name, names, partial(Trained, name, estimator, output), estimator, output)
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
