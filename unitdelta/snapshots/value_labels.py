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

    A Stata column stores numeric codes and may show labels for them, such as "refused" for 99. A
    code without a label is bare. The codes are meant if at least half of them are bare, if another
    snapshot has plain numbers there, or if the column is in `as_numbers`: those that the run
    computes with.
    """
    sources = list(sources)
    for name in names:
        having = [source for source in sources if name in source.positions]
        labelled = [source for source in having if source.labels_of(name)]
        # Labels that are themselves numbers, as 2019 for the code 1, are the numbers that are
        # meant.
        if not labelled or all(_labels_are_numbers(source, name) for source in labelled):
            continue
        used = _labels_in_use(labelled, name)
        labels = {code: label for code, label in used.items() if label is not None}
        mostly_bare = 2 * len(labels) <= len(used)  # as an income is, if only 99 means "refused"
        bare_elsewhere = any(_stores_numbers(source, name) for source in having)
        if not (mostly_bare or bare_elsewhere or name in as_numbers):
            continue
        _say_how_read(name, labels, notes, some_are_bare=len(labels) < len(used))
        _warn_if_recoded(name, labelled, notes)
        sources = [source.with_codes(name) for source in sources]
    return sources


def _labels_in_use(sources: Sequence[Source], name: str) -> dict[float, str | None]:
    """Each code that occurs, in order, with its label if it has one."""
    used: dict[float, str | None] = {}
    for source in sources:
        labels = source.labels_of(name)
        codes = source.with_codes(name).column(name)
        for code in pc.unique(codes).drop_null().to_pylist():
            used[code] = labels.get(code)
    return dict(sorted(used.items()))


def _labels_are_numbers(source: Source, name: str) -> bool:
    """Whether every label is a number, which is then what is meant, as 2019 for the code 1."""
    labels = list(source.labels_of(name).values())
    return all_match(pa.chunked_array([labels]), PLAIN_NUMBER)


def _stores_numbers(source: Source, name: str) -> bool:
    stored_type = source.type_of(name)
    return pa.types.is_integer(stored_type) or pa.types.is_floating(stored_type)


def _say_how_read(
    name: str, labels: dict[float, str], notes: Notes, *, some_are_bare: bool
) -> None:
    """Tell the user that a Stata column is read as numbers, though some codes have `labels`.

    `some_are_bare` says that other codes have none. That makes it a warning, since a labelled code
    is then often one for a missing value, as 99 is for "refused".
    """
    examples = listing((f"{code:g} ({label})" for code, label in labels.items()), 3)
    if labels and some_are_bare:
        notes.warn(
            f"Column {name} is read as numbers, and that includes {examples}. If that means "
            f"missing, recode it. For labels, use --categorical '{name}'."
        )
    elif labels:
        notes.assume(f"{name}: its codes, {examples}")


def _warn_if_recoded(name: str, sources: Sequence[Source], notes: Notes) -> None:
    """Warn of each snapshot that gives some label another code than the one before it does."""
    for earlier, later in pairwise(sources):
        earlier_labels = earlier.labels_of(name)
        for code, label in later.labels_of(name).items():
            if label in earlier_labels.values() and earlier_labels.get(code) != label:
                notes.warn(
                    f"Column {name} is read by its codes, but {later.name} codes {label} as {code} "
                    f"and {earlier.name} does not. Give them the same codes."
                )
                break


def refuse_alphabetical_order(sources: Sequence[Source], names: Iterable[str]) -> None:
    """Refuse each of these columns whose levels have an order that is not alphabetical.

    `names` are compared with text by < or >, which would ignore that order.
    """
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
