"""Write and read the run folder's tables, a batch at a time."""

import csv
import io
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from unitdelta.execution.local import on_threads
from unitdelta.snapshots.labels import PLAIN_NUMBER, is_text
from unitdelta.storage import names_in, store_of

_CSV_ROWS = 4096  # formatted at a time; that is the slow part of writing, so the cores share it
_FORMULA = r"^'*[=+\-@\t\r]"  # text that already has the quote gets another, so that it reads back


def _defused(text: Any) -> Any:
    """A leading quote stops a spreadsheet from running a cell as a formula."""
    risky = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, PLAIN_NUMBER)
    )
    if not pc.any(risky).as_py():
        return text
    return pc.if_else(risky, pc.replace_substring_regex(text, "(?s)^(.)", r"'\1"), text)


def csv_header(names: list[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(_defused(pa.array(names, pa.string())).to_pylist())
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


def csv_rows(table: pa.Table) -> pa.Buffer:
    columns = [_defused(column) if is_text(column) else column for column in table.columns]
    # pyarrow quotes all text or none of it.
    awkward = any(
        pc.any(pc.match_substring_regex(column, '[",\r\n]')).as_py()
        for column in filter(is_text, columns)
    )
    style = "needed" if awkward else "none"
    rows = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=style)
    pyarrow.csv.write_csv(pa.table(columns, table.column_names), rows, options)
    return rows.getvalue()


def parquet_writer(where: Any, schema: pa.Schema) -> pq.ParquetWriter:
    """Dictionaries and statistics cost more than they save on columns of computed floats."""
    exact = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return pq.ParquetWriter(where, schema, use_dictionary=exact[1:], write_statistics=exact)


class TableWriter:
    """Appends to a CSV or Parquet file."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path, self._file, self._flushed = path, path.open("wb"), 0
        self._parquet = parquet_writer(self._file, schema) if path.suffix == ".parquet" else None
        if self._parquet is None:
            self._file.write(csv_header(schema.names))

    def append(self, table: pa.Table) -> None:
        if self._parquet is None:
            slices = [table.slice(first, _CSV_ROWS) for first in range(0, len(table), _CSV_ROWS)]
            self._file.writelines(on_threads(csv_rows, slices))
        elif table.num_rows:
            self._parquet.write_table(table)
        if hasattr(os, "posix_fadvise") and not store_of(
            self.path
        ):  # write to disk now, not all at the commit
            os.posix_fadvise(self._file.fileno(), self._flushed, 0, os.POSIX_FADV_DONTNEED)
            self._flushed = self._file.tell()

    def close(self) -> None:
        with self._file:
            if self._parquet is not None:
                self._parquet.close()


def read_batches(path: Path, text: Collection[str]) -> Iterator[pa.Table]:
    """In a CSV, the `text` columns are read as text and all others as floats."""
    if path.suffix == ".parquet":
        for file in _parquet_files(path):
            with file.open("rb") as stream, pq.ParquetFile(stream) as parquet:
                yield parquet.schema_arrow.empty_table()
                # pyarrow 18 cannot go through a file that has no row group.
                for batch in parquet.iter_batches() if parquet.num_row_groups else ():
                    yield pa.Table.from_batches([batch])
        return
    with path.open(encoding="utf-8", newline="") as lines:
        names = _restored(pa.array(next(csv.reader(lines)), pa.string())).to_pylist()
    types = {name: pa.string() if name in text else pa.float64() for name in names}
    reader = pyarrow.csv.open_csv(
        pa.BufferReader(path.read_bytes()) if store_of(path) else path,
        pyarrow.csv.ReadOptions(column_names=names, skip_rows_after_names=1, block_size=2**23),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
    )
    with reader:
        yield reader.schema.empty_table()  # a table without rows still has its columns
        for batch in reader:
            yield pa.table([_restored(c) if is_text(c) else c for c in batch.columns], names)


def _parquet_files(path: Path) -> list[Path]:
    """A cluster writes a table as a folder of parts."""
    if not path.is_dir():
        return [path]
    return [path / name for name in sorted(names_in(path)) if name.endswith(".parquet")]


def _restored(text: Any) -> Any:
    return pc.replace_substring_regex(text, rf"^'({_FORMULA[1:]})", r"\1")
