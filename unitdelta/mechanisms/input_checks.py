"""Warn where a model may get a column in another form than it was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from unitdelta.errors import UnitdeltaError
from unitdelta.mechanisms.base import Levels, Mechanism, is_labels
from unitdelta.notes import Notes
from unitdelta.snapshots.labels import label_of
from unitdelta.snapshots.originals import lost_spelling
from unitdelta.snapshots.partitions import Partitions
from unitdelta.snapshots.source import Source

_USUAL_MISSING_MARKERS = frozenset([-99, -999, -9999, -99999, -999999])


@dataclass(frozen=True)
class InputColumn:
    """A column that a model reads, in each snapshot that has it."""

    name: str
    sources: Sequence[Source]  # where it is stored
    values: Sequence[pd.Series]  # as it was read, with the same type in every snapshot

    @classmethod
    def of(cls, name: str, data: Partitions) -> "InputColumn":
        sources = [source for source in data.sources if name in source.positions]
        values = [frame[name] for frame in data.frames if name in frame]
        return cls(name, sources, values)


def warn_of_missing_marker(model_name: str, column: InputColumn, notes: Notes) -> None:
    """Warn if the column's lowest value is such as -999, which may have stood for missing."""
    lowest_values = [values.min() for values in column.values if values.dtype.kind in "if"]
    markers = _USUAL_MISSING_MARKERS.intersection(lowest_values)
    if markers:
        notes.warn(
            f"The model {model_name} takes {min(markers):g} in {column.name} as a number. If it "
            "was trained with that as its missing= marker, which its file does not keep, leave "
            "those cells blank or give the model as a pickle."
        )


def check_unlisted_categories(model_name: str, column: InputColumn, notes: Notes) -> None:
    """Check that a column can supply the codes for a model that kept no levels of it.

    XGBoost before 3.1 knows a category only by its position among the training levels. So the
    column has to be a Categorical that lists them, or has to hold those positions itself.
    """
    fault = f"The model {model_name} was trained on {column.name} as a category, but kept no levels"
    if _lists_same_categories_throughout(column):
        notes.warn(f"{fault}. Check that the DataFrames list them as training did.")
        return
    codes = pd.concat([values.drop_duplicates() for values in column.values])
    are_numbers_from_zero = codes.dtype.kind in "ifb" and codes.min() == 0
    if not are_numbers_from_zero:
        raise UnitdeltaError(
            f"{fault}.",
            "Retrain it with XGBoost 3.1 or later, or wrap it in a file.py:name that sets the "
            "training categories.",
        )
    skips_a_code = codes.max() >= codes.nunique()
    if skips_a_code:
        notes.warn(f"{fault}. Check that they were 0, 1, 2 and so on, without gaps.")


def _lists_same_categories_throughout(column: InputColumn) -> bool:
    """Whether every snapshot stores the column as a Categorical with the same categories."""
    first, *others = [source.dtype_in_pandas(column.name) for source in column.sources]
    if first is None:
        return False
    return all(other is not None and first.categories.equals(other.categories) for other in others)


def warn_of_lost_spaces(mechanism: Mechanism, column: InputColumn, notes: Notes) -> None:
    """Warn if reading trimmed the column's labels, and the model cannot get them back."""
    if not is_labels(column.values[0]):
        return
    if _levels_undo_trimming(mechanism.levels.get(column.name)):
        return
    if lost_spelling(column.name, column.sources):
        notes.warn(
            f"Spaces around the labels in {column.name} are dropped before {mechanism.name} sees "
            "them. Check that it was not trained on them."
        )


def _levels_undo_trimming(levels: Levels | None) -> bool:
    """Whether a label whose spaces were trimmed can still be matched to the model's own level.

    It can if the model lists its `levels`, and no two of them differ only in those spaces.
    """
    if levels is None:
        return False
    trimmed = {label_of(level) for level in levels}
    return len(trimmed) == len(levels)


def warn_of_mixed_time_zones(model_name: str, column: InputColumn, notes: Notes) -> None:
    """Warn if the snapshots store the column's times in different zones."""
    holds_times = column.values[0].dtype.kind == "M"
    if not holds_times:
        return
    name = column.name
    stored_types = [source.type_of(name) for source in column.sources if source.stores_type(name)]
    zones = {getattr(stored_type, "tz", None) for stored_type in stored_types}
    if len(zones) > 1:
        notes.warn(
            f"The snapshots store {name} in different time zones, and {model_name} gets all "
            "of its times in the first one's."
        )
