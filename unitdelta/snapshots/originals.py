"""Undo the settling of a column, for a model that was trained on it as it was stored.

Settling tidies labels and widens numbers so that snapshots compare. A user's model may tell
the difference: 2 is not "2", and a scaler rounds float32 in its own way.
"""

import io
from collections.abc import Callable, Sequence
from datetime import timedelta, timezone
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.snapshots.columns import how_read
from unitdelta.snapshots.labels import all_match, as_labels, is_text
from unitdelta.snapshots.source import Source

Restorer = Callable[[pd.Series], pd.Series]
FEW_VALUES = 50  # up to which numbers may be a model's levels
_FLAGS = {"true": True, "false": False}


def as_objects(
    column: pd.Series, values: Sequence[Any] | None = None, missing: Any = np.nan
) -> pd.Series:
    """A Categorical as plain values. `values` replace its categories."""
    choices = np.empty(len(column.cat.categories) + 1, dtype=object)
    choices[:] = [*(column.cat.categories if values is None else values), missing]
    return pd.Series(choices[column.cat.codes.to_numpy()], column.index, object)


def restorers(
    name: str, settled: Sequence[pd.Series], sources: Sequence[Source], as_text: bool, by_hand: bool
) -> list[Restorer | None]:
    """The forms in which the column may have been trained on, the likeliest first.

    None leaves it as it is. `as_text` says that a CSV's digits are meant as text, and
    `by_hand` that users' own code reads the column, which may take numbers for levels.
    """
    dtype, typed = settled[0].dtype, [source for source in sources if source.stores_type(name)]
    if isinstance(dtype, pd.CategoricalDtype):
        tidy = _label_restorer(name, dtype.categories.tolist(), sources, as_text)
        if typed:
            return [tidy]
        labels = [as_labels(source.column(name)).to_pandas() for source in sources]
        written, read = _spellings(name, labels, sources)
        return [tidy, written, read] if as_text else [read, written, tidy]
    kinds = [source.type_of(name) for source in typed]
    if dtype.kind == "M" and typed:
        clock = partial(_clock, getattr(kinds[0], "tz", None), getattr(kinds[0], "unit", "us"))
        return [_dates, clock] if pa.types.is_date(kinds[0]) else [clock]
    if dtype.kind == "M":
        return [_spellings(name, settled, sources)[0], partial(_clock, _zone(name, sources), "us")]
    if kinds and all(kind == pa.float32() for kind in kinds) and typed == list(sources):
        return [lambda column: column.astype(np.float32)]
    if kinds and pa.types.is_duration(kinds[0]):
        return [partial(_duration, kinds[0].unit)]
    if kinds and pa.types.is_boolean(kinds[0]) and dtype.kind == "f":
        return [_flags, None]
    if (
        by_hand
        and not typed
        and how_read(name, [s.column(name) for s in sources], sources, settled[0])
    ):
        return [None, _spellings(name, settled, sources)[0]]  # it may take off the % itself
    if not by_hand or any(column.head(1000).nunique() > FEW_VALUES for column in settled):
        return [None]
    whole = dtype.kind == "f" and all(map(_fits_integers, settled))
    others: list[Restorer | None] = [_whole] * whole
    if not typed:
        written, read = _spellings(name, settled, sources)
        flags = whole and all(all_match(s.column(name), "(?i)^(\\D*)$") for s in sources)
        return [read if flags else None, written, *others]
    return [None, *others]


def _fits_integers(column: pd.Series) -> bool:
    values = column.dropna()
    return bool(((values % 1 == 0) & (abs(values) < 2**63)).all())


def _spellings(
    name: str, settled: Sequence[pd.Series], sources: Sequence[Source]
) -> tuple[Restorer, Restorer]:
    """Back to the cells as they are written, and to what pandas.read_csv makes of them."""
    cells = pd.concat(
        pd.DataFrame({"value": values.to_numpy(), "cell": source.column(name).to_pandas()})
        .dropna()
        .drop_duplicates("value")
        for values, source in zip(settled, sources, strict=True)
    ).drop_duplicates("value")
    text = cells.to_csv(columns=["cell"], index=False)
    read = pd.read_csv(io.StringIO(text), skip_blank_lines=False)["cell"]
    keys = pd.Index(cells["value"])
    return partial(_looked_up, keys, cells["cell"]), partial(_looked_up, keys, read)


def _looked_up(keys: pd.Index, values: pd.Series, column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        places = np.append(keys.get_indexer(column.cat.categories), -1)[column.cat.codes]
    else:
        places = keys.get_indexer(column)
    found = pd.Series(np.append(values.to_numpy(object), np.nan)[places], column.index, object)
    return found if values.dtype.kind == "O" else found.infer_objects()


def _zone(name: str, sources: Sequence[Source]) -> Any:
    """The one offset that a CSV's times have. UTC stands in for several."""
    pattern = r":\d\d(?:\.\d+)?(?P<offset>Z| UTC|[-+][\d:]+)$"
    found = (pc.extract_regex(source.column(name), pattern).drop_null() for source in sources)
    offsets = {text for own in found for text in pc.unique(pc.struct_field(own, 0)).to_pylist()}
    zones = {pd.Timestamp(f"2000-01-01 00:00{offset}").utcoffset() for offset in offsets}
    return timezone(zones.pop() if len(zones) == 1 else timedelta(0)) if zones else None


def _clock(zone: Any, unit: str, column: pd.Series) -> pd.Series:
    column = column.dt.as_unit(unit)
    return column if zone is None else column.dt.tz_localize("UTC").dt.tz_convert(zone)


def _duration(unit: str, column: pd.Series) -> pd.Series:
    return pd.to_timedelta(column, unit="D").dt.round("us").dt.as_unit(unit)


def _dates(column: pd.Series) -> pd.Series:
    return column.dt.date.where(column.notna(), None)


def _whole(column: pd.Series) -> pd.Series:
    return column.round().astype("Int64")


def _flags(column: pd.Series) -> pd.Series:
    return column.map({0: False, 1: True}).astype(object).where(column.notna(), None)


def lost_spelling(name: str, sources: Sequence[Source]) -> bool:
    """Whether tidying changed some label in a way that cannot be undone."""
    spellings: dict[str | None, set[str]] = {}
    for source in sources:
        if source.positions[name] in source.trimmed:
            return True
        for label, value in _stored(name, source):
            spellings.setdefault(label, set()).update([value] if isinstance(value, str) else [])
    return any(len(values) > 1 for label, values in spellings.items() if label is not None)


def _stored(name: str, source: Source) -> list[tuple[str | None, Any]]:
    """Each distinct value of a typed column, with its label."""
    if not source.stores_type(name):
        return []
    distinct = pa.chunked_array([pc.unique(source.column(name))])
    values = distinct.to_pylist()
    if not is_text(distinct):
        values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    return list(zip(as_labels(distinct).to_pylist(), values, strict=True))


def _label_restorer(
    name: str, labels: list[str], sources: Sequence[Source], as_text: bool
) -> Restorer:
    read: list[Any] = labels  # as pandas would read them from a CSV
    if all(label.lower() in _FLAGS for label in labels):
        read = [_FLAGS[label.lower()] for label in labels]
    elif (
        not as_text and (numbers := pd.to_numeric(pd.Series(labels), errors="coerce")).notna().all()
    ):
        read = numbers.tolist()
    stored = dict(entry for source in reversed(sources) for entry in _stored(name, source))
    values = [stored.get(label, value) for label, value in zip(labels, read, strict=True)]
    dtypes = [source.dtype_in_pandas(name) for source in sources]
    first = next((dtype for dtype in dtypes if dtype is not None), None)
    if isinstance(first, pd.PeriodDtype):
        return partial(_taken, pd.array([*labels, None], dtype=first))
    if isinstance(first, pd.CategoricalDtype):
        others = (dtype.categories for dtype in dtypes if isinstance(dtype, pd.CategoricalDtype))
        known = dict.fromkeys(chain(*others))
        spelled = set(map(str, known))
        known |= dict.fromkeys(v for v in values if v not in known and str(v) not in spelled)
        levels = first.categories if len(known) == len(first.categories) else pd.Index(list(known))
        by_text = {str(level): place for place, level in enumerate(levels)}
        places = levels.get_indexer(pd.Index(values, dtype=object))
        codes = [by_text.get(value, place) for value, place in zip(values, places, strict=True)]
        return partial(_taken, pd.Categorical.from_codes([*codes, -1], levels, first.ordered))
    missing = stored[None] if isinstance(stored.get(None), str) else _gap_in_text(sources[0])
    if all(isinstance(value, str) for value in values):
        return partial(as_objects, values=values, missing=missing)
    return lambda column: as_objects(column, values).infer_objects()


def _gap_in_text(source: Source) -> float | None:
    """What pandas reads for missing text. From Parquet that was None until pandas 3."""
    if source.format != "parquet":
        return np.nan
    return pa.table({"text": pa.nulls(1, pa.string())}).to_pandas()["text"][0]


def _taken(values: Any, column: pd.Series) -> pd.Series:
    return pd.Series(values[column.cat.codes.to_numpy()], column.index)
