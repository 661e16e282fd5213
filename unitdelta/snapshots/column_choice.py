"""Decide which columns are the target and the inputs, from the options and the headers."""

from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import UnitdeltaError, listing, suggestion
from unitdelta.notes import Notes
from unitdelta.snapshots.names import find, is_row_index
from unitdelta.snapshots.source import Source

_TARGET_NAMES = ("target", "y")
_FIRST_ROWS = 256  # most columns vary within these, which spares a pass over the rest
_FEW_ROWS = 5  # so few may all differ by chance
_FEW_LEVELS = 20


def require(name: str, sources: Sequence[Source], wanted_by: str) -> str:
    """Give a column's spelling in the sources, all of which must have it.

    `wanted_by` is what the error says needs the column, such as "--weight".
    """
    for source in sources:
        spelling = find(name, source.header)
        if spelling is None:
            raise UnitdeltaError(
                f"{source.name} has no column {name}, which {wanted_by} needs.",
                suggestion(name, source.header),
            )
        name = spelling
    return name


def require_any(name: str, sources: Sequence[Source], wanted_by: str) -> str:
    """Give a column's spelling in the sources, at least one of which must have it."""
    having_it = [source for source in sources if find(name, source.header)]
    # If no source has it, they are all passed on, so that `require` raises its error.
    return require(name, having_it or sources, wanted_by)


def shared_columns(sources: Sequence[Source]) -> list[str]:
    """List the columns that every source has, in the first one's order."""
    return [
        name for name in sources[0].positions if all(name in source.positions for source in sources)
    ]


def default_target(sources: Sequence[Source], taken: Sequence[str]) -> str:
    """Choose the column named target or y, or else the last one that all the sources share.

    `taken` are the columns that have another role.
    """
    for name in _TARGET_NAMES:
        if any(find(name, source.header) for source in sources):
            return require(name, sources, "the fit")
    free = set(shared_columns(sources)) - set(taken)
    last_columns = {_last_column(source, free) for source in sources}
    sources_agree = len(last_columns) == 1
    last = last_columns.pop()
    if last is not None and sources_agree:
        return last
    why = "the files end in different columns" if last else "the files share no other column"
    raise UnitdeltaError(
        f"The output column is unclear: none is named target or y, and {why}.",
        "Name it with --target.",
    )


def _last_column(source: Source, among: Collection[str]) -> str | None:
    """Find which of these columns comes last in the source, saved row indexes aside."""
    for name in reversed(source.header):
        if name in among and not is_row_index(name):
            return name
    return None


def candidate_inputs(sources: Sequence[Source], taken: Sequence[str], notes: Notes) -> list[str]:
    """List every shared column that has no other role, less saved row indexes."""
    shared = shared_columns(sources)
    accounted_for = {*shared, *taken}
    for source in sources:
        _warn_of_other_columns(source, accounted_for, notes)
    candidates = []
    for name in shared:
        if name in taken:
            continue
        if is_row_index(name):
            leave_out(name, "a saved row index", notes)
        else:
            candidates.append(name)
    return candidates


def _warn_of_other_columns(source: Source, accounted_for: Collection[str], notes: Notes) -> None:
    """Warn that the source's other columns are left out, since not every file has them."""
    others = [
        name for name in source.header if name not in accounted_for and not is_row_index(name)
    ]
    if others:
        notes.warn(
            f"Left out, as {source.name} has them but another file does not: {listing(others)}."
        )


def leave_out(name: str, why: str, notes: Notes) -> None:
    """Record that a column is no input by default, and the flag that would say so."""
    notes.assume(f"left out {name}: {why}", f"--ignore {name}")


def is_constant(column: pa.ChunkedArray) -> bool:
    """Whether every row has the same value. A gap counts as a value of its own."""
    if pa.types.is_null(column.type):
        return True
    # Most columns vary within their first rows, which spares a pass over the rest.
    if len(pc.unique(column.slice(0, _FIRST_ROWS))) > 1:
        return False
    return len(pc.unique(column)) <= 1


def is_free_text(levels: int, rows: int) -> bool:
    """Whether labels are names or comments: too few rows to a label for it to explain anything.

    `levels` is the number of distinct labels in a column of this many `rows`.
    """
    all_differ = levels == rows and rows > _FEW_ROWS
    return all_differ or levels > max(rows / 2, _FEW_LEVELS)
