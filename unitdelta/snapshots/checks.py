"""Catch columns that are probably not what their author meant."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from unitdelta import limits
from unitdelta.errors import UnitdeltaError, listing
from unitdelta.notes import Notes
from unitdelta.snapshots.names import fold
from unitdelta.snapshots.source import Source
from unitdelta.snapshots.text_cells import MISSING_MARKERS, bad_cell, example_with_unit

# Among labels, "none" is usually an answer and not a gap.
_SUSPECT_MARKERS = [marker for marker in MISSING_MARKERS if marker != "none"]


def check_labels(
    frames: Sequence[pd.DataFrame],
    sources: Sequence[Source],
    trusted: Collection[str],
    notes: Notes,
) -> None:
    """Refuse labels that differ only in case, and warn of those that look like numbers or gaps.

    `trusted` are the columns to leave unchecked, such as the user's --categorical.
    """
    # A column has the same dtype in every frame that has it, so any one of them shows that.
    columns: dict[str, pd.Series] = {}
    for frame in frames:
        columns.update(frame.items())
    for name, column in columns.items():
        if column.dtype == "category" and name not in trusted:
            spellings = _only_spellings(name, frames, sources)
            _warn_of_suspect_labels(name, spellings, notes)


def _only_spellings(
    name: str, frames: Sequence[pd.DataFrame], sources: Sequence[Source]
) -> dict[str, str]:
    """Map each label of a column, in lower case, to the way in which it is written.

    Two spellings of one label, such as North and north, are an error.
    """
    spellings: dict[str, str] = {}
    for frame, source in zip(frames, sources, strict=True):
        if name not in frame:
            continue
        counts = frame[name].value_counts()  # the commonest first, so that a rarer one is blamed
        for label in counts[counts > 0].index:
            usual = spellings.setdefault(fold(label), label)
            if usual != label:
                fault = f"and '{usual}' differ only in letter case"
                fix = f"Spell them alike or, if they do differ, use --categorical '{name}'."
                raise bad_cell(source, name, label, fault, fix)
    return spellings


def _warn_of_suspect_labels(name: str, spellings: Mapping[str, str], notes: Notes) -> None:
    """Warn of labels that may be meant as numbers, such as 5 kg, or as missing, such as NA.

    `spellings` maps each label in lower case to the way in which it is written.
    """
    if spellings and all(folded.isdigit() for folded in spellings):
        notes.warn(
            f"Column {name} is stored as text, so its digits are read as labels, not numbers."
        )
    example = example_with_unit(list(spellings.values()))
    if example:
        notes.warn(
            f"Column {name} is read as labels, since cells such as '{example}' have a unit. "
            f"Remove the unit for numbers, or confirm with --categorical '{name}'."
        )
    markers = [spellings[marker] for marker in _SUSPECT_MARKERS if marker in spellings]
    if markers:
        notes.warn(
            f"In column {name}, {listing(markers)} is read as a label. "
            "If it means missing, leave those cells blank."
        )


def check_filled(
    frames: Sequence[pd.DataFrame],
    sources: Sequence[Source],
    names: Collection[str],
    notes: Notes,
    dispensable: Collection[str] = (),
) -> None:
    """Refuse a snapshot in which one of these columns is empty, or warn if it is `dispensable`.

    A fit learns nothing from an empty column, and the loss would pass for a new mechanism.
    """
    for frame, source in zip(frames, sources, strict=True):
        empty = [name for name in names if _has_no_value(frame[name])]
        if not empty:
            continue
        fault = f"{source.name} has no value at all in {listing(empty)}"
        if any(name not in dispensable for name in empty):
            raise UnitdeltaError(
                f"{fault}, which the fit needs.",
                "Check the export, or choose other columns with --ignore or --target.",
            )
        notes.warn(f"{fault}. Its fit does without, and the mechanism takes up the difference.")


def _has_no_value(column: pd.Series) -> bool:
    """Whether every row is missing. The first row usually spares a look at the others."""
    return pd.isna(column.iloc[0]) and column.isna().all()


def check_level_count(name: str, levels: int) -> None:
    """Refuse a column that has more levels than a fit takes."""
    if levels > limits.LEVELS:
        raise UnitdeltaError(
            f"Column {name} has {levels:,} levels; a fit takes up to {limits.LEVELS:,}.",
            f"Merge the rare ones, or use --ignore '{name}'.",
        )
