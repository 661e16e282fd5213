"""Sums per segment: of one chunk, merged over many, and in the order of the tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats, Ints
from unitdelta.figures.weighting import add_up_all
from unitdelta.findings.shared.schema import Schema
from unitdelta.snapshots.range_labels import are_ranges, from_low_to_high
from unitdelta.snapshots.segment_columns import check_segment_count
from unitdelta.snapshots.segment_order import SegmentKey, SegmentOrder

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Arrays = TypeVar("Arrays", bound="DataclassInstance")


class Grouping:
    """The segments that some units fall into. Without --by they are all in the one segment ()."""

    def __init__(self, by_values: pd.DataFrame) -> None:
        """`by_values` has a row for each unit, and a column for each --by."""
        self.keys: list[SegmentKey] = [()]
        self.column_types = by_values.dtypes
        self._order = None
        if not by_values.shape[1]:  # there is no --by
            return
        self._order = SegmentOrder.of(by_values)
        self.keys = self._order.keys

    def add_up(self, values: Floats) -> Floats:
        """From (..., units) to (..., segments)."""
        if self._order is None:
            return add_up_all(values)
        by_segment = values[..., self._order.rows]
        return np.add.reduceat(by_segment, self._order.starts, axis=-1, dtype=float)

    def codes(self) -> Ints:
        """For each unit, the position of its segment among `keys`. It needs a --by."""
        assert self._order is not None
        rows = self._order.rows
        sizes = np.diff(self._order.starts, append=len(rows))
        codes = np.empty(len(rows), dtype=np.int32)
        codes[rows] = np.repeat(np.arange(len(sizes)), sizes)
        return codes

    def keyed(self, sums: Arrays) -> "BySegment[Arrays]":
        """Sums that `add_up` gave, together with the segments that they are for."""
        return BySegment(self.keys, self.column_types, sums)


@dataclass(frozen=True)
class BySegment(Generic[Arrays]):
    """A dataclass of sums, in which each array's last axis runs over these segments."""

    keys: Sequence[SegmentKey]
    column_types: pd.Series  # of the --by columns, by name
    sums: Arrays

    def merge(self, other: "BySegment[Arrays]") -> "BySegment[Arrays]":
        """Add up the sums of the segments that both have, and append the other's new ones."""
        positions = {key: position for position, key in enumerate(self.keys)}
        for key in other.keys:
            positions.setdefault(key, len(positions))
        check_segment_count(len(positions))  # here, so that a refusal need not wait for the end
        others_positions = [positions[key] for key in other.keys]

        def joined(name: str, values: Floats) -> Floats:
            sums = np.zeros((*values.shape[:-1], len(positions)))
            sums[..., : len(self.keys)] = values
            sums[..., others_positions] += getattr(other.sums, name)
            return sums

        return replace(self, keys=list(positions), sums=with_each_array(self.sums, joined))

    def in_order(self, schema: Schema) -> "BySegment[Arrays]":
        """Sorted by value. Ranges go from low to high, and missing values come last."""
        return self._sorted(schema.by, schema.ranges)

    def in_natural_order(self, schema: Schema) -> "BySegment[Arrays]":
        """The same, but labels that the user wrote as ranges go from low to high too."""
        ranges = dict(schema.ranges)
        for position, name in enumerate(schema.by):
            labels = {key[position] for key in self.keys} - {None}
            if name not in ranges and are_ranges(labels):
                ranges[name] = from_low_to_high(map(str, labels))
        return self._sorted(schema.by, ranges)

    def _sorted(
        self, by: Sequence[str], ranges: Mapping[str, Sequence[str]]
    ) -> "BySegment[Arrays]":
        """`ranges` has the labels in order, for each of the columns `by` that holds ranges."""
        positions = {
            name: {label: position for position, label in enumerate(labels)}
            for name, labels in ranges.items()
        }
        ranks = [_rank(key, by, positions) for key in self.keys]
        order = sorted(range(len(ranks)), key=ranks.__getitem__)
        keys = [self.keys[position] for position in order]
        sums = with_each_array(self.sums, lambda _, values: values[..., order])
        return replace(self, keys=keys, sums=sums)

    def label_columns(self, rows_each: int) -> dict[str, pd.Series]:
        """The --by columns of a table that has this many rows for each segment."""
        columns = {}
        for position, (name, column_type) in enumerate(self.column_types.items()):
            values = [key[position] for key in self.keys]
            is_blank = all(value is None for value in values)  # so no type can be inferred
            labels = pd.array(values, dtype=column_type if is_blank else None)
            columns[name] = pd.Series(labels.repeat(rows_each))
        return columns


def with_each_array(sums: Arrays, change: Callable[[str, Floats], Floats]) -> Arrays:
    """A copy with `change` applied to the name and the array of each field that is not None."""
    arrays = {field.name: getattr(sums, field.name) for field in fields(sums)}
    changed = {name: change(name, values) for name, values in arrays.items() if values is not None}
    return replace(sums, **changed)


def _rank(
    key: SegmentKey, by: Sequence[str], positions: Mapping[str, Mapping[str, int]]
) -> list[tuple[bool, object]]:
    """What a segment is sorted by: per column, whether its value is missing, and then the value.

    A range, such as "under 30", is sorted by its entry in `positions` and not by its text.
    """
    ranks = []
    for name, value in zip(by, key, strict=True):
        if value is not None and name in positions:
            value = positions[name][str(value)]
        ranks.append((value is None, value))
    return ranks
