"""Split a whole delimited file into columns with pyarrow, and refuse rows that it would lose."""

import re
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv

from unitdelta.errors import UnitdeltaError, describe, shorten
from unitdelta.snapshots.formats.delimited.sniffing import Layout

_QUOTED_VALUE = rb'"(?:[^"]|"")*+"'
_LINE_START = rb"(?<![^\r\n])"
_LINE_END = rb"(?![^\r\n])"
_LINE_BREAKS = (b"\n", b"\r")
_BLOCK_BYTES = 2**23
_SEPARATORS_BY_CHANCE = 3  # so many in a value's inner lines may match the rows' by accident


class _Parsed(NamedTuple):
    """What pyarrow made of a file."""

    columns: list[pa.ChunkedArray]
    ragged_row: pyarrow.csv.InvalidRow | None  # one that was skipped for its number of cells


def split_into_columns(data: bytes, layout: Layout, name: str) -> list[pa.ChunkedArray]:
    """Split the rows below the header into columns of text. `data` is the file, in UTF-8."""
    try:
        return _split(data, layout, name)
    except pa.ArrowInvalid as error:
        # A stray quote is the likeliest cause, and has a better message than pyarrow's.
        _check_quotes(data, layout, name)
        raise UnitdeltaError(f"{name} cannot be read as CSV ({describe(error)}).") from error


def _split(data: bytes, layout: Layout, name: str) -> list[pa.ChunkedArray]:
    """Split the file into columns, and refuse it if a row would be lost.

    A row is ragged if it has another number of cells than the others. If that may come only from
    separators at the ends of the rows, those are cut off for a second try.
    """
    data = _without_spaces_before_quotes(data, layout.separator)
    parsed = _parse(data, layout)
    if _may_have_stray_quote(data, parsed, layout):
        _check_quotes(data, layout, name)
    if parsed.ragged_row is None:
        return parsed.columns

    evened = _without_trailing_separators(data, layout)
    if len(evened) < len(data):  # some rows had more trailing separators than others
        return _split(evened, replace(layout, row_width=layout.header_width), name)
    raise _ragged_row_error(parsed.ragged_row, data, layout, name)


def _parse(data: bytes, layout: Layout) -> _Parsed:
    """Have pyarrow read every cell as text, skipping the rows that have another width."""
    ragged_rows: list[pyarrow.csv.InvalidRow] = []

    def skip_row(row: pyarrow.csv.InvalidRow) -> str:
        is_blank = not row.text.strip(layout.separator + ' \t"')
        if not is_blank and not ragged_rows:
            ragged_rows.append(row)
        return "skip"

    # pyarrow can skip the lines above the data only if each of them ends in a line break.
    if not data.endswith(_LINE_BREAKS):
        data += b"\n"
    names = [str(position) for position in range(layout.row_width)]
    read_options = pyarrow.csv.ReadOptions(
        column_names=names, skip_rows=layout.lines_above_data, block_size=_BLOCK_BYTES
    )
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=layout.separator, newlines_in_values=b'"' in data, invalid_row_handler=skip_row
    )
    all_as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    table = pyarrow.csv.read_csv(pa.BufferReader(data), read_options, parse_options, all_as_text)
    return _Parsed(table.columns, ragged_rows[0] if ragged_rows else None)


def _without_spaces_before_quotes(data: bytes, separator: str) -> bytes:
    """Turn `a, "b"` into `a,"b"`, since pyarrow would keep quotes that follow a space."""
    # A search for one byte is many times faster than that for all three.
    if b'"' not in data or b" " not in data or f'{separator} "'.encode() not in data:
        return data
    spaces_and_value = rb"(?<=%s) +(?P<spaced>%s)" % (_escaped(separator), _QUOTED_VALUE)
    # A quoted value with no spaces before it is matched too, and put back as it is. The search
    # thus steps over it, and cannot mistake the end of "a, " for the start of a spaced value.
    value_alone = rb"(?P<unspaced>%s)" % _QUOTED_VALUE
    # Only one of the two groups takes part in a match, and the other is replaced by nothing.
    return re.sub(spaces_and_value + b"|" + value_alone, rb"\g<spaced>\g<unspaced>", data)


def _without_trailing_separators(data: bytes, layout: Layout) -> bytes:
    """Cut each row to the header's width, if all its cells past that are blank."""
    separator = _escaped(layout.separator)
    # A cell is a quoted value, or else any text up to the next separator or the end of the line.
    cell = rb"(?:%s[ \t]*+|[^%s\r\n]*+)" % (_QUOTED_VALUE, separator)
    named_cells = rb"(?P<kept>%s(?:%s%s){%d})" % (cell, separator, cell, layout.header_width - 1)
    blank_cells = rb'(?:%s[ "]*+)*+' % separator
    return re.sub(_LINE_START + named_cells + blank_cells + _LINE_END, rb"\g<kept>", data)


def _ragged_row_error(
    row: pyarrow.csv.InvalidRow, data: bytes, layout: Layout, name: str
) -> UnitdeltaError:
    """Make the error about a row with too few or too many cells, and find its line for it."""
    match = re.search(_LINE_START + re.escape(row.text.encode()) + _LINE_END, data)
    line = _line_at(match.start(), data) if match else 1
    return UnitdeltaError(
        f"{name}, line {line}: {row.actual_columns} cells under a header of "
        f"{layout.header_width}: {shorten(row.text, 60)}",
        "Complete or remove that row, quote values that hold the separator, or set --sep.",
    )


def _may_have_stray_quote(data: bytes, parsed: _Parsed, layout: Layout) -> bool:
    """Whether anything hints at a stray quote. Only then is the slow search for one made."""
    if b'"' not in data:
        return False
    has_unpaired_quote = data.count(b'"') % 2 == 1
    if parsed.ragged_row is not None or has_unpaired_quote:
        return True
    # Two stray quotes join the lines between them into one value, leaving fewer rows than lines.
    data_lines = _count_lines(data) - layout.lines_above_data
    return len(parsed.columns[0]) < data_lines


def _check_quotes(data: bytes, layout: Layout, name: str) -> None:
    """Refuse a stray quote, which pyarrow lets swallow the rows up to the next one."""
    separator = _escaped(layout.separator)
    cell_start = rb"(?<![^%s\r\n])" % separator
    cell_end = rb"[ \t]*+(?![^%s\r\n])" % separator
    # Match each value that opens with a quote, noting whether the quote is closed, and whether the
    # cell ends there.
    pattern = rb'%s"(?:[^"]|"")*+(?P<closing_quote>"?)(?P<cell_end>%s)?' % (cell_start, cell_end)
    for value in re.finditer(pattern, data):
        fault = _fault_of_quoted(value, layout)
        if fault is None:
            continue
        line = _line_at(value.start(), data)
        if line > layout.lines_above_data:  # pyarrow skips the titles and the header
            raise UnitdeltaError(
                f"{name}, line {line}: {fault}.", "Close the quote, and double any quote inside it."
            )


def _fault_of_quoted(value: re.Match[bytes], layout: Layout) -> str | None:
    """Say what is wrong with a value that opens with a quote, or give None if nothing is.

    The match's group `closing_quote` is empty if the quote is never closed, and its group
    `cell_end` is None if more text follows the closing quote in the same cell.
    """
    if not value["closing_quote"]:
        return "unexpected end of data"
    text = value.group()
    if b"\n" not in text and b"\r" not in text:  # within one line, it cannot swallow a row
        return None
    closes_inside_a_cell = value["cell_end"] is None
    if closes_inside_a_cell or _looks_like_rows(text, layout):
        return "a quoted value holds other rows"
    return None


def _looks_like_rows(value: bytes, layout: Layout) -> bool:
    """Whether each line of a quoted value has as many separators as a row of the table.

    The first and last lines count as one: they are the end of one row and the start of another.
    """
    separator = layout.separator.encode()
    counts = [line.count(separator) for line in value.splitlines()]
    inner_counts = counts[1:-1]
    # So few separators may match by chance, as the commas of an address can.
    if sum(inner_counts) <= _SEPARATORS_BY_CHANCE:
        return False
    outer_count = counts[0] + counts[-1]
    per_row = layout.header_width - 1
    return all(count == per_row for count in [*inner_counts, outer_count])


def _escaped(separator: str) -> bytes:
    return re.escape(separator.encode())


def _line_at(offset: int, data: bytes) -> int:
    """The number of the line that has the byte at this offset, counted from 1."""
    return _count_lines(data[: offset + 1])


def _count_lines(data: bytes) -> int:
    """Count the lines, whether they end in LF, CR or both. The last may end in neither."""
    breaks = max(data.count(b"\n"), data.count(b"\r"))
    return breaks if data.endswith(_LINE_BREAKS) else breaks + 1
