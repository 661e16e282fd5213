"""The run folder, replaced as a whole or not at all.

A run writes into a hidden staging folder inside it. When the run is complete, one rename marks
that folder ready, and its files are moved out under a lock: the old run.json goes first and
the new one comes last. So a folder with a run.json holds exactly one whole run. If the process
is killed during those few renames, the next one to open the folder completes them.
An object store has no locks, but the same order of moves holds there. Only a run that writes
completes them, since a reader cannot tell a killed run from one that is still moving its files.
"""

import contextlib
import json
import os
import signal
import sys
import threading
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.results.aggregates import AGGREGATES
from unitdelta.storage import (
    as_os_errors,
    inner_path,
    is_url,
    make_folder,
    move,
    names_in,
    remove,
    store_of,
)

RECORD, REPORT = "run.json", "report.html"
REPORT_MARK = '<meta name="generator" content="unitdelta">'
_TABLES = (
    *(
        f"{table}.{suffix}"
        for kind in AGGREGATES
        for table, format in kind.tables.items()
        for suffix in ([format] if format else ["csv", "parquet"])
    ),
    "direct.csv",
)
_STAGING, _READY, _PREVIOUS = ".unitdelta-staging-", ".unitdelta-ready", "previous.json"


@contextlib.contextmanager
def _locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """A lock that needs no file and dies with its process. Raises BlockingIOError unless `wait`."""
    if sys.platform == "win32" or store_of(folder):
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except OSError:  # some network file systems have no locks; assume that a holder is alive
            if not wait:
                raise BlockingIOError from None
        yield
    finally:
        os.close(handle)


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C and SIGTERM back until the block ends."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda received, _: caught.append(received))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
        for received in caught[:1]:
            signal.raise_signal(received)


def size_of(path: Path) -> int:
    if store := store_of(path):
        return store.du(inner_path(path))
    return sum(map(size_of, path.iterdir())) if path.is_dir() else path.stat().st_size


def _flush(path: Path) -> None:
    if store_of(path):
        return
    for entry in path.iterdir() if path.is_dir() else ():
        _flush(entry)
    if sys.platform != "win32":
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _is_there(path: Path, listed: set[str]) -> bool:
    """A disk may ignore letter case, so there the listing is not enough."""
    return path.name in listed or (not store_of(path) and path.exists())


def _is_plain(path: Path) -> bool:
    return bool(store_of(path)) or not path.is_symlink()


def _is_our_report(path: Path) -> bool:
    if not path.is_file() or not _is_plain(path):
        return False
    with path.open("rb") as file:
        start = file.read(512)
        file.seek(max(0, path.stat().st_size - 512))  # a zip archive's comment is at its end
        return REPORT_MARK.encode() in start + file.read()


def _written_by_us(folder: Path, record: Path) -> set[str]:
    """The files of the run that `record` describes which still stand as it wrote them."""
    names = names_in(folder)
    ours = {
        name
        for name in names
        if name.startswith("report.") and _is_our_report(folder / name) and name.count(".") == 1
    }
    try:
        content = json.loads(record.read_bytes())
        sizes = dict(content["files"]) if "schema_version" in content else None
    except (OSError, ValueError, KeyError, TypeError):
        return ours
    if sizes is None:
        return ours
    present = (name for name in _TABLES if name in names and _is_plain(folder / name))
    return ours | {RECORD} | {name for name in present if size_of(folder / name) == sizes.get(name)}


def _complete_swap(folder: Path) -> None:
    """Safe to repeat from any point at which it was cut off."""
    ready = folder / _READY
    if _READY not in names_in(folder):
        return
    waiting = names_in(ready)
    if RECORD in waiting:
        if (folder / RECORD).exists():
            move(folder / RECORD, ready / _PREVIOUS)
        if (ready / _PREVIOUS).exists():
            for name in _written_by_us(folder, ready / _PREVIOUS) - {RECORD}:
                move(folder / name, ready / f"old-{name}")
            remove(ready / _PREVIOUS)
        for name in (*_TABLES, REPORT, RECORD):
            if name in waiting:
                move(ready / name, folder / name)
    remove(ready)


@contextlib.contextmanager
def settled(folder: Path, writing: bool = False) -> Iterator[None]:
    """Keep other runs from replacing the folder's contents meanwhile."""
    with _locked(folder):
        if writing or not store_of(folder):
            _complete_swap(folder)
        yield


def replace_report(folder: Path, format: str, content: bytes) -> Path:
    """Call this while the folder is `settled`."""
    target, draft = folder / f"report.{format}", folder / f"{_STAGING}{uuid.uuid4().hex}"
    if _is_there(target, names_in(folder)) and not _is_our_report(target):
        raise _not_ours(target)
    with write_errors(folder):
        try:
            draft.write_bytes(content)
            move(draft, target)
        finally:
            remove(draft)
    return target


@contextlib.contextmanager
def write_errors(folder: Path) -> Iterator[None]:
    try:
        with as_os_errors():
            yield
    except OSError as error:
        raise UnitdeltaError(
            f"Cannot write to {folder}: "
            f"{describe(error) if store_of(folder) else error.strerror or describe(error)}.",
            "Check the bucket and your credentials, and run the command again."
            if store_of(folder)
            else "Free some space or choose another folder with --out. "
            "Earlier results are unchanged.",
        ) from error


def _not_ours(path: Path) -> UnitdeltaError:
    return UnitdeltaError(
        f"{path} is in the way: unitdelta did not write it, or it has been edited since.",
        "Move it, or choose another folder with --out.",
    )


def _resolved(path: Path | str) -> Path:
    """For comparing only."""
    return Path(str(path)) if is_url(str(path)) else Path(path).resolve()


class Staging:
    """Where a run writes until it is complete."""

    def __init__(self, folder: Path, names: Iterable[str], inputs: Iterable[str]) -> None:
        self.folder, self.path = folder, folder / f"{_STAGING}{uuid.uuid4().hex}"
        self._names, self._inputs = {*names, RECORD}, [_resolved(path) for path in inputs]
        self._created = (
            [] if store_of(folder) else [p for p in (folder, *folder.parents) if not p.exists()]
        )
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> "Staging":
        for path in self._inputs:
            if _resolved(self.folder).is_relative_to(path):
                raise UnitdeltaError(
                    f"--out lies inside the input {path}.", "Choose another folder."
                )
        try:
            with write_errors(self.folder):
                make_folder(self.folder)
                with settled(self.folder, writing=True):
                    self._check_room()
                    self._sweep()
                    make_folder(self.path)
                    self._cleanup.enter_context(_locked(self.path))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: Any) -> None:
        with _uninterrupted(), contextlib.suppress(OSError), as_os_errors(), self._cleanup:
            remove(self.path)
            for folder in self._created:
                folder.rmdir()  # fails, as it should, once the folder holds anything

    def sizes(self) -> dict[str, int]:
        present = names_in(self.path)
        return {name: size_of(self.path / name) for name in _TABLES if name in present}

    def commit(self) -> None:
        with write_errors(self.folder):
            _flush(self.path)
            with settled(self.folder, writing=True), _uninterrupted():
                self._check_room()
                move(self.path, self.folder / _READY, last=RECORD)
                _complete_swap(self.folder)

    def _check_room(self) -> None:
        ours = _written_by_us(self.folder, self.folder / RECORD)
        present = names_in(self.folder)
        for name in sorted(ours | self._names):
            path = self.folder / name
            if any(source.is_relative_to(_resolved(path)) for source in self._inputs):
                raise UnitdeltaError(
                    f"{path} is an input of this run, and would be replaced.",
                    "Choose another folder with --out.",
                )
            if name not in ours and _is_there(path, present):
                raise _not_ours(path)

    def _sweep(self) -> None:
        """Remove what killed runs left behind. A live run holds the lock on its own."""
        for stale in (
            self.folder.glob(f"{_STAGING}*")
            if sys.platform != "win32" and not store_of(self.folder)
            else ()
        ):
            with contextlib.suppress(OSError), _locked(stale, wait=False):
                remove(stale)
