"""Paths on this machine or in an object store, behind pathlib's interface."""

import contextlib
import glob
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from unitdelta.errors import UnitdeltaError, describe, optional

# Each scheme's fsspec backend, and the extra that installs it.
_STORES = {"s3": ("s3fs", "s3"), "gs": ("gcsfs", "gcs"), "az": ("adlfs", "azure")}
_CLIENTS = ("botocore", "aiobotocore", "aiohttp", "gcsfs", "google", "azure", "fsspec")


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
    optional(*_STORES[scheme])
    # Workers and other runs write there too, so no listing may be remembered.
    return optional("upath", _STORES[scheme][1]).UPath(text, use_listings_cache=False)


def store_of(path: Any) -> Any:
    """Its fsspec file system, or None on this machine."""
    return getattr(path, "fs", None)


def inner_path(path: Any) -> str:
    """As its file system spells it."""
    return path.path.rstrip("/") if store_of(path) else str(path.absolute())


@contextlib.contextmanager
def as_os_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if type(error).__module__.startswith(_CLIENTS):
            raise OSError(describe(error)) from error
        raise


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
        store.cp_file(file, new + file.removeprefix(old))
        store.rm_file(file)


def remove(path: Path) -> None:
    if store := store_of(path):
        if path.exists():
            store.rm(inner_path(path), recursive=True)
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
