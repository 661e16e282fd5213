"""Find the file or folder that a model's spec names, and download it if it is in a store."""

import atexit
import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from unitdelta.errors import UnitdeltaError, describe, optional
from unitdelta.storage import download, is_url, location

_MLFLOW_SCHEMES = ("runs:", "models:", "mlflow-artifacts:")


@contextlib.contextmanager
def fetched(spec: object) -> Iterator[Path | None]:
    """Give the model's file or folder on this machine, or None if the spec names neither.

    A downloaded file lasts until the block ends, and a downloaded folder until the process does.
    """
    if not isinstance(spec, str) or spec.startswith("expr:") or spec.endswith(".py"):
        yield None
    elif not is_url(spec):
        yield _existing_path(spec)
    elif spec.startswith("file:///"):
        yield _existing_path(_path_in_file_url(spec))
    else:
        with contextlib.ExitStack() as cleanup:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="unitdelta-"))
            path = _download(spec, Path(folder))
            yield path
            if path.is_dir():  # an MLflow model may read its code and artifacts as it predicts
                postponed_cleanup = cleanup.pop_all()
                atexit.register(postponed_cleanup.close)


def _existing_path(name: str) -> Path | None:
    """The file or folder, if it exists. An MLmodel file stands for the folder that holds it."""
    path = Path(name)
    if not name or not os.path.exists(path):
        return None
    return path.parent if path.name == "MLmodel" else path


def _path_in_file_url(url: str) -> str:
    """The local path that a file:/// URL names."""
    from urllib.request import url2pathname

    return url2pathname(url.removeprefix("file://"))


def _download(url: str, folder: Path) -> Path:
    """Copy a model from an MLflow store or an object store into `folder`, and return its path."""
    try:
        if url.startswith(_MLFLOW_SCHEMES):
            mlflow = optional("mlflow", "mlflow")
            return Path(mlflow.artifacts.download_artifacts(url, dst_path=folder))
        remote = location(url)
        local = folder / remote.name
        download(remote, local)
        return local
    except UnitdeltaError:
        raise
    except Exception as error:
        raise _fetch_error(url, error) from error


def _fetch_error(url: str, error: Exception) -> UnitdeltaError:
    """The error for a download that failed."""
    cause = f"The model {url} cannot be fetched ({describe(error)})."
    if not url.startswith(_MLFLOW_SCHEMES):
        return UnitdeltaError(cause)
    return UnitdeltaError(
        cause,
        "Check that MLFLOW_TRACKING_URI names the store that holds it. "
        "A store in a database needs `pip install mlflow`.",
    )
