"""Join the rows that share an id into one row per unit, as --sum asks."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from unitdelta.arrays import Bools, Floats
from unitdelta.errors import UnitdeltaError, counted
from unitdelta.notes import Notes
from unitdelta.snapshots.column_choice import require
from unitdelta.snapshots.columns import numbers_in, refuse_infinities
from unitdelta.snapshots.id_parsing import parse_id
from unitdelta.snapshots.ids import named_ids, suffixed_ids
from unitdelta.snapshots.labels import as_labels
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.unit_lines import UnitLines
from unitdelta.snapshots.value_labels import with_codes_where_meant

_ROUNDING = 1e-14  # a sum this small, beside the size of its terms, is 0


def summed_by_id(
    sources: Sequence[Source], sums: Sequence[str], given_ids: Sequence[str], notes: Notes
) -> list[Source]:
    """Give each source one row per id, in which the columns `sums` are added up."""
    ids = named_ids(given_ids, sources) or suffixed_ids(sources)
    is_ambiguous = len(ids) > 1 and not given_ids
    if not ids or is_ambiguous:
        raise UnitdeltaError("--sum adds up the rows that share an id.", "Name it with --id.")
    summed = [require(name, sources, "--sum") for name in sums]
    rolled_up = []
    for source in sources:
        lines = UnitLines.of(source, ids)
        _refuse_blank_ids(lines)
        column_per_unit = partial(_column_per_unit, lines, summed, notes)
        rolled_up.append(with_a_row_per_unit(lines, column_per_unit, summed))
    return rolled_up


def _refuse_blank_ids(lines: UnitLines) -> None:
    for name in lines.ids:
        if as_labels(lines.id_values(name)).null_count:
            parse_id(name, lines.source, clock=None)  # raises, and says where the blank is


def _column_per_unit(
    lines: UnitLines, summed: Collection[str], notes: Notes, name: str
) -> pa.ChunkedArray:
    """A column's sums, or else the one value that it must have within each unit."""
    if name in summed:
        return summed_column(name, lines, notes)
    shared = lines.shared(name)
    if shared is None:
        differs = lines.rows_unlike(lines.first_rows, name)
        raise lines.disagreement(name, lines.first_rows, differs)
    return shared


def with_a_row_per_unit(
    lines: UnitLines, column_per_unit: Callable[[str], pa.ChunkedArray], summed: Collection[str]
) -> Source:
    """The lines' source with a row for each unit. `summed` are the columns that become sums.

    A column is worked out only when it is read, so one that the run does not use may hold anything.
    """
    source = lines.source

    @cache
    def read(position: int) -> pa.ChunkedArray:
        return column_per_unit(source.header[position])

    # A format without types, such as CSV, has none to list, and then this stays empty too.
    types = tuple(
        pa.float64() if name in summed else stored_type
        for name, stored_type in zip(source.header, source.types, strict=False)
    )
    rolled_up = replace(
        source, rows=lines.count, read=read, types=types, pieces=(), kept=None, before_sum=source
    )
    for name in summed:
        rolled_up = rolled_up.with_codes(name)  # a sum of codes has no label
    return rolled_up


def summed_column(name: str, lines: UnitLines, notes: Notes) -> pa.ChunkedArray:
    """Add up a column within each unit. A gap adds nothing, and a unit of only gaps has no sum."""
    values = addends(name, lines.source, "--sum", notes)
    is_missing = np.isnan(values)
    if not is_missing.any():
        return pa.chunked_array([NetAndGross.of(values, lines).net])
    warn_of_gaps(name, is_missing, lines.source, notes)
    has_no_sum = lines.add_up(~is_missing) == 0
    sums = NetAndGross.of(np.nan_to_num(values), lines).net
    return pa.chunked_array([pa.array(sums, mask=has_no_sum)])


def addends(name: str, source: Source, flag: str, notes: Notes) -> Floats:
    """The numbers of a column that `flag` adds up, with NaN for each gap."""
    # A sum has no labels, so a code such as 99 for "refused" has to be pointed out here.
    (source,) = with_codes_where_meant([source], [name], [name], notes)
    values = numbers_in(name, source, flag)
    refuse_infinities(name, values, source)
    return values


def warn_of_gaps(name: str, is_missing: Bools, source: Source, notes: Notes) -> None:
    gaps = int(is_missing.sum())
    effect = "adds nothing to its" if gaps == 1 else "add nothing to their"
    notes.warn(f"{source.name} lacks {name} in {counted(gaps, 'row')}, which {effect} unit's sum.")


class NetAndGross(NamedTuple):
    """Each unit's sum of a column, with the signs and without them."""

    net: Floats
    gross: Floats

    @classmethod
    def of(cls, values: Floats, lines: UnitLines) -> "NetAndGross":
        """The two sums of a value per row.

        A sale and its return net to exactly 0, though 0.1 + 0.2 − 0.3 does not.
        """
        net = lines.add_up(values)
        # The negative values are few, and a copy of all the values would take memory and time.
        negative_rows = np.flatnonzero(values < 0)
        negative = np.bincount(lines.unit_of_row[negative_rows], values[negative_rows], lines.count)
        gross = net - 2 * negative
        net[abs(net) < _ROUNDING * gross] = 0
        return cls(net, gross)
