"""Which of a snapshot's rows, such as order lines, belong to which unit."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Bools, Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.ids import joint_codes
from unitdelta.snapshots.labels import as_labels, encoded
from unitdelta.snapshots.source import Source


@dataclass(frozen=True)
class UnitLines:
    """A source's rows, grouped into units. The units are numbered as they first appear.

    A column per unit keeps Stata's codes, since the source that gives it puts the labels on.
    """

    source: Source
    ids: Sequence[str]  # the columns that identify a unit
    unit_of_row: Ints  # (rows,)
    first_rows: Ints  # (units,)
    _shared: dict[str, pa.ChunkedArray | None] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Source, ids: Sequence[str]) -> "UnitLines":
        """Group the rows by their ids. All rows with a blank id make one unit."""
        first_id, *other_ids = ids
        column = source.column(first_id)
        lines = cls._numbered(source, [first_id], _label_codes(column))
        # Keeping the ids now spares reading all their rows again.
        lines._shared[first_id] = lines._taken(first_id, column, lines.first_rows)
        return lines.split_by(other_ids)

    def split_by(self, names: Sequence[str]) -> "UnitLines":
        """The finer units that have these columns in their id as well."""
        if not names:
            return self
        unit_of_row = self.unit_of_row
        for name in names:
            unit_of_row = joint_codes(unit_of_row, _label_codes(self.source.column(name)))
        return self._numbered(self.source, [*self.ids, *names], unit_of_row)

    @classmethod
    def _numbered(cls, source: Source, ids: Sequence[str], codes: Ints) -> "UnitLines":
        unit_of_row = codes.astype(np.intp, copy=False)  # or NumPy would convert it for each sum
        # Units are numbered as they appear, so the highest number so far rises at each new one.
        highest_so_far = np.maximum.accumulate(codes)
        units = np.arange(highest_so_far[-1] + 1, dtype=codes.dtype)
        first_rows = np.searchsorted(highest_so_far, units)
        return cls(source, ids, unit_of_row, first_rows)

    @property
    def count(self) -> int:
        return len(self.first_rows)

    def add_up(self, values: np.ndarray) -> np.ndarray:
        """Turn a value per row into a sum per unit."""
        return np.bincount(self.unit_of_row, values, self.count)

    def shared(self, name: str) -> pa.ChunkedArray | None:
        """Each unit's value in a column, or None if some unit's rows disagree on it."""
        if name not in self._shared:
            column = self.source.column(name)
            varies = name not in self.ids and self._rows_unlike(self.first_rows, column).any()
            self._shared[name] = None if varies else self._taken(name, column, self.first_rows)
        return self._shared[name]

    def id_values(self, name: str) -> pa.ChunkedArray:
        """Each unit's value in one of the id columns."""
        values = self.shared(name)
        assert values is not None
        return values

    def values_at(self, rows: Ints, name: str) -> pa.ChunkedArray:
        return self._taken(name, self.source.column(name), rows)

    def _taken(self, name: str, column: pa.ChunkedArray, rows: Ints) -> pa.ChunkedArray:
        """Some rows of the `column` of this name, with codes in place of Stata's labels."""
        if self.source.labels_of(name):
            column = self.source.with_codes(name).column(name)
        return column.take(rows)

    def rows_unlike(self, leading_rows: Ints, name: str) -> Bools:
        """For each row, whether it differs in a column from its unit's entry in `leading_rows`."""
        return self._rows_unlike(leading_rows, self.source.column(name))

    def _rows_unlike(self, leading_rows: Ints, column: pa.ChunkedArray) -> Bools:
        if pa.types.is_floating(column.type):  # comparing is far quicker than spelling each number
            values = np.nan_to_num(column.to_numpy(), nan=np.inf)
        else:
            values = _label_codes(column)
        value_of_unit = values[leading_rows]
        return values != value_of_unit[self.unit_of_row]

    def disagreement(self, name: str, leading_rows: Ints, differs: Bools) -> UnitdeltaError:
        """The error for the first row that `differs` in this column from its unit's leading row."""
        source = self.source
        row = int(differs.argmax())
        leading_row = leading_rows[self.unit_of_row[row]]
        unit = " / ".join(str(source.column(id_name)[row]) for id_name in self.ids)
        labels = as_labels(pc.take(source.column(name), [leading_row, row])).to_pylist()
        one, other = (label or "a blank" for label in labels)
        rows = f"the rows of {' / '.join(self.ids)} {unit}"
        cause = f"{source.name}, column {name}: {rows} disagree, with {one} and {other}."
        fix = (
            f"Make it part of the unit with --id '{name}', leave it out with --ignore or, if it is "
            f"an amount, add it up with --sum '{name}'."
        )
        return UnitdeltaError(cause, fix)


def _label_codes(column: pa.ChunkedArray) -> Ints:
    """Number the rows' values from 0 as they first appear. "a" and "a " are one label."""
    value_of_row, distinct = encoded(column)
    label_of_value = encoded(as_labels(distinct)).codes
    all_labels_differ = label_of_value.max() + 1 == len(label_of_value)
    if all_labels_differ:  # the usual case, which spares a look-up for every row
        return value_of_row
    return label_of_value[value_of_row]
