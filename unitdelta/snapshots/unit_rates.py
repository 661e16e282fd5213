"""Join order lines into units for --amount: sum the amount and the weight, and divide the two.

Unlike --sum, this takes the lines as they come, so that the figure ties to the file's own sums.
A line may lack an id or a weight, and its other numbers may differ from those of its unit.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from unitdelta.arrays import Bools, Floats, Ints
from unitdelta.errors import UnitdeltaError, counted
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.snapshots.column_choice import require
from unitdelta.snapshots.columns import numbers_in
from unitdelta.snapshots.ids import guess_ids, named_ids
from unitdelta.snapshots.labels import as_labels
from unitdelta.snapshots.names import find
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.unit_lines import UnitLines
from unitdelta.snapshots.unit_sums import addends, net_sums, summed_column, with_a_row_per_unit

_NO_ID = "(missing)"


@dataclass(frozen=True)
class RateColumns:
    """The columns of a run with --amount, as the snapshots spell them."""

    ids: tuple[str, ...]
    amount: str
    weight: str
    rate: str  # the new column, which is the amount over the weight


def rates_by_id(
    sources: Sequence[Source], options: Options, notes: Notes
) -> tuple[list[Source], RateColumns]:
    """Give each source one row per unit, with a new column for its amount per weight."""
    amount = require(options.figure.amount or "", sources, "--amount")
    weight = require(options.figure.weight or "", sources, "--weight")
    other_sums = [require(name, sources, "--sum") for name in options.derived.sum]
    taken = [amount, weight, *other_sums, find(options.periods.time or "", sources[0].header)]
    ids = _ids(options.columns.id, sources, [name for name in taken if name], notes)

    all_lines = [UnitLines.of(source, ids) for source in sources]
    if not options.findings.bins:  # a range is that of the unit's average, and splits no unit
        splitting = _segments_within_units(options.findings.by, all_lines, notes)
        all_lines = [lines.split_by(splitting) for lines in all_lines]

    columns = RateColumns(
        tuple(all_lines[0].ids), amount, weight, _rate_name(amount, weight, sources)
    )
    units = [
        _Units(lines, columns, other_sums, options.columns.categorical, notes).as_source()
        for lines in all_lines
    ]
    return units, columns


def _ids(
    given: Sequence[str], sources: Sequence[Source], taken: Sequence[str], notes: Notes
) -> tuple[str, ...]:
    """The columns of --id, or else a guess among those that are not `taken`."""
    ids = named_ids(given, sources)
    if ids is None:
        ids = guess_ids(sources, taken, notes)
    if not ids:
        raise UnitdeltaError(
            "--amount adds up the rows that share an id, such as a product.",
            "Name it with --id. If the rows have none, use `unitdelta compare`.",
        )
    if not given:
        notes.assume(f"id: {ids[0]}", f"--id {ids[0]}")
    return ids


def _segments_within_units(
    by: Sequence[str], all_lines: Sequence[UnitLines], notes: Notes
) -> list[str]:
    """The --by columns in which some unit's lines differ, as those of a product in two regions do.

    Each has to join the id, or a segment's total would not be the file's own.
    """
    sources = [lines.source for lines in all_lines]
    splitting = []
    for name in dict.fromkeys(require(name, sources[1:], "--by") for name in by):
        if name not in all_lines[0].ids and any(_varies(name, lines) for lines in all_lines):
            splitting.append(require(name, sources, "--by"))
            notes.assume(f"{name} is part of the id")
    return splitting


def _varies(name: str, lines: UnitLines) -> bool:
    # The first snapshot need not have a --by column.
    return name in lines.source.positions and lines.shared(name) is None


def _rate_name(amount: str, weight: str, sources: Sequence[Source]) -> str:
    """A name such as "revenue per quantity" that no column has, and that an option can hold."""
    name = re.sub("[`,]", "", f"{amount} per {weight}")
    while any(find(name, source.header) for source in sources):
        name += "_"
    return name


@dataclass(frozen=True)
class _Units:
    """Works out each column of one snapshot's units from their lines."""

    lines: UnitLines
    columns: RateColumns
    other_sums: Sequence[str]  # of --sum
    categorical: Sequence[str]
    notes: Notes

    def as_source(self) -> Source:
        summed = [self.columns.amount, self.columns.weight, *self.other_sums]
        source = with_a_row_per_unit(self.lines, self._column, summed)
        return source.with_computed(self.columns.rate, self._rates)

    def _column(self, name: str) -> pa.ChunkedArray:
        if name == self.columns.amount:
            return pa.chunked_array([self._amounts])
        if name == self.columns.weight:
            return pa.chunked_array([self._weights])
        if name in self.other_sums:
            return summed_column(name, self.lines, self.notes)
        if name in self.columns.ids:
            return self._id_column(name)
        return self._shared_or_averaged(name)

    def _numbers_per_line(self, name: str, flag: str) -> Floats:
        values = addends(name, self.lines.source, flag, self.notes)
        return np.nan_to_num(values) if np.isnan(values).any() else values

    @cached_property
    def _amounts(self) -> Floats:
        return net_sums(self._numbers_per_line(self.columns.amount, "--amount"), self.lines)

    @cached_property
    def _line_weights(self) -> Floats:
        return self._numbers_per_line(self.columns.weight, "--weight")

    @cached_property
    def _weights(self) -> Floats:
        return net_sums(self._line_weights, self.lines)

    def _rates(self) -> Floats:
        return self._per_weight(self._amounts)

    def _per_weight(self, sums: Floats) -> Floats:
        """Each unit's sum over its weight. It is NaN for a unit that has no weight."""
        return sums / np.where(self._weights == 0, np.nan, self._weights)

    def _id_column(self, name: str) -> pa.ChunkedArray:
        """Each unit's id, with a word in place of a blank."""
        source = self.lines.source
        ids = self.lines.id_values(name)
        labels = as_labels(ids)
        if not labels.null_count:
            return ids
        if source.labels_of(name):  # Stata's codes cannot stand beside a word
            raise UnitdeltaError(f"{source.name}, column {name} has blanks.", "Fill in the ids.")
        lacks_id = labels.is_null().to_numpy()
        rows = counted(int(lacks_id[self.lines.unit_of_row].sum()), "row")
        self.notes.warn(f"{source.name} lacks {name} in {rows}, for which it is taken as {_NO_ID}.")
        return labels.fill_null(_NO_ID)

    @cached_property
    def _leading_rows(self) -> Ints:
        """Each unit's first line that has a weight, or else its very first."""
        leading_rows = self.lines.first_rows.copy()
        # The last assignment to a unit stands, so the rows are taken from the end.
        weighted_rows = np.flatnonzero(self._line_weights)[::-1]
        leading_rows[self.lines.unit_of_row[weighted_rows]] = weighted_rows
        return leading_rows

    def _shared_or_averaged(self, name: str) -> pa.ChunkedArray:
        """The value that a unit's lines share or, if its numbers vary, their average by weight.

        A line without a weight, such as a rebate, has no say in this.
        """
        lines = self.lines
        shared = lines.shared(name)
        if shared is not None:
            return shared
        differs = lines.rows_unlike(self._leading_rows, name) & (self._line_weights != 0)
        if not differs.any():
            return lines.values_at(self._leading_rows, name)
        if self._holds_measurements(name):
            numbers = numbers_in(name, lines.source, wanted_by=None)
            if not np.isnan(numbers).all():
                return self._averaged(name, numbers, varies=lines.add_up(differs) > 0)
        raise lines.disagreement(name, self._leading_rows, differs)

    def _holds_measurements(self, name: str) -> bool:
        """Whether the column's numbers, if it has any, could be averaged, and are no codes."""
        source = self.lines.source
        is_declared = (
            find(name, self.categorical) or source.positions[name] in source.declared_labels
        )
        return not is_declared and not source.labels_of(name)

    def _averaged(self, name: str, numbers: Floats, varies: Bools) -> pa.ChunkedArray:
        """Each unit's average by weight. One blank among its weighted lines makes that missing."""
        self.notes.assume(f"{name}: averaged by {self.columns.weight}")
        products = np.where(self._line_weights == 0, 0, self._line_weights * numbers)
        averages = self._per_weight(self.lines.add_up(products))
        # Rounding must not make a value seem to change that is the same on every line.
        values = np.where(varies, averages, numbers[self._leading_rows])
        return pa.chunked_array([pa.array(values, from_pandas=True)])
