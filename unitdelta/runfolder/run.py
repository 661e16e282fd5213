"""Open a run folder of any released format."""

import contextlib
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePath

import pyarrow as pa

from unitdelta.errors import UnitdeltaError, describe
from unitdelta.findings.shared.finished_run import FinishedRun
from unitdelta.options.declaring import ALL_COMMANDS
from unitdelta.records import Record
from unitdelta.runfolder.folder import RECORD_FILE, settled, write_errors
from unitdelta.runfolder.migrations import SCHEMA_VERSION, migrated
from unitdelta.runfolder.table_files import read_batches

_IN_EVERY_RECORD = {"command", "options", "summary", "files"}


@contextlib.contextmanager
def opened(folder: Path) -> Iterator[FinishedRun]:
    """The run in a folder. While the block lasts, no other run replaces it."""
    with write_errors(folder):
        if not folder.is_dir():
            raise _not_a_run(folder)
        with settled(folder):
            yield run_in(folder, _read_record(folder))


def run_in(folder: Path, record: Record) -> FinishedRun:
    """The run that a record describes, which reads its tables from this folder when asked."""
    return FinishedRun(record, partial(_batches, folder, record))


def _batches(folder: Path, record: Record, table: str) -> Iterator[pa.Table]:
    """A table's rows, a batch at a time. In a CSV, only columns of floats are read as numbers."""
    # run.json lists a CSV's columns that are not floats. They are all read as text.
    text_columns = record["column_types"].get(table, {})
    for name in record["files"]:
        file = PurePath(name)
        if file.stem != table:
            continue
        try:
            yield from read_batches(folder / file.name, text_columns)
        except (OSError, ValueError, StopIteration, pa.ArrowException) as error:
            raise UnitdeltaError(
                f"{folder / name} cannot be read ({describe(error)}).",
                "Restore it, or run the command again.",
            ) from error


def _read_record(folder: Path) -> Record:
    """A folder's run.json in today's format. Raises if it is none that this version can read."""
    try:
        record = json.loads((folder / RECORD_FILE).read_bytes())
        version = record["schema_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _not_a_run(folder) from error
    if version not in range(1, SCHEMA_VERSION + 1):
        raise UnitdeltaError(
            f"{folder} has format version {version}, and this unitdelta reads {SCHEMA_VERSION}.",
            "Upgrade unitdelta.",
        )
    if not _IN_EVERY_RECORD.issubset(record) or record["command"] not in ALL_COMMANDS:
        raise _not_a_run(folder)
    return migrated(record)


def _not_a_run(folder: Path) -> UnitdeltaError:
    return UnitdeltaError(
        f"{folder} is no run folder: it has no readable {RECORD_FILE}.",
        "Give the folder that --out named.",
    )
