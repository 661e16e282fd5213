"""Join what two chunks or two machines measured."""

from collections import Counter
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Generic, TypeAlias, TypeVar

import pandas as pd

Mergeable: TypeAlias = Any  # anything that `merged` can join
Piece = TypeVar("Piece")


@dataclass(frozen=True)
class Collected(Generic[Piece]):
    """Measurements that cannot be added up, and so are kept as they are, in order."""

    pieces: tuple[Piece, ...]

    def merge(self, other: "Collected[Piece]") -> "Collected[Piece]":
        return Collected(self.pieces + other.pieces)


def merged(first: Mergeable, second: Mergeable) -> Mergeable:
    """Two measurements of the same kind as one.

    Numbers and arrays add up, and DataFrames stack. Dataclasses, dicts, lists and tuples are merged
    entry by entry. None stands for nothing measured. A class that needs another rule brings its own
    `merge` method.
    """
    if first is None:
        return second
    if second is None:
        return first
    if isinstance(first, pd.DataFrame):
        return pd.concat([first, second], ignore_index=True)
    if hasattr(first, "merge"):
        return first.merge(second)
    if is_dataclass(first):
        return _merged_fields(first, second)
    if isinstance(first, dict) and not isinstance(first, Counter):
        updated = {key: merged(first.get(key), value) for key, value in second.items()}
        return first | updated
    if isinstance(first, list | tuple):
        entries = [merged(one, other) for one, other in zip(first, second, strict=True)]
        rebuild = getattr(first, "_make", type(first))  # a NamedTuple is made by _make
        return rebuild(entries)
    return first + second


def _merged_fields(first: Mergeable, second: Mergeable) -> Mergeable:
    names = [field.name for field in fields(first)]
    values = {name: merged(getattr(first, name), getattr(second, name)) for name in names}
    return replace(first, **values)
