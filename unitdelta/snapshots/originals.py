"""Undo the settling of a column, for a model that was trained on it as it was stored.

Settling tidies labels and widens numbers so that snapshots compare. A user's model may tell
the difference: 2 is not "2", and a scaler rounds float32 in its own way.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.snapshots.labels import as_labels, is_text
from unitdelta.snapshots.source import Source

Restorer = Callable[[pd.Series], pd.Series]
_FLAGS = {"true": True, "false": False}


def as_objects(
    column: pd.Series, values: Sequence[Any] | None = None, missing: Any = np.nan
) -> pd.Series:
    """A Categorical as plain values. `values` replace its categories."""
    choices = np.empty(len(column.cat.categories) + 1, dtype=object)
    choices[:] = [*(column.cat.categories if values is None else values), missing]
    return pd.Series(choices[column.cat.codes.to_numpy()], column.index, object)


def restorer(name: str, dtype: Any, sources: Sequence[Source], as_text: bool) -> Restorer | None:
    """`dtype` is the settled one. `as_text` says that a CSV's digits are meant as text."""
    if isinstance(dtype, pd.CategoricalDtype):
        return _label_restorer(name, dtype.categories.tolist(), sources, as_text)
    kinds = {source.type_of(name) for source in sources}
    kind = kinds.pop() if len(kinds) == 1 else pa.null()
    if kind == pa.float32():
        return lambda column: column.astype(np.float32)
    if pa.types.is_timestamp(kind) and kind.tz:
        return lambda column: column.dt.tz_localize("UTC").dt.tz_convert(kind.tz)
    if pa.types.is_duration(kind):
        return lambda column: pd.to_timedelta(column, unit="D").dt.round("us")
    return None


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
    first, *others = (source.categorical.get(source.positions[name]) for source in sources)
    if first is not None and all(other is not None and first == other for other in others):
        levels = first.categories
        by_text = {str(level): place for place, level in enumerate(levels)}
        places = levels.get_indexer(pd.Index(values, dtype=object))
        codes = [by_text.get(value, place) for value, place in zip(values, places, strict=True)]
        return partial(_recoded, np.array([*codes, -1]), first)
    missing = stored[None] if isinstance(stored.get(None), str) else np.nan
    if all(isinstance(value, str) for value in values):
        return partial(as_objects, values=values, missing=missing)
    return lambda column: as_objects(column, values).infer_objects()


def _recoded(codes: Any, dtype: pd.CategoricalDtype, column: pd.Series) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(codes[column.cat.codes], dtype=dtype), column.index)
