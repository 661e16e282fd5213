"""Find a delimited file's separator and header from its first rows."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.formats.grid import extent, filled_count, find_header

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ("\t", ";", "|", ",")  # on a tie, the comma is the likeliest to be part of a value
_SAMPLE_CHARACTERS = 2**20
_SAMPLE_ROWS = 1000
_LONGEST_CHARACTER = 4  # bytes, in UTF-8
_CHARACTERS_FOR_PADDING = 2**16
_CONVINCING_SCORE = 3  # for a separator that leaves most rows whole


@dataclass(frozen=True)
class Layout:
    """Where a delimited file's table starts, and how its rows are divided."""

    separator: str
    header: list[str]
    header_row: int  # counted from 0, with any titles above it
    lines_above_data: int  # a row takes several lines, if a quoted value does
    header_width: int  # in cells, without the blank ones at its end
    row_width: int  # the rows' usual width, with their trailing blanks; at least the header's


class _Regularity(NamedTuple):
    """How well a separator divides the rows. The greater of two is the better."""

    splits_most_rows: bool
    score: int  # about the number of rows that it splits into equally many cells


def opening_text(data: bytes) -> str:
    """Decode the start of a file in UTF-8, as the sample from which its layout is judged.

    A few bytes more are taken, so that a text longer than `_SAMPLE_CHARACTERS` shows that the file
    goes on.
    """
    return data[: _SAMPLE_CHARACTERS + _LONGEST_CHARACTER].decode(errors="ignore")


def sniff_layout(opening: str, name: str, given_separator: str | None) -> Layout:
    """Find the layout from a file's `opening_text`. `given_separator` is the user's --sep."""
    if given_separator is None:
        separator = _likeliest_separator(opening)
    else:
        separator = _checked_separator(given_separator)
    sample = _sample_rows(opening, separator)
    header_row = find_header(name, sample)

    # Read once more, up to the header, for the reader's count of lines.
    reader = _row_reader(opening, separator)
    *_titles, header = islice(reader, header_row + 1)
    header_width = extent(header)
    usual_width = _commonest(_widths(sample[header_row:]))
    return Layout(
        separator=separator,
        header=header,
        header_row=header_row,
        lines_above_data=reader.line_num,
        header_width=header_width,
        row_width=max(usual_width, header_width),
    )


def padded_columns(opening: str, layout: Layout) -> set[int]:
    """Find the columns in which some early cell has spaces around its text."""
    lines = opening[:_CHARACTERS_FOR_PADDING].splitlines()
    data_lines = lines[layout.header_row + 1 :]
    padded = set()
    for row in csv.reader(data_lines, delimiter=layout.separator):
        for position, cell in enumerate(row):
            trimmed = cell.strip()
            if trimmed and trimmed != cell:
                padded.add(position)
    return padded


def _checked_separator(given: str) -> str:
    """The character that the user's --sep means."""
    if given in ("tab", "\\t"):
        return "\t"
    if len(given) != 1 or not given.isascii() or given in '"\r\n':
        raise UnitdeltaError(f"--sep takes one ASCII character or `tab`, not '{given}'.")
    return given


def _likeliest_separator(opening: str) -> str:
    """Choose the separator that divides the rows best, or the comma if none is convincing."""
    regularities = {separator: _regularity(opening, separator) for separator in _SEPARATORS}
    best = max(_SEPARATORS, key=lambda separator: regularities[separator])
    regularity = regularities[best]
    if regularity.splits_most_rows or regularity.score >= _CONVINCING_SCORE:
        return best
    return ","


def _regularity(opening: str, separator: str) -> _Regularity:
    """Measure how well this separator divides the sample's rows."""
    widths = _widths(_sample_rows(opening, separator))
    split_widths = [width for width in widths if width > 1]
    if not split_widths:
        return _Regularity(splits_most_rows=False, score=0)
    score = split_widths.count(_commonest(split_widths))
    if separator != ",":
        # A comma is often part of a value, as in 1,5, so any other separator starts one row ahead.
        score += 1
    return _Regularity(splits_most_rows=2 * len(split_widths) > len(widths), score=score)


def _widths(rows: list[list[str]]) -> list[int]:
    """Count the cells of each row that is not blank."""
    return [len(row) for row in rows if filled_count(row)]


def _commonest(widths: list[int]) -> int:
    ((width, _count),) = Counter(widths).most_common(1)
    return width


def _sample_rows(opening: str, separator: str) -> list[list[str]]:
    """Split the first rows into cells, leaving out a last one that may have been cut short."""
    reader = _row_reader(opening[:_SAMPLE_CHARACTERS], separator)
    rows = []
    try:
        for row in islice(reader, _SAMPLE_ROWS):
            rows.append(row)
    except csv.Error:  # the full parse reports it, with its line
        return rows
    file_goes_on = len(opening) > _SAMPLE_CHARACTERS
    if file_goes_on and len(rows) > 1:
        return rows[:-1]
    return rows


def _row_reader(text: str, separator: str) -> "Reader":
    stream = io.StringIO(text, newline="")
    return csv.reader(stream, delimiter=separator, skipinitialspace=True)
