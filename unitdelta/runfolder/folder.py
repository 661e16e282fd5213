"""The run folder, replaced as a whole or not at all.

A run writes into a hidden staging folder inside it. When the run is complete, one rename marks
that folder ready, and its files are moved out under a lock: the old run.json goes first and
the new one comes last. So a folder with a run.json holds exactly one whole run. If the process
is killed during those few renames, the next one to open the folder completes them.

An object store has no locks, but the same order of moves holds there. Only a run that writes
completes them, since a reader cannot tell a killed run from one that is still moving its files.
"""

import contextlib
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.findings import TABLE_FILES
from unitdelta.runfolder import our_files, safeguards
from unitdelta.storage import as_os_errors, is_url, make_folder, move, names_in, remove, store_of

RECORD_FILE = "run.json"
REPORT_FILE = "report.html"
# Every report holds this, so that a later run knows that it may replace the file.
REPORT_MARK = '<meta name="generator" content="unitdelta">'

_STAGING_PREFIX = ".unitdelta-staging-"
_READY = ".unitdelta-ready"  # what a staging folder is called once its run is complete
_OLD_RECORD = "previous.json"  # in the ready folder, until the old run's files have followed it


class Staging:
    """The hidden folder in which a run writes until it is complete.

    Entering the context claims the run folder. Leaving it discards whatever was not committed.
    """

    def __init__(
        self, folder: Path, names: Iterable[str], inputs: Iterable[str], optional: Iterable[str]
    ) -> None:
        """The run will write the files `names` into `folder`, and reads the paths `inputs`.

        Those of the names that are `optional` are given up if a file of the user's has them.
        """
        self.folder = folder
        self.path = _new_staging_path(folder)
        self.given_up: set[str] = set()
        self._names = {*names, RECORD_FILE}
        self._optional = set(optional)
        self._inputs = [_comparable(path) for path in inputs]
        self._new_folders = _missing_folders(folder)
        self._lock = contextlib.ExitStack()

    def __enter__(self) -> "Staging":
        """Claim the run folder. If that fails, leave nothing behind."""
        self._refuse_folder_inside_an_input()
        try:
            with write_errors(self.folder):
                self._claim()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_exception: object) -> None:
        """Remove the staging folder and any empty folders made for it, and release the lock.

        A failure to clean up is ignored, so that it cannot hide the error that ended the run.
        """
        with safeguards.uninterrupted(), contextlib.suppress(OSError), as_os_errors(), self._lock:
            remove(self.path)
            for folder in self._new_folders:
                folder.rmdir()  # fails, as it should, once the folder holds anything

    def sizes(self) -> dict[str, int]:
        """The bytes of each table that has been written, by the name of its file."""
        listed = names_in(self.path)
        tables = [name for name in TABLE_FILES if name in listed]
        return {name: our_files.size_of(self.path / name) for name in tables}

    def commit(self) -> None:
        """Replace the earlier run's files with those that have been written here.

        Once the staging folder is renamed to mark it ready, the commit will happen: if this process
        is killed, the next one to use the folder completes it.
        """
        with write_errors(self.folder):
            safeguards.flush_to_disk(self.path)
            with settled(self.folder, writing=True), safeguards.uninterrupted():
                self._refuse_files_in_the_way()  # again, since one may have appeared meanwhile
                move(self.path, self.folder / _READY, last=RECORD_FILE)
                _complete_swap(self.folder)

    def _claim(self) -> None:
        """Make the staging folder, and lock it to show other runs that this one is alive."""
        make_folder(self.folder)
        with settled(self.folder, writing=True):
            self._give_up_taken_names()
            self._refuse_files_in_the_way()
            _remove_abandoned_staging(self.folder)
            make_folder(self.path)
            self._lock.enter_context(safeguards.locked(self.path))

    def _refuse_folder_inside_an_input(self) -> None:
        for path in self._inputs:
            if _comparable(self.folder).is_relative_to(path):
                raise UnitdeltaError(
                    f"--out lies inside the input {path}.", "Choose another folder."
                )

    def _give_up_taken_names(self) -> None:
        """Drop each optional name at which the folder has a file of the user's."""
        if not self._optional:
            return
        ours = _written_by_us(self.folder, self.folder / RECORD_FILE)
        listed = names_in(self.folder)
        for name in self._optional - ours:
            if our_files.is_taken(self.folder / name, listed):
                self.given_up.add(name)
        self._names -= self.given_up

    def _refuse_files_in_the_way(self) -> None:
        """Raise if the commit would replace one of the run's inputs, or a file of the user's."""
        ours = _written_by_us(self.folder, self.folder / RECORD_FILE)
        listed = names_in(self.folder)
        for name in sorted(ours | self._names):
            path = self.folder / name
            if self._holds_an_input(path):
                raise UnitdeltaError(
                    f"{path} is an input of this run, and would be replaced.",
                    "Choose another folder with --out.",
                )
            if name not in ours and our_files.is_taken(path, listed):
                raise our_files.in_the_way(path)

    def _holds_an_input(self, path: Path) -> bool:
        """Whether `path` is an input of the run, or a folder above one."""
        return any(source.is_relative_to(_comparable(path)) for source in self._inputs)


@contextlib.contextmanager
def settled(folder: Path, *, writing: bool = False) -> Iterator[None]:
    """A block in which the folder holds one whole run, and no other run can commit.

    A commit that was cut off is completed first. An object store has no locks, so there a reader
    cannot tell such a commit from one that is under way, and only a run that is `writing` does so.
    """
    with safeguards.locked(folder):
        if writing or not store_of(folder):
            _complete_swap(folder)
        yield


def replace_report(folder: Path, format: str, content: bytes) -> Path:
    """Write report.FORMAT in one step, and return its path. The folder has to be `settled`."""
    target = folder / f"report.{format}"
    is_taken = our_files.is_taken(target, names_in(folder))
    if is_taken and not our_files.has_mark(target, REPORT_MARK):
        raise our_files.in_the_way(target)
    replace_file(target, content)
    return target


def replace_file(target: Path, content: bytes) -> None:
    """Write a file under another name, and then give it its own, so that it is never half there."""
    draft = _new_staging_path(target.parent)
    with write_errors(target.parent):
        try:
            draft.write_bytes(content)
            move(draft, target)
        finally:
            remove(draft)


@contextlib.contextmanager
def write_errors(folder: Path) -> Iterator[None]:
    """Turn a failure of the disk or the object store into an error that names the fix."""
    try:
        with as_os_errors():
            yield
    except OSError as error:
        if store_of(folder):
            # An object store does not fill up. What usually fails there is the access.
            reason = describe(error)
            fix = "Check the bucket and your credentials, and run the command again."
        else:
            reason = error.strerror or describe(error)
            fix = (
                "Free some space or choose another folder with --out. "
                "Earlier results are unchanged."
            )
        raise UnitdeltaError(f"Cannot write to {folder}: {reason}.", fix) from error


def _complete_swap(folder: Path) -> None:
    """Replace the old run's files with those of a complete staging folder, if one is waiting.

    Such a folder has been renamed to `_READY`. Its run.json moves last, so while that is still
    inside, the swap is unfinished. This is safe to repeat from any point at which it was cut off.
    """
    if _READY not in names_in(folder):
        return
    ready = folder / _READY
    waiting = names_in(ready)
    if RECORD_FILE in waiting:
        _move_old_run_out(folder, ready)
        for name in (*TABLE_FILES, REPORT_FILE, RECORD_FILE):
            if name in waiting:
                move(ready / name, folder / name)
    remove(ready)


def _move_old_run_out(folder: Path, ready: Path) -> None:
    """Move the old run's files, run.json first, into the ready folder, to be removed with it.

    The old run.json says which files are ours to move. It is kept under another name until they
    have all gone, so that a swap that was cut off can go on from there.
    """
    old_record = ready / _OLD_RECORD
    if (folder / RECORD_FILE).exists():
        move(folder / RECORD_FILE, old_record)
    if not old_record.exists():
        return  # there was no old run, or its files have all been moved
    for name in _written_by_us(folder, old_record) - {RECORD_FILE}:
        move(folder / name, ready / f"old-{name}")
    remove(old_record)


def _written_by_us(folder: Path, record: Path) -> set[str]:
    """The names of our reports, and of the files that still stand as `record` describes them."""
    listed = names_in(folder)
    reports = our_files.marked_reports(folder, listed, REPORT_MARK)
    sizes = our_files.recorded_sizes(record)
    if sizes is None:  # there is no run.json of ours, so no table is known to be ours
        return reports
    tables = our_files.unchanged_tables(folder, listed, sizes)
    return reports | tables | {RECORD_FILE}


def _remove_abandoned_staging(folder: Path) -> None:
    """Remove what killed runs left behind. A live run holds the lock on its staging folder."""
    if not safeguards.can_lock(folder):
        return  # without locks, a live run cannot be told from a killed one
    for staging in folder.glob(f"{_STAGING_PREFIX}*"):
        with contextlib.suppress(OSError), safeguards.locked(staging, wait=False):
            remove(staging)


def _new_staging_path(folder: Path) -> Path:
    return folder / f"{_STAGING_PREFIX}{uuid.uuid4().hex}"


def _missing_folders(folder: Path) -> list[Path]:
    """The folder and its parents, innermost first, as far as they do not exist yet.

    An object store has no folders of its own, so there none need be made or removed.
    """
    if store_of(folder):
        return []
    return [path for path in (folder, *folder.parents) if not path.exists()]


def _comparable(path: Path | str) -> Path:
    """A path or a URL in a form that can be compared with others, but not opened."""
    if is_url(str(path)):
        return Path(str(path))
    return Path(path).resolve()
