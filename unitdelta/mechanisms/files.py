"""Read a model file, whichever library wrote it."""

import importlib
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from unitdelta.errors import UnitdeltaError, describe, listing
from unitdelta.mechanisms.function import make_importable
from unitdelta.notes import Notes

_PACKAGES = {"sklearn": "scikit-learn"}
_LIBRARIES = ("xgboost", "lightgbm", "catboost", "skops", "patsy", "imblearn", "category_encoders")
_SAME_VERSIONS = (
    "Install unitdelta in the environment that trained the model, or train and save it again here."
)


def _xgboost(path: Path) -> Any:
    return importlib.import_module("xgboost").Booster(model_file=bytearray(path.read_bytes()))


def _lightgbm(path: Path) -> Any:
    text = path.read_text(encoding="utf-8")
    if "end of trees" not in text:  # LightGBM would end the whole process
        raise ValueError("the file is cut short")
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

    make_importable(Path.cwd())
    make_importable(path.absolute().parent)
    return joblib.load(path)


_READERS: tuple[tuple[bytes, Callable[[Path], Any]], ...] = (
    (rb"CBM1|\{\s*\"(features_info|ctr_data|model_info)\"", _catboost),
    (rb"\{.{0,20}learner", _xgboost),
    (rb"tree\r?\n", _lightgbm),
    (rb"PK", _skops),
    (rb"", _pickle),
)


def read_model(path: Path, notes: Notes) -> Any:
    try:
        with path.open("rb") as file:
            start = file.read(64)
        reader = next(read for magic, read in _READERS if re.match(magic, start, re.DOTALL))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                return reader(path)
            finally:
                _check_versions(path, [entry.message for entry in caught], notes)
    except UnitdeltaError:
        raise
    except (Exception, SystemExit) as error:
        raise load_error(str(path), error) from error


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
    if isinstance(error, ModuleNotFoundError) and error.name:
        package = error.name.partition(".")[0]
        if error.name == package or package in _LIBRARIES:
            install = f"Run `pip install {_PACKAGES.get(package, package)}`"
            own = "" if package in _LIBRARIES else ", or if the module is yours, set PYTHONPATH"
            return UnitdeltaError(cause, f"{install}{own}.")
    if isinstance(error, ImportError | AttributeError | TypeError) and ":" not in spec:
        return UnitdeltaError(cause, f"It may come from another library version. {_SAME_VERSIONS}")
    return UnitdeltaError(
        cause, "Check that it is complete, and a model that docs/models.md lists."
    )
