"""Values as text, spelled one way whatever file or type they came from."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.snapshots.names import tidy

INTEGER = r"^(0|-?[1-9]\d{0,17})$"  # text that comes back unchanged from an int64
PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_WHOLE = r"^-?\d+(\.0+)?$"


def is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def all_match(text: pa.ChunkedArray, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(text, pattern), min_count=0).as_py()


def blank_as_null(text: pa.ChunkedArray) -> pa.ChunkedArray:
    blank = pc.equal(text, "")
    return pc.if_else(blank, None, text) if pc.any(blank).as_py() else text


def as_labels(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trimmed text with composed accents, null where blank, and 12 for 12.0."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column.cast(pa.float64()))
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        digits = pc.if_else(whole, column, 0.0).cast(pa.int64(), safe=False).cast(pa.string())
        return pc.if_else(whole, digits, column.cast(pa.string()))
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    if pa.types.is_timestamp(column.type):
        text = pc.replace_substring_regex(column.cast(pa.string()), r"\.0+(Z|[-+]\d{4})?$", r"\1")
        return pc.replace_substring_regex(text, r" 00:00:00(Z|[-+]\d{4})?$", "")
    if isinstance(column.type, pa.BaseExtensionType):  # such as UUIDs
        return pa.chunked_array([[v and str(v) for v in column.to_pylist()]], pa.string())
    if pa.types.is_decimal(column.type):
        column = pc.replace_substring_regex(column.cast(pa.string()), r"^0\.?E-\d+$", "0")
    text = blank_as_null(pc.utf8_trim_whitespace(column.cast(pa.string())))
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        distinct = pc.unique(text).drop_null()
        composed = pa.array(map(tidy, distinct.to_pylist()), pa.string())
        text = composed.take(pc.index_in(text, distinct))
    if pc.any(pc.ends_with(text, "0")).as_py() and all_match(text, _WHOLE):
        return pc.replace_substring_regex(text, r"\.0+$", "")
    return text


def encoded(column: pa.ChunkedArray) -> tuple[Any, pa.ChunkedArray]:
    """Each row's place among the distinct values, and those, so that each is parsed only once."""
    coded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    return coded.indices.to_numpy(), pa.chunked_array([coded.dictionary])


def label_of(value: Any) -> str:
    """One value's label, for matching a model's levels and classes to a file's."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return tidy(value.decode() if isinstance(value, bytes) else str(value))
