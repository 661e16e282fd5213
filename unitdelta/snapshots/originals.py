"""Undo the settling of a column, for a model that was trained on it as it was stored.

Settling tidies labels and widens numbers so that snapshots compare. A user's model may tell
the difference: 2 is not "2", and a scaler rounds float32 in its own way. This file chooses the
forms to offer it. Those of a column that was stored as text are in text_forms.py.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo
from functools import partial
from itertools import chain
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.snapshots.columns import how_read
from unitdelta.snapshots.labels import all_match, as_labels, is_text
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.text_forms import text_forms, written_zone

# Takes rows of a settled column, and gives them in a form that the model may have been trained on.
Restorer: TypeAlias = Callable[[pd.Series], pd.Series]

FEW_VALUES = 50  # up to which numbers may be a model's levels
_ROWS_TO_COUNT_VALUES = 1000
_FLAGS = {"true": True, "false": False}


def restorers(
    name: str,
    settled: Sequence[pd.Series],
    sources: Sequence[Source],
    *,
    as_text: bool,
    read_by_users_code: bool,
) -> list[Restorer | None]:
    """List the forms in which a model may have been trained on a column, the likeliest first.

    `settled` is the column in each snapshot, in the one type that unitdelta gave them all. Each
    form is a function that turns such values back, as from floats to float32, or None for leaving
    them as they are.

    `as_text` says that a CSV's digits are meant as text, and `read_by_users_code` that users' own
    code reads the column, which may take numbers for levels.
    """
    dtype = settled[0].dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _label_restorers(name, dtype.categories.tolist(), sources, as_text=as_text)

    stored_types = [source.type_of(name) for source in sources if source.stores_type(name)]
    if dtype.kind == "M":  # dates or times
        if stored_types:
            return _stored_time_restorers(stored_types[0])
        return _written_time_restorers(name, settled, sources)
    if not stored_types:  # the numbers were text in every snapshot, as in a CSV
        return _written_number_restorers(name, settled, sources) if read_by_users_code else [None]

    first_type = stored_types[0]
    # A model may round differently in float32 than in the float64 that it was widened to.
    if stored_types.count(pa.float32()) == len(sources):
        return [_as_float32]
    if pa.types.is_duration(first_type):
        return [partial(_as_durations, first_type.unit)]
    # Flags became floats, because of a gap or of numbers in another snapshot.
    if pa.types.is_boolean(first_type) and dtype.kind == "f":
        return [as_flags, None]
    # Code that makes levels of a few whole numbers may tell 2 from 2.0.
    if read_by_users_code and _has_few_values(settled) and _are_whole_floats(settled):
        return [None, _as_integers]
    return [None]


def _stored_time_restorers(stored_type: pa.DataType) -> list[Restorer | None]:
    """List the forms of a column that was stored as dates or times."""
    zone = getattr(stored_type, "tz", None)
    unit = getattr(stored_type, "unit", "us")
    as_times = partial(_as_times, zone, unit)
    return [_as_dates, as_times] if pa.types.is_date(stored_type) else [as_times]


def _written_time_restorers(
    name: str, settled: Sequence[pd.Series], sources: Sequence[Source]
) -> list[Restorer | None]:
    """List the forms of dates or times that were stored as text."""
    as_written = text_forms(name, settled, sources).as_written
    as_times = partial(_as_times, written_zone(name, sources), "us")
    return [as_written, as_times]


def _written_number_restorers(
    name: str, settled: Sequence[pd.Series], sources: Sequence[Source]
) -> list[Restorer | None]:
    """List the forms in which users' own code may expect numbers or flags that were text.

    None among them stands for the values as they were settled.
    """
    columns = [source.column(name) for source in sources]
    if how_read(name, columns, sources, settled[0]):
        # The cells have a unit or a rare notation, as 12% does, which the code may parse itself.
        return [None, text_forms(name, settled, sources).as_written]
    if not _has_few_values(settled):  # these are measurements, which no code takes for levels
        return [None]

    forms = text_forms(name, settled, sources)
    if not _are_whole_floats(settled):
        return [None, forms.as_written]
    # Whole numbers that were written without any digit are True and False, with gaps among them.
    are_flags = all(all_match(column, r"^\D*$") for column in columns)
    likeliest = forms.as_pandas_reads if are_flags else None
    return [likeliest, forms.as_written, _as_integers]


def _has_few_values(settled: Sequence[pd.Series]) -> bool:
    """Whether these numbers are few enough to be levels."""
    heads = [column.head(_ROWS_TO_COUNT_VALUES) for column in settled]
    return all(head.nunique() <= FEW_VALUES for head in heads)


def _are_whole_floats(settled: Sequence[pd.Series]) -> bool:
    """Whether these are floats that could be integers, as where a gap has widened those."""
    return settled[0].dtype.kind == "f" and all(map(_fits_integers, settled))


def _fits_integers(column: pd.Series) -> bool:
    values = column.dropna()
    is_whole = values % 1 == 0
    fits_int64 = abs(values) < 2**63
    return bool((is_whole & fits_int64).all())


def _as_times(zone: tzinfo | str | None, unit: str, column: pd.Series) -> pd.Series:
    """Give settled times, which are in UTC, in this zone and resolution."""
    column = column.dt.as_unit(unit)
    if zone is None:
        return column
    return column.dt.tz_localize("UTC").dt.tz_convert(zone)


def _as_dates(column: pd.Series) -> pd.Series:
    """Give settled times as `datetime.date` objects, with None for a gap."""
    return column.dt.date.where(column.notna(), None)


def _as_durations(unit: str, days: pd.Series) -> pd.Series:
    """Turn numbers of days back into durations with this resolution, such as "ns"."""
    durations = pd.to_timedelta(days, unit="D")
    return durations.dt.round("us").dt.as_unit(unit)


def _as_float32(column: pd.Series) -> pd.Series:
    return column.astype(np.float32)


def _as_integers(column: pd.Series) -> pd.Series:
    return column.round().astype("Int64")


def as_flags(column: pd.Series, *, missing: object = None) -> pd.Series:
    """Turn 0 and 1 back into False and True, with `missing` for a gap."""
    flags = column.map({0: False, 1: True}).astype(object)
    return flags.where(column.notna(), missing)


def _label_restorers(
    name: str, labels: list[str], sources: Sequence[Source], *, as_text: bool
) -> list[Restorer | None]:
    """List the forms in which a model may know a column of `labels`, the likeliest first.

    `as_text` says that a CSV's digits are meant as text.
    """
    by_level = _level_restorer(name, labels, sources, as_text=as_text)
    # A format that has types shows what the values were, so there is nothing to guess.
    if any(source.stores_type(name) for source in sources):
        return [by_level]
    # A CSV may have reached the model as its very text, or as what pandas.read_csv makes of that.
    row_labels = [as_labels(source.column(name)).to_pandas() for source in sources]
    forms = text_forms(name, row_labels, sources)
    if as_text:
        return [by_level, forms.as_written, forms.as_pandas_reads]
    return [forms.as_pandas_reads, forms.as_written, by_level]


def _level_restorer(
    name: str, labels: list[str], sources: Sequence[Source], *, as_text: bool
) -> Restorer:
    """Make a function to turn a Categorical of `labels` back into the values that were stored.

    The label "2" may so become the integer 2, in the dtype that pandas would give the stored
    column. A label that only a CSV has is given what pandas would read from it, except that with
    `as_text` digits stay text.
    """
    stored: dict[str | None, object] = {}
    for source in reversed(sources):  # so that the first snapshot has the last word
        stored.update(_stored_values(name, source))
    guesses = _as_pandas_guesses(labels, as_text=as_text)
    values = [stored.get(label, guess) for label, guess in zip(labels, guesses, strict=True)]

    dtypes = [source.dtype_in_pandas(name) for source in sources]
    first_dtype = next((dtype for dtype in dtypes if dtype is not None), None)
    # Periods and Categoricals get their dtype back. Text stays in objects, and pandas infers the
    # dtype of anything else.
    if isinstance(first_dtype, pd.PeriodDtype):
        return partial(_taken_by_code, pd.array([*labels, None], dtype=first_dtype))
    if isinstance(first_dtype, pd.CategoricalDtype):
        categorical_dtypes = [dtype for dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)]
        return partial(_taken_by_code, _stored_categorical(values, categorical_dtypes))
    if all(isinstance(value, str) for value in values):
        return partial(as_objects, values=values, missing=_gap_in_text(stored, sources[0]))
    return partial(_as_inferred, values)


def _stored_values(name: str, source: Source) -> list[tuple[str | None, object]]:
    """Pair each distinct value of a typed column with its label, as (label, value)."""
    if not source.stores_type(name):
        return []
    distinct = pa.chunked_array([pc.unique(source.column(name))])
    values = distinct.to_pylist()
    if not is_text(distinct):
        values = [_int_if_whole(value) for value in values]
    labels = as_labels(distinct).to_pylist()
    return list(zip(labels, values, strict=True))


def _int_if_whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _as_pandas_guesses(labels: list[str], *, as_text: bool) -> Sequence[object]:
    """Read the labels as pandas would from a CSV: as flags or as numbers, if all of them are."""
    if all(label.lower() in _FLAGS for label in labels):
        return [_FLAGS[label.lower()] for label in labels]
    if as_text:
        return labels
    numbers = pd.to_numeric(pd.Series(labels), errors="coerce")
    return numbers.tolist() if numbers.notna().all() else labels


def _stored_categorical(
    values: Sequence[object], dtypes: Sequence[pd.CategoricalDtype]
) -> pd.Categorical:
    """Put `values`, and then one gap, in a Categorical with the levels that the snapshots store.

    `dtypes` are the column's dtypes in the snapshots that store it as a Categorical.
    """
    levels = _joined_levels(values, dtypes)
    # A value from a CSV may be the text "2" where another snapshot has the level 2. So a value is
    # looked up by the levels' spelling first, and otherwise as it is.
    code_of_text: dict[object, int] = {str(level): code for code, level in enumerate(levels)}
    exact_codes = levels.get_indexer(pd.Index(values, dtype=object))
    codes = [code_of_text.get(value, code) for value, code in zip(values, exact_codes, strict=True)]
    return pd.Categorical.from_codes([*codes, -1], levels, dtypes[0].ordered)


def _joined_levels(values: Sequence[object], dtypes: Sequence[pd.CategoricalDtype]) -> pd.Index:
    """The first dtype's levels, then those that only later ones have, then any other `values`."""
    levels = dict.fromkeys(chain.from_iterable(dtype.categories for dtype in dtypes))
    spellings = set(map(str, levels))
    for value in values:
        if str(value) not in spellings:
            levels.setdefault(value)
    first_levels = dtypes[0].categories
    if len(levels) == len(first_levels):
        return first_levels  # in their own dtype
    return pd.Index(list(levels))


def _gap_in_text(stored: Mapping[str | None, object], source: Source) -> object:
    """What pandas has where a label is missing. `stored` holds the stored values, by label."""
    # Stored text such as "" or " " has no label, and counts as missing. It is given back as it was.
    blank = stored.get(None)
    if isinstance(blank, str):
        return blank
    if source.format != "parquet":
        return np.nan
    # From Parquet that was None until pandas 3, so ask the installed version.
    one_gap = pa.table({"text": pa.nulls(1, pa.string())})
    return one_gap.to_pandas()["text"][0]


def as_objects(
    column: pd.Series, values: Sequence[object] | None = None, missing: object = np.nan
) -> pd.Series:
    """Give a Categorical as plain values. `values` replace its categories, if they are given."""
    categories = column.cat.categories
    choices = np.empty(len(categories) + 1, dtype=object)
    replacements = categories if values is None else values
    choices[:] = [*replacements, missing]  # a gap's code is -1, which takes the last
    codes = column.cat.codes.to_numpy()
    return pd.Series(choices[codes], column.index, object)


def _as_inferred(values: Sequence[object], column: pd.Series) -> pd.Series:
    """Replace a Categorical's categories by `values`, in whichever dtype suits those."""
    return as_objects(column, values).infer_objects()


def _taken_by_code(choices: pd.api.extensions.ExtensionArray, column: pd.Series) -> pd.Series:
    """Look up a Categorical in `choices`, which has one entry per category and then a gap."""
    codes = column.cat.codes.to_numpy()
    return pd.Series(choices[codes], column.index)


def lost_spelling(name: str, sources: Sequence[Source]) -> bool:
    """Whether tidying changed some label in a way that cannot be undone.

    That is so if a CSV's cells were trimmed, or if two stored texts, such as "a" and "a ", became
    one label.
    """
    spellings: dict[str, set[str]] = defaultdict(set)
    for source in sources:
        if source.positions[name] in source.trimmed:
            return True
        for label, value in _stored_values(name, source):
            if label is not None and isinstance(value, str):
                spellings[label].add(value)
    return any(len(of_one_label) > 1 for of_one_label in spellings.values())
