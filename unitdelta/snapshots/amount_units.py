"""Decide what a unit is under --amount: its id, and any --by column that has to join that."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from unitdelta.errors import UnitdeltaError
from unitdelta.execution.local import on_threads
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.snapshots.column_choice import require
from unitdelta.snapshots.columns import numbers_in
from unitdelta.snapshots.ids import guess_ids, named_ids
from unitdelta.snapshots.labels import as_labels
from unitdelta.snapshots.names import find
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.unit_lines import UnitLines


def lines_by_unit(
    sources: Sequence[Source], options: Options, summed: Sequence[str], notes: Notes
) -> list[UnitLines]:
    """Group each source's lines into units. `summed` are the columns that will be added up."""
    taken = list(summed)
    if options.periods.time:
        taken.append(require(options.periods.time, sources, "--time"))
    ids = _ids(options.columns.id, sources, taken, notes)
    all_lines = on_threads(partial(UnitLines.of, ids=ids), sources)

    # A sum or a range is that of a whole unit, and so splits none.
    by = [require(name, sources[1:], "--by") for name in options.findings.by]
    by = [name for name in dict.fromkeys(by) if name not in summed]
    if options.findings.bins:
        categorical = options.columns.categorical
        by = [name for name in by if not has_measurements(name, sources[-1], categorical)]
    splitting = _segments_within_units(by, all_lines, notes)
    return [lines.split_by(splitting) for lines in all_lines]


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
    for name in by:
        if name not in all_lines[0].ids and _varies(name, all_lines):
            splitting.append(require(name, sources, "--by"))
            notes.assume(f"{name} is part of the id")
    return splitting


def _varies(name: str, all_lines: Sequence[UnitLines]) -> bool:
    """Whether some unit has two values in this column, within a snapshot or from one to another."""
    if name not in all_lines[0].source.positions:  # the first snapshot need not have a --by column
        return any(lines.shared(name) is None for lines in all_lines[1:])
    all_values = on_threads(lambda lines: lines.shared(name), all_lines)
    tables = []
    for lines, values in zip(all_lines, all_values, strict=True):
        if values is None:
            return True
        labels = {id_name: as_labels(lines.id_values(id_name)) for id_name in lines.ids}
        tables.append(pa.table(labels | {name: as_labels(values)}))
    units = pa.concat_tables(tables)
    ids = list(all_lines[0].ids)
    distinct_units = units.group_by(ids).aggregate([])
    distinct_with_value = units.group_by([*ids, name]).aggregate([])
    return len(distinct_with_value) > len(distinct_units)


def has_measurements(name: str, source: Source, categorical: Sequence[str]) -> bool:
    """Whether a column holds numbers that can be averaged, and no codes or text."""
    is_declared = find(name, categorical) or source.positions[name] in source.declared_labels
    if is_declared or source.labels_of(name):
        return False
    return not np.isnan(numbers_in(name, source, wanted_by=None)).all()
