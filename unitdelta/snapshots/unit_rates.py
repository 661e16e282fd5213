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
from unitdelta.snapshots.amount_units import has_measurements, lines_by_unit
from unitdelta.snapshots.column_choice import require
from unitdelta.snapshots.columns import numbers_in
from unitdelta.snapshots.labels import as_labels
from unitdelta.snapshots.names import find
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.unit_lines import UnitLines
from unitdelta.snapshots.unit_sums import (
    NetAndGross,
    addends,
    summed_column,
    warn_of_gaps,
    with_a_row_per_unit,
)

_NO_ID = "(missing)"
_MOST_INFLATION = 10  # of a unit's net rate, over the mean size of its lines' rates
_NOTABLE_SHARE = 0.1  # of a snapshot's amounts without their signs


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
    all_lines = lines_by_unit(sources, options, [amount, weight, *other_sums], notes)

    ids = tuple(all_lines[0].ids)
    columns = RateColumns(ids, amount, weight, _rate_name(amount, weight, sources))
    categorical = options.columns.categorical
    units = [
        _Units(lines, columns, other_sums, categorical, notes).as_source() for lines in all_lines
    ]
    return units, columns


def _rate_name(amount: str, weight: str, sources: Sequence[Source]) -> str:
    """A name such as "revenue per quantity" that no column has, and that an option can hold."""
    name = re.sub("[`,]", "", f"{amount} per {weight}")
    while any(find(name, source.header) for source in sources):
        name += "_"
    return name


@dataclass(frozen=True)
class _Units:
    """One snapshot's units, each of whose columns is worked out from their lines."""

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
            return pa.chunked_array([self._weights.net])
        if name in self.other_sums:
            return summed_column(name, self.lines, self.notes)
        if name in self.columns.ids:
            return self._id_column(name)
        return self._shared_or_averaged(name)

    @cached_property
    def _amounts(self) -> Floats:
        name = self.columns.amount
        line_amounts = addends(name, self.lines.source, "--amount", self.notes)
        is_missing = np.isnan(line_amounts)
        if is_missing.any():
            warn_of_gaps(name, is_missing, self.lines.source, self.notes)
            line_amounts = np.nan_to_num(line_amounts)
        amounts = NetAndGross.of(line_amounts, self.lines)
        self._warn_of_inflated_rates(amounts)
        return amounts.net

    def _warn_of_inflated_rates(self, amounts: NetAndGross) -> None:
        """Warn if nearly all of a large unit's sales came back, and left it an absurd rate."""
        # What its lines would be worth at its net rate, which `mix` and the causes grow with.
        inflated = abs(self._per_weight(amounts.net)) * self._weights.gross
        is_absurd = inflated > _MOST_INFLATION * amounts.gross
        units = np.flatnonzero(is_absurd & (inflated > _NOTABLE_SHARE * amounts.gross.sum()))
        if len(units):
            ids = (str(self.lines.id_values(name)[units[0]]) for name in self.columns.ids)
            self.notes.warn(
                f"In {self.lines.source.name}, returns nearly cancel the {self.columns.weight} of "
                f"{' / '.join(ids)}. Its rate is then far from any real one, so mix and the causes "
                "may be huge and offset each other. The two ends are still right."
            )

    @cached_property
    def _line_weights(self) -> Floats:
        name = self.columns.weight
        weights = addends(name, self.lines.source, "--weight", self.notes)
        if not np.isnan(weights).any():
            return weights
        self.notes.assume(f"blank {name}: 0")  # as it is on a rebate, month after month
        return np.nan_to_num(weights)

    @cached_property
    def _weights(self) -> NetAndGross:
        return NetAndGross.of(self._line_weights, self.lines)

    def _rates(self) -> Floats:
        return self._per_weight(self._amounts)

    def _per_weight(self, sums: Floats) -> Floats:
        """Each unit's sum over its weight. It is NaN for a unit that has no weight."""
        return sums / np.where(self._weights.net == 0, np.nan, self._weights.net)

    def _id_column(self, name: str) -> pa.ChunkedArray:
        """Each unit's id, with a word in place of a blank."""
        source = self.lines.source
        ids = self.lines.id_values(name)
        labels = as_labels(ids)
        if not labels.null_count:
            return ids
        if source.labels_of(name):  # Stata's codes cannot stand beside a word
            raise UnitdeltaError(f"{source.name}, column {name} has blanks.", "Fill in the ids.")
        lacks_id = labels.is_null().to_numpy()[self.lines.unit_of_row]
        # A rebate often has no id. A sale without one is a fault, or else a row of totals.
        sales_without_id = np.count_nonzero(self._line_weights[lacks_id])
        if sales_without_id:
            rows = counted(int(sales_without_id), "row")
            self.notes.warn(f"{source.name} has {rows} with {self.columns.weight} and no {name}.")
        self.notes.assume(f"blank {name}: {_NO_ID}")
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
        if not has_measurements(name, lines.source, self.categorical):
            raise lines.disagreement(name, self._leading_rows, differs)
        numbers = numbers_in(name, lines.source, wanted_by=None)
        return self._averaged(name, numbers, varies=lines.add_up(differs) > 0)

    def _averaged(self, name: str, numbers: Floats, varies: Bools) -> pa.ChunkedArray:
        """Each unit's average by weight. One blank among its weighted lines makes that missing."""
        self.notes.assume(f"{name}: averaged by {self.columns.weight}")
        products = np.where(self._line_weights == 0, 0, self._line_weights * numbers)
        averages = self._per_weight(self.lines.add_up(products))
        # Rounding must not make a value seem to change that is the same on every line.
        values = np.where(varies, averages, numbers[self._leading_rows])
        return pa.chunked_array([pa.array(values, from_pandas=True)])
