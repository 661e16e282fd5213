"""Read a model file, whichever library wrote it.

A file's first bytes choose its reader, in `_READERS`. Its suffix plays no part.
"""

import importlib
import re
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from unitdelta.errors import UnitdeltaError, listing
from unitdelta.execution.own_code import OwnCode, load_with_own_code
from unitdelta.mechanisms.base import UserModel
from unitdelta.mechanisms.load_errors import check_versions, load_error, unknown_format_error
from unitdelta.notes import Notes

_Reader: TypeAlias = Callable[[Path], UserModel]

_SIGNATURE_BYTES = 1024

# XGBoost writes its version last: as digits in JSON, and as a byte per number in UBJSON.
_XGBOOST_VERSION_BYTES = 200
_XGBOOST_VERSION = re.compile(
    rb'version"?:?\s*\['
    rb"(?:\s*(?P<major>\d+),\s*(?P<minor>\d+)|#L.{8}i(?P<major_byte>.)i(?P<minor_byte>.))",
    re.DOTALL,
)

_SKOPS_TRUSTED_PACKAGES = ("sklearn.", "numpy.", "scipy.", "xgboost.", "lightgbm.", "catboost.")
_SKOPS_HARMLESS_TYPES = ("collections.OrderedDict", "collections.defaultdict", "functools.partial")


class StoredModel(NamedTuple):
    """What a model's file or folder holds."""

    model: UserModel
    code: OwnCode | None  # the Python modules that it brings along, if it has any


def read_model(path: Path, name: str, notes: Notes) -> StoredModel:
    """Read the model in this file or MLflow folder. `name` is what messages call it."""
    try:
        reader = _reader_for(path, name)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                return _read_with_code(reader, path)
            finally:
                # Also after a failure, which another version of the library would explain.
                check_versions(path, caught, notes)
    except UnitdeltaError:
        raise
    except (Exception, SystemExit) as error:
        raise load_error(name, error) from error


def folders_beside(file: Path) -> list[Path]:
    """Where a file's own modules are looked for: beside what it links to, and beside itself."""
    return [file.resolve().parent, file.absolute().parent]


def _reader_for(path: Path, name: str) -> _Reader:
    """The function that reads this file or folder. It is an error if there is none."""
    if path.is_dir():
        if (path / "MLmodel").is_file():
            return _read_mlflow
        raise UnitdeltaError(f"The model {name} is a folder with no MLmodel file.", "Name a file.")
    with path.open("rb") as file:
        first_bytes = file.read(_SIGNATURE_BYTES)
    for signature, reader in _READERS:
        if re.match(signature, first_bytes, re.DOTALL):
            return reader
    raise unknown_format_error(name, first_bytes)


def _read_with_code(reader: _Reader, path: Path) -> StoredModel:
    """Read the model, along with any of the user's own Python modules that loading it imports.

    Those are kept apart from other modules, since two models may each bring a features.py.
    """
    from unitdelta.execution.pickling import holds_only_library_code

    if reader is _read_pickle:
        code = OwnCode(folders_beside(path), last_resort=[Path.cwd()])
    elif path.is_dir():  # an MLflow model
        from unitdelta.mechanisms.libraries.mlflow_models import code_folders

        code = OwnCode(code_folders(path))
    else:  # no other format can name a module
        return StoredModel(reader(path), code=None)
    model, code = load_with_own_code(code, partial(reader, path))
    if holds_only_library_code(model):
        return StoredModel(model, code=None)
    return StoredModel(model, code)


def _read_xgboost(path: Path) -> UserModel:
    """Read XGBoost's JSON or UBJSON, unless a later version than this one wrote it."""
    xgboost = importlib.import_module("xgboost")
    contents = path.read_bytes()
    saved_with = _xgboost_version_in(contents)
    installed = tuple(int(number) for number in xgboost.__version__.split(".")[:2])
    if saved_with is not None and saved_with > installed:
        major, minor = saved_with
        raise UnitdeltaError(
            f"{path} was saved by XGBoost {major}.{minor}, and this is {xgboost.__version__}, "
            "which may load it without its intercept.",
            f"Run `pip install 'xgboost>={major}.{minor}'`.",
        )
    return xgboost.Booster(model_file=bytearray(contents))


def _xgboost_version_in(contents: bytes) -> tuple[int, int] | None:
    """The major and minor version of the XGBoost that wrote a file, if the file says."""
    version = _XGBOOST_VERSION.search(contents[-_XGBOOST_VERSION_BYTES:])
    if version is None:
        return None
    if version["major"]:  # JSON writes digits
        return int(version["major"]), int(version["minor"])
    # UBJSON writes each number as one byte.
    return ord(version["major_byte"]), ord(version["minor_byte"])


def _read_lightgbm(path: Path) -> UserModel:
    """Read a model in LightGBM's text format."""
    text = path.read_text(encoding="utf-8")
    if "end of trees" not in text:  # older versions do not write that line
        text = _with_end_of_trees(text)
    lightgbm = importlib.import_module("lightgbm")
    return lightgbm.Booster(model_str=text)


def _with_end_of_trees(text: str) -> str:
    """Add the line that ends a LightGBM file's trees, once it is clear that all are there."""
    # A tree's last line gives its shrinkage. The header may list a size for each tree.
    tree_ends = [match.end() for match in re.finditer(r"\nshrinkage=.*\n+", text)]
    tree_sizes = re.search(r"tree_sizes=(?P<sizes>.*)", text)
    if tree_sizes:
        has_all_trees = len(tree_ends) == len(tree_sizes["sizes"].split())
    else:
        has_all_trees = "feature importances" in text  # they follow the last tree
    if not tree_ends or not has_all_trees:  # LightGBM would end the whole process
        raise ValueError("the file is cut short")
    trees = text[: tree_ends[-1]].rstrip()
    rest = text[tree_ends[-1] :]
    return f"{trees}\n\n\nend of trees\n\n{rest}"


def _read_catboost(path: Path) -> UserModel:
    """Read a model in CatBoost's binary format, which starts with CBM1, or in its JSON."""
    with path.open("rb") as file:
        is_binary = file.read(4) == b"CBM1"
    catboost = importlib.import_module("catboost")
    return catboost.CatBoost().load_model(str(path), format="cbm" if is_binary else "json")


def _read_skops(path: Path) -> UserModel:
    """Read a skops file, if all its types come from the model libraries or are harmless."""
    skops = importlib.import_module("skops.io")
    # skops files are chosen because loading them runs no foreign code, so keep that promise.
    untrusted_types = skops.get_untrusted_types(file=path)
    foreign_types = [
        name
        for name in untrusted_types
        if not name.startswith(_SKOPS_TRUSTED_PACKAGES) and name not in _SKOPS_HARMLESS_TYPES
    ]
    if foreign_types:
        raise UnitdeltaError(
            f"{path} holds types that skops does not trust: {listing(foreign_types)}.",
            "If you trust them, load the model in a file.py and pass file.py:name.",
        )
    return skops.load(path, trusted=untrusted_types)


def _read_mlflow(path: Path) -> UserModel:
    from unitdelta.mechanisms.libraries import mlflow_models

    return mlflow_models.load(path)


def _read_onnx(path: Path) -> UserModel:
    from unitdelta.mechanisms.libraries import onnx_models

    return onnx_models.load(path)


def _read_pickle(path: Path) -> UserModel:
    import joblib  # it reads plain pickles and cloudpickle's too

    return joblib.load(path)


# A pattern for a file's first bytes, and the reader of such files. The first match wins.
_READERS: tuple[tuple[bytes, _Reader], ...] = (
    (rb"CBM1|\{\s*\"(features_info|ctr_data|model_info)\"", _read_catboost),
    (rb"\{.{0,20}learner", _read_xgboost),
    (rb"tree\r?\n", _read_lightgbm),
    (rb"PK.{28}(schema\.json|[\w-]+\.(np[yz]|bin))", _read_skops),
    (rb"\x08[\x03-\x1f][\x12\x1a\x3a]", _read_onnx),
    # A pickle of any protocol, plain or under one of joblib's compressions.
    (
        rb"\x80|c[\w.]+\n\w+\n|\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7z|]\0|\x04\"M|ZF",
        _read_pickle,
    ),
)
