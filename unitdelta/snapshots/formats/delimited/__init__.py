"""Delimited text, such as CSV. Every cell is read as text; text_cells.py settles the types."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.execution.local import on_threads
from unitdelta.options import FileOptions
from unitdelta.snapshots.formats.compression import plain_name
from unitdelta.snapshots.formats.delimited.sniffing import (
    opening_text,
    padded_columns,
    sniff_layout,
)
from unitdelta.snapshots.formats.delimited.spilling import spilled_if_large
from unitdelta.snapshots.formats.delimited.splitting import split_into_columns
from unitdelta.snapshots.formats.grid import grid_source
from unitdelta.snapshots.formats.text_files import read_utf8
from unitdelta.snapshots.notation import Notation
from unitdelta.snapshots.source import Source

_ROWS_FOR_NOTATION = 1000


def open_file(path: Path, name: str, options: FileOptions) -> Source:
    """Open a file of delimited text, all of which is read and checked at once."""
    source = spilled_if_large(_read_cells(path, name, options))
    pa.default_memory_pool().release_unused()  # or Arrow would keep what the cells took
    return source


def _read_cells(path: Path, name: str, options: FileOptions) -> Source:
    """Read a whole file into columns of trimmed cells, in memory."""
    data = read_utf8(path, name, options.encoding)
    opening = opening_text(data)
    layout = sniff_layout(opening, name, options.sep)
    columns = split_into_columns(data, layout, name)
    needs_trimming = _may_have_padding(data, layout.separator)
    del data  # makes room for the trimmed copy of the cells
    if needs_trimming:
        columns = on_threads(pc.utf8_trim_whitespace, columns)

    source = grid_source(name, layout.header, columns, padded_columns(opening, layout))
    notation = Notation.of(_first_cells(source), layout.separator, options.decimal)
    return replace(source, label=plain_name(path).stem, notation=notation)


def _may_have_padding(data: bytes, separator: str) -> bool:
    """Whether any cell could have white space around it. If none can, trimming is spared."""
    if not data.isascii():  # Unicode has many more kinds of space, too many to search for
        return True
    spaces = [space for space in " \t" if space != separator]
    return any(space.encode() in data for space in spaces)


def _first_cells(source: Source) -> list[list[str]]:
    """The first cells of each column, from which its decimal mark is judged."""
    columns = map(source.read, range(len(source.header)))
    return [column[:_ROWS_FOR_NOTATION].to_pylist() for column in columns]
