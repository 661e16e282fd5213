"""Delimited text. Every cell is read as text; cells.py settles the types."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from unitdelta.errors import UnitdeltaError, describe, shorten
from unitdelta.execution.local import on_threads
from unitdelta.options import DataOptions
from unitdelta.snapshots.formats.compression import contents, is_compressed, plain_name
from unitdelta.snapshots.formats.encoding import as_utf8
from unitdelta.snapshots.formats.grid import extent, filled, find_header, grid_source
from unitdelta.snapshots.notation import Notation
from unitdelta.snapshots.signatures import GZIP, TAR, XZ, ZIP, what_it_is
from unitdelta.snapshots.source import Source

_SEPARATORS = ("\t", ";", "|", ",")  # on a tie, the comma is the likeliest to be part of a value
# What a file turns out to be, and the ending with which it would have been read.
_ENDINGS = {GZIP: ".gz", XZ: ".xz", ZIP: ".zip or .xlsx"}
_SAMPLE_CHARACTERS = 2**20
_SAMPLE_ROWS = 1000


_QUOTED = rb'"(?:[^"]|"")*+"'


def open_file(path: Path, name: str, options: DataOptions) -> Source:
    data = read_utf8(path, name, options.encoding)
    text = data[: _SAMPLE_CHARACTERS + 4].decode(errors="ignore")
    separator = _separator(text, options.sep)
    sample = _sample(text, separator)
    first = find_header(name, sample)
    reader = _reader(text, separator)
    *_, header = islice(reader, first + 1)
    usual = Counter(len(row) for row in sample[first:] if filled(row)).most_common(1)[0][0]
    widths = range(extent(header), max(usual, extent(header)) + 1)
    try:
        columns = _parse(data, separator, reader.line_num, widths, name)
    except pa.ArrowInvalid as error:
        _check_quotes(data, separator, reader.line_num, widths[0], name)
        raise UnitdeltaError(f"{name} cannot be read as CSV ({describe(error)}).") from error
    if not data.isascii() or any(s.encode() in data for s in " \t".replace(separator, "")):
        columns = on_threads(pc.utf8_trim_whitespace, columns)
    as_typed = csv.reader(text[: 2**16].splitlines()[first + 1 :], delimiter=separator)
    padded = {n for row in as_typed for n, cell in enumerate(row) if cell != cell.strip() != ""}
    source = grid_source(name, header, columns, padded)
    cells = [source.read(place)[:_SAMPLE_ROWS].to_pylist() for place in range(len(source.header))]
    return replace(
        source,
        label=plain_name(path).stem,
        notation=Notation.of(cells, separator, options.decimal),
    )


def read_utf8(path: Path, name: str, encoding: str | None) -> bytes:
    data = contents(path)
    if kind := what_it_is(data[:1024]):
        raise UnitdeltaError(f"{name} is {kind}.", _fix_for(kind, path))
    return as_utf8(data, name, encoding)


def _fix_for(kind: str, path: Path) -> str:
    """What to do about a file that turned out to be of this kind, and not text."""
    packed_twice = kind in _ENDINGS and is_compressed(path)
    if kind == TAR or packed_twice:
        return "Unpack it, and name the file inside."
    if kind in _ENDINGS:
        return f"unitdelta knows that by a name that ends in {_ENDINGS[kind]}, so rename it."
    return "Save it as CSV, Parquet, Excel (.xlsx), Feather, JSON Lines or Stata."


def _reader(text: str, separator: str) -> Any:
    stream = io.StringIO(text, newline="")
    return csv.reader(stream, delimiter=separator, skipinitialspace=True)


def _sample(text: str, separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows.extend(islice(_reader(text[:_SAMPLE_CHARACTERS], separator), _SAMPLE_ROWS))
    except csv.Error:  # the full parse reports it, with its line
        return rows
    return rows[:-1] if len(text) > _SAMPLE_CHARACTERS and len(rows) > 1 else rows


def _separator(text: str, given: str | None) -> str:
    if given is not None:
        given = "\t" if given in ("tab", "\\t") else given
        if len(given) != 1 or not given.isascii() or given in '"\r\n':
            raise UnitdeltaError(f"--sep takes one ASCII character or `tab`, not '{given}'.")
        return given

    def regularity(separator: str) -> tuple[bool, int]:
        widths = [len(row) for row in _sample(text, separator) if filled(row)]
        split = [width for width in widths if width > 1]
        width, count = Counter(split).most_common(1)[0] if split else (1, 0)
        # The header is a row too, which a comma inside the numbers alone does not split.
        return 2 * len(split) > len(widths), count + (width > 1 and separator != ",")

    best = max(_SEPARATORS, key=regularity)
    return best if regularity(best)[0] or regularity(best)[1] > 2 else ","


def _parse(data: bytes, separator: str, skip: int, widths: range, name: str) -> list[Any]:
    """`widths` runs from the header's width to the rows' usual one, with its trailing blanks."""
    mark = re.escape(separator.encode())
    if b'"' in data and (separator + ' "').encode() in data:  # pyarrow would keep such quotes
        data = re.sub(rb"(?<=%s) +(%s)|(%s)" % (mark, _QUOTED, _QUOTED), rb"\1\2", data)
    odd: list[Any] = []

    def note(row: Any) -> str:
        if row.text.strip(separator + ' \t"') and not odd:
            odd.append(row)
        return "skip"

    names = [str(place) for place in range(widths[-1])]
    columns = pyarrow.csv.read_csv(
        pa.BufferReader(data if data.endswith((b"\n", b"\r")) else data + b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=skip, block_size=2**23),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=b'"' in data, invalid_row_handler=note
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).columns
    if b'"' in data and (odd or data.count(b'"') % 2 or len(columns[0]) + skip < _lines(data)):
        _check_quotes(data, separator, skip, widths[0], name)
    if not odd:
        return columns
    cell = rb"(?:%s[ \t]*+|[^%s\r\n]*+)" % (_QUOTED, mark)
    row = rb"(?<![^\r\n])(%s(?:%s%s){%d})" % (cell, mark, cell, widths[0] - 1)
    even = re.sub(row + rb'(?:%s[ "]*+)*+(?![^\r\n])' % mark, rb"\1", data)
    if len(even) < len(data):  # some rows had more trailing separators than others
        return _parse(even, separator, skip, widths[:1], name)
    found = re.search(rb"(?<![^\r\n])%s(?![^\r\n])" % re.escape(odd[0].text.encode()), data)
    raise UnitdeltaError(
        f"{name}, line {_lines(data[: found.start() + 1 if found else 0])}: "
        f"{odd[0].actual_columns} cells under a header of {widths[0]}: {shorten(odd[0].text, 60)}",
        "Complete or remove that row, quote values that hold the separator, or set --sep.",
    )


def _lines(data: bytes) -> int:
    return max(data.count(b"\n"), data.count(b"\r")) + (not data.endswith((b"\n", b"\r")))


def _check_quotes(data: bytes, separator: str, skip: int, width: int, name: str) -> None:
    """pyarrow lets a stray quote swallow the rows up to the next one."""
    mark = re.escape(separator.encode())
    opened = rb'(?<![^%s\r\n])"(?:[^"]|"")*+("?)([ \t]*+(?![^%s\r\n]))?' % (mark, mark)
    for value in re.finditer(opened, data):
        if value[1] and b"\n" not in value[0] and b"\r" not in value[0]:
            continue
        counts = [line.count(separator.encode()) for line in value[0].splitlines()]
        inner = counts[1:-1]
        holds_rows = sum(inner) > 3 and {*inner, counts[0] + counts[-1]} == {width - 1}
        broken = holds_rows or not value[1] or value[2] is None
        if broken and (line := _lines(data[: value.start() + 1])) > skip:
            fault = "a quoted value holds other rows" if value[1] else "unexpected end of data"
            raise UnitdeltaError(
                f"{name}, line {line}: {fault}.", "Close the quote, and double any quote inside it."
            )
