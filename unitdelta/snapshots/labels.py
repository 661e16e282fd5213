"""Spell values as text in one way, whatever file or type they came from."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Ints
from unitdelta.snapshots.names import tidy

INTEGER = r"^(0|-?[1-9]\d{0,17})$"  # text that comes back unchanged from an int64
PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_WHOLE_NUMBER = r"^-?\d+(\.0+)?$"
_FIRST_CELLS = 1000
_INT64_LIMIT = 2.0**63


class Encoded(NamedTuple):
    """A column as its distinct values, and each row's position among them."""

    codes: Ints  # (rows,)
    distinct: pa.ChunkedArray  # null is one of them, if the column has a gap


def is_text(column: pa.ChunkedArray) -> bool:
    """Whether the column has one of Arrow's types for text."""
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def all_match(text: pa.ChunkedArray, pattern: str) -> bool:
    """Whether the pattern is found in every cell that is not null."""
    # If some cell lacks it, then usually one of the first does, which spares a look at the rest.
    for cells in (text[:_FIRST_CELLS], text):
        matches = pc.match_substring_regex(cells, pattern)
        if not pc.all(matches, min_count=0).as_py():
            return False
    return True


def any_match(text: pa.ChunkedArray, pattern: str) -> bool:
    """Whether the pattern is found in some cell."""
    matches = pc.match_substring_regex(text, pattern)
    return pc.any(matches, min_count=0).as_py()


def matching(text: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    """The cells in which the pattern is found."""
    return text.filter(pc.match_substring_regex(text, pattern))


def blank_as_null(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put null in place of each empty cell. A column that has none is not copied."""
    is_blank = pc.equal(text, "")
    if pc.any(is_blank).as_py():
        return pc.if_else(is_blank, None, text)
    return text


def as_labels(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell any column as trimmed text with composed accents, null where blank, and 12 for 12.0."""
    if pa.types.is_floating(column.type):
        return _float_labels(column)
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    if pa.types.is_timestamp(column.type):
        return _time_labels(column)
    if isinstance(column.type, pa.BaseExtensionType):  # such as UUIDs
        labels = [str(value) if value else value for value in column.to_pylist()]
        return pa.chunked_array([labels], pa.string())
    if pa.types.is_decimal(column.type):
        # Arrow spells a zero that has many decimals as 0E-10.
        column = pc.replace_substring_regex(column.cast(pa.string()), r"^0\.?E-\d+$", "0")
    return _text_labels(column)


def _float_labels(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell floats, with the whole ones as integers and NaN as null."""
    numbers = pc.if_else(pc.is_nan(column), None, column.cast(pa.float64()))
    has_no_fraction = pc.equal(pc.floor(numbers), numbers)
    fits_int64 = pc.less(pc.abs(numbers), _INT64_LIMIT)
    is_whole = pc.and_(has_no_fraction, fits_int64)
    digits = pc.if_else(is_whole, numbers, 0.0).cast(pa.int64(), safe=False).cast(pa.string())
    return pc.if_else(is_whole, digits, numbers.cast(pa.string()))


def _time_labels(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell times without a fraction of zero, and midnight as the date alone."""
    any_zone = r"(Z|[-+]\d{4})?$"  # as in Z or +0100; the \1 below puts it back
    text = pc.replace_substring_regex(column.cast(pa.string()), rf"\.0+{any_zone}", r"\1")
    return pc.replace_substring_regex(text, f" 00:00:00{any_zone}", "")


def _text_labels(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Tidy the column's text. If it holds only whole numbers, drop the .0 of any."""
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    text = blank_as_null(text)
    is_ascii = pc.all(pc.string_is_ascii(text), min_count=0).as_py()
    # Only text beyond ASCII can have two forms. `tidy` is slow, so it sees each distinct text once.
    if not is_ascii:
        distinct = pc.unique(text).drop_null()
        composed = pa.array(map(tidy, distinct.to_pylist()), pa.string())
        text = composed.take(pc.index_in(text, distinct))
    some_end_in_zero = pc.any(pc.ends_with(text, "0")).as_py()  # far quicker than a pattern
    if some_end_in_zero and all_match(text, _WHOLE_NUMBER):
        return pc.replace_substring_regex(text, r"\.0+$", "")
    return text


def encoded(column: pa.ChunkedArray) -> Encoded:
    """Split a column into codes and distinct values, so that each value is parsed only once."""
    coded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    return Encoded(coded.indices.to_numpy(), pa.chunked_array([coded.dictionary]))


def label_of(value: object) -> str:
    """Spell one value as a label, for matching a model's levels and classes to a file's."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return tidy(value.decode())
    return tidy(str(value))
