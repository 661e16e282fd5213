"""--sum and --define: from transactions to units, and columns that are computed from others."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.arrays import Floats, Ints
from unitdelta.errors import UnitdeltaError, counted
from unitdelta.notes import Notes
from unitdelta.options import DataOptions
from unitdelta.snapshots.columns import numbers_in, settle
from unitdelta.snapshots.ids import named_ids, parse_id, suffixed_ids
from unitdelta.snapshots.labels import as_labels, encoded, is_text
from unitdelta.snapshots.names import find
from unitdelta.snapshots.roles import require
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.value_labels import refuse_alphabetical_order, with_codes_where_meant


@dataclass(frozen=True)
class Definition:
    """A new column, and how to compute it from a frame of the columns that it reads."""

    name: str
    reads: Sequence[str]
    compute: Callable[[pd.DataFrame], Floats]
    compared_with_text: Collection[str]  # the names that it needs as labels, and not as codes
    ranked_against_text: Collection[str]  # the names that it compares with text by < or >


def derive(
    sources: Sequence[Source], definitions: Sequence[Definition], options: DataOptions, notes: Notes
) -> list[Source]:
    """A definition comes after the sums, unless one of them needs it."""
    needed = list(options.sum)
    early: list[Definition] = []
    for definition in reversed(definitions):
        if find(definition.name, needed):
            needed += definition.reads
            early.insert(0, definition)
    for definition in early:
        sources = [_defined(source, definition, options, notes) for source in sources]
    if options.sum:
        ids = named_ids(options.id, sources) or suffixed_ids(sources)
        if not ids or (len(ids) > 1 and not options.id):
            raise UnitdeltaError("--sum adds up the rows that share an id.", "Name it with --id.")
        summed = [require(name, sources, "--sum") for name in options.sum]
        sources = [_rolled_up(source, ids, summed, notes) for source in sources]
    for definition in (own for own in definitions if own not in early):
        sources = [_defined(source, definition, options, notes) for source in sources]
    return list(sources)


def _defined(source: Source, definition: Definition, options: DataOptions, notes: Notes) -> Source:
    if find(definition.name, source.header):
        raise UnitdeltaError(
            f"{source.name} already has a column {definition.name}.", "Give --define another name."
        )
    names = {
        name: require(name, [source], f"--define {definition.name}") for name in definition.reads
    }
    refuse_alphabetical_order([source], [names[name] for name in definition.ranked_against_text])

    @cache
    def computed() -> pa.ChunkedArray:
        numbers = [
            column
            for name, column in names.items()
            if name not in definition.compared_with_text and not find(column, options.categorical)
        ]
        (own,) = with_codes_where_meant([source], numbers, numbers, notes)
        own = own.reading(list(names.values()))
        frame = {
            name: settle(
                column, [own.column(column)], [own], bool(find(column, options.categorical))
            )[0]
            for name, column in names.items()
        }
        values = definition.compute(pd.DataFrame(frame, pd.RangeIndex(source.rows)))
        return pa.chunked_array([pa.array(values, mask=~np.isfinite(values))])

    last = len(source.header)
    return replace(
        source,
        header=(*source.header, definition.name),
        read=lambda place: computed() if place == last else source.read(place),
        types=(*source.types, pa.float64()) if source.types else (),
        pandas_dtype=lambda place: None if place == last else source.pandas_dtype(place),
        pieces=(),
    )


def _rolled_up(source: Source, ids: Sequence[str], summed: Sequence[str], notes: Notes) -> Source:
    units = _units(source, ids)
    count = int(units.max()) + 1
    firsts = np.empty(count, np.int64)
    firsts[units[::-1]] = np.arange(len(units))[::-1]

    @cache
    def read(place: int) -> pa.ChunkedArray:
        name = source.header[place]
        if name in summed:
            return _sums(name, source, units, count, notes)
        column = source.column(name)
        if name not in ids:
            codes = _codes(column)
            if len(odd := np.flatnonzero(codes != codes[firsts][units])):
                raise _disagreement(name, source, ids, column, (firsts[units[odd[0]]], odd[0]))
        if source.labels_of(name):  # the rolled-up source puts the labels on its codes itself
            column = source.read(place)
        return column.take(firsts)

    types = [
        pa.float64() if name in summed else kind
        for name, kind in zip(source.header, source.types, strict=False)
    ]
    rolled_up = replace(source, rows=count, read=read, types=tuple(types), pieces=(), lines=source)
    return reduce(Source.with_codes, summed, rolled_up)  # a sum of codes has no label


def _units(source: Source, ids: Sequence[str]) -> Ints:
    """Each row's unit, numbered in the order of first appearance."""
    units: Ints = np.zeros(source.rows, np.int64)
    for name in ids:
        column = source.column(name)
        if column.null_count or (is_text(column) and as_labels(encoded(column)[1]).null_count):
            parse_id(name, source, None)  # says where the blank is
        codes = _codes(column)
        units = codes if name == ids[0] else pd.factorize(units * (codes.max() + 1) + codes)[0]
    return units


def _codes(column: pa.ChunkedArray) -> Ints:
    """Equal where the values are the same label, however they are padded."""
    codes, distinct = encoded(column)
    labels = encoded(as_labels(distinct))[0]
    return (
        codes.astype(np.int64)
        if labels.max() + 1 == len(labels)
        else labels[codes].astype(np.int64)
    )


def _sums(name: str, source: Source, units: Ints, count: int, notes: Notes) -> pa.ChunkedArray:
    # A sum has no labels, so a code such as 99 for "refused" has to be pointed out here.
    (source,) = with_codes_where_meant([source], [name], [name], notes)
    values = numbers_in(name, source, "--sum")
    missing, empty = np.isnan(values), None
    if missing.any():
        notes.warn(
            f"{source.name} lacks {name} in {counted(int(missing.sum()), 'row')}, which add "
            "nothing to their unit's sum."
        )
        values, empty = np.where(missing, 0, values), np.bincount(units, ~missing, count) == 0
    sums = np.bincount(units, values, count)
    if values.min() < 0:  # a sale and its return cancel, though 0.1 + 0.2 − 0.3 is not quite 0
        sums[abs(sums) < 1e-14 * np.bincount(units, abs(values), count)] = 0
    return pa.chunked_array([pa.array(sums, mask=empty)])


def _disagreement(
    name: str, source: Source, ids: Sequence[str], column: pa.ChunkedArray, rows: tuple[int, int]
) -> UnitdeltaError:
    unit = " / ".join(str(source.column(own)[rows[0]]) for own in ids)
    one, other = (
        value or "a blank" for value in as_labels(pc.take(column, list(rows))).to_pylist()
    )
    return UnitdeltaError(
        f"{source.name}, column {name}: the rows of {' / '.join(ids)} {unit} disagree, "
        f"with {one} and {other}.",
        f"Add it up with --sum '{name}', make it part of the unit with --id '{name}', "
        "or leave it out with --ignore.",
    )
