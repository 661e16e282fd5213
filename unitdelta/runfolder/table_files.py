"""Write and read the run folder's tables, a batch at a time."""

import csv
import io
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from unitdelta.execution.local import on_threads
from unitdelta.snapshots.labels import PLAIN_NUMBER, is_text
from unitdelta.storage import names_in, store_of

_Column: TypeAlias = pa.Array | pa.ChunkedArray

_CSV_ROWS = 4096  # formatted at a time; that is the slow part of writing, so the cores share it
_CSV_BLOCK_BYTES = 2**23  # read at a time
_NEEDS_QUOTES = '[",\r\n]'
# How text begins that a spreadsheet would run as a formula. Text that already has the
# apostrophe matches too and gets another, so that it reads back as it was.
_FORMULA_START = r"'*[=+\-@\t\r]"


class TableWriter:
    """Appends rows to a new CSV or Parquet file, whichever the path's suffix says."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        """Create the file, for rows with this schema."""
        self.path = path
        self._file = path.open("wb")
        self._flushed_bytes = 0
        self._parquet: pq.ParquetWriter | None = None
        if path.suffix == ".parquet":
            self._parquet = _parquet_writer(self._file, schema)
        else:
            self._file.write(_csv_header(schema.names))

    def append(self, table: pa.Table) -> None:
        """Write these rows after those that the file has."""
        if self._parquet is None:
            self._file.writelines(_csv_blocks(table))
        elif table.num_rows:
            self._parquet.write_table(table)
        self._start_flushing()

    def close(self) -> None:
        with self._file:
            if self._parquet is not None:
                self._parquet.close()

    def _start_flushing(self) -> None:
        """Have the system write the new bytes to disk at once, and not all at the commit."""
        # Not every system has this call, and an object store's file has no descriptor for it.
        if not hasattr(os, "posix_fadvise") or store_of(self.path):
            return
        # Being told that these bytes need not stay cached makes the system start writing them.
        to_the_end = 0
        os.posix_fadvise(
            self._file.fileno(), self._flushed_bytes, to_the_end, os.POSIX_FADV_DONTNEED
        )
        self._flushed_bytes = self._file.tell()


def _parquet_writer(file: BinaryIO, schema: pa.Schema) -> pq.ParquetWriter:
    """Start a Parquet file, with dictionaries and statistics only where they pay."""
    # On columns of computed floats, both cost more than they save.
    not_floats = [field.name for field in schema if not pa.types.is_floating(field.type)]
    repetitive = not_floats[1:]  # the first is the id, whose values do not repeat
    return pq.ParquetWriter(file, schema, use_dictionary=repetitive, write_statistics=not_floats)


def csv_bytes(table: pa.Table) -> bytes:
    """A whole table as the contents of a CSV file."""
    return b"".join([_csv_header(table.column_names), *_csv_blocks(table)])


def _csv_blocks(table: pa.Table) -> list[pa.Buffer]:
    slices = [table.slice(start, _CSV_ROWS) for start in range(0, len(table), _CSV_ROWS)]
    return on_threads(_csv_rows, slices)


def _csv_header(names: list[str]) -> bytes:
    """The first line of a CSV file."""
    cells = _defused(pa.array(names, pa.string())).to_pylist()
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


def _csv_rows(table: pa.Table) -> pa.Buffer:
    """A table's rows as lines of a CSV file."""
    columns = [_defused(column) if is_text(column) else column for column in table.columns]
    # pyarrow's "needed" quotes every text cell, so it is asked for only if some cell needs quotes.
    needs_quotes = any(_needs_quotes(column) for column in columns if is_text(column))
    quoting = "needed" if needs_quotes else "none"
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
    lines = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns, table.column_names), lines, options)
    return lines.getvalue()


def _needs_quotes(text: _Column) -> bool:
    """Whether any cell holds a quote, a comma or a line break."""
    return bool(pc.any(pc.match_substring_regex(text, _NEEDS_QUOTES)).as_py())


def _defused(text: _Column) -> _Column:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula.

    So =A1 becomes '=A1. A number such as -5 starts like a formula too, but is left alone.
    """
    starts_like_a_formula = pc.match_substring_regex(text, f"^{_FORMULA_START}")
    is_number = pc.match_substring_regex(text, PLAIN_NUMBER)
    is_formula = pc.and_not(starts_like_a_formula, is_number)
    if not pc.any(is_formula).as_py():
        return text
    with_apostrophe = pc.replace_substring_regex(text, "(?s)^(.)", r"'\1")
    return pc.if_else(is_formula, with_apostrophe, text)


def _restored(text: _Column) -> _Column:
    """Take away the apostrophes that `_defused` added."""
    return pc.replace_substring_regex(text, f"^'({_FORMULA_START})", r"\1")


def read_batches(path: Path, text: Collection[str]) -> Iterator[pa.Table]:
    """Read a table's file in batches of rows.

    The first batch is empty, so that a table without rows still has its columns. In a CSV, the
    columns named in `text` are read as text and all others as floats.
    """
    if path.suffix == ".parquet":
        for file in _parquet_files(path):
            yield from _parquet_batches(file)
    else:
        yield from _csv_batches(path, text)


def _parquet_files(path: Path) -> list[Path]:
    """The files of a Parquet table, in order. A cluster writes a table as a folder of them."""
    if not path.is_dir():
        return [path]
    return [path / name for name in sorted(names_in(path)) if name.endswith(".parquet")]


def _parquet_batches(file: Path) -> Iterator[pa.Table]:
    """An empty batch, and then the rows of one Parquet file."""
    with file.open("rb") as stream, pq.ParquetFile(stream) as parquet:
        yield parquet.schema_arrow.empty_table()
        if not parquet.num_row_groups:
            return  # pyarrow 18 cannot go through such a file
        for batch in parquet.iter_batches():
            yield pa.Table.from_batches([batch])


def _csv_batches(path: Path, text: Collection[str]) -> Iterator[pa.Table]:
    """An empty batch, and then the rows of a CSV file, with its text as it was given to us."""
    names = _csv_names(path)
    types = {name: pa.string() if name in text else pa.float64() for name in names}
    # pyarrow opens a local path itself, but a file in an object store has to be fetched for it.
    source = pa.BufferReader(path.read_bytes()) if store_of(path) else path
    reading = pyarrow.csv.ReadOptions(
        column_names=names, skip_rows_after_names=1, block_size=_CSV_BLOCK_BYTES
    )
    parsing = pyarrow.csv.ParseOptions(newlines_in_values=True)
    converting = pyarrow.csv.ConvertOptions(
        column_types=types, null_values=[""], strings_can_be_null=True
    )
    with pyarrow.csv.open_csv(source, reading, parsing, converting) as reader:
        yield reader.schema.empty_table()
        for batch in reader:
            columns = [_restored(column) if is_text(column) else column for column in batch.columns]
            yield pa.table(columns, names)


def _csv_names(path: Path) -> list[str]:
    """The column names in a CSV file's header."""
    with path.open(encoding="utf-8", newline="") as lines:
        header = next(csv.reader(lines))
    return _restored(pa.array(header, pa.string())).to_pylist()
