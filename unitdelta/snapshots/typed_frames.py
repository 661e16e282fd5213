"""Read the inputs and the target of every snapshot into frames whose columns have one type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta import limits
from unitdelta.execution.local import on_threads
from unitdelta.notes import Notes
from unitdelta.snapshots.column_choice import is_constant, is_free_text, leave_out
from unitdelta.snapshots.columns import Assumption, how_read, settle
from unitdelta.snapshots.labels import is_text
from unitdelta.snapshots.snapshot import ColumnValues, Request
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.text_cells import bad_cell, example_with_unit

_FIRST_ROWS = 1000  # that are searched for a code among numbers
_ZERO_PADDED = r"^0\d+$"


@dataclass(frozen=True)
class _SettledColumn:
    """One column's values in the snapshots, and what the user should be told about it."""

    name: str
    values: Mapping[int, ColumnValues]  # by the position of each snapshot that has the column
    assumption: Assumption | None = None
    why_left_out: str | None = None  # in which case it has no values
    padded_example: str | None = None  # a cell such as 007, if it was read as a number


def settle_frames(request: Request, sources: Sequence[Source], notes: Notes) -> list[pd.DataFrame]:
    """Read the requested values into one frame per source.

    The work goes column by column, so that no snapshot is ever held twice.
    """
    sources = [source.with_notation_of(request.values) for source in sources]
    columns = on_threads(partial(_settle_column, request, sources), request.values)
    _report(columns, sources, notes)

    values_by_source: list[dict[str, ColumnValues]] = [{} for _ in sources]
    for column in columns:
        for position, values in column.values.items():
            values_by_source[position][column.name] = values
    return [pd.DataFrame(values, copy=False) for values in values_by_source]


def _settle_column(request: Request, sources: Sequence[Source], name: str) -> _SettledColumn:
    """Give a column one type in all the sources that have it, or leave it out as no input."""
    positions = [position for position, source in enumerate(sources) if name in source.positions]
    holders = [sources[position] for position in positions]
    stored = [source.column(name) for source in holders]
    is_optional = name in request.optional

    # An input that the user did not ask for is left out if it is constant. That does not apply to a
    # snapshot of one row, in which every column is.
    if is_optional and sources[0].rows > 1 and all(map(is_constant, stored)):
        return _SettledColumn(name, {}, why_left_out="constant within each snapshot")

    arrays = settle(name, stored, holders, as_text=_stays_text(name, request, stored, holders))
    assumption = how_read(name, stored, holders, arrays[0])
    has_labels = isinstance(arrays[0], pd.Categorical)

    may_be_free_text = is_optional and has_labels and name not in request.as_text
    if may_be_free_text and request.rows_may_be_cells:
        may_be_free_text = not _labels_recur(arrays[0], arrays[-1])
    if may_be_free_text and _holds_free_text(arrays[0], sources[0].rows):
        _refuse_numbers_with_units(name, arrays[0], sources[0])
        return _SettledColumn(name, {}, assumption, why_left_out="free text")

    # Text such as 007 that was read as a number may be a code, which deserves a warning.
    padded_example = None
    if is_optional and is_text(stored[0]) and not has_labels:
        padded_example = _first_zero_padded(stored[0])
    values = dict(zip(positions, arrays, strict=True))
    return _SettledColumn(name, values, assumption, padded_example=padded_example)


def _stays_text(
    name: str, request: Request, stored: Sequence[pa.ChunkedArray], sources: Sequence[Source]
) -> bool:
    """Whether a column is read as labels, whatever its cells look like.

    It is if the request says so. It also is if it is an input of a model that takes text as it was
    stored (`request.verbatim`), and every source's author chose to store it as text.
    """
    if name in request.as_text:
        return True
    if not request.verbatim or name not in request.inputs:
        return False
    return all(
        is_text(column) and source.stores_type(name)
        for column, source in zip(stored, sources, strict=True)
    )


def _holds_free_text(labels: pd.Categorical, rows: int) -> bool:
    levels_in_use = len(np.unique(labels.codes))
    return is_free_text(levels_in_use, rows)


def _labels_recur(first: pd.Categorical, last: pd.Categorical) -> bool:
    """Whether two snapshots have mostly the same labels, and few enough to name a table's cells."""
    if len(first.categories) > limits.LEVELS:
        return False
    shared = np.intersect1d(first.codes, last.codes)
    return 2 * len(shared) > len(np.unique(first.codes))


def _refuse_numbers_with_units(name: str, labels: pd.Categorical, source: Source) -> None:
    """Raise if what seems to be free text is a measurement, such as 12 kg."""
    example = example_with_unit(labels.categories.tolist())
    if example:
        fix = f"Remove the unit, or use --ignore '{name}'."
        raise bad_cell(source, name, example, "is a number with a unit", fix)


def _first_zero_padded(text: pa.ChunkedArray) -> str | None:
    """Find a cell with leading zeros, such as 007, among the column's first cells."""
    first_cells = text[:_FIRST_ROWS]
    padded = first_cells.filter(pc.match_substring_regex(first_cells, _ZERO_PADDED))
    return padded[0].as_py() if len(padded) else None


def _report(columns: Sequence[_SettledColumn], sources: Sequence[Source], notes: Notes) -> None:
    """Tell the user which columns were left out, and how the doubtful ones were read."""
    # An option such as --date-format applies to all columns. So it is suggested as the way to
    # confirm a reading only if no other column would need another value of it.
    all_flags = {column.assumption.flag for column in columns if column.assumption}
    flags_agree = len(all_flags - {""}) == 1
    for column in columns:
        name = column.name
        if column.why_left_out:
            leave_out(name, column.why_left_out, notes)
        if column.assumption:
            flag = column.assumption.flag if flags_agree else ""
            notes.assume(column.assumption.description, flag)
        _pass_on_cautions(name, sources, notes)
        if column.padded_example:
            notes.warn(
                f"Column {name} is read as numbers, though {column.padded_example} looks like a "
                f"code. For labels, use --categorical '{name}'."
            )


def _pass_on_cautions(name: str, sources: Sequence[Source], notes: Notes) -> None:
    """Warn of whatever the files' readers noticed about this column."""
    for source in sources:
        if name not in source.positions:
            continue
        caution = source.cautions.get(source.positions[name])
        if caution:
            notes.warn(f"{source.name}, column {name} {caution}.")
