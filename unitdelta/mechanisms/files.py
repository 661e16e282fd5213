"""Read a model file, whichever library wrote it."""

import atexit
import contextlib
import importlib
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from unitdelta.errors import UnitdeltaError, describe, listing, optional
from unitdelta.execution.own_code import OwnCode, load_with_own_code
from unitdelta.notes import Notes
from unitdelta.snapshots.signatures import what_it_is
from unitdelta.storage import download, is_url, location

_PACKAGES = {
    "sklearn": "scikit-learn",
    "imblearn": "imbalanced-learn",
    "interpret": "interpret-core",
}
_LIBRARIES = (
    *("xgboost", "lightgbm", "catboost", "skops", "patsy", "imblearn", "category_encoders"),
    *("glum", "interpret", "optbinning"),
)
_TRACKED = ("runs:", "models:", "mlflow-artifacts:")
_IF_OWN_MODULE = ", or if the module is yours, put it beside the model or set PYTHONPATH"
_SAME_VERSIONS = (
    "Install unitdelta in the environment that trained the model, or train and save it again here."
)


def _xgboost(path: Path) -> Any:
    xgboost, raw = importlib.import_module("xgboost"), path.read_bytes()
    stamp = re.search(rb'version"?:?\s*\[(?:\s*(\d+),\s*(\d+)|#L.{8}i(.)i(.))', raw[-200:], re.S)
    saved = [int(n) if stamp[1] else ord(n) for n in stamp.groups() if n] if stamp else []
    if saved > [int(number) for number in xgboost.__version__.split(".")[:2]]:
        raise UnitdeltaError(
            f"{path} was saved by XGBoost {saved[0]}.{saved[1]}, and this is "
            f"{xgboost.__version__}, "
            "which may load it without its intercept.",
            f"Run `pip install 'xgboost>={saved[0]}.{saved[1]}'`.",
        )
    return xgboost.Booster(model_file=bytearray(raw))


def _lightgbm(path: Path) -> Any:
    text = path.read_text(encoding="utf-8")
    if "end of trees" not in text:  # older versions do not write that line
        ends = [match.end() for match in re.finditer(r"\nshrinkage=.*\n+", text)]
        sizes = re.search(r"tree_sizes=(.*)", text)
        whole = len(ends) == len(sizes[1].split()) if sizes else "feature importances" in text
        if not ends or not whole:  # LightGBM would end the whole process
            raise ValueError("the file is cut short")
        text = f"{text[: ends[-1]].rstrip()}\n\n\nend of trees\n\n{text[ends[-1] :]}"
    return importlib.import_module("lightgbm").Booster(model_str=text)


def _catboost(path: Path) -> Any:
    with path.open("rb") as file:
        layout = "cbm" if file.read(4) == b"CBM1" else "json"
    return importlib.import_module("catboost").CatBoost().load_model(str(path), format=layout)


def _skops(path: Path) -> Any:
    skops = importlib.import_module("skops.io")
    # skops files are chosen because loading them runs no foreign code, so keep that promise.
    types = skops.get_untrusted_types(file=path)
    own = ("sklearn.", "numpy.", "scipy.", "xgboost.", "lightgbm.", "catboost.")
    harmless = ("collections.OrderedDict", "collections.defaultdict", "functools.partial")
    if foreign := [name for name in types if not name.startswith(own) and name not in harmless]:
        raise UnitdeltaError(
            f"{path} holds types that skops does not trust: {listing(foreign)}.",
            "If you trust them, load the model in a file.py and pass file.py:name.",
        )
    return skops.load(path, trusted=types)


def _pickle(path: Path) -> Any:
    import joblib

    return joblib.load(path)


def _through(adapter: str) -> Callable[[Path], Any]:
    return lambda path: importlib.import_module(f"unitdelta.mechanisms.libraries.{adapter}").load(
        path
    )


_READERS: tuple[tuple[bytes, Callable[[Path], Any]], ...] = (
    (rb"CBM1|\{\s*\"(features_info|ctr_data|model_info)\"", _catboost),
    (rb"\{.{0,20}learner", _xgboost),
    (rb"tree\r?\n", _lightgbm),
    (rb"PK.{28}(schema\.json|[\w-]+\.(np[yz]|bin))", _skops),
    (rb"MLmodel", _through("mlflow_models")),
    (rb"\x08[\x03-\x1f][\x12\x1a\x3a]", _through("onnx_models")),
    # A pickle of any protocol, plain or under one of joblib's compressions.
    (rb"\x80|c[\w.]+\n\w+\n|\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7z|]\0|\x04\"M|ZF", _pickle),
)


@contextlib.contextmanager
def fetched(spec: Any) -> Iterator[Path | None]:
    """The model's file or folder on this machine; None if the spec names neither."""
    if not isinstance(spec, str) or spec.startswith("expr:") or spec.endswith(".py"):
        yield None
    elif not is_url(spec) or spec.startswith("file:///"):
        path = Path(_local(spec) if is_url(spec) else spec)
        path = path.parent if path.name == "MLmodel" and os.path.exists(path) else path
        yield path if spec and os.path.exists(path) else None
    else:
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="unitdelta-"))
            path = _download(spec, Path(folder))
            yield path
            if path.is_dir():  # an MLflow model may read its code and artifacts as it predicts
                atexit.register(stack.pop_all().close)


def _local(url: str) -> str:
    from urllib.request import url2pathname

    return url2pathname(url.removeprefix("file://"))


def _download(url: str, folder: Path) -> Path:
    try:
        if url.startswith(_TRACKED):
            return Path(
                optional("mlflow", "mlflow").artifacts.download_artifacts(url, dst_path=folder)
            )
        remote = location(url)
        download(remote, folder / remote.name)
        return folder / remote.name
    except UnitdeltaError:
        raise
    except Exception as error:
        cause = f"The model {url} cannot be fetched ({describe(error)})."
        if url.startswith(_TRACKED):
            raise UnitdeltaError(
                cause,
                "Check that MLFLOW_TRACKING_URI names the store that holds it. "
                "A store in a database needs `pip install mlflow`.",
            ) from error
        raise UnitdeltaError(cause) from error


def read_model(path: Path, name: str, notes: Notes) -> tuple[Any, OwnCode | None]:
    """The model in this file or folder, and the Python code of its own if it has any."""
    try:
        if path.is_dir():
            start = b"MLmodel" if (path / "MLmodel").is_file() else b"/"
        else:
            with path.open("rb") as file:
                start = file.read(1024)
        reader = next((read for magic, read in _READERS if re.match(magic, start, re.DOTALL)), None)
        if reader is None:
            raise _unknown(name, start)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                return _read_with_code(reader, path)
            finally:
                _check_versions(path, [entry.message for entry in caught], notes)
    except UnitdeltaError:
        raise
    except (Exception, SystemExit) as error:
        raise load_error(name, error) from error


def _read_with_code(reader: Callable[[Path], Any], path: Path) -> tuple[Any, OwnCode | None]:
    from unitdelta.execution.pickling import holds_only_library_code

    if reader is _pickle:
        code = OwnCode(folders_beside(path), last_resort=[Path.cwd()])
    elif path.is_dir():
        from unitdelta.mechanisms.libraries.mlflow_models import code_folders

        code = OwnCode(code_folders(path))
    else:  # no other format can name a module
        return reader(path), None
    model, code = load_with_own_code(code, partial(reader, path))
    return model, None if holds_only_library_code(model) else code


def folders_beside(file: Path) -> list[Path]:
    """Where a file's own modules are looked for: beside what it links to, and beside itself."""
    return [file.resolve().parent, file.absolute().parent]


def _unknown(path: str, start: bytes) -> UnitdeltaError:
    if start == b"/":
        return UnitdeltaError(f"The model {path} is a folder with no MLmodel file.", "Name a file.")
    kind = what_it_is(start) or ("no model file that unitdelta knows" if start else "empty")
    fix = (
        "Supported are pickle, joblib and skops files, XGBoost .json and .ubj, LightGBM text, "
        "CatBoost .cbm and .json, ONNX, MLflow, file.py:name and expr:."
    )
    if "dump" in kind:
        fix = "A dump lacks what it takes to predict. Save the model with save_model()."
    elif "XGBoost" in kind:
        fix = "Load it in XGBoost 1.6 to 3.0, and call save_model('model.ubj')."
    return UnitdeltaError(f"The model {path} cannot be loaded: it is {kind}.", fix)


def _check_versions(path: Path, caught: list[Any], notes: Notes) -> None:
    """A pickle from another version may load, and then predict wrongly."""
    for warning in caught:
        if saved := getattr(warning, "original_sklearn_version", None):
            here = warning.current_sklearn_version
            cause = f"{path} was saved with scikit-learn version {saved}, and this is {here}."
            if saved.split(".")[:2] != here.split(".")[:2]:
                raise UnitdeltaError(
                    cause, f"Run `pip install scikit-learn=={saved}`. {_SAME_VERSIONS}"
                )
            notes.warn(cause)
        elif "older version of XGBoost" in str(warning):
            raise UnitdeltaError(
                f"{path} was pickled by another version of XGBoost.",
                "Export it from that version with save_model('model.ubj'), which later ones read.",
            )


def load_error(spec: str, error: BaseException) -> UnitdeltaError:
    cause = f"The model {spec} cannot be loaded: {describe(error)}"
    if "__main__" in str(error):
        return UnitdeltaError(
            cause,
            "It needs a class or function from the script that trained it. Move that into an "
            "importable module and save the model again, or save it with cloudpickle.",
        )
    if "NameError" in str(error) and "evaluat" in str(error):
        return UnitdeltaError(
            f"The model {spec} cannot be loaded: its formula names something that is no column, "
            f"and was not saved with it ({describe(error)}).",
            "Write a constant's value into the formula and a function as np.log, and fit again.",
        )
    if isinstance(error, ModuleNotFoundError) and error.name:
        package = error.name.partition(".")[0]
        if error.name == package or package in _LIBRARIES:
            install = f"Run `pip install {_PACKAGES.get(package, package)}`"
            own = "" if package in _LIBRARIES else _IF_OWN_MODULE
            return UnitdeltaError(cause, f"{install}{own}.")
    if isinstance(error, ImportError | AttributeError | TypeError) and ":" not in spec:
        return UnitdeltaError(cause, f"It may come from another library version. {_SAME_VERSIONS}")
    return UnitdeltaError(
        cause, "Check that it is complete, and a model that docs/models.md lists."
    )
