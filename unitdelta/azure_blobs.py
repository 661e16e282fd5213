"""What Azure's blob store needs beyond the calls that every object store shares."""

import contextlib
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

_COPY_SECONDS = 3600  # how long Azure may take over one file
_POLL_SECONDS = 0.2


def is_azure(store: "AbstractFileSystem") -> bool:
    """Whether this fsspec file system is adlfs's."""
    return "abfs" in store.protocol


def wait_for_copy(store: "AbstractFileSystem", copy: str) -> None:
    """Wait until the copy to this path is complete, and raise OSError if it fails.

    Azure copies in the background, and adlfs returns as soon as the copy has begun.
    """
    from fsspec.asyn import sync

    container, name, _version = store.split_path(copy)
    blob = store.service_client.get_blob_client(container, name)
    deadline = time.monotonic() + _COPY_SECONDS
    while True:
        properties = sync(store.loop, blob.get_blob_properties)
        status = properties.copy.status
        if status == "success":
            return
        if status != "pending" or time.monotonic() > deadline:
            raise OSError(f"the copy to {copy} did not finish: it is {status}")
        time.sleep(_POLL_SECONDS)


def remove_empty_folders(store: "AbstractFileSystem", top: str) -> None:
    """Remove a folder that has no files left, and the folders below it.

    An Azure account with a hierarchical namespace keeps a folder after its last file.
    """
    if not store.exists(top):
        return
    folders = {name.rstrip("/") for name in store.find(top, withdirs=True)}
    folders.add(top)
    for folder in sorted(folders, reverse=True):  # so each goes before its parent
        with contextlib.suppress(FileNotFoundError):
            store.rm_file(folder)
