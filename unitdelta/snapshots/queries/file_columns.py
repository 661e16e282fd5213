"""Give a file's column its type for a query, as a run on that file would read it."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.calendar_days import without_zone
from unitdelta.snapshots.columns import parse_column
from unitdelta.snapshots.dates import DATELIKE
from unitdelta.snapshots.labels import all_match, any_match, as_labels, is_text, matching
from unitdelta.snapshots.numerals import NUMBERLIKE
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.text_cells import SUBTOTAL, UNCALCULATED, markers_as_null

_CODE = r"^(0\d+|\d{19,})$"  # digits that a number would not keep, as in 007
_NUMBER_OR_DATE = f"(?:{NUMBERLIKE})|(?:{DATELIKE})"
_THREE_DECIMALS = r"^(-?\d+\.\d{3})$"
_WITH_A_ZERO_ADDED = r"\10"  # to Arrow, this is the first group and then a 0
_FORMULA_WITHOUT_DATA = f"^({UNCALCULATED}|{SUBTOTAL})$"


class FileColumn(NamedTuple):
    """A file's column as a query sees it."""

    values: pa.ChunkedArray | None  # None if not even its text can be read
    error: UnitdeltaError | None = None  # that a run would give if it read the column
    odd_cell: str | None = None  # which keeps a column of numbers or dates from being one


def read_for_query(source: Source, name: str, *, holds_labels: bool) -> FileColumn:
    """Read a column in the type that SQL should see. `holds_labels` is the user's word for it."""
    try:
        stored = source.column(name)
    except UnitdeltaError as error:
        return FileColumn(None, error)
    if not is_text(stored) or source.stores_type(name):
        return FileColumn(_as_sql_takes_it(stored, source))

    text = as_labels(stored)
    if any_match(text, _CODE):
        return FileColumn(text, odd_cell=_padded_among_numbers(text))
    try:
        parsed = _parsed(stored, source, name)
    except UnitdeltaError as error:
        if any_match(text, _FORMULA_WITHOUT_DATA):
            return FileColumn(text, error)
        return FileColumn(text) if holds_labels else _with_words(text, source, name, error)
    # As numbers, the labels 1.10 and 1.1 would be one.
    if holds_labels and pa.types.is_floating(parsed.type):
        return FileColumn(text)
    return FileColumn(parsed)


def _parsed(text: pa.ChunkedArray, source: Source, name: str) -> pa.ChunkedArray:
    """Read text as the numbers, flags or dates that it holds. Labels stay text."""
    local_text, source = without_zone(text, source)
    parsed = parse_column(name, local_text, source, as_text=False)
    if pa.types.is_timestamp(parsed.type):
        return _as_dates_if_midnight(parsed)
    return _as_sql_takes_it(parsed, source)


def _padded_among_numbers(codes: pa.ChunkedArray) -> str | None:
    """A cell such as 08, if the others are digits of other lengths, and so may be quantities."""
    is_one_length = pc.count_distinct(pc.binary_length(codes)).as_py() == 1
    if is_one_length or not all_match(markers_as_null(codes), NUMBERLIKE):
        return None
    return matching(codes, _CODE)[0].as_py()


def _with_words(
    text: pa.ChunkedArray, source: Source, name: str, error: UnitdeltaError
) -> FileColumn:
    """A column that raised this error, as text, if the cause was words among its values.

    They may be codes such as A12, or mark a row of totals that the query is there to remove. The
    numbers or dates are spelled as SQL spells them, so that a cast or a comparison is right.
    """
    cells = markers_as_null(text)
    is_word = pc.invert(pc.match_substring_regex(cells, _NUMBER_OR_DATE))
    words = cells.filter(is_word)
    if not len(words):
        return FileColumn(text, error)
    try:
        values = _parsed(pc.if_else(is_word, None, cells), source, name)
    except UnitdeltaError as other_error:
        return FileColumn(text, other_error)
    # The text may reach the snapshot, where 1.234 could mean two things and 1.2340 cannot.
    spelled = pc.replace_substring_regex(as_labels(values), _THREE_DECIMALS, _WITH_A_ZERO_ADDED)
    return FileColumn(pc.if_else(is_word, cells, spelled), odd_cell=words[0].as_py())


def _as_sql_takes_it(column: pa.ChunkedArray, source: Source) -> pa.ChunkedArray:
    """The column with NULL for NaN, which SQL would add up, and without an offset for a zone."""
    if pa.types.is_floating(column.type):
        numbers = column.cast(pa.float64())
        return pc.if_else(pc.is_nan(numbers), None, numbers)
    zone = getattr(column.type, "tz", None) or ""
    if zone.startswith(("+", "-")):  # DuckDB knows zones only by name
        local_times, _ = without_zone(column, source)
        return local_times
    return column


def _as_dates_if_midnight(times: pa.ChunkedArray) -> pa.ChunkedArray:
    dates = times.cast(pa.date32())
    are_midnight = pc.equal(dates.cast(times.type), times)
    return dates if pc.all(are_midnight).as_py() else times
