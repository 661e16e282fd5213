"""Delimited text. Every cell is read as text; cells.py settles the types."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from unitdelta.errors import UnitdeltaError, describe, shorten
from unitdelta.execution.local import on_threads
from unitdelta.options import DataOptions
from unitdelta.snapshots.notation import Notation
from unitdelta.snapshots.source import Source, check_width, clean_header

_SEPARATORS = ("\t", ";", "|", ",")  # on a tie, the comma is the likeliest to be part of a value
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_SAMPLE_CHARACTERS = 2**20
_SAMPLE_ROWS = 1000


def open_delimited(path: Path, name: str, options: DataOptions) -> Source:
    text = decode(path, name, options.encoding)
    separator = _separator(text, options.sep)
    sample = _sample(text, separator)
    if not any(map(_filled, sample)):
        raise UnitdeltaError(f"{name} is empty.", "It needs a header and at least one row.")
    first = _header_row(sample)
    check_width(name, _extent(sample[first]))
    columns = _parse_regular(text, separator, sample, first) or _parse_irregular(
        text, separator, first, name
    )
    header = sample[first] + [""] * len(columns)
    if not text.isascii() or any(space in text for space in " \t".replace(separator, "")):
        columns = on_threads(pc.utf8_trim_whitespace, columns)
    columns = _without_blank_rows(columns)
    as_typed = csv.reader(
        text[: _SAMPLE_CHARACTERS // 16].splitlines()[first + 1 :], delimiter=separator
    )
    padded = {
        place for row in as_typed for place, cell in enumerate(row) if cell != cell.strip() != ""
    }
    kept = [
        place
        for place, column in enumerate(columns)
        if header[place].strip() or pc.any(pc.not_equal(column, "")).as_py()
    ]
    if kept and kept[-1] >= _extent(sample[first]):
        raise UnitdeltaError(
            f"{name} has values in column {kept[-1] + 1}, past the end of its header.",
            "Name that column, or quote the values that hold the separator.",
        )
    cells = [columns[place][:_SAMPLE_ROWS].to_pylist() for place in kept]
    return Source(
        name=name,
        label=path.name.removesuffix("".join(path.suffixes[-1 - (path.suffix in _COMPRESSIONS) :])),
        header=clean_header(name, [header[place] for place in kept]),
        rows=len(columns[0]),
        read=lambda position: columns[kept[position]],
        format="csv",
        path=str(path),
        size=path.stat().st_size,
        trimmed=frozenset(position for position, place in enumerate(kept) if place in padded),
        notation=Notation.of(cells, separator, options.decimal),
    )


def decode(path: Path, name: str, encoding: str | None) -> str:
    with path.open("rb") as file:
        compression = _COMPRESSIONS.get(path.suffix.lower())
        data = pa.input_stream(file, compression=compression).read() if compression else file.read()
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise UnitdeltaError(
                f"{name} cannot be read as {encoding} ({describe(error)}).", "Check --encoding."
            ) from error
    readings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=100)
    # Not best(): in a file of mostly numbers it ranks cp1252 above valid UTF-8.
    match = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if match is None or "\0" in str(match)[:_SAMPLE_CHARACTERS] or data.startswith(b"PK\3\4"):
        raise UnitdeltaError(
            f"{name} is neither Parquet nor text in UTF-8, UTF-16 or cp1252.",
            "Save it as CSV or Parquet, or name its --encoding.",
        )
    return str(match)


def _reader(text: str, separator: str, strict: bool = False) -> Any:
    stream = io.StringIO(text, newline="")
    return csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)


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
        widths = [len(row) for row in _sample(text, separator) if _filled(row)]
        split = [width for width in widths if width > 1]
        width, count = Counter(split).most_common(1)[0] if split else (1, 0)
        # The header is a row too, which a comma inside the numbers alone does not split.
        return 2 * len(split) > len(widths), count + (width > 1 and separator != ",")

    best = max(_SEPARATORS, key=regularity)
    return best if regularity(best)[0] or regularity(best)[1] > 2 else ","


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _extent(row: list[str]) -> int:
    """The row's length, without blank cells at its end."""
    return max((place + 1 for place, cell in enumerate(row) if cell.strip()), default=0)


def _header_row(sample: list[list[str]]) -> int:
    """The first row that is not a title. A title is narrower than a row of names below it."""
    rows = [number for number, row in enumerate(sample) if _filled(row)]
    first = rows[0]
    for number in rows[1:50]:
        row, widest = sample[number], _filled(sample[first])
        numeric = any(re.fullmatch(r"[-+]?[\d.,]*\d", cell.strip()) for cell in row)
        if _filled(row) > widest and (widest == 1 or not numeric):
            first = number
        elif numeric and _extent(row) <= _extent(sample[first]) > 2:
            break
    return first


def _parse_regular(
    text: str, separator: str, sample: list[list[str]], first: int
) -> list[pa.ChunkedArray] | None:
    """With pyarrow, which is fast but needs rows of one length and no space before a quote."""
    if '"' in text and (text.count('"') % 2 or (" " in text and f'{separator} "' in text)):
        return None
    names = [str(place) for place in range(len(sample[first]))]
    reader = _reader(text[:_SAMPLE_CHARACTERS], separator)
    list(islice(reader, first + 1))
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(text.encode()),
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=reader.line_num, block_size=2**23
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values='"' in text),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None
    # pyarrow lets two stray quotes swallow the rows between them. The strict parser does not.
    rows = len(columns[0]) + reader.line_num
    spare_lines = '"' in text and rows < max(map(text.count, "\r\n")) + (text[-1] not in "\r\n")
    spanning = (pc.any(pc.match_substring_regex(column, "[\r\n]")).as_py() for column in columns)
    return None if spare_lines and any(spanning) else columns


def _parse_irregular(text: str, separator: str, first: int, name: str) -> list[pa.ChunkedArray]:
    """Row by row: rows may differ in their trailing separators, and a fault gets its line."""
    reader = _reader(text, separator, strict=True)
    rows, line = [], 0
    try:
        width = _extent(next(islice(reader, first, None)))
        line = reader.line_num
        for row in reader:
            if _filled(row) and not _extent(row) <= width <= len(row):
                raise UnitdeltaError(
                    f"{name}, line {line + 1}: {len(row)} cells under a header of {width}: "
                    f"{shorten(separator.join(row), 60)}",
                    "Complete or remove that row, quote values that hold the separator, "
                    "or set --sep.",
                )
            if reader.line_num > line + 2 and any(_holds_rows(c, separator, width) for c in row):
                raise csv.Error(f"a quoted value holds the rows up to line {reader.line_num}")
            if _filled(row):
                rows.append(row[:width])
            line = reader.line_num
    except csv.Error as error:
        raise UnitdeltaError(
            f"{name}, line {line + 1}: {error}.", "Close the quote, and double any quote inside it."
        ) from error
    return [pa.chunked_array([[row[at] for row in rows]], pa.string()) for at in range(width)]


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Two stray quotes can make valid CSV, in which whole rows become part of one value."""
    counts = [line.count(separator) for line in cell.splitlines()]
    inner = counts[1:-1]
    return sum(inner) > 3 and {*inner, counts[0] + counts[-1]} == {width - 1}


def _without_blank_rows(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    filled = pc.not_equal(columns[0], "")
    for column in columns[1:]:
        if pc.all(filled).as_py():
            return columns
        filled = pc.or_(filled, pc.not_equal(column, ""))
    return [column.filter(filled) for column in columns]
