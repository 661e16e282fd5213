"""Protect a change to a folder from other runs, from signals and from a power cut."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

from unitdelta.storage import store_of


def can_lock(folder: Path) -> bool:
    """Whether `locked` does anything here. Windows and object stores have no such locks."""
    return sys.platform != "win32" and not store_of(folder)


@contextlib.contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock on the folder, which needs no file and dies with its process.

    Without `wait`, raise BlockingIOError if another process may hold it.
    """
    if not can_lock(folder):
        yield
        return
    with _descriptor_of(folder) as descriptor:
        _take_lock(descriptor, wait=wait)
        yield


def _take_lock(descriptor: int, *, wait: bool) -> None:
    """Lock an open file or folder until it is closed."""
    import fcntl  # which Windows lacks

    mode = fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB
    try:
        fcntl.flock(descriptor, mode)
    except OSError:
        # Some network file systems have no locks. There, one who would wait goes on without it,
        # and one who only asks has to assume that a holder is alive.
        if not wait:
            raise BlockingIOError from None


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C and SIGTERM back until the block ends."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Python handles signals in the main thread only
        return

    held_back: list[int] = []

    def hold_back(number: int, _frame: FrameType | None) -> None:
        held_back.append(number)

    earlier_handlers = {}
    for number in (signal.SIGINT, signal.SIGTERM):
        earlier_handlers[number] = signal.signal(number, hold_back)
    try:
        yield
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)  # None: it was not set from Python
        if held_back:
            signal.raise_signal(held_back[0])


def flush_to_disk(path: Path) -> None:
    """Wait until a file, or a folder with all that it holds, is on the disk."""
    # An object store has a file safely once it is closed. Windows cannot open a folder, nor flush a
    # file that is open only for reading.
    if store_of(path) or sys.platform == "win32":
        return
    if path.is_dir():
        for entry in path.iterdir():
            flush_to_disk(entry)
    with _descriptor_of(path) as descriptor:
        os.fsync(descriptor)


@contextlib.contextmanager
def _descriptor_of(path: Path) -> Iterator[int]:
    """Open a file or a folder. The built-in `open` refuses folders."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
