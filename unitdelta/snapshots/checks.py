"""Catch columns that are probably not what their author meant."""

from collections.abc import Collection, Sequence

import pandas as pd

from unitdelta import limits
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.notes import Notes
from unitdelta.snapshots.cells import MISSING, bad_cell, with_unit
from unitdelta.snapshots.names import fold
from unitdelta.snapshots.source import Source


def check_labels(
    frames: Sequence[pd.DataFrame],
    sources: Sequence[Source],
    trusted: Collection[str],
    notes: Notes,
) -> None:
    columns = {name: column for frame in frames for name, column in frame.items()}
    for name, column in columns.items():
        if column.dtype == "category" and name not in trusted:
            check_levels(str(name), frames, sources, notes)


def check_filled(
    frames: Sequence[pd.DataFrame],
    sources: Sequence[Source],
    names: Collection[str],
    notes: Notes,
    dispensable: Collection[str] = (),
) -> None:
    """A fit learns nothing from an empty column, and the loss would pass for a new mechanism."""
    for frame, source in zip(frames, sources, strict=True):
        gappy = (name for name in names if pd.isna(frame[name].iloc[0]))
        if empty := [name for name in gappy if frame[name].isna().all()]:
            fault = f"{source.name} has no value at all in {listing(empty)}"
            if not set(empty) <= set(dispensable):
                raise UnitdeltaError(
                    f"{fault}, which the fit needs.",
                    "Check the export, or choose other columns with --ignore or --target.",
                )
            notes.warn(f"{fault}. Its fit does without, and the mechanism takes up the difference.")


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
