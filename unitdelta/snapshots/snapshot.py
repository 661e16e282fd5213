"""A typed snapshot, and the checks that its labels need."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unitdelta import limits
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.execution.local import on_threads
from unitdelta.notes import Notes
from unitdelta.snapshots import roles
from unitdelta.snapshots.cells import MISSING, bad_cell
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
            return "free text"
        return dict(zip(having, arrays, strict=True))

    frames: list[dict[str, Any]] = [{} for _ in sources]
    for name, arrays in zip(request.values, on_threads(settled, request.values), strict=True):
        if isinstance(arrays, str):
            roles.leave_out(name, arrays, notes)
        else:
            for number, array in arrays.items():
                frames[number][name] = array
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


def refuse_totals_row(frame: pd.DataFrame, source: Source) -> None:
    """A last row that sums the others, whatever its id says."""
    if source.format != "csv" or len(frame) < 6:
        return
    sums = []
    for name, values in frame.select_dtypes("number").items():
        last = values.iloc[-1]
        if last == last and last != 0:
            if not np.isclose(last, values.iloc[:-1].sum(), rtol=1e-4, atol=0):
                return
            sums += [(str(name), last)] * int(values.iloc[:-1].fillna(0).astype(bool).sum() > 4)
    if len(sums) > 1:
        fault = "in the last row is the sum of the rows above"
        raise bad_cell(source, *sums[0], fault, "Remove the row of totals.")
