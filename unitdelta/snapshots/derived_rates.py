"""Apply --define around --amount, so that the sums still take in every line."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.notes import Notes
from unitdelta.options import Options
from unitdelta.snapshots.columns import numbers_in
from unitdelta.snapshots.derived import Definition, needed_for, with_columns
from unitdelta.snapshots.names import find
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.unit_rates import RateColumns, rates_by_id


def derive_rates(
    sources: Sequence[Source], definitions: Sequence[Definition], options: Options, notes: Notes
) -> tuple[list[Source], RateColumns]:
    """The sources with a row per unit, and with the columns of --define."""
    sums = _summed_columns(options)
    keys = [*options.columns.id, *options.findings.by]
    per_unit = _computed_per_unit(definitions, sums, keys)
    per_line = [definition.name for definition in definitions if definition not in per_unit]

    with_lines = []
    for source in sources:
        # A column per line may read one that the units get later, and then needs it per line too.
        with_all = with_columns(source, definitions, options.columns, notes)
        for name in per_line:
            source = source.with_computed(name, partial(numbers_in, name, with_all, None))
        with_lines.append(source)
    units, columns = rates_by_id(with_lines, options, notes)
    return [with_columns(source, per_unit, options.columns, notes) for source in units], columns


def _summed_columns(options: Options) -> list[str]:
    return [options.figure.amount or "", options.figure.weight or "", *options.derived.sum]


def _computed_per_unit(
    definitions: Sequence[Definition], sums: Sequence[str], keys: Sequence[str]
) -> list[Definition]:
    """The definitions that read nothing but sums, and that are not summed or used as `keys`."""
    of_units = list(sums)
    per_unit = []
    for definition in definitions:
        is_needed_per_line = find(definition.name, [*sums, *keys])
        reads_only_units = all(find(name, of_units) for name in definition.reads)
        if reads_only_units and not is_needed_per_line:
            of_units.append(definition.name)
            per_unit.append(definition)
    return per_unit


def with_blanks_as_zero(
    definitions: Sequence[Definition], options: Options, notes: Notes
) -> list[Definition]:
    """The definitions, of which those behind the amount and the weight take a blank number for 0.

    Otherwise a credit without a cost would count in the revenue, and not in revenue - cost.
    """
    behind_sums = needed_for(_summed_columns(options), definitions)
    adapted = []
    for definition in definitions:
        if definition in behind_sums:
            definition = replace(definition, compute=partial(_despite_blanks, definition, notes))
        adapted.append(definition)
    return adapted


def _despite_blanks(definition: Definition, notes: Notes, operands: pd.DataFrame) -> Floats:
    """A definition's values, with one for each line that has something to add beside its blanks."""
    values = definition.compute(operands)
    lacks_value = np.isnan(values)
    if not lacks_value.any():
        return values
    numeric = operands.select_dtypes("float").columns
    with_zeros = definition.compute(operands.fillna(dict.fromkeys(numeric, 0)))
    is_rescued = lacks_value & np.isfinite(with_zeros) & (with_zeros != 0)
    for name in numeric:
        if operands[name][is_rescued].hasnans:
            notes.warn(f"{name} is blank in some rows, and counts as 0 there in {definition.name}.")
    return np.where(is_rescued, with_zeros, values)
