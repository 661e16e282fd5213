"""Compute the new columns of --define, each before or after the lines are added up."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from unitdelta.arrays import Floats
from unitdelta.errors import UnitdeltaError
from unitdelta.notes import Notes
from unitdelta.options import ColumnOptions
from unitdelta.snapshots.column_choice import require
from unitdelta.snapshots.columns import settle
from unitdelta.snapshots.names import find
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.unit_sums import summed_by_id
from unitdelta.snapshots.value_labels import refuse_alphabetical_order, with_codes_where_meant


@dataclass(frozen=True)
class Definition:
    """A new column, and how to compute it from a frame of the columns that it reads."""

    name: str
    title: str  # what messages call it
    reads: Sequence[str]  # as the formula spells them
    compute: Callable[[pd.DataFrame], Floats]
    compared_with_text: Collection[str]  # the names that it needs as labels, and not as codes
    ranked_against_text: Collection[str]  # the names that it compares with text by < or >


def derive(
    sources: Sequence[Source],
    definitions: Sequence[Definition],
    sums: Sequence[str],
    options: ColumnOptions,
    notes: Notes,
) -> list[Source]:
    """Apply --define and --sum to every source.

    A definition comes after the sums, unless one of them needs it.
    """
    before_sums = needed_for(sums, definitions)
    after_sums = [definition for definition in definitions if definition not in before_sums]
    sources = [with_columns(source, before_sums, options, notes) for source in sources]
    if sums:
        sources = summed_by_id(sources, sums, options.id, notes)
    return [with_columns(source, after_sums, options, notes) for source in sources]


def needed_for(names: Sequence[str], definitions: Sequence[Definition]) -> list[Definition]:
    """List the definitions of these columns, and those that they build on, in order."""
    needed_columns = list(names)
    needed: list[Definition] = []
    # A definition reads only earlier ones, so one pass from the end finds all that are needed.
    for definition in reversed(definitions):
        if find(definition.name, needed_columns):
            needed_columns += definition.reads
            needed.insert(0, definition)
    return needed


def with_columns(
    source: Source, definitions: Sequence[Definition], options: ColumnOptions, notes: Notes
) -> Source:
    """The source with each defined column added."""
    for definition in definitions:
        source = _with_column(source, definition, options, notes)
    return source


def _with_column(
    source: Source, definition: Definition, options: ColumnOptions, notes: Notes
) -> Source:
    """Add the defined column to the end of a source. It is computed when it is first read."""
    if find(definition.name, source.header):
        raise UnitdeltaError(
            f"{source.name} already has a column {definition.name}.", "Give --define another name."
        )
    check_operands(source, definition)

    def compute() -> Floats:
        return definition.compute(read_operands(source, definition, options.categorical, notes))

    return source.with_computed(definition.name, compute)


def check_operands(source: Source, definition: Definition) -> None:
    """Raise unless the source has the columns that a definition reads, in a usable form."""
    column_of = _columns_by_name(source, definition)
    # A formula such as grade < 'high' compares alphabetically, whatever order the levels have.
    ranked = [column_of[name] for name in definition.ranked_against_text]
    refuse_alphabetical_order([source], ranked)


def _columns_by_name(source: Source, definition: Definition) -> dict[str, str]:
    """Map each name in a definition's formula to the source's spelling of it."""
    return {name: require(name, [source], definition.title) for name in definition.reads}


def read_operands(
    source: Source, definition: Definition, categorical: Sequence[str], notes: Notes
) -> pd.DataFrame:
    """Read the columns that a definition needs, typed, under the names that its formula uses."""
    column_of = _columns_by_name(source, definition)
    # A Stata column gives its codes, unless the formula or --categorical needs its labels.
    as_numbers = [
        column
        for name, column in column_of.items()
        if name not in definition.compared_with_text and not find(column, categorical)
    ]
    (source,) = with_codes_where_meant([source], as_numbers, as_numbers, notes)
    source = source.with_notation_of(list(column_of.values()))
    operands = {}
    for name, column in column_of.items():
        as_text = bool(find(column, categorical))
        (operands[name],) = settle(column, [source.column(column)], [source], as_text=as_text)
    return pd.DataFrame(operands, pd.RangeIndex(source.rows))
