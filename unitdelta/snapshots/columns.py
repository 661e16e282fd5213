"""Settle each column's type over all snapshots together.

A settled column is int64, float64, bool, datetime64 or a Categorical of text, with the same
dtype in every snapshot. Each snapshot's column is first parsed on its own, and then converted
to the dtype that suits them all.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.notes import Notes
from unitdelta.snapshots.dates import DATELIKE, is_iso, readings_by_format
from unitdelta.snapshots.labels import PLAIN_NUMBER, all_match, any_match, as_labels, is_text
from unitdelta.snapshots.numerals import plain_numbers
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.text_cells import bad_cell, interpret, markers_as_null, unit_of
from unitdelta.snapshots.value_labels import with_codes_where_meant

if TYPE_CHECKING:
    from pandas.api.typing.aliases import ArrayLike

SettledValues: TypeAlias = "ArrayLike"  # (rows,): a Categorical for labels, or else a NumPy array
SettledDtype: TypeAlias = np.dtype | pd.CategoricalDtype
_Content: TypeAlias = Literal["dates", "numbers", "text"]  # as messages call them

_TIME = np.dtype("datetime64[us]")
_MICROSECONDS_PER_DAY = 86_400e6
_TRIAL_CELLS = 64  # enough to tell what a column is not
_CELLS_TO_DESCRIBE = 1000
_RARE_NOTATIONS = {
    r"^\(|\d-$": "(300) or 300- as negative",
    r"\d\p{Zs}\d": "spaces as thousands separators",
}


class Assumption(NamedTuple):
    """A choice that was made in reading a column, and that the user should see."""

    description: str
    flag: str = ""  # the option that would pin the choice, if there is one


def settle(
    name: str, columns: Sequence[pa.ChunkedArray], sources: Sequence[Source], *, as_text: bool
) -> list[SettledValues]:
    """Give one column the same type in every snapshot, with one array for each.

    `columns` hold it as each of the `sources` stores it. `as_text` reads it as labels.
    """
    as_text = as_text or _holds_codes(name, columns, sources)
    if not as_text:
        sources = _agreeing_on_dates(columns, sources)
    parsed = [
        parse_column(name, column, source, as_text=as_text)
        for column, source in zip(columns, sources, strict=True)
    ]
    parsed = _with_markers_as_labels(parsed, columns)
    dtype = _common_dtype(name, parsed, sources)
    _refuse_mixed_durations(name, columns, parsed, sources)
    return [
        convert_column(name, column, source, dtype)
        for column, source in zip(parsed, sources, strict=True)
    ]


def parse_column(
    name: str, column: pa.ChunkedArray, source: Source, *, as_text: bool
) -> pa.ChunkedArray:
    """Read one snapshot's column in the type that it has on its own. Durations become days."""
    stored_type = column.type
    if as_text or pa.types.is_time(stored_type) or isinstance(stored_type, pa.BaseExtensionType):
        return as_labels(column)
    if is_text(column):
        numbers = plain_numbers(column.cast(pa.string()), source.notation)
        if numbers is not None:
            return numbers
        return interpret(as_labels(column), source, name)
    if pa.types.is_decimal(stored_type):  # through text, which rounds as a CSV's number does
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_duration(stored_type):
        microseconds = column.cast(pa.duration("us"), safe=False).cast(pa.int64())
        return pc.divide(microseconds, _MICROSECONDS_PER_DAY)
    return column


def convert_column(
    name: str, column: pa.ChunkedArray, source: Source, dtype: SettledDtype
) -> SettledValues:
    """Turn a parsed column into an array of the settled dtype. An infinity is an error."""
    if isinstance(dtype, pd.CategoricalDtype):
        # A label's code is its position among the levels, and pandas' code for a gap is -1.
        levels = pa.array(dtype.categories.tolist(), pa.string())
        codes = pc.index_in(column.cast(pa.string()), levels).fill_null(-1)
        return pd.Categorical.from_codes(codes.to_numpy(), dtype=dtype)
    # Floats can stand beside other snapshots' dates only if they are all NaN, and so all missing.
    if dtype == _TIME and pa.types.is_floating(column.type):
        return np.full(len(column), "NaT", dtype)
    values = column.cast(pa.from_numpy_dtype(dtype), safe=False).to_numpy()
    if dtype == np.float64:
        refuse_infinities(name, values, source)
    return values


def refuse_infinities(name: str, values: Floats, source: Source) -> None:
    infinite = values[np.isinf(values)]
    if len(infinite):
        raise bad_cell(source, name, infinite[0], "is infinite", "Correct it or leave it blank.")


def _holds_codes(name: str, columns: Sequence[pa.ChunkedArray], sources: Sequence[Source]) -> bool:
    """Whether every snapshot has digits that were stored as text on purpose, such as postcodes."""
    for column, source in zip(columns, sources, strict=True):
        if not (is_text(column) and source.stores_type(name)):
            return False
        if not all_match(column.cast(pa.string()), r"^\s*\d*\s*$"):
            return False
    return True


def _agreeing_on_dates(
    columns: Sequence[pa.ChunkedArray], sources: Sequence[Source]
) -> Sequence[Source]:
    """The sources, with the one date format that suits these columns together, if there is one.

    So one snapshot's 31/12 settles another's 01/02.
    """
    date_columns = [column for column in columns if _holds_non_iso_dates(column)]
    # There is nothing to settle without such dates, or if the user gave --date-format.
    if not date_columns or sources[0].notation.date_format:
        return sources
    cells = pd.concat(map(_distinct_cells, date_columns), ignore_index=True)
    readings = readings_by_format(cells, given_format=None)
    date_format, times = next(iter(readings.items()))
    is_settled = not times.hasnans and all(map(times.equals, readings.values()))
    if not is_settled:  # no format reads every cell, or two disagree: each file is read on its own
        return sources
    return [source.with_date_format(date_format) for source in sources]


def _holds_non_iso_dates(column: pa.ChunkedArray) -> bool:
    """Whether the first cells are dates that need a format to be read, such as 31/12/2024."""
    if not is_text(column):
        return False
    first_cells = markers_as_null(as_labels(column[:_TRIAL_CELLS])).drop_null()
    return len(first_cells) > 0 and all_match(first_cells, DATELIKE) and not is_iso(first_cells)


def _distinct_cells(column: pa.ChunkedArray) -> pd.Series:
    """The column's distinct cells, without those that mean missing."""
    cells = markers_as_null(as_labels(column))
    return pc.unique(cells).drop_null().to_pandas()


def _with_markers_as_labels(
    parsed: list[pa.ChunkedArray], stored: Sequence[pa.ChunkedArray]
) -> list[pa.ChunkedArray]:
    """If some snapshot has labels, read as labels each column that parsing left empty.

    Parsing takes a column of nothing but NA for missing values, but among labels NA is a label too.
    `parsed` and `stored` hold the column in each snapshot, after parsing and before it.
    """
    has_labels = any(is_text(column) and not _is_empty(column) for column in parsed)
    if not has_labels:
        return parsed
    return [
        as_labels(original) if _is_empty(column) else column
        for column, original in zip(parsed, stored, strict=True)
    ]


def _is_empty(column: pa.ChunkedArray) -> bool:
    """Whether the column has rows, and no value in any of them."""
    # The first cells usually show a value, which spares a pass over the rest.
    return _all_missing(column.slice(0, _TRIAL_CELLS)) and _all_missing(column)


def _all_missing(column: pa.ChunkedArray) -> bool:
    is_missing = pc.is_null(column, nan_is_null=True)
    return bool(pc.all(is_missing).as_py())


def _content_of(column: pa.ChunkedArray) -> _Content:
    """Say what a parsed column holds. Flags count as numbers."""
    if is_text(column):
        return "text"
    if pa.types.is_temporal(column.type):
        return "dates"
    return "numbers"


def _common_dtype(
    name: str, parsed: Sequence[pa.ChunkedArray], sources: Sequence[Source]
) -> SettledDtype:
    """Choose the dtype that holds every snapshot's parsed column."""
    content = _common_content(name, parsed, sources)
    if content == "text":
        return _dtype_of_labels(parsed)
    if content == "dates":
        return _TIME
    if any(column.null_count for column in parsed):  # of NumPy's numbers, only floats hold a gap
        return np.dtype(np.float64)
    if all(pa.types.is_boolean(column.type) for column in parsed):
        return np.dtype(bool)
    if all(map(_fits_int64, parsed)):
        return np.dtype(np.int64)  # signed, since unsigned integers wrap on subtraction
    return np.dtype(np.float64)


def _common_content(
    name: str, parsed: Sequence[pa.ChunkedArray], sources: Sequence[Source]
) -> _Content | None:
    """Say what the columns hold, or give None if all are empty. It is an error if they differ."""
    snapshot_with: dict[_Content, int] = {}
    for snapshot, column in enumerate(parsed):
        if not _is_empty(column):
            snapshot_with[_content_of(column)] = snapshot
    if len(snapshot_with) <= 1:
        return next(iter(snapshot_with), None)

    # Text is the likeliest to be the mistake, and dates the least likely. Sorting the words happens
    # to give that order: dates, numbers, text.
    expected, *_, blamed = sorted(snapshot_with)
    expected_snapshot = snapshot_with[expected]
    blamed_snapshot = snapshot_with[blamed]
    counts = parsed[blamed_snapshot].drop_null().to_pandas().value_counts()
    suspect = counts.index[-1]  # the rarest value
    fault = f"does not match the {expected} that {sources[expected_snapshot].name} has there"
    fix = f"Make the files agree or, if these are labels, use --categorical '{name}'."
    raise bad_cell(sources[blamed_snapshot], name, suspect, fault, fix)


def _dtype_of_labels(columns: Sequence[pa.ChunkedArray]) -> pd.CategoricalDtype:
    """A dtype whose levels are all the labels of these columns, sorted."""
    labels = pa.chunked_array([pc.unique(column) for column in columns])
    levels = pc.unique(labels).drop_null().sort().to_pylist()
    return pd.CategoricalDtype(pd.Index(levels, dtype=object))


def _fits_int64(column: pa.ChunkedArray) -> bool:
    return pa.types.is_integer(column.type) and pc.max(column).as_py() < 2**63


def _refuse_mixed_durations(
    name: str,
    stored: Sequence[pa.ChunkedArray],
    parsed: Sequence[pa.ChunkedArray],
    sources: Sequence[Source],
) -> None:
    """Refuse durations in one snapshot beside plain numbers in another, whose unit is unknown."""
    with_durations = []
    without_durations = []
    for original, column, source in zip(stored, parsed, sources, strict=True):
        if _is_empty(column):
            continue
        if pa.types.is_duration(original.type):
            with_durations.append(source.name)
        else:
            without_durations.append(source.name)
    if with_durations and without_durations:
        raise UnitdeltaError(
            f"Column {name} holds durations in {with_durations[-1]}, "
            f"but not in {without_durations[-1]}.",
            "Store both as durations, or both as numbers of the same unit.",
        )


def how_read(
    name: str, columns: Sequence[pa.ChunkedArray], sources: Sequence[Source], values: SettledValues
) -> Assumption | None:
    """Describe how text became numbers or dates, if that took a choice that should be seen.

    `columns` are as the `sources` store them, and `values` is one of them once settled.
    """
    if values.dtype.kind == "M":  # dates
        return _how_dates_were_read(name, columns, sources)
    if values.dtype.kind in "if":  # integers or floats
        return _how_numbers_were_read(name, columns, sources)
    return None


def _how_dates_were_read(
    name: str, columns: Sequence[pa.ChunkedArray], sources: Sequence[Source]
) -> Assumption | None:
    """Name the format of dates that were not in ISO form."""
    if not any(map(_holds_non_iso_dates, columns)):
        return None
    agreeing = _agreeing_on_dates(columns, sources)
    date_format = agreeing[0].notation.date_format
    if not date_format:
        return Assumption(f"{name}: dates in each file's own form")
    return Assumption(f"{name}: dates as {date_format}", flag=f"--date-format {date_format}")


def _how_numbers_were_read(
    name: str, columns: Sequence[pa.ChunkedArray], sources: Sequence[Source]
) -> Assumption | None:
    """Describe what the first cells of text have besides plain numbers, if anything.

    That is a currency or %, or else a rare notation, such as (300) for a negative number.
    """
    samples = []
    text_sources = []
    for column, source in zip(columns, sources, strict=True):
        if is_text(column):
            samples.append(as_labels(column[:_CELLS_TO_DESCRIBE]))
            text_sources.append(source)
    if all(all_match(sample, PLAIN_NUMBER) for sample in samples):
        return None

    unit = unit_of(name, samples, text_sources)
    if unit == "%":
        return Assumption(f"{name}: percentages as fractions")
    if unit:
        return Assumption(f"{name}: amounts in {unit}")

    notations = []
    for pattern, description in _RARE_NOTATIONS.items():
        if any(any_match(sample, pattern) for sample in samples):
            notations.append(description)
    return Assumption(f"{name}: {', '.join(notations)}") if notations else None


def as_numbers(column: pd.Series) -> Floats:
    """Give a settled column as floats: flags as 0 and 1, and dates as days since 1970."""
    values = column.to_numpy()
    if values.dtype.kind == "M":
        since_1970 = values - np.datetime64(0, "D")
        return since_1970 / np.timedelta64(1, "D")
    return values.astype(np.float64, copy=False)


def numbers_in(name: str, source: Source, wanted_by: str | None) -> Floats:
    """Read one snapshot's column as floats, with NaN where a cell is missing.

    `wanted_by` is the option that needs numbers, for which labels or dates are an error.
    Without one, such a column gives NaN in every row.
    """
    if wanted_by is not None:
        # Of a Stata column, the option needs the codes and not their labels. The notes about that
        # are discarded here.
        (source,) = with_codes_where_meant([source], [name], as_numbers=[name], notes=Notes())
    if not source.rows:
        return np.empty(0)
    column = parse_column(name, source.column(name), source.with_notation_of([name]), as_text=False)
    if _content_of(column) == "numbers":
        return column.cast(pa.float64(), safe=False).to_numpy()
    if wanted_by is None:
        return np.full(source.rows, np.nan)
    example = column.drop_null()[0]
    fault = f"is no number, which {wanted_by} needs"
    raise bad_cell(source, name, example, fault, "Name a numeric column.")
