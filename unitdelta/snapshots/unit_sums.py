"""Join the rows that share an id into one row per unit, as --sum asks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Ints
from unitdelta.errors import UnitdeltaError, counted
from unitdelta.notes import Notes
from unitdelta.snapshots.column_choice import require
from unitdelta.snapshots.columns import numbers_in
from unitdelta.snapshots.id_parsing import parse_id
from unitdelta.snapshots.ids import joint_codes, named_ids, suffixed_ids
from unitdelta.snapshots.labels import as_labels, encoded, is_text
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.value_labels import with_codes_where_meant

_ROUNDING = 1e-14  # a sum this small, beside the size of its terms, is 0


@dataclass(frozen=True)
class _Units:
    """Which rows of a source belong to which unit. Units are numbered as they first appear."""

    ids: Sequence[str]  # the columns that identify a unit
    of_row: Ints  # (rows,)
    first_rows: Ints  # (units,)

    @classmethod
    def of(cls, source: Source, ids: Sequence[str]) -> "_Units":
        """Group the rows by their ids, none of which may be blank."""
        unit_of_row = _id_codes(source, ids[0])
        for name in ids[1:]:
            unit_of_row = joint_codes(unit_of_row, _id_codes(source, name))
        first_rows = np.empty(int(unit_of_row.max()) + 1, np.int64)
        # The last assignment to a unit stands, so the rows are taken from the end.
        first_rows[unit_of_row[::-1]] = np.arange(len(unit_of_row))[::-1]
        return cls(ids, unit_of_row, first_rows)

    @property
    def count(self) -> int:
        return len(self.first_rows)

    def add_up(self, values: np.ndarray) -> np.ndarray:
        """Turn a value per row into a sum per unit."""
        return np.bincount(self.of_row, values, self.count)


def summed_by_id(
    sources: Sequence[Source], sums: Sequence[str], given_ids: Sequence[str], notes: Notes
) -> list[Source]:
    """Give each source one row per id, in which the columns `sums` are added up."""
    ids = named_ids(given_ids, sources) or suffixed_ids(sources)
    is_ambiguous = len(ids) > 1 and not given_ids
    if not ids or is_ambiguous:
        raise UnitdeltaError("--sum adds up the rows that share an id.", "Name it with --id.")
    summed = [require(name, sources, "--sum") for name in sums]
    return [_rolled_up(source, ids, summed, notes) for source in sources]


def _rolled_up(source: Source, ids: Sequence[str], summed: Sequence[str], notes: Notes) -> Source:
    """Give a source one row per unit.

    A column that is not summed must have one value within each unit. That is checked when it is
    read, so a column that the run does not use may vary.
    """
    units = _Units.of(source, ids)

    @cache
    def read(position: int) -> pa.ChunkedArray:
        name = source.header[position]
        if name in summed:
            return _sums(name, source, units, notes)
        column = source.column(name)
        if name not in ids:
            _refuse_disagreement(name, column, source, units)
        if source.labels_of(name):  # the rolled-up source puts the labels on its codes itself
            column = source.read(position)
        return column.take(units.first_rows)

    # A format without types, such as CSV, has none to list, and then this stays empty too.
    types = tuple(
        pa.float64() if name in summed else stored_type
        for name, stored_type in zip(source.header, source.types, strict=False)
    )
    rolled_up = replace(
        source, rows=units.count, read=read, types=types, pieces=(), kept=None, before_sum=source
    )
    for name in summed:
        rolled_up = rolled_up.with_codes(name)  # a sum of codes has no label
    return rolled_up


def _id_codes(source: Source, name: str) -> Ints:
    """Number the rows by their value in an id column. A blank is an error."""
    column = source.column(name)
    if _has_blanks(column):
        parse_id(name, source, clock=None)  # raises, and says where the blank is
    return _label_codes(column)


def _has_blanks(column: pa.ChunkedArray) -> bool:
    """Whether any cell is null, or is text with nothing but white space."""
    if column.null_count:
        return True
    if not is_text(column):
        return False
    distinct = encoded(column).distinct
    return as_labels(distinct).null_count > 0


def _label_codes(column: pa.ChunkedArray) -> Ints:
    """Give each row a code from 0, the same where values are one label, as "a" and "a " are."""
    value_of_row, distinct = encoded(column)
    label_of_value = encoded(as_labels(distinct)).codes
    all_labels_differ = label_of_value.max() + 1 == len(label_of_value)
    if all_labels_differ:  # the usual case, which spares a look-up for every row
        return value_of_row.astype(np.int64)
    return label_of_value[value_of_row].astype(np.int64)


def _sums(name: str, source: Source, units: _Units, notes: Notes) -> pa.ChunkedArray:
    """Add up a column within each unit. A gap adds nothing, and a unit of only gaps has no sum."""
    # A sum has no labels, so a code such as 99 for "refused" has to be pointed out here.
    (source,) = with_codes_where_meant([source], [name], [name], notes)
    values = numbers_in(name, source, "--sum")
    is_missing = np.isnan(values)
    has_no_sum = None
    if is_missing.any():
        gaps = int(is_missing.sum())
        effect = "adds nothing to its" if gaps == 1 else "add nothing to their"
        notes.warn(
            f"{source.name} lacks {name} in {counted(gaps, 'row')}, which {effect} unit's sum."
        )
        values = np.where(is_missing, 0, values)
        has_no_sum = units.add_up(~is_missing) == 0
    sums = units.add_up(values)
    if values.min() < 0:  # a sale and its return cancel, though 0.1 + 0.2 − 0.3 is not quite 0
        cancels = abs(sums) < _ROUNDING * units.add_up(abs(values))
        sums[cancels] = 0
    return pa.chunked_array([pa.array(sums, mask=has_no_sum)])


def _refuse_disagreement(name: str, column: pa.ChunkedArray, source: Source, units: _Units) -> None:
    """Raise if some unit has two different values in this column."""
    codes = _label_codes(column)
    code_of_unit = codes[units.first_rows]
    differing_rows = np.flatnonzero(codes != code_of_unit[units.of_row])
    if not len(differing_rows):
        return
    differing_row = differing_rows[0]
    first_row = units.first_rows[units.of_row[differing_row]]
    unit = " / ".join(str(source.column(id_name)[first_row]) for id_name in units.ids)
    labels = as_labels(pc.take(column, [first_row, differing_row])).to_pylist()
    one, other = (label or "a blank" for label in labels)
    raise UnitdeltaError(
        f"{source.name}, column {name}: the rows of {' / '.join(units.ids)} {unit} disagree, "
        f"with {one} and {other}.",
        f"Add it up with --sum '{name}', make it part of the unit with --id '{name}', "
        "or leave it out with --ignore.",
    )
