"""Say why a model cannot be loaded, and what to do about it."""

import warnings
from collections.abc import Iterable
from pathlib import Path

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.notes import Notes
from unitdelta.snapshots.signatures import what_it_is

# A missing module of one of these names is surely a library, and not the user's own.
_KNOWN_LIBRARIES = (
    "xgboost",
    "lightgbm",
    "catboost",
    "skops",
    "patsy",
    "imblearn",
    "category_encoders",
    "glum",
    "interpret",
    "optbinning",
)
_PIP_NAMES = {
    "sklearn": "scikit-learn",
    "imblearn": "imbalanced-learn",
    "interpret": "interpret-core",
}
_SAME_VERSIONS = (
    "Install unitdelta in the environment that trained the model, or train and save it again here."
)


def load_error(spec: str, error: BaseException) -> UnitdeltaError:
    """Turn whatever was raised while a model was loaded into an error that names the fix."""
    # patsy and formulaic say "Error evaluating factor" or "Unable to evaluate factor".
    is_from_formula = "NameError" in str(error) and "evaluat" in str(error)
    cause = f"The model {spec} cannot be loaded: {describe(error)}"
    if "__main__" in str(error):
        return UnitdeltaError(
            cause,
            "It needs a class or function from the script that trained it. Move that into an "
            "importable module and save the model again, or save it with cloudpickle.",
        )
    if is_from_formula:
        return UnitdeltaError(
            f"The model {spec} cannot be loaded: its formula names something that is no column, "
            f"and was not saved with it ({describe(error)}).",
            "Write a constant's value into the formula and a function as np.log, and fit again.",
        )
    how_to_install = _how_to_install(error)
    if how_to_install:
        return UnitdeltaError(cause, how_to_install)
    is_saved_model = ":" not in spec  # as opposed to file.py:name or module:name
    if is_saved_model and isinstance(error, ImportError | AttributeError | TypeError):
        return UnitdeltaError(cause, f"It may come from another library version. {_SAME_VERSIONS}")
    return UnitdeltaError(
        cause, "Check that it is complete, and a model that docs/models.md lists."
    )


def _how_to_install(error: BaseException) -> str | None:
    """The fix, if the error is that a package is not installed."""
    if not isinstance(error, ModuleNotFoundError) or not error.name:
        return None
    package = error.name.partition(".")[0]
    install = f"Run `pip install {_PIP_NAMES.get(package, package)}`"
    if package in _KNOWN_LIBRARIES:
        return f"{install}."
    if error.name == package:  # a whole package is missing, which may be the user's own
        return f"{install}, or if the module is yours, put it beside the model or set PYTHONPATH."
    return None  # the package is there, and only lacks one of its modules


def unknown_format_error(name: str, first_bytes: bytes) -> UnitdeltaError:
    """The error for a file that no reader takes, with what it seems to be instead."""
    fallback = "no model file that unitdelta knows" if first_bytes else "empty"
    contents = what_it_is(first_bytes) or fallback
    # `contents` is a description in words. Two have a fix of their own: a dump of a booster's
    # trees, and XGBoost's old binary format.
    if "dump" in contents:
        fix = "A dump lacks what it takes to predict. Save the model with save_model()."
    elif "XGBoost" in contents:
        fix = "Load it in XGBoost 1.6 to 3.0, and call save_model('model.ubj')."
    else:
        fix = (
            "Supported are pickle, joblib and skops files, XGBoost .json and .ubj, LightGBM text, "
            "CatBoost .cbm and .json, ONNX, MLflow, file.py:name and expr:."
        )
    return UnitdeltaError(f"The model {name} cannot be loaded: it is {contents}.", fix)


def check_versions(path: Path, caught: Iterable[warnings.WarningMessage], notes: Notes) -> None:
    """Refuse a model if the warnings from its loading show another version of its library.

    Such a pickle may load, and then predict wrongly.
    """
    for record in caught:
        warning = record.message
        saved_with = getattr(warning, "original_sklearn_version", None)
        if saved_with:
            installed = getattr(warning, "current_sklearn_version", "")
            _check_sklearn_version(path, saved_with, installed, notes)
        elif "older version of XGBoost" in str(warning):
            raise UnitdeltaError(
                f"{path} was pickled by another version of XGBoost.",
                "Export it from that version with save_model('model.ubj'), which later ones read.",
            )


def _check_sklearn_version(path: Path, saved_with: str, installed: str, notes: Notes) -> None:
    """Refuse another major or minor version of scikit-learn, and warn of another patch."""
    cause = f"{path} was saved with scikit-learn version {saved_with}, and this is {installed}."
    if saved_with.split(".")[:2] != installed.split(".")[:2]:
        fix = f"Run `pip install scikit-learn=={saved_with}`. {_SAME_VERSIONS}"
        raise UnitdeltaError(cause, fix)
    notes.warn(cause)
