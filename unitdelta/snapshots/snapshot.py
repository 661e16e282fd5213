"""A typed snapshot, and the checks that its labels need."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from unitdelta import limits
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.execution.local import on_threads
from unitdelta.notes import Notes
from unitdelta.snapshots import roles
from unitdelta.snapshots.cells import MISSING, bad_cell, with_unit
from unitdelta.snapshots.columns import settle
from unitdelta.snapshots.labels import is_text
from unitdelta.snapshots.names import fold
from unitdelta.snapshots.source import Source


@dataclass(frozen=True)
class Snapshot:
    name: str
    ids: pd.DataFrame
    frame: pd.DataFrame  # the inputs and the target
    segments: pd.DataFrame  # the --by columns, as labels


@dataclass(frozen=True)
class Request:
    """What to read."""

    ids: tuple[str, ...]
    inputs: tuple[str, ...]
    optional: frozenset[str]  # inputs by default only, to be left out if constant or free text
    targets: tuple[str, ...]
    by: tuple[str, ...]
    as_text: Collection[str]
    verbatim: bool = False  # what is stored as text stays text, as the user's model knows it

    @property
    def values(self) -> list[str]:
        return list(dict.fromkeys([*self.inputs, *self.targets]))


def settle_frames(request: Request, sources: Sequence[Source], notes: Notes) -> list[pd.DataFrame]:
    """Column by column, so that no snapshot is ever held twice."""
    sources = [source.reading(request.values) for source in sources]
    coded: dict[str, str] = {}

    def settled(name: str) -> dict[int, Any] | str:
        having = {n: source for n, source in enumerate(sources) if name in source.positions}
        columns = [source.column(name) for source in having.values()]
        optional = name in request.optional
        # With a single row in each, every column is constant and none is the less an input.
        if optional and sources[0].rows > 1 and all(map(roles.is_constant, columns)):
            return "constant within each snapshot"
        stored_text = all(
            is_text(c) and s.stores_type(name)
            for c, s in zip(columns, having.values(), strict=True)
        )
        as_text = name in request.as_text or (
            request.verbatim and stored_text and name in request.inputs
        )
        arrays = settle(name, columns, list(having.values()), as_text)
        if optional and name not in request.as_text and _is_free_text(arrays[0], sources[0].rows):
            if example := with_unit(arrays[0].categories.tolist()):
                fix = f"Remove the unit, or use --ignore '{name}'."
                raise bad_cell(sources[0], name, example, "is a number with a unit", fix)
            return "free text"
        if optional and is_text(columns[0]) and not isinstance(arrays[0], pd.Categorical):
            head = columns[0][:1000]
            if len(padded := head.filter(pc.match_substring_regex(head, r"^0\d+$"))):
                coded[name] = padded[0].as_py()
        return dict(zip(having, arrays, strict=True))

    frames: list[dict[str, Any]] = [{} for _ in sources]
    for name, arrays in zip(request.values, on_threads(settled, request.values), strict=True):
        if isinstance(arrays, str):
            roles.leave_out(name, arrays, notes)
        else:
            for number, array in arrays.items():
                frames[number][name] = array
        if name in coded:
            notes.warn(
                f"Column {name} is read as numbers, though {coded[name]} looks like a code. "
                f"For labels, use --categorical '{name}'."
            )
    return [pd.DataFrame(frame, copy=False) for frame in frames]


def _is_free_text(values: Any, rows: int) -> bool:
    return isinstance(values, pd.Categorical) and roles.is_free_text(
        len(np.unique(values.codes)), rows
    )


def check_levels(
    name: str, frames: Sequence[pd.DataFrame], sources: Sequence[Source], notes: Notes
) -> None:
    """Catch labels that are probably not what their author meant."""
    having = [(f[name], source) for f, source in zip(frames, sources, strict=True) if name in f]
    spelling: dict[str, str] = {}
    for values, source in having:
        for level in values.value_counts().loc[lambda counts: counts > 0].index:
            usual = spelling.setdefault(fold(level), level)
            if usual != level:
                raise bad_cell(
                    source,
                    name,
                    level,
                    f"and '{usual}' differ only in letter case",
                    f"Spell them alike or, if they do differ, use --categorical '{name}'.",
                )
    if spelling and all(key.isdigit() for key in spelling):
        notes.warn(
            f"Column {name} is stored as text, so its digits are read as labels, not numbers."
        )
    if example := with_unit(list(spelling.values())):
        notes.warn(
            f"Column {name} is read as labels, since cells such as '{example}' have a unit. "
            f"Remove the unit for numbers, or confirm with --categorical '{name}'."
        )
    if markers := [spelling[key] for key in MISSING if key in spelling and key != "none"]:
        notes.warn(
            f"In column {name}, {listing(markers)} is read as a label. "
            "If it means missing, leave those cells blank."
        )


def check_level_count(name: str, levels: int) -> None:
    if levels > limits.LEVELS:
        raise UnitdeltaError(
            f"Column {name} has {levels:,} levels; a fit takes up to {limits.LEVELS:,}.",
            f"Merge the rare ones, or use --ignore '{name}'.",
        )
