"""Stata stores a number and shows a label. This decides which of the two a column means."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise, product

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import UnitdeltaError, listing
from unitdelta.notes import Notes
from unitdelta.snapshots.labels import PLAIN_NUMBER, all_match
from unitdelta.snapshots.source import Source


def with_codes_where_meant(
    sources: Sequence[Source], names: Iterable[str], as_numbers: Collection[str], notes: Notes
) -> list[Source]:
    """The sources, with codes in place of labels for those of these columns that mean numbers.

    `as_numbers` are the columns that the run computes with.
    """
    sources = list(sources)
    for name in names:
        having = [source for source in sources if name in source.positions]
        labelled = [source for source in having if source.labels_of(name)]
        if not labelled or all(_labels_are_numbers(source, name) for source in labelled):
            continue
        used = _labels_in_use(labelled, name)
        labels = {code: label for code, label in used.items() if label is not None}
        mostly_bare = 2 * len(labels) <= len(used)  # as an income is, if only 99 means "refused"
        bare_elsewhere = any(_stores_numbers(source, name) for source in having)
        if not (mostly_bare or bare_elsewhere or name in as_numbers):
            continue
        _say_how_read(name, labels, len(labels) < len(used), notes)
        _warn_if_recoded(name, labelled, notes)
        sources = [source.with_codes(name) for source in sources]
    return sources


def _labels_in_use(sources: Sequence[Source], name: str) -> dict[float, str | None]:
    """Each code that occurs, in order, with its label if it has one."""
    used: dict[float, str | None] = {}
    for source in sources:
        codes = pc.unique(source.with_codes(name).column(name)).drop_null().to_pylist()
        used |= {code: source.labels_of(name).get(code) for code in codes}
    return dict(sorted(used.items()))


def _labels_are_numbers(source: Source, name: str) -> bool:
    """As where a year was encoded: the code 1 has the label 2019, which is what is meant."""
    return all_match(pa.chunked_array([list(source.labels_of(name).values())]), PLAIN_NUMBER)


def _stores_numbers(source: Source, name: str) -> bool:
    kind = source.type_of(name)
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _say_how_read(name: str, labels: dict[float, str], some_are_bare: bool, notes: Notes) -> None:
    """Among plain numbers, a labelled one is often a code for missing."""
    examples = listing((f"{code:g} ({label})" for code, label in labels.items()), 3)
    if labels and some_are_bare:
        notes.warn(
            f"Column {name} is read as numbers, and that includes {examples}. If that means "
            f"missing, recode it. For labels, use --categorical '{name}'."
        )
    elif labels:
        notes.assume(f"{name}: its codes, {examples}")


def _warn_if_recoded(name: str, sources: Sequence[Source], notes: Notes) -> None:
    for earlier, later in pairwise(sources):
        old, new = earlier.labels_of(name), later.labels_of(name)
        moved = (code for code in new if new[code] in old.values() and old.get(code) != new[code])
        if (code := next(moved, None)) is not None:
            notes.warn(
                f"Column {name} is read by its codes, but {later.name} codes {new[code]} as {code} "
                f"and {earlier.name} does not. Give them the same codes."
            )


def refuse_alphabetical_order(sources: Sequence[Source], names: Iterable[str]) -> None:
    """`names` are compared with text by < or >, which would ignore an order of their own."""
    for name, source in product(names, sources):
        dtype = source.dtype_in_pandas(name) if name in source.positions else None
        if not (isinstance(dtype, pd.CategoricalDtype) and dtype.ordered):
            continue
        levels = list(map(str, dtype.categories))
        if levels != sorted(levels):
            raise UnitdeltaError(
                f"Column {name} has the order {listing(levels)}, but < and > put text in "
                "alphabetical order.",
                "Test for each label with ==. A Stata column can be compared with a code.",
            )
