"""Leave out of the default inputs the columns that only tell rows or snapshots apart.

Free text never gets this far, since it is left out as it is read. These are the ids that are
numbers or that repeat, and the dates on which the rows were recorded.
"""

import re
from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
import pandas as pd

from unitdelta.notes import Notes
from unitdelta.snapshots.column_choice import is_free_text, leave_out
from unitdelta.snapshots.columns import as_numbers
from unitdelta.snapshots.ids import chances
from unitdelta.snapshots.pairing import take
from unitdelta.snapshots.partitions import Partition, Partitions

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key))$|[a-z]I[Dd]$")
_SAMPLE_ROWS = 20_000  # of each snapshot
_FEWEST_ROWS = 20  # fewer whole numbers may all differ by chance
_MOST_LEVELS = 1_000  # of a column that is named like an id, such as store_id
_LONG_NUMBER = 10**7  # from here on, distinct whole numbers of one length are taken for ids
_LOOSEST_NUMBERING = 2  # numbers to a row, in a running number with gaps


def is_named_like_an_id(name: str) -> bool:
    """Whether a name is id or ends in it, as in store_id or storeId. Its numbers are labels."""
    return bool(_ID_NAME.search(name))


def columns_to_leave_out(
    data: Partitions,
    candidates: Collection[str],
    notes: Notes,
    *,
    for_a_model: bool,
    is_weighted: bool,
) -> list[str]:
    """Those of the default inputs that are no inputs after all. Each gets a note.

    A loaded model may need any column, so `for_a_model` only those named like ids are left out.
    """
    names = [name for name in data.frames[0] if name in candidates]
    suspects = [name for name in names if _is_suspect(name, data.frames[0][name], for_a_model)]
    if not suspects:
        return []
    samples = data.gather(partial(_samples, suspects, data.rows))
    left_out = []
    for name in suspects:
        columns = [sample[name].dropna() for sample in samples]
        # A short table may have a row for each age, with its weight, or for each store_id alone.
        may_be_its_subject = len(names) == 1 or (is_weighted and not is_named_like_an_id(name))
        is_its_subject = may_be_its_subject and max(data.rows) <= _MOST_LEVELS
        if _is_id(name, columns, data.rows) and not is_its_subject:
            leave_out(name, "an id", notes)
            left_out.append(name)
        elif _is_time_of_record(columns):
            leave_out(name, "it dates the snapshots", notes)
            left_out.append(name)
    return left_out


def _is_suspect(name: str, column: pd.Series, for_a_model: bool) -> bool:
    holds_numbers_or_dates = column.dtype.kind in "ifM"
    return is_named_like_an_id(name) or (holds_numbers_or_dates and not for_a_model)


def _samples(names: list[str], rows: Sequence[int], partition: Partition) -> list[pd.DataFrame]:
    """A sample of these columns in the first snapshot, and one in the last."""
    samples = []
    for position in (0, -1):
        snapshot = partition.snapshots[position]
        is_drawn = chances(snapshot.content_keys, 0) < _SAMPLE_ROWS / rows[position]
        samples.append(take(snapshot.frame[names], is_drawn))
    return samples


def _is_id(name: str, columns: Sequence[pd.Series], rows: Sequence[int]) -> bool:
    """Whether a column identifies rows, from a sample of it in each of two snapshots."""
    if is_named_like_an_id(name):
        levels = columns[0].nunique()
        return levels > _MOST_LEVELS or is_free_text(levels, len(columns[0]))
    for column in columns:
        holds_whole_numbers = column.dtype.kind in "if" and (column % 1 == 0).all()
        if not holds_whole_numbers or len(column) < _FEWEST_ROWS or not column.is_unique:
            return False
    lowest = float(columns[0].min())
    highest = float(columns[0].max())
    is_running_number = highest - lowest < _LOOSEST_NUMBERING * sum(rows)
    has_one_length = lowest >= _LONG_NUMBER and len(f"{lowest:.0f}") == len(f"{highest:.0f}")
    return is_running_number or has_one_length


def _is_time_of_record(columns: Sequence[pd.Series]) -> bool:
    """Whether a column holds dates whose middle halves in two snapshots do not overlap.

    A date of birth passes, since that is spread much alike in both.
    """
    if columns[0].dtype.kind != "M" or any(column.empty for column in columns):
        return False
    starts, ends = np.column_stack(
        [np.quantile(as_numbers(column), [0.25, 0.75]) for column in columns]
    )
    return bool(starts.max() > ends.min())
