"""Paths on this machine or in an object store, behind pathlib's interface."""

import contextlib
import glob
import os
import re
import shutil
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from unitdelta import azure_blobs
from unitdelta.errors import UnitdeltaError, describe, optional


class _Store(NamedTuple):
    """A kind of object store."""

    backend: str  # the fsspec package for it
    extra: str  # unitdelta's extra that installs that
    credentials: str  # the environment variables that it reads


_STORES = {
    "s3": _Store("s3fs", "s3", "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"),
    "gs": _Store("gcsfs", "gcs", "GOOGLE_APPLICATION_CREDENTIALS"),
    "az": _Store(
        "adlfs", "azure", "AZURE_STORAGE_CONNECTION_STRING, or AZURE_STORAGE_ACCOUNT_NAME and a key"
    ),
}
_CLIENTS = (
    *("s3fs", "botocore", "aiobotocore", "gcsfs", "google", "adlfs", "azure"),
    *("aiohttp", "fsspec"),
)


def is_url(text: object) -> bool:
    return (
        isinstance(text, str) and re.match(r"[a-z][a-z0-9+-]+://|(runs|models):/", text) is not None
    )


def refuse_credentials(text: object) -> None:
    """A URL is repeated in messages and in run.json."""
    if is_url(text) and re.search(r"//[^@]*:[^@]*@|\?.*=", str(text)):
        raise UnitdeltaError(
            "A URL holds credentials or a query, which would end up in logs and in run.json.",
            "Give the bare URL, and the credentials in the environment.",
        )


def location(text: str | os.PathLike[str]) -> Path:
    if not is_url(text):
        return Path(text).expanduser()
    refuse_credentials(text)
    if (scheme := str(text).partition(":")[0]) not in _STORES:
        raise UnitdeltaError(
            f"{text} is in no store that unitdelta knows.", "Use s3://, gs:// or az://."
        )
    store = _STORES[scheme]
    optional(store.backend, store.extra)
    upath = optional("upath", store.extra)
    try:
        # Workers and other runs write there too, so no listing may be remembered.
        path = upath.UPath(text, use_listings_cache=False)
        store_of(path)  # makes the client, which is when adlfs finds that it has no account
    except Exception as error:
        raise UnitdeltaError(
            f"The store of {text} cannot be opened ({describe(error)}).",
            f"Give its credentials in the environment: {store.credentials}.",
        ) from error
    return path


def store_of(path: Any) -> Any:
    """Its fsspec file system, or None on this machine."""
    return getattr(path, "fs", None)


def inner_path(path: Any) -> str:
    """As its file system spells it."""
    return path.path.rstrip("/") if store_of(path) else str(path.absolute())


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


def _comes_from_a_client(error: Exception) -> bool:
    """Some raise errors of their own classes, and adlfs raises ValueError and RuntimeError."""
    frames = [frame for frame, _line in traceback.walk_tb(error.__traceback__)]
    raised_in = frames[-1].f_globals.get("__name__", "")
    defined_in = type(error).__module__
    return any(module.partition(".")[0] in _CLIENTS for module in (raised_in, defined_in))


def entries(folder: Path) -> list[str]:
    """Everything below it, by relative path, with links followed and broken ones listed."""
    if store := store_of(folder):
        found = store.find(inner_path(folder))
        return [name.removeprefix(inner_path(folder) + "/") for name in found if name[-1] != "/"]
    return glob.glob("**", root_dir=folder, recursive=True, include_hidden=True)


def names_in(folder: Path) -> set[str]:
    """In a store, one listing costs less than asking for a single name."""
    try:
        if store := store_of(folder):
            listed = store.ls(inner_path(folder), detail=False)
            return {name.rstrip("/").rpartition("/")[2] for name in listed}
        return set(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return set()


def make_folder(path: Path) -> None:
    """A store has no folders, and making one there could make a bucket."""
    if not store_of(path):
        path.mkdir(parents=True, exist_ok=True)


def move(source: Path, target: Path, last: str = "") -> None:
    """A store moves a folder file by file, and then the one named `last` comes last."""
    if not (store := store_of(source)):
        os.replace(source, target)
        return
    old, new = inner_path(source), inner_path(target)
    if not (files := store.find(old)):
        raise FileNotFoundError(old)
    for file in sorted(files, key=f"{old}/{last}".__eq__):
        copy = new + file.removeprefix(old)
        store.cp_file(file, copy)
        if azure_blobs.is_azure(store):
            azure_blobs.wait_for_copy(store, copy)
        store.rm_file(file)
    was_folder = files != [old]
    if was_folder and azure_blobs.is_azure(store):
        azure_blobs.remove_empty_folders(store, old)


def download(remote: Path, local: Path) -> None:
    """Copies a file or folder of a store to this machine."""
    store, top = store_of(remote), inner_path(remote)
    if not remote.is_dir():
        store.get_file(top, str(local))
        return
    # One by one, since fsspec's `get` would take a [ or * in the path for a pattern.
    for name in entries(remote):
        if not (local / name).resolve().is_relative_to(local.resolve()):
            raise OSError(f"{name} would lie outside the folder")
        (local / name).parent.mkdir(parents=True, exist_ok=True)
        store.get_file(f"{top}/{name}", str(local / name))


def remove(path: Path) -> None:
    if store := store_of(path):
        # One by one, since fsspec's `rm` would take a [ or * in the path for a pattern.
        for file in store.find(inner_path(path)):
            store.rm_file(file)
        if azure_blobs.is_azure(store):
            azure_blobs.remove_empty_folders(store, inner_path(path))
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
