"""Which of a snapshot's rows, such as order lines, belong to which unit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Ints
from unitdelta.errors import UnitdeltaError
from unitdelta.snapshots.ids import joint_codes
from unitdelta.snapshots.labels import as_labels, encoded
from unitdelta.snapshots.source import Source


@dataclass(frozen=True)
class UnitLines:
    """A source's rows, grouped into units. The units are numbered as they first appear."""

    source: Source
    ids: Sequence[str]  # the columns that identify a unit
    unit_of_row: Ints  # (rows,)
    first_rows: Ints  # (units,)

    @classmethod
    def of(cls, source: Source, ids: Sequence[str]) -> "UnitLines":
        """Group the rows by their ids. All rows with a blank id make one unit."""
        first_id, *other_ids = ids
        lines = cls._numbered(source, [first_id], label_codes(source.column(first_id)))
        return lines.split_by(other_ids)

    def split_by(self, names: Sequence[str]) -> "UnitLines":
        """The finer units that have these columns in their id as well."""
        if not names:
            return self
        unit_of_row = self.unit_of_row
        for name in names:
            codes = label_codes(self.source.column(name))
            unit_of_row = joint_codes(unit_of_row.astype(np.int64), codes)
        return self._numbered(self.source, [*self.ids, *names], unit_of_row)

    @classmethod
    def _numbered(cls, source: Source, ids: Sequence[str], unit_of_row: Ints) -> "UnitLines":
        first_rows = np.empty(int(unit_of_row.max()) + 1, np.int64)
        # The last assignment to a unit stands, so the rows are taken from the end.
        first_rows[unit_of_row[::-1]] = np.arange(len(unit_of_row))[::-1]
        return cls(source, ids, unit_of_row, first_rows)

    @property
    def count(self) -> int:
        return len(self.first_rows)

    def add_up(self, values: np.ndarray) -> np.ndarray:
        """Turn a value per row into a sum per unit."""
        return np.bincount(self.unit_of_row, values, self.count)

    def rows_unlike(self, leading_rows: Ints, values: np.ndarray) -> np.ndarray:
        """For each row, whether its value is not that of its unit's entry in `leading_rows`."""
        value_of_unit = values[leading_rows]
        return values != value_of_unit[self.unit_of_row]

    def stored_at(self, rows: Ints, name: str) -> pa.ChunkedArray:
        """A column's cells in these rows. Stata's codes stay codes, since a source labels them."""
        return self.source.with_codes(name).column(name).take(rows)

    def disagreement(self, name: str, one_row: int, other_row: int) -> UnitdeltaError:
        """The error for two rows of one unit that have different values in this column."""
        source = self.source
        unit = " / ".join(str(source.column(id_name)[one_row]) for id_name in self.ids)
        labels = as_labels(pc.take(source.column(name), [one_row, other_row])).to_pylist()
        one, other = (label or "a blank" for label in labels)
        return UnitdeltaError(
            f"{source.name}, column {name}: the rows of {' / '.join(self.ids)} {unit} disagree, "
            f"with {one} and {other}.",
            f"Add it up with --sum '{name}', make it part of the unit with --id '{name}', "
            "or leave it out with --ignore.",
        )


def label_codes(column: pa.ChunkedArray) -> Ints:
    """Give each row a code from 0, the same where values are one label, as "a" and "a " are."""
    value_of_row, distinct = encoded(column)
    label_of_value = encoded(as_labels(distinct)).codes
    all_labels_differ = label_of_value.max() + 1 == len(label_of_value)
    if all_labels_differ:  # the usual case, which spares a look-up for every row
        return value_of_row
    return label_of_value[value_of_row]
