"""What Azure's blob store needs beyond the calls that every object store shares."""

import contextlib
import time
from typing import Any

_COPY_SECONDS = 3600  # how long Azure may take over one file


def is_azure(store: Any) -> bool:
    """Whether this fsspec file system is adlfs's."""
    return "abfs" in store.protocol


def wait_for_copy(store: Any, copy: str) -> None:
    """Azure copies in the background, and adlfs returns as soon as the copy has begun."""
    from fsspec.asyn import sync

    container, name, _version = store.split_path(copy)
    blob = store.service_client.get_blob_client(container, name)
    deadline = time.monotonic() + _COPY_SECONDS
    while True:
        status = sync(store.loop, blob.get_blob_properties).copy.status
        if status == "success":
            return
        if status != "pending" or time.monotonic() > deadline:
            raise OSError(f"the copy to {copy} did not finish: it is {status}")
        time.sleep(0.2)


def remove_empty_folders(store: Any, top: str) -> None:
    """An Azure account with a hierarchical namespace keeps a folder after its last file."""
    if store.exists(top):
        folders = {top, *(name.rstrip("/") for name in store.find(top, withdirs=True))}
        for folder in sorted(folders, reverse=True):
            with contextlib.suppress(FileNotFoundError):
                store.rm_file(folder)
