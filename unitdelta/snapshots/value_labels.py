"""Stata stores a number and shows a label. This decides which of the two a column means."""

from collections.abc import Collection, Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import listing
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
        if 2 * len(labels) <= len(used):  # such as an income, of which only 99 means "refused"
            _warn_of_special_codes(name, labels, notes)
        elif name in as_numbers or any(_stores_numbers(source, name) for source in having):
            examples = listing((f"{code:g} for {label}" for code, label in labels.items()), 3)
            notes.assume(f"{name}: its codes, {examples}")
        else:
            continue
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


def _warn_of_special_codes(name: str, labels: dict[float, str], notes: Notes) -> None:
    if labels:
        examples = listing((f"{code:g} ({label})" for code, label in labels.items()), 3)
        notes.warn(
            f"Column {name} is read as numbers, and that includes {examples}. If that means "
            f"missing, recode it. For labels, use --categorical '{name}'."
        )
