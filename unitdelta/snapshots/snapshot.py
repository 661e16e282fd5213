"""A typed snapshot, and how its columns are read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from unitdelta.arrays import Ints
from unitdelta.execution.local import on_threads
from unitdelta.notes import Notes
from unitdelta.snapshots import roles
from unitdelta.snapshots.cells import bad_cell, with_unit
from unitdelta.snapshots.columns import how_read, settle
from unitdelta.snapshots.ids import hash_ids
from unitdelta.snapshots.labels import is_text
from unitdelta.snapshots.source import Source


@dataclass(frozen=True)
class Snapshot:
    """Some or all of one snapshot's rows, with settled types."""

    name: str
    ids: pd.DataFrame
    frame: pd.DataFrame  # the inputs and the target
    segments: pd.DataFrame  # the --by columns, as labels
    apart: int | None = None  # its place, if its rows are other units than any other snapshot's

    @cached_property
    def keys(self) -> Ints:
        """A stable pseudo-random number per unit."""
        return hash_ids(self.ids, self.apart)


@dataclass(frozen=True)
class Request:
    """What to read."""

    ids: tuple[str, ...]
    inputs: tuple[str, ...]
    optional: frozenset[str]  # inputs by default only, to be left out if constant or free text
    targets: tuple[str, ...]
    by: tuple[str, ...]
    as_text: Collection[str]
    paired: bool = True  # if not, the background needs no ids, and its rows are numbered
    logged: str | None = None
    weight: str | None = None
    signed_weights: bool = False
    amounts: tuple[str, ...] = ()  # columns whose sum is lost with a row of weight 0
    described: tuple[str, ...] = ()  # --by columns whose typed values are needed too
    all_segments: bool = False  # the first snapshot's --by columns are needed too
    verbatim: bool = False  # what is stored as text stays text, as the user's model knows it
    as_numbers: Collection[str] = ()  # columns that are read by their codes, if they have labels

    @property
    def values(self) -> list[str]:
        return list(
            dict.fromkeys(
                filter(
                    None, [*self.inputs, *self.targets, self.logged, self.weight, *self.described]
                )
            )
        )


def settle_frames(request: Request, sources: Sequence[Source], notes: Notes) -> list[pd.DataFrame]:
    """Column by column, so that no snapshot is ever held twice."""
    sources = [source.reading(request.values) for source in sources]
    coded: dict[str, str] = {}
    read_as: dict[str, tuple[str, str] | None] = {}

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
        read_as[name] = how_read(name, columns, list(having.values()), arrays[0])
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
    columns = on_threads(settled, request.values)
    pins = {choice[1] for choice in read_as.values() if choice} - {
        ""
    }  # one flag serves all columns
    for name, arrays in zip(request.values, columns, strict=True):
        if isinstance(arrays, str):
            roles.leave_out(name, arrays, notes)
        else:
            for number, array in arrays.items():
                frames[number][name] = array
        if choice := read_as.get(name):
            notes.assume(choice[0], choice[1] if len(pins) == 1 else "")
        for source in sources:
            if caution := source.cautions.get(source.positions.get(name, -1)):
                notes.warn(f"{source.name}, column {name} {caution}.")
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
