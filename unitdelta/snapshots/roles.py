"""Which columns are the target and the inputs, from the options and the headers."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from unitdelta.errors import UnitdeltaError, listing, suggestion
from unitdelta.notes import Notes
from unitdelta.snapshots.names import find, is_row_index
from unitdelta.snapshots.source import Source


def require(name: str, sources: Sequence[Source], wanted_by: str) -> str:
    """The column's spelling in the sources, all of which must have it."""
    for source in sources:
        found = find(name, source.header)
        if found is None:
            raise UnitdeltaError(
                f"{source.name} has no column {name}, which {wanted_by} needs.",
                suggestion(name, source.header),
            )
        name = found
    return name


def require_any(name: str, sources: Sequence[Source], wanted_by: str) -> str:
    having = [source for source in sources if find(name, source.header)]
    return require(name, having or sources, wanted_by)


def shared_columns(sources: Sequence[Source]) -> list[str]:
    return [name for name in sources[0].positions if all(name in s.positions for s in sources)]


def default_target(sources: Sequence[Source], taken: Sequence[str]) -> str:
    for name in ("target", "y"):
        if any(find(name, source.header) for source in sources):
            return require(name, sources, "the fit")
    shared = set(shared_columns(sources)) - set(taken)
    lasts = {
        next((n for n in reversed(source.header) if n in shared and not is_row_index(n)), None)
        for source in sources
    }
    last = lasts.pop()
    if last is None or lasts:
        why = "the files end in different columns" if last else "the files share no other column"
        raise UnitdeltaError(
            f"The output column is unclear: none is named target or y, and {why}.",
            "Name it with --target.",
        )
    return last


def candidate_inputs(sources: Sequence[Source], taken: Sequence[str], notes: Notes) -> list[str]:
    """Every shared column that has no other role, less saved row indexes."""
    shared = shared_columns(sources)
    for source in sources:
        unshared = set(source.header) - {*shared, *taken}
        if own := [name for name in source.header if name in unshared and not is_row_index(name)]:
            notes.warn(
                f"Left out, as {source.name} has them but another file does not: {listing(own)}."
            )
    free = [name for name in shared if name not in taken]
    for name in filter(is_row_index, free):
        leave_out(name, "a saved row index", notes)
    return [name for name in free if not is_row_index(name)]


def leave_out(name: str, why: str, notes: Notes) -> None:
    notes.assume(f"left out {name}: {why}", f"--ignore {name}")


def is_constant(column: pa.ChunkedArray) -> bool:
    if pa.types.is_null(column.type):
        return True
    return len(pc.unique(column.slice(0, 256))) < 2 and len(pc.unique(column)) < 2


def is_free_text(levels: int, rows: int) -> bool:
    """Names and comments: too few rows to a label for the label to explain anything."""
    return levels == rows > 5 or levels > max(rows / 2, 20)
