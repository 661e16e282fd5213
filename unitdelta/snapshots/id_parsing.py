"""Read the id columns so that the same unit has the same id in every file."""

import contextlib
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import UnitdeltaError, counted
from unitdelta.snapshots.ids import ROW
from unitdelta.snapshots.labels import INTEGER, all_match, as_labels, is_text
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.text_cells import bad_cell

# Up to these, a float holds every whole number.
_EXACT_IN_FLOAT64 = 2**53
_EXACT_IN_FLOAT32 = 2**24
_LARGEST_INTEGER_ID = 10**18 - 1  # 18 digits, as for ids that are written as text


def read_ids(names: Sequence[str], sources: Sequence[Source]) -> list[pd.DataFrame]:
    """Read each source's ids, typed alike in all of them. With no names, number the rows."""
    if not names:
        return [pd.DataFrame({ROW: source.row_numbers()}) for source in sources]
    ids_by_source: list[dict[str, pd.Series]] = [{} for _ in sources]
    for name in names:
        clock = clock_of(name, sources)
        columns = [parse_id(name, source, clock) for source in sources]
        as_text = any(map(is_text, columns))
        for ids, column in zip(ids_by_source, columns, strict=True):
            ids[name] = id_values(column, as_text=as_text)
    return [pd.DataFrame(ids, copy=False) for ids in ids_by_source]


def clock_of(name: str, sources: Sequence[Source]) -> pa.DataType | None:
    """Give the timestamp type for an id column, if some source stores it as dates or times.

    The first such source decides the time zone. Casting the others to this type lets the same
    moment be spelled alike in all of them. Give None if the ids are not dates or times.
    """
    for source in sources:
        stored_type = source.type_of(name)
        if pa.types.is_timestamp(stored_type):
            return pa.timestamp("us", stored_type.tz)
        if pa.types.is_date(stored_type):
            return pa.timestamp("us")
    return None


def parse_id(name: str, source: Source, clock: pa.DataType | None) -> pa.ChunkedArray:
    """Read one id column as int64 if that loses nothing, and otherwise as text.

    An id may be a date or a time, as when each unit is a day. `clock` is then the timestamp type
    that all snapshots share, so that one moment gives the same text in each, whatever its zone or
    precision. For other ids it is None. A blank id is an error.
    """
    column = source.column(name)
    # A date needs no cast, since a time at midnight is also spelled as its date alone. The cast
    # would take it for midnight in UTC, which in the clock's zone may be on the day before.
    if clock is not None and not pa.types.is_date(column.type):
        # Text that cannot be cast to a time stays as it is written, and is paired as such.
        with contextlib.suppress(pa.ArrowException):
            column = column.cast(clock)
    if pa.types.is_floating(column.type):
        _refuse_inexact_floats(name, column, source)

    are_integers = _holds_short_integers(column)
    if not are_integers:
        # Digits in a CSV become integers, unless that changes them, as it would 007. In a format
        # that has types, text was the author's choice and stays.
        is_meant_as_text = is_text(column) and source.stores_type(name)
        column = as_labels(column)
        are_integers = not is_meant_as_text and all_match(column, INTEGER)
    _refuse_blanks(name, column, source)
    return column.cast(pa.int64()) if are_integers else column


def _holds_short_integers(column: pa.ChunkedArray) -> bool:
    """Whether the column is stored as integers, none of them above the largest of 18 digits."""
    if not pa.types.is_integer(column.type):
        return False
    largest = pc.max(column).as_py() or 0
    return largest <= _LARGEST_INTEGER_ID


def _refuse_inexact_floats(name: str, column: pa.ChunkedArray, source: Source) -> None:
    """Raise if the ids are so large that two of them may have been rounded to one float."""
    largest = pc.max(pc.abs(column)).as_py() or 0
    limit = _EXACT_IN_FLOAT64 if column.type == pa.float64() else _EXACT_IN_FLOAT32
    if largest > limit:
        fault = "is too large for a float to hold exactly"
        raise bad_cell(source, name, largest, fault, "Store the ids as text or integers.")


def _refuse_blanks(name: str, column: pa.ChunkedArray, source: Source) -> None:
    """Raise if an id is missing, and say in which row."""
    if not column.null_count:
        return
    first_row = pc.index(pc.is_null(column), True).as_py() + 1
    raise UnitdeltaError(
        f"{source.name}, column {name}: the id is blank in "
        f"{counted(column.null_count, 'row')}, first in data row {first_row:,}.",
        "Fill in the ids. Remove any row of totals, units or notes.",
    )


def id_values(column: pa.ChunkedArray, *, as_text: bool) -> pd.Series:
    """Hand a parsed id column over to pandas, as text or as integers."""
    if not as_text:
        return pd.Series(column.to_numpy())
    text = column.cast(pa.string())
    return text.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
