"""Which very models and libraries made a run."""

import hashlib
import platform
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from unitdelta.storage import entries

_LIBRARIES = {"sklearn": "scikit-learn", "imblearn": "imbalanced-learn"}
_MODULES = (
    "numpy pandas pyarrow scipy numba statsmodels formulaic sklearn xgboost lightgbm catboost glum "
    "interpret imblearn category_encoders optbinning mlflow onnxruntime distributed"
)


def sha256(path: Path) -> str:
    """A folder's is that of its files' hashes and names, a line each, as sha256sum prints them."""
    if path.is_dir():
        names = sorted(name for name in entries(path) if (path / name).is_file())
        return hashlib.sha256(
            "".join(f"{sha256(path / n)}  {n}\n" for n in names).encode()
        ).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def provenance(models: Sequence[Any]) -> dict[str, Any]:
    used = {name: getattr(sys.modules.get(name), "__version__", None) for name in _MODULES.split()}
    versions = {
        _LIBRARIES.get(name, name): str(version) for name, version in used.items() if version
    }
    return {
        "provenance": {
            "models": [{"name": model.name, "sha256": model.sha256} for model in models],
            "libraries": {"python": platform.python_version(), **versions},
        }
    }
