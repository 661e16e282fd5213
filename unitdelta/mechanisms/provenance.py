"""Record exactly which models and libraries made a run."""

import hashlib
import platform
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.storage import as_os_errors, entries, location

if TYPE_CHECKING:
    from unitdelta.mechanisms.loading import LoadedModel

# The libraries whose versions a run records, if it has imported them.
_RECORDED_MODULES = (
    "numpy",
    "pandas",
    "pyarrow",
    "scipy",
    "numba",
    "statsmodels",
    "formulaic",
    "sklearn",
    "xgboost",
    "lightgbm",
    "catboost",
    "glum",
    "interpret",
    "imblearn",
    "category_encoders",
    "optbinning",
    "mlflow",
    "onnxruntime",
    "distributed",
)
_RECORDED_AS = {"sklearn": "scikit-learn", "imblearn": "imbalanced-learn"}


def provenance(models: Sequence["LoadedModel"]) -> dict[str, Any]:
    """The entry of run.json that holds the models' hashes and the libraries' versions."""
    hashes = [{"name": model.name, "sha256": model.sha256} for model in models]
    return {"provenance": {"models": hashes, "libraries": _library_versions()}}


def sha256(path: Path) -> str:
    """The hash of a file or a folder.

    A folder's is that of its files' hashes and names, a line each, as sha256sum prints them.
    """
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    names = sorted(name for name in entries(path) if (path / name).is_file())
    lines = [f"{sha256(path / name)}  {name}\n" for name in names]
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def sha256_if_stored(path: str | None) -> str | None:
    """The hash of a snapshot's file or folder. A table in memory has none, and nor has a pipe."""
    if path is None:
        return None
    stored = location(path)
    try:
        with as_os_errors():
            return sha256(stored) if stored.is_file() or stored.is_dir() else None
    except OSError as error:
        raise UnitdeltaError(f"{path} cannot be read ({describe(error)}).") from error


def _library_versions() -> dict[str, str]:
    """The versions of Python and of the recorded libraries that this process has imported."""
    versions = {"python": platform.python_version()}
    for module_name in _RECORDED_MODULES:
        version = getattr(sys.modules.get(module_name), "__version__", None)
        if version:
            library = _RECORDED_AS.get(module_name, module_name)
            versions[library] = str(version)
    return versions
