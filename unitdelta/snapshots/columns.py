"""Settle each column's type over all snapshots together.

A settled column is int64, float64, bool, datetime64 or a Categorical of text, with the same
dtype in every snapshot.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.notes import Notes
from unitdelta.snapshots import cells
from unitdelta.snapshots.dates import readings
from unitdelta.snapshots.labels import PLAIN_NUMBER, all_match, as_labels, is_text
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.value_labels import with_codes_where_meant

_TIME = np.dtype("datetime64[us]")


def settle(
    name: str, columns: Sequence[pa.ChunkedArray], sources: Sequence[Source], as_text: bool
) -> list[Any]:
    """One array per snapshot."""
    as_text = as_text or all(map(_holds_codes, [name] * len(sources), columns, sources))
    sources = sources if as_text else _agreeing_on_dates(columns, sources)
    typed = [
        parse(name, column, source, as_text)
        for column, source in zip(columns, sources, strict=True)
    ]
    if any(is_text(values) and not _is_empty(values) for values in typed):
        # Among labels, a file with nothing but NA holds the label NA.
        typed = [as_labels(c) if _is_empty(t) else t for t, c in zip(typed, columns, strict=True)]
    dtype = _common_dtype(name, typed, sources)
    stored = zip(columns, typed, sources, strict=True)
    spans = {pa.types.is_duration(c.type): s.name for c, t, s in stored if not _is_empty(t)}
    if len(spans) > 1:
        raise UnitdeltaError(
            f"Column {name} holds durations in {spans[True]}, but not in {spans[False]}.",
            "Store both as durations, or both as numbers of the same unit.",
        )
    return [convert(name, t, source, dtype) for t, source in zip(typed, sources, strict=True)]


def _other_dates(columns: Sequence[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    heads = [
        (c, cells.markers_as_null(as_labels(c[:64])).drop_null()) for c in columns if is_text(c)
    ]
    return [
        c
        for c, head in heads
        if len(head) and all_match(head, cells.DATELIKE) and not cells.is_iso(head)
    ]


def _agreeing_on_dates(
    columns: Sequence[pa.ChunkedArray], sources: Sequence[Source]
) -> Sequence[Source]:
    """One snapshot's 31/12 settles another's 01/02."""
    if not (dated := _other_dates(columns)) or sources[0].notation.dates:
        return sources
    distinct = pd.concat(
        pc.unique(cells.markers_as_null(as_labels(c))).drop_null().to_pandas() for c in dated
    )
    (form, times), *others = readings(distinct.reset_index(drop=True), None).items()
    if times.hasnans or not all(times.equals(other) for _, other in others):
        return sources
    return [replace(source, notation=replace(source.notation, dates=form)) for source in sources]


def how_read(
    name: str, columns: Sequence[pa.ChunkedArray], sources: Sequence[Source], values: Any
) -> tuple[str, str] | None:
    """The choice and its flag, if text became numbers or dates in a way that should be seen."""
    text = [(c[:1000], s) for c, s in zip(columns, sources, strict=True) if is_text(c)]
    if values.dtype.kind == "M" and _other_dates(columns):
        form = _agreeing_on_dates(columns, sources)[0].notation.dates
        return (
            (f"{name}: dates as {form}", f"--date-format {form}")
            if form
            else (f"{name}: dates in each file's own form", "")
        )
    if values.dtype.kind not in "if" or not text:
        return None
    heads, own = [as_labels(c) for c, _ in text], [source for _, source in text]
    if all(all_match(head, PLAIN_NUMBER) for head in heads):
        return None
    if unit := cells.unit_of(name, heads, own):
        return f"{name}: {'percentages as fractions' if unit == '%' else f'amounts in {unit}'}", ""
    odd = {
        r"^\(|\d-$": "(300) or 300- as negative",
        r"\d\p{Zs}\d": "spaces as thousands separators",
    }
    found = [
        how
        for pattern, how in odd.items()
        if any(pc.any(pc.match_substring_regex(h, pattern)).as_py() for h in heads)
    ]
    return (f"{name}: {', '.join(found)}", "") if found else None


def parse(name: str, column: pa.ChunkedArray, source: Source, as_text: bool) -> pa.ChunkedArray:
    """The column in the type that it has on its own."""
    kind = column.type
    if as_text or pa.types.is_time(kind) or isinstance(kind, pa.BaseExtensionType):
        return as_labels(column)
    if is_text(column):
        numbers = cells.plain_numbers(column.cast(pa.string()), source)
        return cells.interpret(as_labels(column), source, name) if numbers is None else numbers
    if pa.types.is_decimal(kind):  # through text, which rounds as a CSV's number does
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_duration(kind):
        return pc.divide(column.cast(pa.duration("us"), safe=False).cast(pa.int64()), 86_400e6)
    return column


def convert(name: str, column: pa.ChunkedArray, source: Source, dtype: Any) -> Any:
    """A parsed column as an array of the settled dtype."""
    if isinstance(dtype, pd.CategoricalDtype):
        levels = pa.array(dtype.categories.tolist(), pa.string())
        codes = pc.index_in(column.cast(pa.string()), levels).fill_null(-1)
        return pd.Categorical.from_codes(codes.to_numpy(), dtype=dtype)
    if dtype == _TIME and pa.types.is_floating(column.type):  # nothing but NaN
        return np.full(len(column), "NaT", dtype)
    values = column.cast(pa.from_numpy_dtype(dtype), safe=False).to_numpy()
    if dtype == np.float64 and np.isinf(values).any():
        infinite = values[np.isinf(values)][0]
        raise cells.bad_cell(source, name, infinite, "is infinite", "Correct it or leave it blank.")
    return values


def _holds_codes(name: str, column: pa.ChunkedArray, source: Source) -> bool:
    """Digits that were stored as text on purpose, such as postcodes."""
    stored = is_text(column) and source.stores_type(name)
    return stored and all_match(column.cast(pa.string()), r"^\s*\d*\s*$")


def _is_empty(column: pa.ChunkedArray) -> bool:
    return pc.all(pc.is_null(column.slice(0, 64), nan_is_null=True)).as_py() and (
        pc.all(pc.is_null(column, nan_is_null=True)).as_py()
    )


def _kind(column: pa.ChunkedArray) -> str:
    return (
        "text" if is_text(column) else "dates" if pa.types.is_temporal(column.type) else "numbers"
    )


def _common_dtype(
    name: str,
    typed: Sequence[pa.ChunkedArray],
    sources: Sequence[Source],
) -> Any:
    kinds = {
        _kind(column): (column, source)
        for column, source in zip(typed, sources, strict=True)
        if not _is_empty(column)
    }
    if len(kinds) > 1:
        odd, usual = sorted(kinds, reverse=True)[0], sorted(kinds)[0]
        column, source = kinds[odd]
        raise cells.bad_cell(
            source,
            name,
            column.drop_null().to_pandas().value_counts().index[-1],  # the rarest is the suspect
            f"does not match the {usual} that {kinds[usual][1].name} has there",
            f"Make the files agree or, if these are labels, use --categorical '{name}'.",
        )
    if "text" in kinds:
        levels = pc.unique(pa.chunked_array([pc.unique(column) for column in typed]))
        return pd.CategoricalDtype(pd.Index(levels.drop_null().sort().to_pylist(), dtype=object))
    if "dates" in kinds:
        return _TIME
    if not any(column.null_count for column in typed):
        if all(pa.types.is_boolean(column.type) for column in typed):
            return np.dtype(bool)
        if all(pa.types.is_integer(c.type) and pc.max(c).as_py() < 2**63 for c in typed):
            return np.dtype(np.int64)  # signed, since unsigned integers wrap on subtraction
    return np.dtype(np.float64)


def as_numbers(column: pd.Series) -> Floats:
    """Flags as 0 and 1, and dates as days since 1970."""
    values = column.to_numpy()
    if values.dtype.kind == "M":
        return (values - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return values.astype(np.float64, copy=False)


def numbers_in(name: str, source: Source, wanted_by: str | None) -> Floats:
    """NaN where a cell is missing. Labels are an error, or all NaN if nothing wants them."""
    if wanted_by is not None:
        (source,) = with_codes_where_meant([source], [name], [name], Notes())
    column = (
        parse(name, source.column(name), source.reading([name]), False) if source.rows else None
    )
    if column is None or _kind(column) == "numbers":
        return np.empty(0) if column is None else column.cast(pa.float64(), safe=False).to_numpy()
    if wanted_by is None:
        return np.full(source.rows, np.nan)
    fault = f"is no number, which {wanted_by} needs"
    raise cells.bad_cell(source, name, column.drop_null()[0], fault, "Name a numeric column.")
