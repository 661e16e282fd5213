"""Paths on this machine or in an object store, behind pathlib's interface."""

import contextlib
import glob
import os
import re
import shutil
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from unitdelta import azure_blobs
from unitdelta.errors import UnitdeltaError, describe, optional

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem


class _Provider(NamedTuple):
    """What it takes to reach one provider's object store."""

    backend: str  # the fsspec package for it
    extra: str  # unitdelta's extra that installs that
    credentials: str  # the environment variables that it reads


_PROVIDER_OF_SCHEME = {
    "s3": _Provider("s3fs", "s3", "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"),
    "gs": _Provider("gcsfs", "gcs", "GOOGLE_APPLICATION_CREDENTIALS"),
    "az": _Provider(
        "adlfs", "azure", "AZURE_STORAGE_CONNECTION_STRING, or AZURE_STORAGE_ACCOUNT_NAME and a key"
    ),
}
_CLIENT_PACKAGES = (
    "s3fs",
    "botocore",
    "aiobotocore",
    "gcsfs",
    "google",
    "adlfs",
    "azure",
    "aiohttp",
    "fsspec",
)

_URL_START = re.compile(r"[a-z][a-z0-9+-]+://|(runs|models):/")  # the last two are MLflow's
_PASSWORD_OR_QUERY = re.compile(r"//[^@]*:[^@]*@|\?.*=")


def is_url(text: object) -> bool:
    """Whether this is text that starts as a URL does."""
    return isinstance(text, str) and _URL_START.match(text) is not None


def refuse_credentials(text: object) -> None:
    """Refuse a URL that may hold a secret, since a URL is repeated in messages and in run.json."""
    if is_url(text) and _PASSWORD_OR_QUERY.search(str(text)):
        raise UnitdeltaError(
            "A URL holds credentials or a query, which would end up in logs and in run.json.",
            "Give the bare URL, and the credentials in the environment.",
        )


def location(text: str | os.PathLike[str]) -> Path:
    """The path that a user means, on this machine or, for a URL, in an object store."""
    if is_url(text):
        return _path_in_store(str(text))
    return Path(text).expanduser()


def _path_in_store(url: str) -> Path:
    """Open the store that a URL names, and give the URL's path in it."""
    refuse_credentials(url)
    scheme = url.partition(":")[0]
    if scheme not in _PROVIDER_OF_SCHEME:
        raise UnitdeltaError(
            f"{url} is in no store that unitdelta knows.", "Use s3://, gs:// or az://."
        )
    provider = _PROVIDER_OF_SCHEME[scheme]
    optional(provider.backend, provider.extra)
    upath = optional("upath", provider.extra)
    try:
        # Workers and other runs write there too, so no listing may be remembered.
        path = upath.UPath(url, use_listings_cache=False)
        store_of(path)  # makes the client, which is when adlfs finds that it has no account
    except Exception as error:
        raise UnitdeltaError(
            f"The store of {url} cannot be opened ({describe(error)}).",
            f"Give its credentials in the environment: {provider.credentials}.",
        ) from error
    return path


def store_of(path: object) -> "AbstractFileSystem | None":
    """The fsspec file system that a path lies in, or None on this machine."""
    return getattr(path, "fs", None)


def inner_path(path: Path) -> str:
    """The whole path as its file system spells it: bucket/key in a store, with no scheme."""
    if store_of(path) and hasattr(path, "path"):  # a store's path is a UPath, which has both
        return path.path.rstrip("/")
    return str(path.absolute())


@contextlib.contextmanager
def as_os_errors() -> Iterator[None]:
    """Within this block, whatever a store's client raises is an OSError."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        if _comes_from_a_client(error):
            raise OSError(describe(error)) from error
        raise


@contextlib.contextmanager
def reading_path(name: str) -> Iterator[None]:
    """Within this block, a path that is missing or unreadable is an error about `name`."""
    try:
        with as_os_errors():
            yield
    except FileNotFoundError as error:
        raise UnitdeltaError(f"{name} does not exist.", "Check the path.") from error
    except OSError as error:
        raise UnitdeltaError(f"{name} cannot be read ({describe(error)}).") from error


def _comes_from_a_client(error: Exception) -> bool:
    """Whether a store's client either raised this error or defines its class.

    Some raise errors of their own classes, and adlfs raises ValueError and RuntimeError.
    """
    frames = [frame for frame, _line in traceback.walk_tb(error.__traceback__)]
    raised_in = frames[-1].f_globals.get("__name__", "")
    defined_in = type(error).__module__
    packages = [module.partition(".")[0] for module in (raised_in, defined_in)]
    return any(package in _CLIENT_PACKAGES for package in packages)


def entries(folder: Path) -> list[str]:
    """Everything below a folder, by relative path, with links followed and broken ones listed."""
    store = store_of(folder)
    if not store:
        return glob.glob("**", root_dir=folder, recursive=True, include_hidden=True)
    top = inner_path(folder)
    files = [name for name in store.find(top) if not name.endswith("/")]
    return [name.removeprefix(f"{top}/") for name in files]


def names_in(folder: Path) -> set[str]:
    """The names directly in a folder, or none if there is no such folder.

    In a store, one listing costs less than asking for a single name.
    """
    try:
        store = store_of(folder)
        if not store:
            return set(os.listdir(folder))
        paths = store.ls(inner_path(folder), detail=False)
    except (FileNotFoundError, NotADirectoryError):
        return set()
    return {path.rstrip("/").rpartition("/")[2] for path in paths}


def make_folder(path: Path) -> None:
    """Make a folder on this machine. A store has none, and making one there could make a bucket."""
    if not store_of(path):
        path.mkdir(parents=True, exist_ok=True)


def move(source: Path, target: Path, last: str = "") -> None:
    """Move a file or folder within one file system.

    A store moves a folder file by file, and then the one named `last` comes last.
    """
    store = store_of(source)
    if not store:
        os.replace(source, target)
        return

    old_top = inner_path(source)
    new_top = inner_path(target)
    files = store.find(old_top)
    if not files:
        raise FileNotFoundError(old_top)
    last_file = f"{old_top}/{last}"
    for file in sorted(files, key=lambda name: name == last_file):
        _move_file(store, file, new_top + file.removeprefix(old_top))
    was_folder = files != [old_top]
    if was_folder and azure_blobs.is_azure(store):
        azure_blobs.remove_empty_folders(store, old_top)


def _move_file(store: "AbstractFileSystem", file: str, copy: str) -> None:
    """Copy a file within a store, and remove the original once the copy is complete."""
    store.cp_file(file, copy)
    if azure_blobs.is_azure(store):
        azure_blobs.wait_for_copy(store, copy)
    store.rm_file(file)


def download(remote: Path, local: Path) -> None:
    """Copy a file or folder of a store to this machine."""
    store = store_of(remote)
    assert store is not None
    top = inner_path(remote)
    if not remote.is_dir():
        store.get_file(top, str(local))
        return
    # One by one, since fsspec's `get` would take a [ or * in the path for a pattern.
    for name in entries(remote):
        copy = local / name
        if not copy.resolve().is_relative_to(local.resolve()):
            raise OSError(f"{name} would lie outside the folder")
        copy.parent.mkdir(parents=True, exist_ok=True)
        store.get_file(f"{top}/{name}", str(copy))


def remove(path: Path) -> None:
    """Remove a file or a whole folder, if it is there. A link goes, and not what it points to."""
    store = store_of(path)
    if store:
        _remove_from_store(store, inner_path(path))
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _remove_from_store(store: "AbstractFileSystem", top: str) -> None:
    # One by one, since fsspec's `rm` would take a [ or * in the path for a pattern.
    for file in store.find(top):
        store.rm_file(file)
    if azure_blobs.is_azure(store):
        azure_blobs.remove_empty_folders(store, top)
