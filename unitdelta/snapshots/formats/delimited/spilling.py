"""Keep a large file's cells on disk, since text takes far more memory than its numbers do."""

import contextlib
import tempfile
import threading
import weakref
from collections.abc import Iterable
from dataclasses import replace
from typing import IO

import pyarrow as pa

from unitdelta.snapshots.source import Source

_MOST_BYTES_IN_MEMORY = 2**26


def spilled_if_large(source: Source) -> Source:
    """This source, reading the same cells from a temporary file if they take much memory."""
    columns = [source.read(position) for position in range(len(source.header))]
    if sum(column.get_total_buffer_size() for column in columns) <= _MOST_BYTES_IN_MEMORY:
        return source
    try:
        return replace(source, read=_SpilledColumns(columns).read)
    except OSError:  # a full or read-only disk must not stop a run that may well fit in memory
        return source


class _SpilledColumns:
    """Columns in a temporary file without a name, which the system deletes however the run ends."""

    def __init__(self, columns: Iterable[pa.ChunkedArray]) -> None:
        with contextlib.ExitStack() as on_failure:
            self._file = on_failure.enter_context(tempfile.TemporaryFile())
            self._spans = [_append(column, self._file) for column in columns]
            self._file.flush()
            on_failure.pop_all()
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()  # threads share the file's position

    def read(self, position: int) -> pa.ChunkedArray:
        span = self._spans[position]
        stream = pa.allocate_buffer(len(span))
        with self._lock:
            self._file.seek(span.start)
            self._file.readinto(stream)
        return pa.ipc.open_stream(stream).read_all().column(0)


def _append(column: pa.ChunkedArray, file: IO[bytes]) -> range:
    """Write a column as an Arrow stream, and say which of the file's bytes it takes."""
    table = pa.table({"cells": column}).combine_chunks()  # each chunk would cost several writes
    start = file.tell()
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)
    return range(start, file.tell())
